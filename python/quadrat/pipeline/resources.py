"""Threads, memory and time for a job, from the size of its problem. The figures are generous, not predictions."""

import csv
import math
from dataclasses import dataclass
from pathlib import Path

from quadrat.config.analysis import Analysis
from quadrat.design.formula.syntax import parse_formula

BASE_MEGABYTES = 500
BASE_MINUTES = 10
SECONDS_PER_THREAD = 0.1
MOST_THREADS = 64


@dataclass(frozen=True)
class Size:
    sites: int = 0
    species: int = 0


def survey_size(counts: Path) -> Size:
    """Judged from the head of survey/counts.csv; nothing until that is written."""
    try:
        with counts.open("rb") as file:
            header = file.readline()
            rows = file.readlines(1 << 16)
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
        return math.ceil(BASE_MINUTES + 3 * self.seconds / threads / 60) << (attempt - 1)


def demand(stage: str, analysis: Analysis, size: Size) -> Demand:
    """What one job of the stage needs; for a stage in shards, one shard."""
    cells, pairs = size.sites * size.species, size.species**2 / 2
    terms = 1 + len(parse_formula(analysis.model.formula).terms)
    fit = 3e-7 * cells * terms
    calibration, joint = analysis.calibration, analysis.joint
    plain = analysis.correlation.measure == "tetrachoric" and not parse_formula(analysis.correlation.formula).terms
    correlation = pairs * (1e-4 + size.sites * (1e-10 if plain else 1e-6))
    inversion = 2e-7 * size.species**3
    settings = (1 + len(calibration.effects)) * (1 + len(calibration.sites))
    seconds, memory = {
        "fit": (20 * fit, 100 * cells),
        "diagnostics": (100 * fit, 400 * cells),
        "test": (fit * terms * analysis.test.resamples, 150 * cells),
        "calibration": (fit * terms * calibration.surveys * calibration.resamples * settings, 200 * cells),
        "correlation": (correlation, (16 if plain else 100) * cells + 2000 * pairs),
        "partial": (inversion, 16 * cells + 2000 * pairs),
        "stability": (2 * analysis.stability.resamples * (correlation + inversion), 50 * cells + 20_000 * pairs),
        "joint": (
            joint.chains * joint.max_draws * 1.5e-9 * (cells * (size.species + 40) + 4 * size.species**3),
            joint.chains * (50 * cells + min(32_000 * pairs, 1e9)) + 2000 * pairs,
        ),
        "network": (1e-8 * size.species**3, 16 * cells + 5000 * pairs),
        "ordination": (1e-4 * cells * analysis.ordination.axes, 500 * cells),
        "fourth_corner": (10 * fit * analysis.fourth_corner.resamples, 300 * cells),
    }[stage]
    return Demand(seconds / getattr(getattr(analysis, stage, None), "shards", 1), memory)
