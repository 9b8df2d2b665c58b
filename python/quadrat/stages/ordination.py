"""The latent-variable ordination."""

from quadrat.config.models import ModelSettings, OrdinationSettings
from quadrat.design.formula.syntax import parse_formula
from quadrat.models.model import Model, specify
from quadrat.models.ordination import check_ordination, ordination_of
from quadrat.stages.job import Job


def _given(job: Job) -> tuple[Model, OrdinationSettings]:
    model, own = job.settings["model"], job.settings["ordination"]
    colour = own["colour"] or next(iter(parse_formula(model["formula"]).columns), None)
    margins = ModelSettings(
        formula=own["formula"], **{key: model[key] for key in ("family", "link", "offset", "trials")}
    )
    return specify(job.load("counts"), job.sites(), margins, job.threads, cell_trials=job.trials()), OrdinationSettings(
        **own | {"colour": colour}
    )


def check(job: Job) -> None:
    model, settings = _given(job)
    check_ordination(model, settings.axes)


def run(job: Job) -> None:
    job.write(ordination_of(*_given(job), job.seed))
