"""Bootstrap stability of the partial network's edges, and case-dropping stability of its centralities.

Settings: correlation, partial, stability, test.blocks; the seed.
Loads: work/counts.parquet, work/sites_stability.parquet; for the copula, also the fit stage's model; with several
shards, work/stability_shard_<number>.npz, which `run_shard` writes.
Writes: stability/{edges.csv, centrality.csv, dropping.csv, summary.json, stability.svg, stability.pdf}.
"""

import pandas as pd

from quadrat.association.stability.resampling import Bootstrap, Resamples
from quadrat.association.stability.result import Stability, prepare
from quadrat.config.association import PartialSettings
from quadrat.stages.job import Job
from quadrat.stages.stored_pairs import measure


def _prepared(job: Job) -> tuple[pd.Index, str | None, Bootstrap]:
    counts, sites = job.load("counts"), job.load("sites_stability")
    partial, blocks = PartialSettings(**job.settings["partial"]), job.settings["test"]["blocks"]
    resamples = job.settings["stability"]["resamples"]
    column, bootstrap = prepare(counts, sites, *measure(job), partial, blocks, resamples, job.seed, job.threads)
    return counts.columns, column, bootstrap


def run_shard(job: Job) -> None:
    resamples, shards = job.settings["stability"]["resamples"], job.settings["stability"]["shards"]
    numbers = range(resamples * job.shard // shards, resamples * (job.shard + 1) // shards)
    job.store_arrays(f"stability_shard_{job.shard}", **_prepared(job)[2].run(numbers)._asdict())


def run(job: Job) -> None:
    species, blocks, bootstrap = _prepared(job)
    if (shards := job.settings["stability"]["shards"]) == 1:
        found = bootstrap.run(range(job.settings["stability"]["resamples"]))
    else:
        found = Resamples.joined([Resamples(**job.load_arrays(f"stability_shard_{shard}")) for shard in range(shards)])
    result = Stability.tabulate(species, blocks, bootstrap, found)
    job.write_table("stability/edges.csv", result.edges)
    job.write_table("stability/centrality.csv", result.centrality)
    job.write_table("stability/dropping.csv", result.dropping)
    job.write_summary("stability", result.summary())
    job.write_figure("stability/stability", result.plot())
