"""The community test."""

from dataclasses import replace

from quadrat.config.models import TestSettings
from quadrat.design.guard import clustering_cautions, refuse_clustered
from quadrat.inference.community import assemble, plan_all
from quadrat.inference.resampling import Tally, TermTest
from quadrat.models.model import Model
from quadrat.stages.fit import specified_model
from quadrat.stages.job import Job


def _planned(job: Job) -> tuple[Model, TestSettings, list[TermTest]]:
    model, settings = specified_model(job), TestSettings(**job.settings["test"])
    if settings.blocks is None and settings.permutations is None:
        refuse_clustered(model, job.seed)
    return model, settings, plan_all(model, settings, job.permutations(), job.threads)


def run_shard(job: Job) -> None:
    model, settings, plans = _planned(job)
    job.store_shard([plan.shard(model, job.seed, job.shard, settings.shards) for plan in plans])


def run(job: Job) -> None:
    (model, settings, plans), shards = _planned(job), job.load_shards(Tally)
    outcomes = [plan.finish(model, job.seed, job.threads, own) for plan, *own in zip(plans, *shards, strict=True)]
    result = assemble(model, settings, plans, outcomes, job.threads)
    summary, clustered = result.summary(), clustering_cautions(model, settings.blocks, job.seed)
    job.write(result, replace(summary, cautions=[*clustered, *summary.cautions]))


def draw(job: Job) -> None:
    from quadrat.presentation.figures.effects import contribution_plot

    job.write_figure("species", contribution_plot(job.load("test_terms"), job.load("test_species")))
