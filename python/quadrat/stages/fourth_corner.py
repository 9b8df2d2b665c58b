"""The test of traits by environment."""

from quadrat.config.models import FourthCornerSettings, TestSettings
from quadrat.models.corner.result import fourth_corner_of
from quadrat.stages.fit import specified_model
from quadrat.stages.job import Job


def run(job: Job) -> None:
    test, settings = TestSettings(**job.settings["test"]), FourthCornerSettings(**job.settings["fourth_corner"])
    model = specified_model(job).restated(blocks=test.blocks, series=test.series)
    job.write(fourth_corner_of(model, job.load("traits"), settings, job.seed, job.permutations()))
