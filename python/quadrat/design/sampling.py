"""How the sites were collected. Every method asks this one value which of them are independent."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from quadrat.base.algebra import alike_rows, count, first_of, inside, means, numbered
from quadrat.base.arrays import Floats, Integers
from quadrat.base.errors import QuadratError, listing
from quadrat.config.models import SamplingSettings, column_names
from quadrat.design.formula.random import groups_of
from quadrat.design.formula.syntax import parse_formula
from quadrat.design.formula.variables import as_factor, site_column
from quadrat.reading.names import tokens

LONGITUDE, LATITUDE = {"lon", "long", "lng", "longitude"}, {"lat", "latitude"}
EARTH_RADIUS = 6371.0
"""In kilometres."""


@dataclass(frozen=True, eq=False)
class Axis:
    """Where the sites lie in space, or in a series. Neighbours on it may be alike."""

    names: list[str]
    points: Floats
    """Sites by dimensions: in the columns' own units, in kilometres for degrees, and in days for dates."""
    is_series: bool = False


@dataclass(frozen=True, eq=False)
class Draw:
    """A probability sample: primary units that were drawn, with replacement, from each stratum."""

    weights: Floats
    """Of the sites, with a mean of one."""
    unit: Integers
    """Each site's primary unit."""
    stratum: Integers
    """Each unit's stratum."""
    columns: dict[str, str]
    """The `weights` and `strata` settings that were given."""

    @property
    def freedom(self) -> int:
        return len(self.stratum) - count(self.stratum)

    def freedom_among(self, sites: Integers) -> float:
        """Satterthwaite's, for a total over these sites: a unit's variance is taken to follow their squared weights."""
        variances = np.bincount(self.unit[sites], self.weights[sites] ** 2, len(self.stratum))
        sizes = np.bincount(self.stratum)[self.stratum]
        return float(max(variances.sum() ** 2 / (variances**2 * sizes / np.maximum(sizes - 1, 1)).sum(), 1))

    def deviations(self, totals: Floats) -> Floats:
        """From a row for each unit, to rows whose products add up to the covariance of the totals' sum.

        A unit that is alone in its stratum keeps its whole total, which overstates its variance.
        """
        sizes = np.bincount(self.stratum)[self.stratum, None]
        centred = totals - (sizes > 1) * means(totals, self.stratum)[self.stratum]
        return np.asarray(centred * np.sqrt(sizes / np.maximum(sizes - 1, 1)))


@dataclass(frozen=True, eq=False)
class Sampling:
    blocks: dict[str, Integers] = field(default_factory=dict)
    """Each site's block at each level, outermost first."""
    axes: list[Axis] = field(default_factory=list)
    """Space, and then the series."""
    crossed: dict[str, Integers] = field(default_factory=dict)
    """Groups that cut across the blocks, as years do across plots."""
    found: list[str] = field(default_factory=list)
    """The columns among these that nobody stated, and that the guard found the residuals to follow."""
    doubtful: list[str] = field(default_factory=list)
    """Columns in which a term is constant and the residuals cluster, but which are not allowed for: they look like
    covariates."""
    draw: Draw | None = None
    """With weights or strata."""

    @classmethod
    def of(cls, sites: pd.DataFrame, settings: SamplingSettings) -> Self:
        axes = [space(sites, names)] if (names := column_names(settings.coordinates)) else []
        axes += [series(sites, name) for name in column_names(settings.series)]
        # Primary units are often numbered afresh in each stratum.
        strata = None if settings.strata is None else numbered(as_factor(site_column(sites, settings.strata)).codes)
        blocks = block_levels(sites, column_names(settings.blocks), strata)
        blocks, crossed = _with_random(sites, settings.random, blocks)
        return cls(blocks, axes, crossed, draw=_draw(sites, settings, strata, blocks))

    @property
    def independent(self) -> bool:
        return not (self.blocks or self.axes or self.draw)

    def at(self, sites: Integers) -> "Sampling":
        """Of some of the sites. A probability sample keeps all its units, since others might have held such sites."""
        blocks, crossed = (
            {name: numbered(own[sites]) for name, own in each.items()} for each in (self.blocks, self.crossed)
        )
        axes = [
            replace(axis, points=axis.points[sites]) for axis in self.axes if np.ptp(axis.points[sites], axis=0).any()
        ]
        if draw := self.draw:
            draw = replace(draw, weights=draw.weights[sites] / draw.weights[sites].mean(), unit=draw.unit[sites])
        return replace(self, blocks=blocks, crossed=crossed, axes=axes, draw=draw)

    @property
    def locations(self) -> Integers:
        """Sites at one place, or else at one time, share a number."""
        return alike_rows(self.axes[0].points)


def _draw(
    sites: pd.DataFrame, settings: SamplingSettings, strata: Integers | None, blocks: dict[str, Integers]
) -> Draw | None:
    if not settings.drawn:
        return None
    if column_names(settings.coordinates) or column_names(settings.series):
        settings.refuse_draw(
            "An analysis with `coordinates` or a `series`",
            "Keep one or the other. If the primary units in `blocks` were drawn at random, the errors already allow "
            "for neighbours being alike.",
        )
    weights = np.ones(len(sites))
    if settings.weights is not None:
        column = site_column(sites, settings.weights)
        if column.dtype.kind not in "iuf":
            raise QuadratError(f"The weights '{settings.weights}' must be numbers.")
        weights = column.to_numpy(dtype=float)
        if (wrong := ~(np.isfinite(weights) & (weights > 0))).any():
            raise QuadratError(
                f"The weights '{settings.weights}' are not above zero at site {listing(sites.index[wrong])}. Leave "
                "out the sites that have no weight."
            )
    unit = next(iter(blocks.values()), np.arange(len(sites)))
    stratum = np.zeros(count(unit), dtype=np.int64) if strata is None else strata[first_of(unit)]
    if count(stratum) == len(stratum):
        raise QuadratError("No stratum has two primary units, so there is nothing to estimate the errors from.")
    return Draw(weights / weights.mean(), unit, stratum, settings.drawn)


def block_levels(sites: pd.DataFrame, names: list[str], strata: Integers | None = None) -> dict[str, Integers]:
    """Inner blocks' labels may repeat between outer blocks."""
    levels: dict[str, Integers] = {}
    outer = np.zeros(len(sites), dtype=np.int64) if strata is None else strata
    for name in names:
        inner = numbered(outer, as_factor(site_column(sites, name)).codes)
        if levels and count(inner) == count(outer):
            raise QuadratError(
                f"'{name}' does not divide the blocks before it. List `blocks` from the outermost to the innermost."
            )
        outer = levels[name] = inner
    return levels


def _with_random(
    sites: pd.DataFrame, random: list[str], stated: dict[str, Integers]
) -> tuple[dict[str, Integers], dict[str, Integers]]:
    """The blocks with those groups that nest among them, and the groups that cross them. The finest go first."""
    terms = [term for text in random for term in parse_formula(text).terms]
    blocks, crossed, keys = dict(stated), dict[str, Integers](), {term.key for term in terms}
    for term, level in sorted(((term, groups_of(term, sites)) for term in terms), key=lambda own: -count(own[1])):
        # The inner groups of `site/plot` go by the name of their own column.
        nested = frozenset(term.variables[:-1]) in keys and frozenset(term.variables[-1:]) not in keys
        name = term.columns[-1] if nested else ":".join(term.columns)
        same = any(count(own) == count(level) and inside(own, level) for own in blocks.values())
        if same or name in blocks or not 1 < count(level) < len(level):
            continue
        nests = all(inside(own, level) or inside(level, own) for own in blocks.values())
        (blocks if nests else crossed)[name] = level
    return dict(sorted(blocks.items(), key=lambda own: count(own[1]))), crossed


def space(sites: pd.DataFrame, names: list[str]) -> Axis:
    """Columns that are named as longitude and latitude become points on a sphere."""
    columns = [site_column(sites, name) for name in names]
    if len(names) > 3 or any(column.dtype.kind not in "iuf" or not np.isfinite(column).all() for column in columns):
        raise QuadratError(
            f"`coordinates` must name up to three columns of numbers, such as [east, north], not {listing(names)}. "
            "Write longitude and latitude in decimal degrees."
        )
    points = np.column_stack(columns).astype(float)
    east, north = ([k for k, name in enumerate(names) if words & {*tokens(name)}] for words in (LONGITUDE, LATITUDE))
    if len(names) == 2 and east and north and east != north and np.abs(points[:, north[0]]).max() <= 90:
        longitude, latitude = np.radians(points[:, [east[0], north[0]]].T)
        around = np.cos(latitude) * [np.cos(longitude), np.sin(longitude)]
        points = EARTH_RADIUS * np.column_stack([*around, np.sin(latitude)])
    return _varying(Axis(names, points))


def series(sites: pd.DataFrame, name: str) -> Axis:
    column = site_column(sites, name)
    if column.dtype.kind in "iuf":
        times = column.to_numpy(dtype=float)
    elif getattr(column.dtype, "ordered", False):
        times = column.cat.codes.to_numpy(dtype=float)
    else:
        try:
            dates = pd.to_datetime(column.astype(str), format="ISO8601", utc=True)
        except ValueError:
            raise QuadratError(
                f"The series '{name}' has no clear order. Give it numbers, or dates such as 2024-03-31."
            ) from None
        times = (dates - dates.min()).dt.total_seconds().to_numpy() / 86_400
    return _varying(Axis([name], times[:, None], is_series=True))


def _varying(axis: Axis) -> Axis:
    if not 0 < np.ptp(axis.points, axis=0).max() < np.inf:
        raise QuadratError(f"The sites must have finite and different values of {listing(axis.names)}.")
    return axis
