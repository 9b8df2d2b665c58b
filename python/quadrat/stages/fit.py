"""A model for each species, and how later stages come by it."""

from dataclasses import replace

import pandas as pd

from quadrat.config.models import ModelSettings, SamplingSettings
from quadrat.models.model import Model, specify
from quadrat.models.solver import Fits
from quadrat.stages.job import Job


def _specified(job: Job, sites: pd.DataFrame, settings: ModelSettings, sampling: SamplingSettings) -> Model:
    given = (settings.model_dump_json(), sampling.model_dump_json(), *sites.columns)
    return job.once(lambda: specify(job.load("counts"), sites, settings, job.threads, sampling), *given)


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
    return replace(model, known=Fits(*(arrays[name] for name in Fits._fields)))


def _fit_and_keep(job: Job) -> Model:
    model = specified_model(job)
    stated = {"settings": model.settings.model_dump_json(), "sampling": model.stated.model_dump_json()}
    job.store_arrays("model", **stated, dependent=not model.sampling.independent, **model.fits._asdict())
    return model


def check(job: Job) -> None:
    _fit_and_keep(job)


def run(job: Job) -> None:
    job.write(_fit_and_keep(job))


def draw(job: Job) -> None:
    from quadrat.presentation.figures.effects import coefficient_plot

    job.write_figure("coefficients", coefficient_plot(job.load("fit_coefficients")))
