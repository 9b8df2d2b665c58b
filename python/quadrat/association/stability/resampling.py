"""Partial networks of resampled surveys. Each resample depends only on the seed and its number."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from quadrat.association.centrality import MEASURES, centralities
from quadrat.association.pairwise.observations import Observations
from quadrat.association.partial.edges import Edges, edges
from quadrat.association.stability.units import Units
from quadrat.base.algebra import serial_algebra
from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.base.errors import QuadratError
from quadrat.base.runtime import Task
from quadrat.config.association import PartialSettings

DROPPED = np.array([0.05, 0.1, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75])
"""The shares of sites that subsamples leave out, in turn."""


class Resamples(NamedTuple):
    """A row for each resample: one bootstrap survey, and one subsample."""

    estimates: NDArray[np.float32]
    """Each pair's partial correlation in the bootstrap survey; NaN where it has none."""
    selected: Flags
    centralities: NDArray[np.float32]
    """Its measures by species."""
    agreement: Floats
    """For each centrality, its correlation between the subsample and the whole survey."""
    failed: Integers
    """How many of the two fits did not converge."""

    @classmethod
    def joined(cls, parts: "list[Resamples]") -> "Resamples":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Bootstrap:
    """Draws whole units. The margins' models, the design effects and the number of gradients are the whole survey's."""

    def __init__(self, data: Observations, settings: PartialSettings, seed: int, threads: int | None) -> None:
        self.data, self.settings, self.seed, self.threads = data, settings, seed, threads
        with serial_algebra():
            estimates, self.effects, _ = data.measure(Task("Correlations", threads))
            self.whole = edges(estimates, settings, data.treatment.measure, Task("Partial correlations", threads))
        effects = self.effects[~np.isnan(estimates.estimate)]
        self.units = Units.of(data.sampling, estimates.sites, float(np.median(effects)) if len(effects) else 1)
        self.centralities = _centralities(self.whole)

    def run(self, numbers: range) -> Resamples:
        size, pairs = len(numbers), len(self.whole.selected)
        found = Resamples(
            np.full((size, pairs), np.nan, np.float32),
            np.zeros((size, pairs), bool),
            np.full((size, *self.centralities.shape), np.nan, np.float32),
            np.full((size, len(MEASURES)), np.nan),
            np.zeros(size, np.int64),
        )
        task = Task("Stability", self.threads)
        with serial_algebra(), ThreadPoolExecutor(task.threads) as pool:
            for row, (drawn, kept) in enumerate(pool.map(self._networks, numbers)):
                if drawn is not None:
                    found.estimates[row], found.selected[row] = drawn.columns["estimate"], drawn.selected
                    found.centralities[row] = _centralities(drawn)
                if kept is not None:
                    found.agreement[row] = _agreement(self.centralities, _centralities(kept))
                found.failed[row] = (drawn is None) + (kept is None)
                task.report(row + 1, size)
        return found

    def _networks(self, number: int) -> tuple[Edges | None, Edges | None]:
        random = np.random.default_rng([self.seed, number])
        drawn = self._network(*self.units.bootstrap(random))
        return drawn, self._network(self.units.subsample(random, DROPPED[number % len(DROPPED)]), None)

    def _network(self, rows: Integers, factors: Floats | None) -> Edges | None:
        if not len(rows):
            return None
        task, measure = Task("Resample", 1), self.data.treatment.measure
        try:
            return edges(
                self.data.take(rows, self.effects, factors).estimate(task), self.settings, measure, task, self.whole
            )
        except QuadratError:
            return None


def _centralities(network: Edges) -> Floats:
    measures, _ = centralities(network.weights)
    return np.array([measures[name] for name in MEASURES])


def _agreement(first: Floats, second: Floats) -> Floats:
    """Pearson's correlation of each row with its counterpart: zero if only the second is flat, NaN if the first is."""
    first, second = (rows - rows.mean(axis=1, keepdims=True) for rows in (first, second))
    spreads = [np.linalg.norm(rows, axis=1) for rows in (first, second)]
    # A spread this small is only the rounding of the mean.
    agreement = (first * second).sum(axis=1) / np.maximum(spreads[0] * spreads[1], 1e-12)
    return np.where(spreads[0] > 1e-12, agreement.clip(-1, 1), np.nan)
