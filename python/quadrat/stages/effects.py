"""The size and direction of each term's effect."""

from quadrat.models.effects.result import effects
from quadrat.stages.fit import fitted_model
from quadrat.stages.job import Job


def check(job: Job) -> None:
    _ = effects(fitted_model(job)).grid


def run(job: Job) -> None:
    job.write(effects(fitted_model(job)))
