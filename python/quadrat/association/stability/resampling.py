"""Partial networks of resampled surveys. Each resample depends only on the seed and its number."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from quadrat.association.centrality import MEASURES, centralities
from quadrat.association.pairs import square
from quadrat.association.pairwise.observations import Observations
from quadrat.association.partial.precision import Edges, edges
from quadrat.base.algebra import serial_algebra
from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.base.errors import QuadratError
from quadrat.base.inputs import checked
from quadrat.base.runtime import Task
from quadrat.config.association import PartialSettings
from quadrat.config.models import SamplingSettings
from quadrat.design.sampling import Sampling

DROPPED = np.array([0.05, 0.1, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75])
"""The shares of sites that subsamples leave out, in turn."""


def block_numbers(sites: pd.DataFrame, blocks: str | list[str] | None) -> tuple[str | None, Integers]:
    """The outermost of `blocks`, and each site's block in it. Without blocks each site is its own."""
    levels = Sampling.of(sites, checked(SamplingSettings, blocks=blocks)).blocks
    return next(iter(levels.items()), (None, np.arange(len(sites))))


class Resamples(NamedTuple):
    """A row for each resample: one bootstrap survey, and one subsample."""

    estimates: NDArray[np.float32]
    """Each pair's partial correlation in the bootstrap survey; NaN where it has none."""
    selected: Flags
    agreement: Floats
    """For each centrality, its correlation between the subsample and the whole survey."""
    failed: Integers
    """How many of the two fits did not converge."""

    @classmethod
    def joined(cls, parts: "list[Resamples]") -> "Resamples":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Bootstrap:
    """Draws whole blocks, with the margins' models held at their fit to the whole survey."""

    def __init__(
        self, data: Observations, blocks: Integers, settings: PartialSettings, seed: int, threads: int | None
    ) -> None:
        self.data, self.blocks, self.settings, self.seed, self.threads = data, blocks, settings, seed, threads
        self.units = int(blocks.max()) + 1
        if self.units < 2:
            raise QuadratError("Stability needs at least two sites or blocks to resample, and the survey has one.")
        with serial_algebra():
            estimates = data.intervals.estimate(Task("Correlations", threads))
            self.whole = edges(estimates, settings, Task("Partial correlations", threads))
        self.centralities = self._centralities(self.whole)

    def run(self, numbers: range) -> Resamples:
        size, pairs = len(numbers), len(self.whole.selected)
        found = Resamples(
            np.full((size, pairs), np.nan, np.float32),
            np.zeros((size, pairs), bool),
            np.full((size, len(MEASURES)), np.nan),
            np.zeros(size, np.int64),
        )
        task = Task("Stability", self.threads)
        with serial_algebra(), ThreadPoolExecutor(task.threads) as pool:
            for row, (drawn, kept) in enumerate(pool.map(self._networks, numbers)):
                if drawn is not None:
                    found.estimates[row], found.selected[row] = drawn.columns["estimate"], drawn.selected
                if kept is not None:
                    found.agreement[row] = _agreement(self.centralities, self._centralities(kept))
                found.failed[row] = (drawn is None) + (kept is None)
                task.report(row + 1, size)
        return found

    def _networks(self, number: int) -> tuple[Edges | None, Edges | None]:
        random = np.random.default_rng([self.seed, number])
        drawn = random.integers(self.units, size=self.units)
        dropped = np.clip(round(self.units * DROPPED[number % len(DROPPED)]), 1, self.units - 1)
        return self._network(drawn), self._network(random.permutation(self.units)[dropped:])

    def _network(self, units: Integers) -> Edges | None:
        copies = np.bincount(units, minlength=self.units)[self.blocks]
        estimates = self.data.intervals.take(np.repeat(np.arange(len(copies)), copies)).estimate(Task("Resample", 1))
        try:
            return edges(estimates, self.settings, Task("Resample", 1))
        except QuadratError:
            return None

    def _centralities(self, network: Edges) -> Floats:
        weights = np.where(network.selected, network.columns["estimate"], 0)
        measures, _ = centralities(square(weights, len(self.data.occupied), 0))
        return np.array([measures[name] for name in MEASURES])


def _agreement(first: Floats, second: Floats) -> Floats:
    """Pearson's correlation of each row with its counterpart: zero if only the second is flat, NaN if the first is."""
    first, second = (rows - rows.mean(axis=1, keepdims=True) for rows in (first, second))
    spreads = [np.linalg.norm(rows, axis=1) for rows in (first, second)]
    # A spread this small is only the rounding of the mean.
    agreement = (first * second).sum(axis=1) / np.maximum(spreads[0] * spreads[1], 1e-12)
    return np.where(spreads[0] > 1e-12, agreement.clip(-1, 1), np.nan)
