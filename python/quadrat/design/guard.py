"""The guard against pseudoreplication: sites that share a plot are not independent evidence about its treatment."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
import pandas as pd

from quadrat._core import glm
from quadrat.base.arrays import Floats, Integers
from quadrat.base.errors import QuadratError
from quadrat.base.runtime import Task
from quadrat.base.seeds import key
from quadrat.design.exchange import Exchange
from quadrat.design.formula.matrix import Design
from quadrat.design.formula.syntax import parse_formula
from quadrat.design.sampling import Blocks, Sampling, numbered

LEVEL, RESAMPLES = 0.01, 499
MAX_SITES, MAX_SPECIES = 2000, 200
"""Clustering that matters shows in this much of a table."""


def _codes(column: "pd.Series[Any]") -> Integers:
    return pd.factorize(column, use_na_sentinel=False)[0].astype(np.int64)


def _inside(groups: Integers, outer: Integers) -> bool:
    """Whether each of the `groups` lies within one of the `outer` ones."""
    return bool(numbered(groups, outer).max() == groups.max())


def _nested_terms(sites: pd.DataFrame, formula: str) -> dict[str, tuple[str, Integers]]:
    """For each grouping column, fewest levels first: a term that is constant in its groups, and that term's values."""
    parsed = parse_formula(formula)
    terms = [term for term in parsed.terms if term.columns and set(term.columns) <= set(sites.columns)]
    values = {term: numbered(*(_codes(sites[name]) for name in term.columns)) for term in terms}
    numeric = set(sites.select_dtypes("number").columns)
    found = {}
    for name, column in sites.items() if terms else ():
        if name in numeric and (name in parsed.columns or (column % 1 > 0).any()):
            continue
        groups = _codes(column)
        last = groups.max()
        nested = [
            term for term in terms if name not in term.columns and values[term].any() and _inside(groups, values[term])
        ]
        # A column that only renames the levels of a term says nothing about plots. A measured covariate, though,
        # may well have a value of its own in every plot.
        renames = any(values[term].max() == last and (last < 4 or numeric.isdisjoint(term.columns)) for term in nested)
        if nested and not renames and last < 0.8 * len(sites):
            found[str(name)] = (nested[0].name, values[nested[0]])
    return dict(sorted(found.items(), key=lambda item: sites[item[0]].nunique()))


def candidate_blocks(sites: pd.DataFrame, formula: str) -> list[str]:
    """The grouping columns inside whose levels a term is constant, those with the fewest levels first."""
    return list(_nested_terms(sites, formula))


class Fitted(Protocol):
    """What the guard asks of a model."""

    @property
    def design(self) -> Design: ...

    def residuals_without(self, column: str, species: int) -> Floats: ...


def refuse_clustered(model: Fitted, seed: int) -> None:
    """Stop if the residuals of sites that share a level of a candidate column are more alike than chance allows."""
    for name, finding in _clustered(model, seed, {}):
        raise QuadratError(
            f"{finding} Treating them as independent would give false findings. Under `test`, add `blocks: {name}`, "
            "or `blocks: none` if the sites really are independent."
        )


def clustering_cautions(model: Fitted, blocks: Blocks, seed: int) -> list[str]:
    """The same check of the columns whose groups the named `blocks` cut across."""
    levels = Sampling.of(model.design.sites, blocks).blocks
    found = _clustered(model, seed, levels) if levels else ()
    return [
        f"{finding} The `blocks` do not allow for that, so p-values may be far too small. Consider `blocks: {name}`."
        for name, finding in found
    ]


def _clustered(model: Fitted, seed: int, levels: dict[str, Integers]) -> Iterator[tuple[str, str]]:
    for name, (term, values) in _nested_terms(model.design.sites, model.design.formula.text).items():
        groups = _codes(model.design.sites[name])
        units = (level for level in levels.values() if _inside(level, values))
        if any(_inside(groups, unit) for unit in units):
            continue
        residuals = model.residuals_without(name, MAX_SPECIES)
        order = np.argsort(groups, kind="stable")[:MAX_SITES]
        starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)[1:]
        # Sites change groups only among those with the same value of the term, unless most groups have their own.
        strata = numbered(values[order] * (2 * values.max() < groups.max()))
        exchange, stream = Exchange(np.arange(len(order)), strata), key(seed, "clusters", name)
        moved = order[glm.permutations(Task("Checking for clusters", 1), exchange, stream, range(RESAMPLES))]
        sums = (np.add.reduceat(residuals[rows], starts) for rows in [order, *moved])
        between = np.array([(total**2).sum(axis=1) @ (1 / sizes) for total in sums])
        if (p_value := np.mean(between >= between[0] * (1 - 1e-9))) <= LEVEL:
            alike = f"sites that share a '{name}' are more alike than others (p = {p_value:.2g})"
            yield name, f"'{term}' is constant inside each '{name}', and {alike}."
