"""The latent-variable ordination."""

from quadrat.design.formula.syntax import parse_formula
from quadrat.models.ordination import ordinate
from quadrat.stages.job import Job


def run(job: Job) -> None:
    model, own = job.settings["model"], job.settings["ordination"]
    colour = own["colour"] or next(iter(parse_formula(model["formula"]).columns), None)
    keywords = own | {"colour": colour} | {name: model[name] for name in ("family", "link", "offset", "trials")}
    job.write(ordinate(job.load("counts"), job.sites(), **keywords, seed=job.seed, threads=job.threads))
