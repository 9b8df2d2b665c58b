"""The guard against pseudoreplication: sites that share a plot are not independent evidence about its treatment."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from quadrat._core import glm
from quadrat.arrays import Integers
from quadrat.errors import QuadratError
from quadrat.formula.syntax import parse_formula
from quadrat.glm import core
from quadrat.glm.exchange import numbered

if TYPE_CHECKING:
    from quadrat.glm.model import Model

LEVEL, RESAMPLES = 0.01, 499
MAX_SITES, MAX_SPECIES = 2000, 200
"""Clustering that matters shows in this much of a table."""


def _codes(column: "pd.Series[Any]") -> Integers:
    return pd.factorize(column, use_na_sentinel=False)[0].astype(np.int64)


def _nested_terms(sites: pd.DataFrame, formula: str) -> dict[str, dict[str, Integers]]:
    """For each grouping column: the terms that are constant inside its groups, with each site's value of them."""
    parsed = parse_formula(formula)
    usable = [term for term in parsed.terms if term.columns and set(term.columns) <= set(sites.columns)]
    values = {term.name: numbered(*(_codes(sites[name]) for name in term.columns)) for term in usable}
    factors = [
        _codes(sites[name]) for name in parsed.columns if name in sites.columns and sites[name].dtype.kind not in "iuf"
    ]
    cells = numbered(np.zeros(len(sites), dtype=np.int64), *factors)
    found = {}
    for name, column in sites.items() if values else ():
        if name in parsed.columns or (column.dtype.kind == "f" and (column % 1 > 0).any()):
            continue
        groups = _codes(column)
        # A column that only names the combinations of the formula's factors is no plot.
        if groups.max() + 1 > 0.8 * len(sites) or numbered(cells, groups).max() == cells.max():
            continue
        nested = {
            term: codes
            for term, codes in values.items()
            if codes.max() > 0 and numbered(groups, codes).max() == groups.max()
        }
        # A column that only renames a factor's few levels says nothing about plots. A measured covariate may
        # well have a value of its own in every plot.
        measured = {term.name for term in usable if any(sites[part].dtype.kind in "iuf" for part in term.columns)}
        if nested := {
            term: codes
            for term, codes in nested.items()
            if codes.max() < groups.max() or (term in measured and groups.max() >= 4)
        }:
            found[str(name)] = nested
    return found


def candidate_blocks(sites: pd.DataFrame, formula: str) -> list[str]:
    """The grouping columns inside whose levels a term is constant, those with the fewest levels first."""
    return sorted(_nested_terms(sites, formula), key=lambda name: sites[name].nunique())


def refuse_clustered(model: "Model", seed: int) -> None:
    """Stop if the residuals of sites that share a level of a candidate column are more alike than chance allows."""
    if not (candidates := _nested_terms(model.sites, model.settings.formula)) or not model.informative.any():
        return
    task = model.task("Checking for clusters")
    lower, upper = (np.ascontiguousarray(end.T[model.informative][:MAX_SPECIES]) for end in model.intervals())
    residuals = np.nan_to_num(glm.residuals(task, lower, upper, np.full(lower.shape, 0.5))).clip(-4, 4).T
    for name in candidate_blocks(model.sites, model.settings.formula):
        groups = _codes(model.sites[name])
        order = np.argsort(groups, kind="stable")[:MAX_SITES]
        starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)[1:]
        term, values = next(iter(candidates[name].items()))
        # Sites change groups only among those with the same value of the term, unless each group has its own.
        strata = numbered(values[order]) if 2 * values.max() < groups.max() else np.zeros(len(order), dtype=np.int64)
        exchange = core.Exchange(np.arange(len(order)), strata)
        moved = order[glm.permutations(task, exchange, core.key(seed, "clusters", name), (0, RESAMPLES))]
        between = np.array(
            [((np.add.reduceat(residuals[rows], starts) ** 2).sum(axis=1) / sizes).sum() for rows in [order, *moved]]
        )
        if (p_value := np.mean(between >= between[0] * (1 - 1e-9))) <= LEVEL:
            raise QuadratError(
                f"'{term}' is constant inside each '{name}', and sites that share a '{name}' are more alike "
                "than others "
                f"(p = {p_value:.2g}). Treating them as independent would give false findings. Under `test`, add "
                f"`blocks: {name}`, or `blocks: none` if the sites really are independent."
            )
