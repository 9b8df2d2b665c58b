"""The community test.

Settings: model, test.
Loads: work/counts.parquet, work/sites_test.parquet, work/permutations.parquet, and any shards.
Writes: test/{terms, species, pairwise, pairwise_species}.csv, test/summary.json, work/test_{terms, species}.parquet.
`draw` loads those two, and writes the figure test/species.
"""

from dataclasses import replace

from quadrat.config.models import TestSettings
from quadrat.design.guard import clustering_cautions, refuse_clustered
from quadrat.inference.community import assemble, plan_all
from quadrat.inference.resampling import Plan, Tally
from quadrat.models.model import Model
from quadrat.stages.job import Job
from quadrat.stages.stored_models import given_permutations, load_shards, specified_model, store_shard


def _planned(job: Job) -> tuple[Model, TestSettings, list[Plan]]:
    model, settings = specified_model(job, "sites_test"), TestSettings(**job.settings["test"])
    if settings.blocks is None and settings.permutations is None:
        refuse_clustered(model, job.seed)
    return model, settings, plan_all(model, settings, given_permutations(job), job.threads)


def run_shard(job: Job) -> None:
    model, settings, plans = _planned(job)
    tallies = [plan.shard(model, job.seed, job.shard, settings.shards) for plan in plans]
    store_shard(job, "test", [part for tally in tallies for part in tally])


def run(job: Job) -> None:
    model, settings, plans = _planned(job)
    parts = load_shards(job, "test", settings.shards) if settings.shards > 1 else [[], []] * len(plans)
    outcomes = [
        plan.finish(model, job.seed, job.threads, list(map(Tally, ladders, counts)))
        for plan, ladders, counts in zip(plans, parts[::2], parts[1::2], strict=True)
    ]
    result = assemble(model, settings, plans, outcomes, job.threads)
    for name in ("terms", "species", "pairwise", "pairwise_species"):
        job.write_table(f"test/{name}.csv", getattr(result, name))
    job.store("test_terms", result.terms)
    job.store("test_species", result.species)
    summary, clustered = result.summary(), clustering_cautions(model, settings.blocks, job.seed)
    job.write_summary("test", replace(summary, cautions=[*clustered, *summary.cautions]))


def draw(job: Job) -> None:
    from quadrat.presentation.figures.effects import contribution_plot

    job.write_figure("test/species", contribution_plot(job.load("test_terms"), job.load("test_species")))
