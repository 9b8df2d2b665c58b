"""Bootstrap stability of the partial network's edges, and case-dropping stability of its centralities."""

import pandas as pd

from quadrat.association.pairwise.source import Source
from quadrat.association.stability.resampling import Bootstrap, Resamples
from quadrat.association.stability.result import Stability, check_stability, prepare
from quadrat.config.association import PartialSettings
from quadrat.stages.correlation import source_of
from quadrat.stages.job import Job


def _given(job: Job) -> tuple[Source, PartialSettings, int]:
    return source_of(job), PartialSettings(**job.settings["partial"]), job.settings["stability"]["resamples"]


def _prepared(job: Job) -> tuple[pd.Index, Bootstrap]:
    source, partial, resamples = _given(job)
    return source.counts.columns, prepare(source, partial, resamples, job.seed)


def _shard(job: Job, bootstrap: Bootstrap) -> Resamples:
    return bootstrap.run(job.share(job.settings["stability"]["resamples"]))


def check(job: Job) -> None:
    check_stability(*_given(job))


def run_shard(job: Job) -> None:
    job.store_shard([_shard(job, _prepared(job)[1])])


def run(job: Job) -> None:
    (species, bootstrap), parts = _prepared(job), [part for (part,) in job.load_shards(Resamples)]
    found = Resamples.joined(parts) if parts else _shard(job, bootstrap)
    job.write(Stability.tabulate(species, bootstrap, found))
