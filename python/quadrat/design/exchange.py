"""What may move under each null hypothesis, given the blocks."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from quadrat.base.arrays import Floats, Integers
from quadrat.base.errors import QuadratError
from quadrat.design.formula.matrix import build_design, independent
from quadrat.design.hypotheses import Hypothesis, term_hypotheses
from quadrat.design.sampling import Blocks, Sampling, numbered


class Exchange(NamedTuple):
    """Sites form units, which move whole; units form strata, which they never leave."""

    unit: Integers
    stratum: Integers
    cyclic: bool = False
    listed: Integers | None = None


class Test(NamedTuple):
    null: Floats
    tested: Floats
    exchange: Exchange
    scheme: str
    statistic: str


@dataclass(frozen=True, eq=False)
class Movement:
    exchange: Exchange
    description: str
    """Empty when all sites move freely."""


def constant_within(values: Floats, groups: Integers) -> bool:
    """Whether every group's sites have the same row of values."""
    first = np.unique(groups, return_index=True)[1]
    return bool(np.abs(values - values[first[groups]]).max(initial=0) <= 1e-12 * np.ptp(values, axis=0).max(initial=0))


def random_levels(hypothesis: Hypothesis, sampling: Sampling) -> dict[str, Integers]:
    """The levels of blocks, less any that the term stands for: its null hypothesis is that they do not differ."""
    model = np.hstack([hypothesis.null, hypothesis.tested])

    def tested(name: str, level: Integers) -> bool:
        if (
            name not in hypothesis.term.columns
            or level.max() >= model.shape[1]
            or not constant_within(hypothesis.tested, level)
        ):
            return False
        return bool(independent(np.hstack([model, np.eye(level.max() + 1)[level]])).sum() == model.shape[1])

    return {name: level for name, level in sampling.blocks.items() if not tested(name, level)}


def movement(hypothesis: Hypothesis, sampling: Sampling, permutations: ArrayLike | None = None) -> Movement:
    """A term moves between the largest blocks in which it is constant, and stays inside the next larger ones.

    An interaction of a between-block and a within-block factor varies inside blocks. Moving its rows there is the
    same as moving the within-block factor and rebuilding the product.
    """
    if permutations is not None:
        if sampling.blocks or sampling.series or hypothesis.pair:
            raise QuadratError(
                "`permutations` says exactly what moves, so it cannot go with `blocks`, `series` or `pairwise`."
            )
        return _given(permutations, len(hypothesis.null))
    involved = np.ones(len(hypothesis.null), dtype=bool) if hypothesis.involved is None else hypothesis.involved
    # Sites outside a pairwise contrast are each a stratum of their own, and so stay put.
    apart = np.where(involved, 0, np.cumsum(~involved))
    unit, stratum, between, within = np.arange(len(apart)), numbered(apart), "", ""
    for name, level in random_levels(hypothesis, sampling).items():
        if constant_within(hypothesis.tested, groups := numbered(apart, level)):
            unit, between = groups, f"between {name}"
            break
        stratum, within = groups, f"within {name}"
    along = ""
    if (order := sampling.order) is not None and constant_within(order[:, None].astype(float), unit):
        if numbered(stratum, order).max() < unit.max():
            raise QuadratError(
                f"Several sites share a value of the series '{sampling.series}'. "
                "Name what tells them apart in `blocks`."
            )
        unit, along = numbered(stratum, order), f"by cyclic shifts along {sampling.series}"
    unit_stratum = stratum[np.unique(unit, return_index=True)[1]]
    return Movement(Exchange(unit, unit_stratum, cyclic=bool(along)), " ".join(filter(None, [between, within, along])))


def has_trend(tested: Floats, exchange: Exchange) -> bool:
    """Whether cyclic shifts would make the term much rougher, by joining its end to its start."""
    if not exchange.cyclic:
        return False
    by_unit = tested[np.unique(exchange.unit, return_index=True)[1]]
    series = np.split(by_unit, np.flatnonzero(np.diff(exchange.stratum)) + 1)
    joins = sum(((run[0] - run[-1]) ** 2).sum() for run in series if len(run) >= 10)
    return bool(joins > 0.75 * sum((np.diff(run, axis=0) ** 2).sum() for run in series))


def _given(permutations: ArrayLike, sites: int) -> Movement:
    """The user's own permutations: one per row, of the site numbers from one."""
    try:
        table = np.asarray(permutations, dtype=float)
    except (TypeError, ValueError):
        raise QuadratError(
            "`permutations` must be a table of site numbers, with one permutation in each row."
        ) from None
    if table.ndim != 2 or table.shape[1] != sites:
        raise QuadratError(
            f"`permutations` needs a column for each of the {sites} sites, but its shape is {table.shape}."
        )
    if (wrong := (np.sort(table) != np.arange(1, sites + 1)).any(axis=1)).any():
        raise QuadratError(
            f"Row {wrong.argmax() + 1} of `permutations` does not hold each of the numbers 1 to {sites} once."
        )
    listed = table.astype(np.int64) - 1
    # The observed order is always counted, so it must not be counted again.
    listed = listed[(listed != np.arange(sites)).any(axis=1)]
    if not len(listed):
        raise QuadratError("`permutations` holds no order but the observed one.")
    return Movement(Exchange(np.arange(sites), np.zeros(sites, dtype=np.int64), listed=listed), "as given")


def describe(
    sites: pd.DataFrame, formula: str, terms: str = "marginal", blocks: Blocks = None, series: str | None = None
) -> pd.DataFrame:
    """How each term's resamples will move, before any is drawn."""
    design = build_design(formula, sites)
    hypotheses = term_hypotheses(design, terms) if design.terms else []
    sampling = Sampling.of(sites, blocks, series)
    moves = [movement(hypothesis, sampling).description or "between all sites" for hypothesis in hypotheses]
    return pd.DataFrame({"term": design.terms, "scheme": moves})
