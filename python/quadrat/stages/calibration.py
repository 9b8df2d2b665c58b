"""The test's false-positive rate and power, on surveys simulated from the user's own."""

from quadrat.config.models import CalibrationSettings, TestSettings
from quadrat.inference.calibration import Simulated, assemble, simulate
from quadrat.inference.scenarios import Scenario, scenarios
from quadrat.models.model import Model
from quadrat.stages.fit import specified_model
from quadrat.stages.job import Job


def _planned(job: Job) -> tuple[Model, TestSettings, CalibrationSettings, list[Scenario]]:
    model, settings = specified_model(job), CalibrationSettings(**job.settings["calibration"])
    test = TestSettings(**job.settings["test"])
    return model, test, settings, list(scenarios(model, test, settings, job.permutations(), job.threads))


def _shard(job: Job, model: Model, settings: CalibrationSettings, planned: list[Scenario]) -> list[Simulated]:
    return [simulate(model, settings, each, job.seed, job.threads, job.shard) for each in planned]


def run_shard(job: Job) -> None:
    model, _, settings, planned = _planned(job)
    job.store_shard(_shard(job, model, settings, planned))


def run(job: Job) -> None:
    model, test, settings, planned = _planned(job)
    shards = job.load_shards(Simulated) or [_shard(job, model, settings, planned)]
    outcomes = [Simulated.joined(parts) for parts in zip(*shards, strict=True)]
    job.write(assemble(model, test, settings, planned, outcomes))
