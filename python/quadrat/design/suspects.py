"""The columns of a site table that may say how it was sampled, judged by their names and patterns alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from quadrat.base.algebra import count, inside, means, numbered
from quadrat.base.arrays import Integers
from quadrat.design.clustering import shared_in
from quadrat.design.formula.syntax import Formula
from quadrat.design.replicates import FEWEST
from quadrat.design.sampling import LATITUDE, LONGITUDE
from quadrat.reading import names

TIMES = {"date", "day", "week", "month", "year", "time", "visit", "season", "period", "phase"}
_OF_COORDINATES = {"coord", "coordinate", "utm", "decimal", "dd", "deg", "m", "km", "gps", "site", "plot"}
_COORDINATES = ((LONGITUDE, LATITUDE), ({"east", "easting"}, {"north", "northing"}), ({"x"}, {"y"}))
MANY = 10
"""Labels with this many values name individuals, more likely than they name kinds."""


@dataclass(frozen=True, eq=False)
class Grouping:
    name: str
    codes: Integers
    rank: int | None
    """The place of its name in `names.UNITS`, if it has one."""
    is_time: bool


def codes(column: "pd.Series[Any]") -> Integers:
    """A site without a value is a group of its own."""
    numbers = pd.factorize(column, sort=isinstance(column.dtype, pd.CategoricalDtype))[0].astype(np.int64)
    return numbered(np.where(numbers < 0, len(numbers) + np.arange(len(numbers)), numbers))


def constant_in(groups: Integers, sites: pd.DataFrame, formula: Formula, but: str) -> list[str]:
    """The formula's columns that have one value, or all but one, in each group; and that are no names for them.

    For a time it is enough that the groups share part of a column, as the plots' own gauges share a year's rain.
    """
    found = []
    is_time = not TIMES.isdisjoint(names.tokens(but))
    for name in (name for name in formula.columns if name != but and name in sites.columns):
        column, own = sites[name], codes(sites[name])
        if column.dtype.kind in "iuf" and count(own) > 2 and not column.hasnans:
            values = column.to_numpy(dtype=float)[:, None]
            # A tenth of the variance inside the groups still leaves their number as the number of replicates.
            within = ((values - means(values, groups)[groups]) ** 2).sum() / max(len(groups) - count(groups), 1)
            nested = within < 0.1 * values.var() and count(groups) >= 4
        else:
            values = np.eye(count(own))[own] if is_time and count(own) < MANY else np.zeros((len(own), 0))
            nested = 1 < count(own) < count(groups) and inside(groups, own)
        if nested or (is_time and shared_in(values, groups)):
            found.append(name)
    return found


def groupings(sites: pd.DataFrame, formula: Formula, series: Sequence[str] = ()) -> list[Grouping]:
    """Columns that are named as units, that hold a term constant, or that have many labels."""
    found = []
    for name, column in sites.items():
        numeric = column.dtype.kind in "iuf"
        if not isinstance(name, str) or (numeric and (column % 1 > 0).any() and name not in series):
            continue
        is_time = name in series or not TIMES.isdisjoint(names.tokens(name))
        measured = numeric and not is_time and names.is_covariate(name)
        groups, rank = codes(column), names.unit_rank(name, numeric)
        # With fewer than a fifth of the sites repeating another's group, dependence can do little harm.
        if not 1 < count(groups) <= 0.8 * len(groups) or (rank is None and measured):
            continue
        labels = not numeric and count(groups) >= MANY and name not in formula.columns
        if rank is not None or labels or constant_in(groups, sites, formula, name):
            found.append(Grouping(name, groups, rank, is_time))
    return found


def is_a_unit(grouping: Grouping) -> bool:
    """A few values without a telling name are more likely a covariate that a term recodes."""
    return grouping.rank is not None or count(grouping.codes) >= FEWEST


def coordinates(sites: pd.DataFrame) -> list[str]:
    words = {name: {*names.tokens(name)} - _OF_COORDINATES for name in _numbers(sites)}
    for pair in _COORDINATES:
        found = [[name for name, own in words.items() if len(own) == 1 and own <= known] for known in pair]
        if all(found):
            return [own[0] for own in found]
    return []


def times(sites: pd.DataFrame) -> list[str]:
    """A column that is named as a time, and that gives most sites a time of their own."""
    named = [name for name in sites.columns if isinstance(name, str) and TIMES & {*names.tokens(name)}]
    return [name for name in named if not sites[name].hasnans and 2 * sites[name].nunique() > len(sites)][:1]


def suspect_columns(sites: pd.DataFrame, formula: Formula) -> list[str]:
    """All that the guard may look at."""
    return [*(grouping.name for grouping in groupings(sites, formula)), *coordinates(sites), *times(sites)]


def _numbers(sites: pd.DataFrame) -> list[str]:
    numbers = sites.select_dtypes("number")
    return [
        name for name, own in numbers.items() if isinstance(name, str) and own.std() > 0 and own.isna().mean() < 0.2
    ]
