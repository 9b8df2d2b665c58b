"""Replicates that trade places: at random, in every way when the ways are few, or as the user lists."""

from dataclasses import dataclass
from itertools import combinations
from math import lgamma, log
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from quadrat._core import glm
from quadrat.base.algebra import ROUNDING, alike_rows, first_of, means, numbered, without
from quadrat.base.arrays import Floats, Integers
from quadrat.base.errors import QuadratError
from quadrat.base.runtime import Task
from quadrat.base.seeds import Key

MAX_ENTRIES = 20_000_000
"""Permutations times replicates: 160 MB. Beyond it, they are drawn at random."""
ALWAYS_COUNTED = 500
"""Beyond this many, renaming the groups cannot hold the p-value above 0.05: four groups have 24 names."""


@dataclass(frozen=True, eq=False)
class Permutations:
    """Sites form units, which move whole; units form classes, which they never leave."""

    unit: Integers
    classes: Integers
    values: Floats
    """The term at each unit."""
    resamples: int
    listed: Integers | None = None
    """For each resample, where each unit takes its values from."""
    floor: float = 0.0
    """The least p-value that any number of resamples could give."""
    enumerated: bool = False

    name = "permutation"

    @classmethod
    def within(cls, classes: Integers, unit: Integers, term: Floats, resamples: int) -> Self:
        values = term[first_of(unit)]
        every = _every(classes, numbered(classes, alike_rows(values)), max(resamples + 1, ALWAYS_COUNTED))
        if every is None:
            return cls(unit, classes, values, resamples)
        if len(every) > resamples:
            return cls(unit, classes, values, resamples, floor=_floor(values, every))
        return cls(unit, classes, values, len(every), every, _floor(values, every), enumerated=True)

    @classmethod
    def given(cls, permutations: ArrayLike, term: Floats) -> Self:
        """One in each row, of the site numbers from one."""
        sites = np.arange(len(term))
        try:
            table = np.asarray(permutations, dtype=float)
        except (TypeError, ValueError):
            raise QuadratError(
                "`permutations` must be a table of site numbers, with one permutation in each row."
            ) from None
        if table.ndim != 2 or table.shape[1] != len(sites):
            raise QuadratError(
                f"`permutations` needs a column for each of the {len(sites)} sites, but its shape is {table.shape}."
            )
        if (wrong := (np.sort(table) != sites + 1).any(axis=1)).any():
            raise QuadratError(
                f"Row {wrong.argmax() + 1} of `permutations` does not hold each of the numbers 1 to {len(sites)} once."
            )
        # The observed order is always counted, so it must not be counted again.
        listed = table[(table != sites + 1).any(axis=1)].astype(np.int64) - 1
        if not len(listed):
            raise QuadratError("`permutations` holds no order but the observed one.")
        return cls(sites, np.zeros_like(sites), term, len(listed), listed, _floor(term, listed))

    @property
    def balanced(self) -> bool:
        return balanced(self.values, self.classes)

    def columns(self, task: Task, key: Key, numbers: range) -> Floats:
        """Resamples by sites by columns. A list starts again when it runs out."""
        if self.listed is None:
            sources = glm.permutations(task, self.classes, key, numbers).astype(np.int64)
        else:
            sources = self.listed.take(numbers, axis=0, mode="wrap")
        return self.values.take(sources.take(self.unit, axis=1), axis=0)


def balanced(term: Floats, classes: Integers) -> bool:
    """Whether all the units of a class have the same share of the term."""
    sizes = (term**2).sum(axis=1, keepdims=True)
    return bool(np.abs(sizes - means(sizes, classes)[classes]).max() < ROUNDING)


def ln_arrangements(classes: Integers, kinds: Integers) -> float:
    """The logarithm of the number of ways to order units of these kinds inside their classes."""
    whole, alike = (sum(lgamma(size + 1) for size in np.bincount(own).tolist() if size > 1) for own in (classes, kinds))
    return whole - alike


def _every(classes: Integers, kinds: Integers, most: int) -> Integers | None:
    """All permutations but the observed one, if there are at most `most`. Swapping units of a kind changes nothing."""
    sizes, units = np.bincount(classes), np.arange(len(classes))
    if ln_arrangements(classes, kinds) > log(max(min(most, MAX_ENTRIES // len(units)), 1)) + ROUNDING:
        return None
    table = units[None]
    for members in (np.flatnonzero(classes == number) for number in np.flatnonzero(sizes > 1)):
        orders = members[_arrangements(kinds[members])]
        table = table.repeat(len(orders), axis=0)
        table[:, members] = np.tile(orders, (len(table) // len(orders), 1))
    return np.asarray(table[(kinds[table] != kinds).any(axis=1)])


def _arrangements(kinds: Integers) -> Integers:
    """The permutations of a multiset, as positions: each kind in turn takes every choice of the free places."""
    table = np.full((1, len(kinds)), -1)
    for kind in np.unique(kinds):
        members = np.flatnonzero(kinds == kind)
        free = np.nonzero(table < 0)[1].reshape(len(table), -1)
        choices = np.array(list(combinations(range(free.shape[1]), len(members))))
        table = table.repeat(len(choices), axis=0)
        np.put_along_axis(table, free[:, choices].reshape(len(table), -1), members, axis=1)
    return table


def _floor(values: Floats, listed: Integers) -> float:
    """Permutations that only rename the groups give the observed model again, and so always tie with it."""
    basis = np.linalg.qr(values).Q
    outside = sum((without(basis, column[listed].T) ** 2).sum(axis=0) for column in basis.T)
    return (1 + int(np.sum(outside < ROUNDING))) / (1 + len(listed))
