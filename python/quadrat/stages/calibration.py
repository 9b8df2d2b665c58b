"""The test's false-positive rate and power, on surveys simulated from the user's own.

Settings: model, calibration, and of test: terms, scheme, statistic, blocks, series, composition.
Loads: work/counts.parquet, work/sites_test.parquet, work/permutations.parquet, and any shards.
Writes: calibration/{rates.csv, summary.json}, and the figure calibration/rates.
"""

import numpy as np

from quadrat.config.models import CalibrationSettings, TestSettings
from quadrat.inference.calibration import assemble, simulate
from quadrat.inference.scenarios import Scenario, scenarios
from quadrat.models.model import Model
from quadrat.stages.job import Job
from quadrat.stages.stored_models import given_permutations, load_shards, specified_model, store_shard


def _planned(job: Job) -> tuple[Model, TestSettings, CalibrationSettings, list[Scenario]]:
    model, settings = specified_model(job, "sites_test"), CalibrationSettings(**job.settings["calibration"])
    test = TestSettings(**job.settings["test"])
    return model, test, settings, list(scenarios(model, test, settings, given_permutations(job), job.threads))


def run_shard(job: Job) -> None:
    model, _, settings, planned = _planned(job)
    store_shard(
        job, "calibration", [simulate(model, settings, each, job.seed, job.threads, job.shard) for each in planned]
    )


def run(job: Job) -> None:
    model, test, settings, planned = _planned(job)
    if settings.shards == 1:
        outcomes = [simulate(model, settings, each, job.seed, job.threads) for each in planned]
    else:
        outcomes = [np.vstack(shards) for shards in load_shards(job, "calibration", settings.shards)]
    result = assemble(model, test, settings, planned, outcomes)
    job.write_table("calibration/rates.csv", result.rates)
    job.write_figure("calibration/rates", result.plot())
    job.write_summary("calibration", result.summary())
