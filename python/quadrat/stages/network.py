"""The graphs, their nodes' measures and their comparison."""

import pandas as pd

from quadrat.networks.associations import Tables
from quadrat.networks.bridges import named_groups
from quadrat.networks.comparison import compare_networks
from quadrat.reading.names import find
from quadrat.stages.catalogue import STAGES
from quadrat.stages.job import Job


def _grouping(job: Job) -> tuple[pd.DataFrame, str | None]:
    traits, communities = job.load("species"), job.settings["network"]["communities"]
    # As everywhere in the config, a column need not be spelt exactly.
    if communities is not None and (place := find(communities, list(traits.columns))) is not None:
        communities = traits.columns[place]
    return traits, communities


def check(job: Job) -> None:
    traits, communities = _grouping(job)
    if communities is not None:
        named_groups(traits, communities)


def run(job: Job) -> None:
    pairs = {
        stage: Tables(
            job.load(f"{stage}_pairs"), job.load(f"{stage}_species") if "species" in STAGES[stage].kept else None
        )
        for stage in job.settings["stages"]
    }
    traits, communities = _grouping(job)
    result = compare_networks(pairs, job.load("counts"), traits, communities=communities, threads=job.threads)
    for stage, network in result.networks.items():
        job.write_bytes(f"network/{stage}.graphml", network.graphml())
    job.write(result)
