"""What is asked of each term: its contrasts, and the places at which its means are given."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np
import pandas as pd

from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.design.formula.syntax import Term
from quadrat.models.effects.grid import Axis, Grid

MOST_ROWS = 500
"""Of one kind, for one term. No paper quotes more, and each is a row for every species."""


class Asked(NamedTuple):
    labels: pd.DataFrame
    rows: Floats
    """Of the design. One that the sites do not determine is NaN."""
    terms: Integers
    """The term whose replicates each has, or -1 for the outermost blocks."""

    @property
    def known(self) -> Flags:
        return np.asarray(np.isfinite(self.rows).all(axis=1))

    def for_each(self, species: "pd.Index[str]") -> pd.DataFrame:
        """The labels of a table with a row for every question and species. The species change fastest."""
        table = self.labels.loc[self.labels.index.repeat(len(species))].reset_index(drop=True)
        return table.assign(species=np.tile(species, len(self.labels)))


def distinct_terms(grid: Grid) -> dict[frozenset[str], tuple[int, Term]]:
    """Terms of the same covariates, as `x` and `I(x^2)` are, make one effect. It goes by the name of the first."""
    found: dict[frozenset[str], tuple[int, Term]] = {}
    for position, term in enumerate(grid.design.formula.terms):
        found.setdefault(frozenset(term.columns), (position, term))
    return found


def _gathered(
    grid: Grid, parts: Sequence[tuple[Sequence[tuple[object, ...]], dict[str, Axis], int]], columns: list[str]
) -> Asked:
    rows = [np.zeros((0, len(grid.design.columns))), *(grid.rows(axes) for _, axes, _ in parts)]
    terms = np.array([term for labels, _, term in parts for _ in labels], dtype=np.int64)
    return Asked(pd.DataFrame([own for labels, *_ in parts for own in labels], columns=columns), np.vstack(rows), terms)


def _labels(axes: dict[str, Axis]) -> Iterator[tuple[str, ...]]:
    """None at all, if there would be too many."""
    return product(*(axis.labels for axis in axes.values())) if _size(axes) <= MOST_ROWS else iter(())


def _size(axes: dict[str, Axis]) -> int:
    return prod(len(axis.labels) for axis in axes.values())


def _where(names: list[str], levels: tuple[str, ...]) -> str:
    return ", ".join(f"{name} = {level}" for name, level in zip(names, levels, strict=True))


def contrasts_of(grid: Grid) -> Asked:
    """An interaction has the contrasts of its covariates' contrasts, and those of each `within` the others' levels."""
    effects, parts = distinct_terms(grid), []
    for position, term in effects.values():
        axes = {name: grid.covariates[name].contrasts for name in term.columns}
        texts = [own[0] if len(own) == 1 else " : ".join(f"({part})" for part in own) for own in _labels(axes)]
        parts.append(([(term.name, text, "") for text in texts], axes, position))
        for name in term.columns if len(term.columns) > 1 else ():
            others = [other for other in term.columns if other != name]
            inside = {name: axes[name]} | {other: grid.covariates[other].levels for other in others}
            labels = [(term.name, own[0], _where(others, own[1:])) for own in _labels(inside)]
            parts.append((labels, inside, effects.get(frozenset([name]), (position,))[0]))
    return _gathered(grid, [part for part in parts if part[0]], ["term", "contrast", "within"])


def places_of(grid: Grid) -> Asked:
    """Each combination of a term's levels. Its first number runs along a curve, in `at`."""
    parts = []
    for _, term in distinct_terms(grid).values():
        along = [name for name in term.columns if not grid.covariates[name].is_factor][:1]
        others = [name for name in term.columns if name not in along]
        axes = {name: grid.covariates[name].levels for name in others}
        axes |= {name: grid.covariates[name].curve for name in along}
        points = list(axes[along[0]].points) if along else [np.nan]
        levels = (
            [_where(others, own) for own in product(*(axes[name].labels for name in others))]
            if _size(axes) <= MOST_ROWS
            else []
        )
        parts.append(([(term.name, level, at) for level in levels for at in points], axes, -1))
    return _gathered(grid, [part for part in parts if part[0]], ["term", "level", "at"])
