"""A model for each species, and how later stages come by it."""

from dataclasses import replace

import pandas as pd

from quadrat.config.models import ModelSettings, SamplingSettings
from quadrat.models.mixed import Mixed
from quadrat.models.model import Model, specify
from quadrat.models.solver import Fits
from quadrat.stages.job import Job


def _specified(job: Job, sites: pd.DataFrame, settings: ModelSettings, sampling: SamplingSettings) -> Model:
    given = (settings.model_dump_json(), sampling.model_dump_json(), *sites.columns)
    return job.once(lambda: specify(job.load("counts"), sites, settings, job.threads, sampling, job.trials()), *given)


def specified_model(job: Job) -> Model:
    """The model of the job's settings, not yet fitted."""
    settings, sampling = ModelSettings(**job.settings["model"]), SamplingSettings(**job.settings["sampling"])
    return _specified(job, job.sites(), settings, sampling)


def fitted_model(job: Job) -> Model:
    """The model that this stage has fitted. It brings its settings with it."""
    arrays = job.load_arrays("model")
    settings = ModelSettings.model_validate_json(arrays["settings"])
    sampling = SamplingSettings.model_validate_json(arrays["sampling"])
    model = _specified(job, job.load("sites_fit"), settings, sampling)

    def fits(prefix: str) -> Fits:
        return Fits(*(arrays[prefix + name] for name in Fits._fields))

    mixed = Mixed(fits("mixed_"), arrays["roots"], arrays["effects"]) if "roots" in arrays else None
    return replace(model, known=fits(""), known_mixed=mixed)


def _keep(job: Job, model: Model, mixed: Mixed | None) -> None:
    stated = {"settings": model.settings.model_dump_json(), "sampling": model.stated.model_dump_json()}
    arrays = model.fits._asdict()
    if mixed:
        arrays |= {f"mixed_{name}": values for name, values in mixed.fits._asdict().items()}
        arrays |= {"roots": mixed.roots, "effects": mixed.effects}
    job.store_arrays("model", **stated, dependent=not model.sampling.independent, **arrays)


def check(job: Job) -> None:
    _keep(job, specified_model(job), None)


def run(job: Job) -> None:
    model = specified_model(job)
    _keep(job, model, model.mixed)
    job.write(model)


def draw(job: Job) -> None:
    from quadrat.presentation.figures.effects import coefficient_plot

    job.write_figure("coefficients", coefficient_plot(job.load("fit_coefficients")))
