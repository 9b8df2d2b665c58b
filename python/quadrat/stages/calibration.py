"""The test's false-positive rate and power, on surveys simulated from the user's own."""

from quadrat.config.models import CalibrationSettings, TestSettings
from quadrat.inference.calibration import Simulated, assemble, simulate
from quadrat.inference.community import Layout
from quadrat.inference.scenarios import Scenario, scenarios
from quadrat.stages.fit import specified_model
from quadrat.stages.job import Job


def _planned(job: Job) -> tuple[Layout, CalibrationSettings, list[Scenario]]:
    settings = CalibrationSettings(**job.settings["calibration"])
    test = TestSettings(**job.settings["test"], resamples=settings.resamples)
    layout = Layout.of(specified_model(job), test, job.permutations(), job.threads)
    return layout, settings, list(scenarios(layout, settings, job.permutations()))


def _shard(job: Job, settings: CalibrationSettings, planned: list[Scenario]) -> list[Simulated]:
    return [simulate(each, job.seed, job.share(settings.surveys), job.threads) for each in planned]


def check(job: Job) -> None:
    _planned(job)


def run_shard(job: Job) -> None:
    _, settings, planned = _planned(job)
    job.store_shard(_shard(job, settings, planned))


def run(job: Job) -> None:
    layout, settings, planned = _planned(job)
    shards = job.load_shards(Simulated) or [_shard(job, settings, planned)]
    job.write(assemble(layout, settings, planned, [Simulated.joined(parts) for parts in zip(*shards, strict=True)]))
