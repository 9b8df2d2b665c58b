"""How much the sampling widens an interval, and how well that is known.

The sites' scores are summed in independent pieces: each block, or each of a few smooth patterns (Muller and Watson
2022). Their squares estimate the variance of an estimate, as in any sandwich. Fitting makes them too small, and
they are few, so the sum is scaled and given degrees of freedom by what it would be for normal errors (Bell and
McCaffrey 2002). Those errors are taken to persist as the residuals of all species do; with many blocks, to be
independent.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from quadrat.base.algebra import ROUNDING, count, first_of, sums, without
from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.design.replicates import Replicates
from quadrat.design.space import kernel, patterns
from quadrat.families.family import TINY
from quadrat.models.persistence import Persistence
from quadrat.models.solver import Derivatives

PATTERNS = 10
"""With more, the finest would miss long-range dependence; with fewer, t would widen intervals by over a seventh."""
FEW, DENSE = 40, 1000
"""The errors' covariance is worked through for this many blocks, and blocks times coefficients. With more blocks,
fitting takes too little from each for it to matter."""
BATCH = 4_000_000
"""The numbers in a temporary array."""


class DesignEffects(NamedTuple):
    ratio: Floats
    """Species by combinations: the variance over that which the information gives. NaN if nothing is replicated."""
    freedom: Floats
    caution: Floats | float = 1.0
    """The part of `ratio` that allows for a patchy species resting on a few blocks, and is no estimate."""


class Smooth(NamedTuple):
    patterns: Floats
    """Replicates by patterns, each of which may be one block."""
    errors: Persistence


class Part(NamedTuple):
    """The design at some of the sites."""

    basis: Floats
    combinations: Floats
    estimable: Flags
    shrinkage: Floats
    freedom: Floats


@dataclass(frozen=True, eq=False)
class Sandwich:
    replicates: Replicates
    smooth: Smooth | None
    """If neighbours may be alike, or the blocks are few."""

    @classmethod
    def of(cls, replicates: Replicates, width: int, errors: Callable[[], Persistence]) -> "Sandwich":
        """`width` is the number of coefficients."""
        if not replicates.axes:
            few = (units := count(replicates.unit)) <= FEW and units * width <= DENSE
            return cls(replicates, Smooth(np.eye(units), errors()) if few else None)
        strata = None if replicates.stratum is None else replicates.stratum[first_of(replicates.unit)]
        roots = kernel([axis.points for axis in replicates.axes], strata).roots
        return cls(replicates, Smooth(patterns(roots - roots.mean(axis=0))[:, :PATTERNS], errors()))

    @classmethod
    def of_whitened(cls, replicates: Replicates, errors: Callable[[], Persistence]) -> "Sandwich":
        """For errors of which only the neighbours' likeness is left to allow for."""
        return cls.of(replicates, 0, errors) if replicates.axes else cls(replicates, None)

    def pieces(self, values: Floats) -> Floats:
        by_unit = sums(values, self.replicates.unit)
        return by_unit if self.smooth is None else np.tensordot(self.smooth.patterns, by_unit, (0, 0))

    def effects(
        self, basis: Floats, cells: Derivatives, mass: Floats, combinations: Floats, seen: Flags, finite: Flags
    ) -> DesignEffects:
        """`combinations` has a row for each estimate, which weighs the orthonormal columns of `basis`.

        A species is replicated only where it was `seen`, and has scores only where its fit is `finite`. One whose
        `mass` lies in a few blocks rests on those alone, so the scaling and the freedom are found for that too.
        """
        ratio, freedom = np.full((2, len(cells.score), len(combinations)), np.nan)
        for sites, members in sharing(seen):
            part = self._at(sites, basis, combinations)
            freedom[members] = part.freedom
            for scored, alike in sharing(finite[members]):
                own = part if (scored == sites).all() else self._at(scored, basis, combinations)
                freedom[np.ix_(members[alike], own.estimable)] = own.freedom[own.estimable]
                for species in members[alike]:
                    ratio[species] = variance_ratio(own, self.pieces, cells.score[species], cells.weight[species])
        caution, fewer = self.concentration(basis, mass, finite, combinations)
        return DesignEffects(ratio * caution, np.minimum(freedom, fewer), caution)

    def concentration(self, basis: Floats, mass: Floats, finite: Flags, combinations: Floats) -> tuple[Floats, Floats]:
        """Species by combinations: the further scaling for a `mass` that lies in a few blocks, and the freedom then."""
        shape, unit = (len(mass), len(combinations)), self.replicates.unit
        if self.replicates.axes:
            return np.ones(shape), np.full(shape, np.inf)
        patterns, members = zip(*sharing(finite), strict=True)
        even, estimable = np.empty(shape), np.empty(shape, dtype=bool)
        for alike, own, _, known in zip(
            members, *_weighted(unit, np.array(patterns, float), basis, combinations), strict=True
        ):
            even[alike], estimable[alike] = own, known
        borne, freedom, _ = _weighted(unit, mass * finite, basis, combinations)
        return np.maximum(even / borne, 1), np.where(estimable, freedom, np.inf)

    def everywhere(self, basis: Floats, combinations: Floats) -> Part:
        return self._at(np.ones(len(basis), dtype=bool), basis, combinations)

    def around(self, part: Part, basis: Floats, scores: Floats, covariances: Floats, combinations: Floats) -> Floats:
        """Species by combinations: the sandwich over the variance that each species' own covariance gives."""
        found = []
        parts = 1 + scores.size * basis.shape[1] // BATCH + covariances[..., 0].size * len(combinations) // BATCH
        parts = min(parts, len(scores))
        for own, covariance in zip(np.array_split(scores, parts), np.array_split(covariances, parts), strict=True):
            errors = _in_units(own, basis, self.replicates.unit) @ covariance
            errors = errors if self.smooth is None else self.smooth.patterns.T @ errors
            robust, plain = (
                ((combinations @ each) * combinations).sum(axis=2) for each in (errors.mT @ errors, covariance)
            )
            found.append(robust / part.shrinkage / np.where(plain > 0, plain, np.nan))
        return np.vstack(found)

    def _at(self, sites: Flags, basis: Floats, combinations: Floats) -> Part:
        if self.smooth is None:
            return _in_blocks(self.replicates.unit, sites.astype(float), basis, combinations)
        return part_of(sites.astype(float), basis, combinations, partial(self._for_persistent_errors, self.smooth))

    def _for_persistent_errors(self, smooth: Smooth, basis: Floats, combinations: Floats) -> tuple[Floats, Floats]:
        """As `_for_normal_errors`, for patterns, whose weights at the sites are linear in the combination."""
        sites, width = basis.shape
        weights = (smooth.patterns[self.replicates.unit, :, None] * basis[:, None]).reshape(sites, -1)
        pieces, found = smooth.patterns.shape[1], []
        products = smooth.errors.covariance(without(basis, weights)).reshape(pieces, width, pieces, width)
        for part in np.array_split(combinations, 1 + len(combinations) * pieces**2 * width // BATCH):
            covariance = np.einsum("ka,kpaq->kpq", part, np.tensordot(part, products, (1, 3)))
            found.append([np.trace(covariance, axis1=1, axis2=2), (covariance**2).sum(axis=(1, 2))])
        mean, spread = np.hstack(found)
        true = ((combinations @ smooth.errors.covariance(basis)) * combinations).sum(axis=1)
        mean = np.where(mean > ROUNDING * true / sites, mean, np.nan)
        return mean / true, (mean**2 / spread).clip(1)


def variance_ratio(part: Part, pieces: Callable[[Floats], Floats], score: Floats, weight: Floats) -> Floats:
    """One species' sandwich over what its information gives. `pieces` sums rows of sites into independent ones."""
    basis, combinations = part.basis, part.combinations
    inverse = np.linalg.pinv((basis.T * weight) @ basis, rcond=ROUNDING**2, hermitian=True)
    errors = pieces(basis * score[:, None]) @ inverse
    robust, plain = (((combinations @ own) * combinations).sum(axis=1) for own in (errors.T @ errors, inverse))
    ratio = robust / part.shrinkage / np.where(plain > 0, plain, np.nan)
    # Whole numbers can tie in every block by chance, which is no sign that the estimate is exact.
    return np.where(ratio < ROUNDING, 1, ratio)


def part_of(
    weights: Floats, basis: Floats, combinations: Floats, moments: Callable[[Floats, Floats], tuple[Floats, Floats]]
) -> Part:
    roots = np.sqrt(weights / (weights.max() or 1))[:, None]
    vectors, lengths, turn = np.linalg.svd(basis * roots, full_matrices=False)
    kept, turned = lengths > ROUNDING, combinations @ turn.T
    estimable = np.linalg.norm(turned[:, ~kept], axis=1) <= ROUNDING * np.linalg.norm(turned, axis=1)
    basis, combinations = vectors[:, kept], turned[:, kept] / lengths[kept]
    shrinkage, freedom = np.full((2, len(combinations)), np.nan)
    if len(wanted := combinations[estimable]):
        shrinkage[estimable], freedom[estimable] = moments(basis, wanted)
    return Part(basis, combinations, estimable, shrinkage, freedom)


def _in_blocks(unit: Integers, weights: Floats, basis: Floats, combinations: Floats) -> Part:
    return part_of(weights, basis, combinations, partial(_for_normal_errors, unit))


def _in_units(table: Floats, columns: Floats, unit: Integers) -> Floats:
    """Species by units by columns: the sums over a unit's sites of a species' values times a column."""
    from scipy.sparse import csr_array

    sites, width = columns.shape
    places = (unit[:, None] * width + np.arange(width)).ravel()
    spread = csr_array((columns.ravel(), places, width * np.arange(sites + 1)), (sites, count(unit) * width))
    return np.asarray(table @ spread).reshape(len(table), -1, width)


def _weighted(unit: Integers, weights: Floats, basis: Floats, combinations: Floats) -> tuple[Floats, Floats, Flags]:
    """The shrinkage, freedom and estimability of `_in_blocks`, for many rows of weights at once."""
    width, found = basis.shape[1], []
    for part in np.array_split(weights, min(1 + len(weights) * count(unit) * width**2 // BATCH, len(weights))):
        scaled = np.asfortranarray(part / part.max(axis=1, keepdims=True).clip(TINY))
        grams = np.stack([_in_units(scaled, basis * column[:, None], unit) for column in basis.T], axis=-1)
        values, vectors = np.linalg.eigh(grams.sum(axis=1))
        kept, turned = values[:, None] > 10 * ROUNDING**2, combinations @ vectors
        estimable = np.linalg.norm(turned * ~kept, axis=2) <= 10 * ROUNDING * np.linalg.norm(turned, axis=2)
        whiten = vectors * kept / np.sqrt(np.abs(values[:, None]) + TINY)
        shrinkage, freedom = _moments(whiten.mT[:, None] @ grams @ whiten[:, None], combinations @ whiten)
        found.append((np.where(estimable, shrinkage, np.nan), np.where(estimable, freedom, np.nan), estimable))
    shrinkages, freedoms, estimables = zip(*found, strict=True)
    return np.vstack(shrinkages), np.vstack(freedoms), np.vstack(estimables)


def _for_normal_errors(unit: Integers, basis: Floats, combinations: Floats) -> tuple[Floats, Floats]:
    grams = np.stack([sums(basis * column[:, None], unit) for column in basis.T], axis=1)
    shrinkage, freedom = _moments(grams[None], combinations[None])
    return shrinkage[0], freedom[0]


def _moments(grams: Floats, combinations: Floats) -> tuple[Floats, Floats]:
    """The sum of squared pieces' mean, as a share of the true variance, and Satterthwaite's degrees of freedom.

    `grams` is species by pieces by the products of an orthonormal basis. The pieces' covariance is D - C C', where D is
    theirs without fitting, and C their products with the basis.
    """
    (species, pieces, width, _), found = grams.shape, []
    products = grams.swapaxes(1, 2).reshape(species, width, -1)
    for part in np.array_split(combinations, 1 + combinations.size * pieces // BATCH, axis=1):
        fitted = (part @ products).reshape(species, part.shape[1], pieces, width)
        squares, lost = (fitted @ part[..., None])[..., 0], fitted.mT @ fitted
        own, cross = (squares**2).sum(axis=2), (squares * (fitted**2).sum(axis=3)).sum(axis=2)
        trace = squares.sum(axis=2)
        mean = trace - np.trace(lost, axis1=2, axis2=3)
        mean = np.where(mean > ROUNDING * np.abs(trace), mean, np.nan)
        spread = np.maximum(own - 2 * cross + (lost**2).sum(axis=(2, 3)), mean**2 / pieces)
        found.append([mean / trace, mean**2 / spread])
    shrinkage, freedom = np.concatenate(found, axis=2)
    return shrinkage, freedom.clip(1)


def sharing(sites: Flags) -> list[tuple[Flags, Integers]]:
    """Each distinct row of species by sites, with the species that have it."""
    members = defaultdict(list)
    for species, row in enumerate(sites):
        members[row.tobytes()].append(species)
    return [(sites[own[0]], np.array(own)) for own in members.values()]
