"""A survey as intervals of latent normal variables, in the most compact form that the measure allows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from quadrat import _core
from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.base.errors import QuadratError
from quadrat.base.inputs import refuse_cells
from quadrat.base.multiplicity import NORMAL_975
from quadrat.base.runtime import Task
from quadrat.families.classes import MAX_CLASSES

MOST_CLASSES = 100
"""A class is stored in one signed byte."""
SLAB = 1 << 20
"""Cells that are unpacked at a time."""

Codes = NDArray[np.int8]
"""Species by sites: each cell's class, numbered in order from zero, or -1 if it is missing."""


class Allowance(NamedTuple):
    """What the core needs to know of the sampling."""

    effects: Floats | None = None
    """For each pair, what dependence between sites multiplies its variance by."""
    weights: Floats | None = None
    units: tuple[Integers, Integers] | None = None
    """Each site's primary unit and each unit's stratum, if the variance is to come from their scores."""
    drop: float = NORMAL_975**2 / 2
    """How far the log-likelihood falls at the ends of an interval."""


@dataclass(frozen=True)
class Intervals:
    """Classes alone, whose thresholds follow from their shares; each site's fitted interval; or classes with the
    fitted intervals of each group of sites that have the same covariates. Tables have a row for each species."""

    sites: int
    codes: Codes | None = None
    lower: Floats | None = None
    upper: Floats | None = None
    groups: Integers | None = None
    classes: int = 0
    coefficients: int = 1
    values: NDArray[Any] | None = None
    """Those behind each site's fitted interval."""

    def estimate(self, allowance: Allowance, task: Task) -> dict[str, Any]:
        return _core.latent.intervals(self.varying(), allowance, task)

    def varying(self) -> Self:
        """A species that never varies has fitted intervals all the same, but they tell only of its model."""
        if self.lower is None:
            return self
        if self.values is not None:
            varies = np.fmax.reduce(self.values, axis=1) > np.fmin.reduce(self.values, axis=1)
        else:
            varies = np.array([row.max() > row.min(initial=row.max(), where=row >= 0) for row in self.as_codes()])
        return self if varies.all() else replace(self, lower=np.where(varies[:, None], self.lower, np.nan))

    def take(self, rows: Integers) -> Self:
        names = ("lower", "upper", "values") if self.codes is None else ("codes", "groups")
        tables = {name: own.take(rows, axis=-1) for name in names if (own := getattr(self, name)) is not None}
        return replace(self, sites=len(rows), **tables)

    def scores(self, species: slice, task: Task) -> Floats:
        """Sites by species: the expected latent values, or the mid-ranks of classes. Missing cells are zero."""
        from quadrat.models.copula import interval_means

        if self.lower is not None:
            return np.ascontiguousarray(interval_means(task, *self.at_sites(species)).T)
        found = []
        for row in self.as_codes()[species]:
            sizes = np.bincount(row[row >= 0])
            found.append(np.append((sizes.cumsum() - sizes / 2) / max(sizes.sum(), 1) - 0.5, 0)[row])
        return np.column_stack(found)

    def at_sites(self, species: slice) -> tuple[Floats, Floats]:
        """The fitted ends at each site."""
        assert self.lower is not None and self.upper is not None
        lower, upper = self.lower[species], self.upper[species]
        if self.codes is None or self.groups is None:
            return lower, upper
        codes = self.codes[species]
        rows = self.groups * self.classes + codes.clip(0)
        lower, upper = (np.where(codes < 0, np.nan, np.take_along_axis(own, rows, axis=1)) for own in (lower, upper))
        return lower, upper

    def as_codes(self) -> Codes:
        assert self.codes is not None
        return self.codes


@dataclass(frozen=True)
class Presences:
    """A row of bits for each species."""

    present: NDArray[np.uint64]
    observed: NDArray[np.uint64] | None
    sites: int

    def estimate(self, allowance: Allowance, task: Task) -> dict[str, Any]:
        return _core.latent.tetrachoric(self.present, self.observed, self.sites, allowance.effects, task)

    def take(self, rows: Integers) -> Self:
        def taken(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
            parts = np.array_split(bits, 1 + len(bits) * self.sites // SLAB)
            return np.vstack([packed(self._flags(part)[:, rows]) for part in parts])

        observed = None if self.observed is None else taken(self.observed)
        return replace(self, present=taken(self.present), observed=observed, sites=len(rows))

    def scores(self, species: slice, task: Task) -> Floats:
        """Sites by species: centred, and zero where missing."""
        occupied, seen = (own[species] for own in self.tallies())
        scores = np.subtract(self._flags(self.present[species]).T, occupied / seen.clip(1), dtype=np.float32, order="C")
        return np.asarray(scores if self.observed is None else scores * self._flags(self.observed[species]).T)

    def tallies(self) -> tuple[Integers, Integers]:
        """For each species, the sites that hold it, and those at which it was observed."""
        occupied = np.bitwise_count(self.present).sum(axis=1, dtype=np.int64)
        if self.observed is None:
            return occupied, np.full(len(occupied), self.sites)
        return occupied, np.bitwise_count(self.observed).sum(axis=1, dtype=np.int64)

    def seen(self) -> Flags:
        """The sites that have any value."""
        if self.observed is None:
            return np.ones(self.sites, dtype=bool)
        return np.asarray(self._flags(np.bitwise_or.reduce(self.observed, keepdims=True))[0])

    def as_codes(self) -> Codes:
        present = self._flags(self.present).view(np.int8)
        return present if self.observed is None else present - ~self._flags(self.observed)

    def _flags(self, bits: NDArray[np.uint64]) -> Flags:
        return np.unpackbits(bits.view(np.uint8), axis=1, count=self.sites).view(bool)


def packed(flags: Flags) -> NDArray[np.uint64]:
    """Each row as whole words of bits."""
    words = np.zeros((len(flags), -(-flags.shape[1] // 64)), np.uint64)
    words.view(np.uint8)[:, : -(-flags.shape[1] // 8)] = np.packbits(np.ascontiguousarray(flags), axis=1)
    return words


def numbers(table: pd.DataFrame | pd.Series) -> NDArray[Any]:
    """The values in their own type, or as floats where pandas has its own kind of missing value."""
    values = table.to_numpy()
    return values if values.dtype.kind != "O" else table.to_numpy(dtype=float, na_value=np.nan)


def _slabs(counts: pd.DataFrame) -> Iterator[tuple[tuple[slice, slice], NDArray[Any]]]:
    """The table in parts of species by sites that follow its layout in memory, each with its place among the words."""
    if counts.size > SLAB and numbers(counts.iloc[:, 0]).flags.contiguous:
        for number, (_, column) in enumerate(counts.items()):
            yield np.s_[number : number + 1, :], numbers(column)[None]
    else:
        words = SLAB // (64 * counts.shape[1]) + 1
        for word in range(0, -(-len(counts) // 64), words):
            part = counts if len(counts) <= 64 * words else counts.iloc[64 * word : 64 * (word + words)]
            yield np.s_[:, word : word + words], numbers(part).T


def presences_of(counts: pd.DataFrame) -> tuple[Presences, float, float]:
    """Which values are above zero; and the least and the greatest value."""
    present = np.zeros((counts.shape[1], -(-len(counts) // 64)), np.uint64)
    missing, least, most = np.zeros_like(present), np.inf, -np.inf
    for place, values in _slabs(counts):
        present[place] = packed(values > 0)
        least, most = (
            np.fmin(least, np.fmin.reduce(values, axis=None)),
            np.fmax(most, np.fmax.reduce(values, axis=None)),
        )
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            if np.isinf(values).any():
                refuse_cells(counts, counts.isin([-np.inf, np.inf]).to_numpy(bool), "values must be finite.")
            missing[place] = packed(np.isnan(values))
    observed = ~missing & packed(np.ones((1, len(counts)), bool)) if missing.any() else None
    return Presences(present, observed, len(counts)), float(least), float(most)


def classes_of(counts: pd.DataFrame, most: int) -> Codes:
    codes = np.empty(counts.shape[::-1], np.int8)
    for row, (name, column) in zip(codes, counts.items(), strict=True):
        found, classes = pd.factorize(numbers(column), sort=True)
        if len(classes) > most:
            raise QuadratError(
                f"Species '{name}' has {len(classes):,} different values, and polychoric correlations are for at most "
                f"{MOST_CLASSES} ordered classes, or {MAX_CLASSES} with a formula. For counts or measurements, set "
                "measure to copula."
            )
        row[:] = found
    return codes
