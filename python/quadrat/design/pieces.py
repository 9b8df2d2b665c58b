"""What moves under a null hypothesis: the part of the term that the null model leaves, in independent pieces.

A piece is the term at one replicate, or its share in one large pattern. Under the null hypothesis each piece's
score is as likely to be negative as positive, whatever its variance, so the pieces change sign (Hemerik, Goeman and
Finos 2020). Where nothing but the term tells replicates apart they trade places instead, which is exact.
"""

from dataclasses import dataclass, replace
from math import exp

import numpy as np
from numpy.typing import ArrayLike

from quadrat._core import glm
from quadrat.base.algebra import (
    ROUNDING,
    alike_rows,
    count,
    first_of,
    inside,
    means,
    numbered,
    orthonormal,
    sums,
    without,
)
from quadrat.base.arrays import Floats, Integers
from quadrat.base.errors import QuadratError
from quadrat.base.multiplicity import LEVEL
from quadrat.base.runtime import Task
from quadrat.base.seeds import Key
from quadrat.design.hypotheses import Hypothesis
from quadrat.design.permutations import Permutations, balanced, ln_arrangements
from quadrat.design.replicates import Replicates, replicates_of
from quadrat.design.sampling import Sampling
from quadrat.design.space import kernel, patterns

PROBES = 12
"""They estimate a small part of a second-order term. Twice as many pieces are more than are ever enumerated."""


@dataclass(frozen=True, eq=False)
class Flips:
    """The term is `patterns @ amounts + rest`. Pieces are numbered from 1, and 0 stands for all that are empty."""

    patterns: Floats
    amounts: Floats
    pattern_piece: Integers
    rest: Floats
    site_piece: Integers
    leaks: Floats
    """Pieces by patterns by columns. A flipped rest would hold some of the patterns, and that is taken out again."""
    floor: float
    """The least p-value that any number of resamples could give."""
    rotated: bool
    """Pieces are multiplied by normal values and not by signs, which takes their scores to be normal, as t does."""
    resamples: int

    @property
    def name(self) -> str:
        return "rotation" if self.rotated else "sign flips"

    @property
    def pieces(self) -> int:
        return len(self.leaks) - 1

    @property
    def enumerated(self) -> bool:
        return not self.rotated and self.resamples == 2 ** (self.pieces - 1) - 1

    def columns(self, task: Task, key: Key, numbers: range) -> Floats:
        if self.enumerated:
            signs = 1.0 - 2 * ((np.array(numbers)[:, None] + 1 << 1) >> np.arange(self.pieces + 1) & 1)
        elif self.rotated:
            radius, angle = np.split(glm.uniforms(task, 2 * self.pieces + 2, key, numbers), 2, axis=1)
            signs = np.sqrt(-2 * np.log1p(-radius)) * np.cos(2 * np.pi * angle)
        else:
            signs = np.copysign(1.0, glm.uniforms(task, self.pieces + 1, key, numbers) - 0.5)
        return self._signed(signs)

    def probes(self) -> Floats:
        """A few versions over which a quadratic form averages as over all flips: exactly, if each is one piece."""
        if self.pieces <= 2 * PROBES:
            return self._signed(np.eye(self.pieces + 1)[1:] * np.sqrt(self.pieces))
        return self._signed(np.random.default_rng(0).choice([-1.0, 1.0], (PROBES, self.pieces + 1)))

    def _signed(self, signs: Floats) -> Floats:
        moved = signs.take(self.site_piece, axis=1)[..., None] * self.rest
        if self.patterns.size:
            amounts = signs[:, self.pattern_piece, None] * self.amounts - np.tensordot(signs, self.leaks, 1)
            moved += np.tensordot(amounts, self.patterns, (1, 1)).transpose(0, 2, 1)
        return np.ascontiguousarray(moved)


@dataclass(frozen=True, eq=False)
class Pieces:
    replicates: Replicates
    weights: Floats
    """Of the sites. Replicates that are compared with each other count once each, however many sites they have.
    In a probability sample they are the sampling weights."""
    null: Floats
    observed: Floats
    """The tested columns less the null model's: uncorrelated, with a mean square of one."""
    moves: Flips | Permutations
    given: Integers | None = None
    """The user's own permutations."""

    @property
    def testable(self) -> bool:
        return self.moves.floor <= LEVEL


def split_term(
    hypothesis: Hypothesis, sampling: Sampling, known: Floats, resamples: int, permutations: ArrayLike | None = None
) -> Pieces:
    """`known` is sites by whatever else the null model knows of them, such as an offset."""
    replicates = replicates_of(hypothesis, sampling)
    unit, absorbed = replicates.unit, replicates.absorbed
    weights = np.ones(len(unit)) if replicates.compared_inside else 1 / np.bincount(unit)[unit]
    if sampling.draw:
        weights = sampling.draw.weights
    root = np.sqrt(weights / weights.mean())[:, None]

    def scaled(columns: Floats) -> Floats:
        return np.asarray(
            root * (columns if absorbed is None else columns - means(columns, absorbed, weights)[absorbed])
        )

    null = orthonormal(scaled(hypothesis.bases[0]))
    term = np.linalg.qr(without(null, scaled(hypothesis.bases[1]))).Q * np.sqrt(len(unit))
    observed = term / root
    if permutations is not None:
        if not sampling.independent or hypothesis.pair:
            raise QuadratError(
                "`permutations` says exactly what moves, so it cannot go with `blocks`, `series`, `coordinates`, "
                "`weights`, `strata` or `pairwise`."
            )
        given = Permutations.given(permutations, observed)
        return Pieces(replicates, weights, null, observed, given, given.listed)
    margins = scaled(hypothesis.margins()) if replicates.compared_inside else root * hypothesis.margins()
    flips = _flips(hypothesis, replicates, null, term, margins, resamples)
    moves: Flips | Permutations = replace(flips, patterns=flips.patterns / root, rest=flips.rest / root)
    if sampling.draw:
        # Units with other weights, or from other strata, cannot stand in for each other.
        return Pieces(replicates, weights, null / root, observed, moves)
    # Signs keep each piece's weight where it is, and so does trading places if the term is balanced. A term that rests
    # on too few pieces for their signs to test it trades places all the same, and leans on the species' patchiness.
    few = max(flips.floor, 2 ** (1 - carriers(observed, weights, unit))) > LEVEL
    classes = _classes(replicates, np.hstack([hypothesis.null, known]), observed, any_size=few)
    if classes is not None and (few or balanced(observed[first_of(unit)], classes)):
        moves = Permutations.within(classes, unit, observed, resamples)
    return Pieces(replicates, weights, null / root, observed, moves)


def carriers(term: Floats, weights: Floats, unit: Integers) -> float:
    """The number of equal replicates that would spread the term as evenly as these do (Kish's effective size)."""
    sizes = np.bincount(unit, weights * (term**2).sum(axis=1))
    return float(sizes.sum() ** 2 / (sizes**2).sum())


def _flips(
    hypothesis: Hypothesis, replicates: Replicates, null: Floats, term: Floats, margins: Floats, resamples: int
) -> Flips:
    unit, stratum = replicates.unit, replicates.stratum
    # Each stratum has its own level, and its own response to the terms that this one contains.
    own = [] if stratum is None else [orthonormal(margins * (stratum == k)[:, None]) for k in range(count(stratum))]
    large = np.hstack([term[:, :0], *own])
    pattern_piece = np.arange(len(own)).repeat([basis.shape[1] for basis in own])
    nuisance = orthonormal(np.hstack([null, large])) if own else null
    free, site_piece = _free(without(large, term) * hypothesis.involved[:, None], unit, nuisance), unit
    # Signs have 2^(free - 1) patterns. Nor can a factor be rarer than one of the ways to deal out its levels.
    floor = 0.0 if replicates.few and free > 1 else min(0.5 ** (free - 1), 1.0)
    for levels in (own for own in hypothesis.factors.values() if inside(unit, own)):
        first = np.intersect1d(first_of(unit), np.flatnonzero(hypothesis.involved))
        classes = np.zeros_like(first) if stratum is None else stratum[first]
        floor = max(floor, exp(-ln_arrangements(classes, numbered(classes, levels[first]))))
    if replicates.axes:
        strata = None if stratum is None else stratum[first_of(unit)]
        roots, patch = kernel([axis.points for axis in replicates.axes], strata)
        smooth = patterns(without(nuisance, (roots / np.sqrt(np.bincount(unit))[:, None])[unit]))
        large, site_piece = np.hstack([large, smooth]), patch[unit]
        pattern_piece = np.concatenate([pattern_piece, len(own) + np.arange(smooth.shape[1])])
    amounts = large.T @ term
    rest, pattern_piece = term - large @ amounts, pattern_piece + count(site_piece)
    sizes = np.bincount(np.r_[site_piece, pattern_piece], (np.vstack([rest, amounts]) ** 2).sum(axis=1))
    filled = sizes > ROUNDING * sizes.sum() / len(sizes)
    number, pieces = filled * filled.cumsum(), int(filled.sum())
    rest *= filled[site_piece, None]
    leaks = np.zeros((pieces + 1, *amounts.shape))
    for k, column in enumerate(rest.T if large.size else ()):
        leaks[number[: count(site_piece)], :, k] = sums(large * column[:, None], site_piece)
    # What is taken out is made up, so that the rest keeps its share of the term.
    kept = (rest**2).sum() - (leaks**2).sum()
    stretch = np.sqrt((rest**2).sum() / kept) if kept > ROUNDING else 1.0
    if not replicates.few and pieces <= resamples.bit_length() + 1:
        resamples = min(resamples, 2 ** max(pieces - 1, 0) - 1)
    rest, leaks = stretch * rest, stretch * leaks
    return Flips(
        large, amounts, number[pattern_piece], rest, number[site_piece], leaks, floor, replicates.few, resamples
    )


def _free(term: Floats, unit: Integers, nuisance: Floats) -> int:
    """The pieces, less the sum of their leverages in the null model: for sites, the residual degrees of freedom."""
    sizes = np.bincount(unit, (term**2).sum(axis=1))
    fitted = sum((sums(nuisance * column[:, None], unit) ** 2).sum(axis=1) for column in term.T)
    filled = sizes > ROUNDING * sizes.mean()
    return round(float((1 - np.asarray(fitted)[filled] / sizes[filled]).sum()))


def _classes(replicates: Replicates, known: Floats, term: Floats, any_size: bool) -> Integers | None:
    """Each replicate's class of those that the null model cannot tell apart, if the term only contrasts inside them."""
    unit, first = replicates.unit, first_of(replicates.unit)
    if replicates.axes or np.abs(term - term[first][unit]).max() > ROUNDING:
        return None
    rows = alike_rows(known) if replicates.stratum is None else numbered(replicates.stratum, alike_rows(known))
    if len(first) < len(unit) and not (any_size and inside(unit, rows)):
        members = np.split(rows[np.lexsort((rows, unit))], np.bincount(unit).cumsum()[:-1])
        rows = np.unique([own.tobytes().hex() for own in members], return_inverse=True)[1]
    else:
        rows = rows[first]
    return rows if np.abs(means(term[first], rows)).max() < ROUNDING else None
