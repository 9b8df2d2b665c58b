"""Which family suits a table, and which values each family can take."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from quadrat.base.arrays import Floats
from quadrat.base.errors import QuadratError
from quadrat.base.inputs import check_counts, refuse_cells

COUNTS = ("negative_binomial", "poisson")
CONTINUOUS = ("gamma", "gaussian")
WITH_LINK = ("binomial", "ordinal")
MAX_CLASSES = 30
MAX_COUNT = 1e12
_WORDS = {
    "pit_trap": "PIT-trap",
    "negative_binomial": "negative binomial",
    "poisson": "Poisson",
    "tweedie": "Tweedie",
    "gaussian": "Gaussian",
}


@dataclass(frozen=True)
class Choice:
    family: str
    reason: str
    looks_like_classes: bool = False


def in_words(family: str) -> str:
    return _WORDS.get(family, family.replace("_", " "))


def choose_family(counts: pd.DataFrame) -> Choice:
    """The family that `auto` gives a table. It is never Poisson, which the negative binomial includes."""
    check_counts(counts)
    if counts.attrs.get("kind") == "classes":
        return Choice("ordinal", "the values are cover classes")
    least, most = float(counts.min().min()), float(counts.max().max())
    whole = all(column.dtype.kind != "f" or not (column % 1 > 0).any() for _, column in counts.items())
    if least < 0:
        return Choice("gaussian", "some values are negative")
    if whole and most <= 1:
        return Choice("binomial", "every value is 0 or 1")
    if whole:
        # Counts thin out towards their largest value. Classes pile up at theirs, in many species.
        at_top = (counts == most).sum()
        capped = most <= 10 and counts.size >= 200 and at_top.sum() >= 8 and (at_top > 0).sum() >= min(4, len(at_top))
        return Choice("negative_binomial", "the values are whole numbers", bool(capped))
    if least > 0:
        return Choice("gamma", "the values are positive and not whole")
    return Choice("tweedie", "the values are not whole, and include zeros")


def check_values(family: str, counts: pd.DataFrame, values: Floats, trials: Floats) -> None:
    """Refuse, by cell, what the family cannot take. Nothing is ever rounded."""
    name = f"the {in_words(family)} family"
    if family == "ordinal":
        if (classes := len(np.unique(values[~np.isnan(values)]))) > MAX_CLASSES:
            raise QuadratError(
                f"The table has {classes} different values, but {name} takes at most {MAX_CLASSES} classes."
            )
        return
    if family != "gaussian":
        refuse_cells(
            counts,
            values < 0,
            f"{name} takes no negative values. Mark it NA if it is missing, or use `family: gaussian`.",
        )
    if family == "gamma":
        refuse_cells(counts, values == 0, f"{name} takes no zeros. Use `family: tweedie`.")
    if family in (*COUNTS, "binomial"):
        refuse_cells(
            counts,
            np.floor(values) < values,
            f"{name} takes whole numbers. Use `family: tweedie` for cover or biomass.",
        )
    if family == "binomial":
        remedy = "Give `trials`, turn the counts into presences, or use `family: negative_binomial`."
        refuse_cells(counts, values > trials[:, None], f"{name} takes no more than the number of trials. {remedy}")
    most = MAX_COUNT if family in COUNTS else 1e60
    refuse_cells(
        counts, np.abs(values) > most, f"{name} takes values up to {most:g}. Change the unit, and use `family: auto`."
    )
