"""The test of traits by environment."""

import pandas as pd

from quadrat.config.models import FourthCornerSettings, TestSettings
from quadrat.models.corner.result import fourth_corner_of, sides_of
from quadrat.models.model import Model
from quadrat.stages.fit import specified_model
from quadrat.stages.job import Job


def _given(job: Job) -> tuple[Model, pd.DataFrame, FourthCornerSettings]:
    test, settings = TestSettings(**job.settings["test"]), FourthCornerSettings(**job.settings["fourth_corner"])
    return specified_model(job).restated(blocks=test.blocks, series=test.series), job.load("traits"), settings


def check(job: Job) -> None:
    sides_of(*_given(job), job.permutations())


def run(job: Job) -> None:
    job.write(fourth_corner_of(*_given(job), job.seed, job.permutations()))
