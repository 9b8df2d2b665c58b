"""The test of traits by environment."""

from quadrat.config.models import FourthCornerSettings, TestSettings
from quadrat.design.guard import refuse_clustered
from quadrat.models.corner.result import fourth_corner_of
from quadrat.stages.fit import specified_model
from quadrat.stages.job import Job


def run(job: Job) -> None:
    model, test = specified_model(job), TestSettings(**job.settings["test"])
    if test.blocks is None and test.permutations is None:
        refuse_clustered(model, job.seed)
    settings = FourthCornerSettings(**job.settings["fourth_corner"])
    job.write(
        fourth_corner_of(model, job.load("traits"), settings, test.blocks, test.series, job.seed, job.permutations())
    )
