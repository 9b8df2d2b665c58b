"""Threads, memory and time for a job, from its stage's cost and the size of its problem."""

import csv
import math
from dataclasses import dataclass
from pathlib import Path

from quadrat.config.analysis import Analysis
from quadrat.stages.catalogue import STAGES
from quadrat.stages.cost import Problem

BASE_MEGABYTES, BASE_MINUTES = 500, 10
"""For Python and its libraries, loaded from a slow shared disk."""
SLOWER_NODE = 3
"""A job that overruns is killed, so time is asked for a node this many times slower than the costs assume."""
SECONDS_PER_THREAD = 0.1
"""Less work than this is not worth a core that another job could use."""
MOST_THREADS = 64
"""A large node's. The machine or the cluster's profile lowers it."""


@dataclass(frozen=True)
class Size:
    sites: int = 0
    species: int = 0


def survey_size(counts: Path) -> Size:
    """Judged from the head of survey/counts.csv; nothing until that is written."""
    try:
        with counts.open("rb") as file:
            header = file.readline()
            rows = file.readlines(1 << 16)  # Enough bytes to know a row's mean length.
        body = counts.stat().st_size - len(header)
    except FileNotFoundError:
        return Size()
    species = len(next(csv.reader([header.decode()]))) - 1
    return Size(round(body * len(rows) / max(sum(map(len, rows)), 1)), species)


@dataclass(frozen=True)
class Demand:
    """Processor seconds and bytes."""

    seconds: float
    memory: float

    @property
    def threads(self) -> int:
        return min(max(math.ceil(self.seconds / SECONDS_PER_THREAD), 1), MOST_THREADS)

    def megabytes(self, attempt: int) -> int:
        return math.ceil(BASE_MEGABYTES + self.memory / 1e6) << (attempt - 1)

    def minutes(self, threads: int, attempt: int) -> int:
        return math.ceil(BASE_MINUTES + SLOWER_NODE * self.seconds / threads / 60) << (attempt - 1)


def demand(stage: str, analysis: Analysis, size: Size) -> Demand:
    """What one job of the stage needs; for a stage in shards, one shard."""
    seconds, memory = STAGES[stage].cost(Problem(analysis, size.sites, size.species))
    return Demand(seconds / getattr(getattr(analysis, stage, None), "shards", 1), memory)
