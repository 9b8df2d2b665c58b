"""What counts as a replicate of a term: the largest units that are independent, and enough to tell anything."""

from dataclasses import dataclass, field, replace

import numpy as np

from quadrat.base.algebra import ROUNDING, alike_rows, count, inside, means, numbered, orthonormal, without
from quadrat.base.arrays import Floats, Integers
from quadrat.design.clustering import shared_in
from quadrat.design.formula.matrix import Design
from quadrat.design.hypotheses import Hypothesis
from quadrat.design.sampling import Axis, Sampling

FEWEST = 6
"""Blocks whose signs can give p < 0.05: there are 2^(blocks - 1) patterns."""
PLENTY = 8
"""Those that can give p < 0.01. A factor has smaller units to offer, so it takes those when the blocks are fewer."""
MOSTLY = 0.5
"""A term with this share of its information inside blocks is judged by that part alone, free of the blocks' noise."""
SOME = 0.1
"""The share that will do where the blocks are few, since the differences between them could tell little."""


@dataclass(frozen=True, eq=False)
class Replicates:
    unit: Integers
    """Each site's replicate."""
    names: list[str] = field(default_factory=list)
    """The columns that tell the replicates apart; none, if they are the sites."""
    stratum: Integers | None = None
    """Each site's block, at a level with too few to be the replicates. Conclusions hold for these very blocks."""
    stratum_name: str = ""
    absorbed: Integers | None = None
    """The units or the strata, if the term is judged by the differences inside them."""
    axes: list[Axis] = field(default_factory=list)
    """Those along which neighbouring replicates may be alike, with a point for each replicate."""
    few: bool = False
    """They are blocks with a slope each, which are too few for their signs alone to tell anything."""

    @property
    def along(self) -> list[str]:
        """The axes' columns."""
        return list(dict.fromkeys(name for axis in self.axes for name in axis.names))

    @property
    def compared_inside(self) -> bool:
        return self.absorbed is self.unit


def sampled_levels(design: Design, sampling: Sampling) -> dict[str, Integers]:
    """The levels of blocks, less a few outer ones that the formula holds fixed, as in `blocks: [treatment, plot]`."""
    levels = {name: level for name, level in sampling.blocks.items() if count(level) > 1}
    for name, level in list(levels.items())[:-1]:
        if name in design.formula.columns and count(level) < PLENTY and _spans(design.basis, level):
            del levels[name]
    if not levels and sampling.axes and count(locations := sampling.locations) < len(locations):
        return {" and ".join(sampling.axes[0].names): locations}
    return levels


def replicates_of(hypothesis: Hypothesis, sampling: Sampling) -> Replicates:
    """Go inwards from the outermost blocks, until the term varies between the blocks or there are enough of them."""
    found = Replicates(np.arange(len(hypothesis.null)))
    if sampling.independent:
        return found
    if sampling.draw:
        # Differences inside the units would estimate another quantity than the population's.
        return Replicates(sampling.draw.unit, list(sampling.blocks)[:1])
    factors, levels = hypothesis.factors, sampled_levels(hypothesis.design, sampling)
    for name, level in sampling.crossed.items():
        # One year's weather falls on all plots at once, so the plots do not replicate it.
        if name not in hypothesis.term.columns and shared_in(without(*hypothesis.bases), level):
            between = [count(own) for own in levels.values() if _within_share(*hypothesis.bases, own) < MOSTLY]
            if count(level) < min(between, default=len(level)):
                return _along_axes(Replicates(level, [name]), sampling)
    for name, level in levels.items():
        # The null hypothesis of a term that is the blocks themselves says that they do not differ.
        if name in hypothesis.term.columns and _is_the_term(hypothesis, level):
            continue
        enough = MOSTLY if count(level) >= PLENTY else SOME
        within = _within_share(*hypothesis.bases, level) >= enough
        here = replace(found, unit=level, names=[name], absorbed=level if within else found.absorbed)
        assigned = any(_within_share(*variable, level) < enough for variable in hypothesis.interacting())
        if not within or assigned or _holding(hypothesis, level) >= (PLENTY if factors else FEWEST):
            return _along_axes(here, sampling)
        outermost_few = here
        found = replace(found, stratum=level, stratum_name=name, absorbed=level)
    if found.stratum is None:
        return _along_axes(found, sampling)
    if factors:
        # The sites of one block that had one treatment may be subsamples of one plot, so they stay together.
        unit = numbered(found.stratum, *factors.values())
        within = _within_share(*hypothesis.bases, unit) >= MOSTLY
        names = [found.stratum_name, *factors]
        return replace(found, unit=unit, names=names, absorbed=unit if within else found.stratum)
    return replace(outermost_few, few=True)


def outermost(design: Design, sampling: Sampling) -> Replicates:
    """The replicates of a mean over all sites."""
    levels = [Replicates(level, [name]) for name, level in sampled_levels(design, sampling).items()]
    return _along_axes(levels[0] if levels else Replicates(np.arange(len(design.matrix))), sampling)


def _along_axes(replicates: Replicates, sampling: Sampling) -> Replicates:
    """Replicates that are compared with each other lie at their centres, on each axis that runs between them."""
    if replicates.compared_inside:
        return replicates
    centres = [(axis, means(axis.points, replicates.unit)) for axis in sampling.axes]
    return replace(
        replicates,
        axes=[
            replace(axis, points=own)
            for axis, own in centres
            if own[replicates.unit].var(axis=0).sum() > SOME * axis.points.var(axis=0).sum()
        ],
    )


def _within_share(null: Floats, tested: Floats, level: Integers) -> float:
    """The least share of a contrast's information that is left when each block has its own intercept."""
    null, tested = (columns - means(columns, level)[level] for columns in (null, tested))
    rest = without(orthonormal(null), tested)
    # Rounding must not decide a share that is exactly a half.
    return round(float(np.linalg.eigvalsh(rest.T @ rest).min(initial=1)), 9)


def _holding(hypothesis: Hypothesis, level: Integers) -> int:
    """The number of blocks inside which the term varies."""
    sites = np.flatnonzero(hypothesis.involved)
    values = numbered(level[sites], alike_rows(hypothesis.tested[sites]))
    return int((np.bincount(level[sites][np.unique(values, return_index=True)[1]]) > 1).sum())


def _spans(basis: Floats, level: Integers) -> bool:
    """Whether orthonormal columns can give each block a mean of its own."""
    return bool((means(basis, level) ** 2).sum(axis=1) @ np.bincount(level) > count(level) - ROUNDING)


def _is_the_term(hypothesis: Hypothesis, level: Integers) -> bool:
    return inside(level, alike_rows(hypothesis.tested)) and _spans(np.hstack(hypothesis.bases), level)
