"""The community test."""

from quadrat.config.models import TestSettings
from quadrat.inference.community import Layout, assemble
from quadrat.inference.resampling import Tally
from quadrat.stages.fit import specified_model
from quadrat.stages.job import Job


def _layout(job: Job) -> Layout:
    return Layout.of(specified_model(job), TestSettings(**job.settings["test"]), job.permutations(), job.threads)


def check(job: Job) -> None:
    _layout(job)


def run_shard(job: Job) -> None:
    layout = _layout(job)
    job.store_shard(layout.tallies(job.seed, job.shard, layout.settings.shards))


def run(job: Job) -> None:
    layout = _layout(job)
    shards = job.load_shards(Tally) or [layout.tallies(job.seed)]
    job.write(assemble(layout, [Tally.joined(parts) for parts in zip(*shards, strict=True)], job.seed))


def draw(job: Job) -> None:
    from quadrat.presentation.figures.effects import contribution_plot

    job.write_figure("species", contribution_plot(job.load("test_terms"), job.load("test_species")))
