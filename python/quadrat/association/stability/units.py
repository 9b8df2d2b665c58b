"""What a resample draws: sites, blocks, primary units within strata, or patches of neighbours."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from quadrat.base.algebra import count, means
from quadrat.base.arrays import Floats, Integers
from quadrat.base.errors import QuadratError
from quadrat.design.clustering import patches
from quadrat.design.replicates import PLENTY
from quadrat.design.sampling import Sampling


@dataclass(frozen=True, eq=False)
class Units:
    name: str
    """In the plural, for a sentence."""
    unit: Integers
    stratum: Integers | None = None
    crossed: tuple[Integers, ...] = ()

    @classmethod
    def of(cls, sampling: Sampling, sites: int, effect: float) -> Self:
        """`effect` is the typical pair's design effect: about the number of sites that a site is alike with."""
        name, unit = next(
            ((f"blocks of {name}", own) for name, own in sampling.blocks.items()), ("sites", np.arange(sites))
        )
        if count(unit) < 2:
            raise QuadratError("Stability needs at least two sites or blocks to resample, and the survey has one.")
        if sampling.draw:
            return cls(name, unit, sampling.draw.stratum)
        centres = [means(axis.points, unit) / axis.points.std(axis=0).max() for axis in sampling.axes]
        # Patches of eight times that many sites keep most alike pairs together.
        number = max(sites / (1 + 8 * (effect - 1)), PLENTY)
        if centres and 2 * number <= count(unit) and np.ptp(np.hstack(centres), axis=0).any():
            name, unit = "patches of neighbours", patches(np.hstack(centres), count(unit) / number)[unit]
        return cls(name, unit, None, tuple(sampling.crossed.values()))

    def __len__(self) -> int:
        return count(self.unit)

    def bootstrap(self, random: np.random.Generator) -> tuple[Integers, Floats | None]:
        """The rows that are drawn, and in strata what their weights are multiplied by."""
        if self.stratum is None:
            drawn = (
                np.bincount(random.integers(count(own), size=count(own)), minlength=count(own))[own]
                for own in (self.unit, *self.crossed)
            )
            return np.repeat(np.arange(len(self.unit)), np.prod(list(drawn), axis=0)), None
        # One unit fewer than a stratum has gives the variance without bias (Rao and Wu 1988).
        sizes = np.bincount(self.stratum)
        taken, starts = np.maximum(sizes - 1, 1), sizes.cumsum() - sizes
        places = starts.repeat(taken) + random.integers(sizes.repeat(taken))
        copies = np.bincount(np.argsort(self.stratum, kind="stable")[places], minlength=len(self))
        rows = np.repeat(np.arange(len(self.unit)), copies[self.unit])
        return rows, (sizes / taken)[self.stratum[self.unit[rows]]]

    def subsample(self, random: np.random.Generator, dropped: float) -> Integers:
        return np.flatnonzero(np.isin(self.unit, random.permutation(len(self))[self.dropped(dropped) :]))

    def dropped(self, share: float) -> int:
        return int(np.clip(round(len(self) * share), 1, len(self) - 1))
