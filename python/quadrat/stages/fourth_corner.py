"""The test of traits by environment.

Settings: fourth_corner, model, and of test: blocks, series.
Loads: work/counts.parquet, work/sites_test.parquet, work/traits.parquet.
Writes: fourth_corner/{pairs.csv, coefficients.csv, overall.csv, summary.json},
and the figure fourth_corner/coefficients.
"""

from quadrat.config.models import FourthCornerSettings, TestSettings
from quadrat.design.guard import refuse_clustered
from quadrat.models.corner.result import fourth_corner_of
from quadrat.stages.job import Job
from quadrat.stages.stored_models import specified_model


def run(job: Job) -> None:
    model, test = specified_model(job, "sites_test"), TestSettings(**job.settings["test"])
    if test.blocks is None:
        refuse_clustered(model, job.seed)
    settings = FourthCornerSettings(**job.settings["fourth_corner"])
    result = fourth_corner_of(model, job.load("traits"), settings, test.blocks, test.series, job.seed)
    for name in ("pairs", "coefficients", "overall"):
        job.write_table(f"fourth_corner/{name}.csv", getattr(result, name))
    job.write_figure("fourth_corner/coefficients", result.plot())
    job.write_summary("fourth_corner", result.summary())
