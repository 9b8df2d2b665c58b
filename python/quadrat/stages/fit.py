"""A model for each species, and how later stages come by it."""

from dataclasses import replace

from quadrat.config.models import ModelSettings
from quadrat.models.model import Model, specify
from quadrat.models.solver import Fits
from quadrat.stages.job import Job


def specified_model(job: Job) -> Model:
    """The model of the job's settings, not yet fitted."""
    return specify(job.load("counts"), job.sites(), ModelSettings(**job.settings["model"]), job.threads)


def fitted_model(job: Job) -> Model:
    """The model that this stage has fitted. It brings its settings with it."""
    arrays = job.load_arrays("model")
    settings = ModelSettings.model_validate_json(arrays.pop("settings"))
    return replace(specify(job.load("counts"), job.load("sites_fit"), settings, job.threads), known=Fits(**arrays))


def run(job: Job) -> None:
    model = specified_model(job)
    job.store_arrays("model", settings=model.settings.model_dump_json(), **model.fits._asdict())
    job.write(model)


def draw(job: Job) -> None:
    from quadrat.presentation.figures.effects import coefficient_plot

    job.write_figure("coefficients", coefficient_plot(job.load("fit_coefficients")))
