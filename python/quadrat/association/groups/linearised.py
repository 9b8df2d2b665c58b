"""Each group's partial correlations, and the part that each independent unit has in their errors.

Nothing is shuffled between the groups. Each keeps its own size, prevalences and errors, so only a difference in the
latent correlations can be a finding.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from quadrat import _core
from quadrat.association.pairs import Estimates, above_diagonal, pairs_among, square
from quadrat.association.pairwise.latent import Intervals, Presences
from quadrat.association.pairwise.observations import Measured, Observations
from quadrat.association.pairwise.source import Source
from quadrat.association.partial.inversion import completed, partial_of, shrinkage_for
from quadrat.base.algebra import count, numbered
from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.base.errors import QuadratError, listing
from quadrat.base.multiplicity import as_normal
from quadrat.base.runtime import Task
from quadrat.design.replicates import PLENTY
from quadrat.design.sampling import Draw
from quadrat.families.family import TINY

MOST_UNITS, MOST_PARTS = 10_000, 20_000_000
"""More units, or units times pairs, are dealt into batches. The units show only how errors go together."""

Parts = NDArray[np.float32]
"""Pairs by units. The products of two rows add up to the covariance of those pairs' errors."""


@dataclass(frozen=True, eq=False)
class Linearised:
    species: Integers
    """Those that have correlations in every group."""
    estimates: Floats
    """Groups by the pairs of those species."""
    known: Flags
    parts: list[Parts]
    shares: Floats
    """Each group's weight in the pooled network."""
    freedom: float
    shrinkage: float

    def normal(self, t: Floats) -> Floats:
        """The errors are estimates, so a ratio to one is Student's t."""
        return as_normal(t, self.freedom)


def check_members(source: Source, members: dict[str, Integers]) -> None:
    """Refuse what `linearise` would, before any pair is measured."""
    _common([source.varying(rows) for rows in members.values()])
    _units(source, members, 1, np.random.default_rng(0))


def _common(estimated: list[Flags]) -> Integers:
    if len(species := np.flatnonzero(np.all(estimated, axis=0))) < 2:
        raise QuadratError("Fewer than two species have correlations in every group, so there is nothing to compare.")
    return species


def linearise(source: Source, members: dict[str, Integers], random: np.random.Generator) -> Linearised:
    task, data = Task("Groups", source.threads), [source.observe(rows) for rows in members.values()]
    measured = [group.measure(task) for group in data]
    species = _common([group.estimates.paired for group in measured])
    chosen, above = pairs_among(species, source.counts.shape[1]), above_diagonal(len(species))
    known = np.array([~np.isnan(group.estimates.estimate[chosen]) for group in measured])
    groups = [completed(group.estimates.among(species), task) for group in measured]
    # A pair's own error follows its estimate, so the groups are pooled by their information under independence.
    weights = np.array([group.observations * np.outer(group.kept, group.kept)[above] for group in groups])
    pooled = np.average([group.estimate for group in groups], axis=0, weights=weights * known + TINY)
    units, freedom = _units(source, members, len(pooled), random)
    errors = [
        _parts(data[k], measured[k], groups[k], pooled, replace(units, unit=units.unit[rows]), chosen, task)
        for k, rows in enumerate(members.values())
    ]
    correlations = np.where(known, [group.estimate for group in groups], pooled)
    estimates, parts, shrinkage = _one_step(correlations, pooled, errors, len(species))
    # An error rests on the group's own estimates, which have only the information that its data keep.
    freedom = min(freedom, *(max(group.observations * group.kept.mean() ** 2, 2) for group in groups))
    shares = weights.sum(axis=1) / weights.sum()
    return Linearised(species, estimates, np.asarray(known.all(axis=0)), parts, shares, freedom, shrinkage)


def _one_step(
    correlations: Floats, pooled: Floats, errors: list[Parts], size: int
) -> tuple[Floats, list[Parts], float]:
    """The groups' partial correlations and their errors, and the shrinkage that the matrices needed.

    Inverting a noisy matrix is biased, and more so in a smaller group. So each takes one step from the pooled matrix,
    or from as near its own as the differences stand above noise, by James and Stein's rule.
    """
    variances, differences = np.array([(parts**2).sum(axis=1) for parts in errors]), correlations - pooled
    squares = np.divide(differences**2, variances, out=np.zeros_like(differences), where=variances > 0).sum()
    starts = pooled + max(1 - (len(errors) - 1) * len(pooled) / (squares + TINY), 0) * differences
    kept = 1 - shrinkage_for(min(np.linalg.eigvalsh(square(start, size, 1))[0] for start in starts))
    precisions = [np.linalg.inv(square(kept * start, size, 1)) for start in starts]
    estimates = [
        partial_of(precision)[above_diagonal(size)] + kept * _changes(precision, step[:, None])[:, 0]
        for precision, step in zip(precisions, correlations - starts, strict=True)
    ]
    parts = [np.float32(kept) * _changes(*group) for group in zip(precisions, errors, strict=True)]
    return np.array(estimates), parts, 1 - kept


def _units(source: Source, members: dict[str, Integers], pairs: int, random: np.random.Generator) -> tuple[Draw, float]:
    """The primary units, or the outermost blocks of which each group has plenty, or the sites; and their freedom."""
    sampling, sites = source.sampling, len(source.counts)
    plentiful = (
        own
        for own in sampling.blocks.values()
        if min(count(numbered(own[rows])) for rows in members.values()) >= PLENTY
    )
    unit = next(plentiful, np.arange(sites))
    draw = sampling.draw or Draw(np.ones(sites), unit, np.zeros(count(unit), np.int64), {})
    held = {name: len(np.unique(draw.unit[rows])) for name, rows in members.items()}
    if alone := [name for name, number in held.items() if number < 2]:
        raise QuadratError(f"The group {listing(alone)} lies in one primary unit, so its errors cannot be estimated.")
    freedom = min(draw.freedom, min(held.values()) - 1, *map(draw.freedom_among, members.values()))
    if len(draw.stratum) <= (most := int(np.clip(MOST_PARTS // pairs, 200, MOST_UNITS))):
        return draw, freedom
    batch = random.permutation(len(draw.stratum)) % most
    return Draw(draw.weights, batch[draw.unit], np.zeros(most, np.int64), {}), min(freedom, most - 1)


def _parts(
    data: Observations, measured: Measured, estimates: Estimates, pooled: Floats, units: Draw, chosen: Flags, task: Task
) -> Parts:
    """The scores give their pattern, and the pair's likelihood as far as the pooled value gives their size."""
    intervals = data.intervals
    intervals = (
        Intervals(intervals.sites, intervals.as_codes()) if isinstance(intervals, Presences) else intervals.varying()
    )
    others = np.zeros(len(chosen))
    others[chosen] = pooled
    found = _core.latent.influences(
        intervals, data.allowance._replace(units=(units.unit, units.stratum)), others + measured.bias, task
    )
    parts = units.deviations(found["parts"][chosen].T).T
    below, above = estimates.estimate - estimates.lower, estimates.upper - estimates.estimate
    errors = np.where(pooled < estimates.estimate, below, above) / np.sqrt(2 * data.allowance.drop)
    # A likelihood flattens beyond its interval, so a distant value is judged by its own likelihood ratio.
    errors = np.fmax(
        errors,
        np.abs(pooled - estimates.estimate) * np.sqrt(measured.effects[chosen] / found["statistic"][chosen].clip(1)),
    )
    # Where the latent values are not normal, the scores scatter more than the likelihood expects.
    errors *= np.sqrt(np.where(np.isfinite(misfit := found["misfit"][chosen]), misfit, 1).clip(1))
    return np.asarray(parts * (errors / (np.linalg.norm(parts, axis=1) + TINY))[:, None], dtype=np.float32)


def _changes(precision: Floats, changes: Floats | Parts) -> Parts:
    """In the partial correlations P, to first order, for each column of changes dR in the pairwise ones.

    With U the precision's rows over the roots of its diagonal and M = U dR U', dP_ab = M_ab + P_ab (M_aa + M_bb) / 2.
    """
    size, (first, second) = len(precision), np.triu_indices(len(precision), 1)
    scaled = (precision / np.sqrt(precision.diagonal())[:, None]).astype(np.float32)
    cube = np.zeros((size, size, changes.shape[1]), np.float32)
    cube[first, second] = cube[second, first] = changes
    cube = scaled @ (scaled @ cube.reshape(size, -1)).reshape(cube.shape)
    own, partial = (
        cube[np.arange(size), np.arange(size)],
        partial_of(precision)[first, second, None].astype(np.float32),
    )
    return np.asarray(cube[first, second] + partial / 2 * (own[first] + own[second]))
