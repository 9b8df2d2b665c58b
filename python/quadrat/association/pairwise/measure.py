"""The measure that suits a table."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from quadrat.association.pairwise.latent import Presences, numbers, packed
from quadrat.base.inputs import refuse_cells
from quadrat.config.association import Measure
from quadrat.families.choice import WIDEST_SCALE, is_whole, piles_up


class Chosen(NamedTuple):
    measure: Measure
    reason: str = ""
    """Why, if `auto` chose it."""


def choose_measure(counts: pd.DataFrame, asked: Measure, presences: Presences, least: float, most: float) -> Chosen:
    if asked == "tetrachoric" and least < 0:
        remedy = "Mark missing cells NA, or set measure to auto."
        refuse_cells(counts, (counts < 0).to_numpy(bool, na_value=False), f"a negative value is no absence. {remedy}")
    if asked != "auto":
        return Chosen(asked)
    occupied, seen = presences.tallies()
    zeros_are_rare = least < 0 or 2 * (occupied == seen).sum() > len(seen)
    if counts.attrs.get("kind") == "classes":
        return Chosen("polychoric", "the values are cover classes")
    short = (most > 1 or least < 0) and most - min(least, 0) <= WIDEST_SCALE
    if short and (zeros_are_rare or piles_up(counts, most)) and is_whole(counts):
        return Chosen("polychoric", "the values look like ratings")
    if zeros_are_rare and not (least in (0, 1) and most == 1 and is_whole(counts)):
        return Chosen("copula", "some values are negative" if least < 0 else "most species are never absent")
    return Chosen("tetrachoric", "the values are presences, or amounts with zeros")


def halved(counts: pd.DataFrame, presences: Presences) -> tuple[Presences, list[str]]:
    """A species that is present everywhere is split at the value nearest to its median. Also names those species."""
    occupied, seen = presences.tallies()
    present, names = presences.present.copy(), []
    for species in np.flatnonzero((occupied == seen) & (seen > 1)).tolist():
        values = numbers(counts.iloc[:, species])
        distinct, sizes = np.unique(values[values > 0], return_counts=True)
        if len(distinct) > 1:
            cut = distinct[np.abs(2 * sizes.cumsum()[:-1] - seen[species]).argmin()]
            present[species] = packed((values > cut)[None])[0]
            names.append(str(counts.columns[species]))
    return replace(presences, present=present), names
