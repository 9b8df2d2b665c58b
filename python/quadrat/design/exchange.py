"""What may move under each null hypothesis, given the blocks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.base.errors import QuadratError
from quadrat.config.models import block_names
from quadrat.design.formula.matrix import build_design, independent
from quadrat.design.formula.variables import as_factor, site_column
from quadrat.design.hypotheses import Hypothesis, term_hypotheses
from quadrat.models.solver import Exchange

Blocks = str | Sequence[str] | None


@dataclass(frozen=True, eq=False)
class Movement:
    exchange: Exchange
    description: str
    """Empty when all sites move freely."""


def numbered(*labels: Integers | Flags) -> Integers:
    """Number the combinations of these labels from zero, in sorted order."""
    combined = np.zeros(len(labels[0]), dtype=np.int64)
    for label in labels:
        combined = np.unique(combined * (int(label.max()) + 1) + label, return_inverse=True)[1]
    return combined


def constant_within(values: Floats, groups: Integers) -> bool:
    """Whether every group's sites have the same row of values."""
    first = np.unique(groups, return_index=True)[1]
    return bool(np.abs(values - values[first[groups]]).max(initial=0) <= 1e-12 * np.ptp(values, axis=0).max(initial=0))


def block_levels(sites: pd.DataFrame, blocks: Blocks) -> dict[str, Integers]:
    """Each site's block at each level, outermost first. Inner labels may repeat between outer blocks."""
    levels: dict[str, Integers] = {}
    outer = np.zeros(len(sites), dtype=np.int64)
    for name in block_names(blocks):
        inner = numbered(outer, as_factor(site_column(sites, name)).codes)
        if levels and inner.max() == outer.max():
            raise QuadratError(
                f"'{name}' does not divide the blocks before it. List `blocks` from the outermost to the innermost."
            )
        outer = levels[name] = inner
    return levels


def random_levels(hypothesis: Hypothesis, sites: pd.DataFrame, blocks: Blocks) -> dict[str, Integers]:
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

    return {name: level for name, level in block_levels(sites, blocks).items() if not tested(name, level)}


def movement(hypothesis: Hypothesis, sites: pd.DataFrame, blocks: Blocks, series: str | None) -> Movement:
    """A term moves between the largest blocks in which it is constant, and stays inside the next larger ones.

    An interaction of a between-block and a within-block factor varies inside blocks. Moving its rows there is the
    same as moving the within-block factor and rebuilding the product.
    """
    involved = np.ones(len(sites), dtype=bool) if hypothesis.involved is None else hypothesis.involved
    # Sites outside a pairwise contrast are each a stratum of their own, and so stay put.
    apart = np.where(involved, 0, np.cumsum(~involved))
    unit, stratum, between, within = np.arange(len(sites)), numbered(apart), "", ""
    for name, level in random_levels(hypothesis, sites, blocks).items():
        if constant_within(hypothesis.tested, groups := numbered(apart, level)):
            unit, between = groups, f"between {name}"
            break
        stratum, within = groups, f"within {name}"
    along = ""
    if series is not None:
        order = series_order(sites, series)
        if constant_within(order[:, None].astype(float), unit):
            if numbered(stratum, order).max() < unit.max():
                raise QuadratError(
                    f"Several sites share a value of the series '{series}'. Name what tells them apart in `blocks`."
                )
            unit, along = numbered(stratum, order), f"by cyclic shifts along {series}"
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


def series_order(sites: pd.DataFrame, series: str) -> Integers:
    column = site_column(sites, series)
    if column.dtype.kind not in "iufM" and not getattr(column.dtype, "ordered", False):
        try:
            column = pd.to_datetime(column.astype(str), format="ISO8601")
        except ValueError:
            raise QuadratError(
                f"The series '{series}' has no clear order. Give it numbers, or dates such as 2024-03-31."
            ) from None
    return as_factor(column).codes


def given_movement(permutations: ArrayLike, sites: int) -> Movement:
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
    moves = [
        movement(hypothesis, sites, blocks, series).description or "between all sites" for hypothesis in hypotheses
    ]
    return pd.DataFrame({"term": design.terms, "scheme": moves})
