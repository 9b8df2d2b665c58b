"""The families by name, and which of them suits a table."""

from dataclasses import dataclass

import pandas as pd

from quadrat.base.arrays import Floats
from quadrat.base.errors import QuadratError, listing
from quadrat.base.inputs import check_counts
from quadrat.config.models import ModelSettings
from quadrat.families.amounts import Gamma, Gaussian, Tweedie
from quadrat.families.classes import Binomial, Ordinal
from quadrat.families.counts import NegativeBinomial, Poisson, ZeroInflated
from quadrat.families.family import Family, nears_a_top
from quadrat.families.shares import OrderedBeta

FAMILIES: dict[str, type[Family]] = {
    kind.name: kind
    for kind in (NegativeBinomial, Poisson, ZeroInflated, Binomial, OrderedBeta, Tweedie, Gamma, Gaussian, Ordinal)
}
WIDEST_SCALE = 10
"""The steps of the longest usual rating scale."""


@dataclass(frozen=True)
class Choice:
    family: str
    reason: str
    looks_like_classes: bool = False
    may_be_shares: bool = False
    """The values stop short of 1 or 100, so the ordered beta is taken if it fits clearly better."""


def choose_family(counts: pd.DataFrame) -> Choice:
    """The family that `auto` gives a table. It is never Poisson, which the negative binomial includes."""
    check_counts(counts)
    if counts.attrs.get("kind") == "classes":
        return Choice("ordinal", "the values are cover classes")
    least, most = float(counts.min().min()), float(counts.max().max())
    whole = is_whole(counts)
    if least < 0:
        return Choice("gaussian", "some values are negative")
    if whole and most <= 1:
        return Choice("binomial", "every value is 0 or 1")
    if whole:
        return Choice("negative_binomial", "the values are whole numbers", piles_up(counts, most), nears_a_top(most))
    if least > 0:
        return Choice("gamma", "the values are positive and not whole", may_be_shares=nears_a_top(most))
    return Choice("tweedie", "the values are not whole, and include zeros", may_be_shares=nears_a_top(most))


def is_whole(counts: pd.DataFrame) -> bool:
    return all(column.dtype.kind != "f" or not (column % 1 > 0).any() for _, column in counts.items())


def piles_up(counts: pd.DataFrame, most: float) -> bool:
    """Counts thin out towards their largest value. Classes pile up at theirs in many species, as a small table of
    counts could by chance."""
    if most > WIDEST_SCALE or counts.size < 200:
        return False
    at_top = (counts == most).sum()
    return bool(at_top.sum() >= 8 and (at_top > 0).sum() >= min(4, len(at_top)))


def clearly_worse(own: "pd.Series[float]", other: "pd.Series[float]") -> bool:
    """By the species' AICs. A family may lose two points for each, for a parameter that it did not need."""
    return bool((gaps := (own - other).dropna()).sum() > 2 * len(gaps) + 10)


def family_for(counts: pd.DataFrame, values: Floats, settings: ModelSettings) -> tuple[Family, Choice | None]:
    """The family that the settings ask for, and why, if `auto` chose it."""
    choice = None
    if settings.family == "auto":
        choice = Choice("binomial", "`trials` is given") if settings.trials else choose_family(counts)
    kind = FAMILIES[choice.family if choice else settings.family]
    for setting in ("link", "trials", "dispersion"):
        if getattr(settings, setting) != ModelSettings.model_fields[setting].default and setting not in kind.takes:
            takers = listing(name for name, other in FAMILIES.items() if setting in other.takes)
            raise QuadratError(f"`{setting}` applies to {takers}, but the family is {kind.title}. Remove it.")
    return kind.of(settings, values), choice
