"""The guard against pseudoreplication: it allows for dependence that the residuals show, though nobody stated it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from quadrat.base.algebra import count, first_of, inside, means, numbered, without
from quadrat.base.arrays import Floats, Integers
from quadrat.base.errors import QuadratError, listing
from quadrat.base.multiplicity import LEVEL
from quadrat.config.models import SamplingSettings, column_names
from quadrat.design import suspects
from quadrat.design.clustering import Residuals, patches
from quadrat.design.formula.matrix import Design
from quadrat.design.replicates import FEWEST, PLENTY
from quadrat.design.sampling import Axis, Draw, Sampling, series, space
from quadrat.reading.names import tokens, unit_rank
from quadrat.reading.notes import Question

STOP = 0.001
"""A second reading stops the run, so it needs firmer evidence than one that is merely allowed for."""
GUARDED_SPECIES = 200
"""Dependence that matters shows in this many."""
POOL = 0.25
"""A patchy term is misled by dependence that is too weak to show at 0.05. So its sites are taken as independent only
above this, the usual level for pooling error terms."""


@dataclass(frozen=True, eq=False)
class Level:
    name: str
    codes: Integers
    constant: list[str]
    """The formula's columns that are constant in it."""

    def nests_with(self, other: "Level") -> bool:
        return inside(self.codes, other.codes) or inside(other.codes, self.codes)


Nesting = list[Level]
"""Outermost first. An inner level's labels may need the outer ones to tell its blocks apart."""


class Guard:
    def __init__(self, design: Design, latent: Callable[[], Floats]) -> None:
        """`latent` gives the residuals. It is called only if some column is suspect."""
        self.design, self.sites, self._latent = design, design.sites, latent

    @cached_property
    def residuals(self) -> Residuals:
        return Residuals(without(self.design.basis, self._latent()), self.design.basis)

    def completed(self, stated: SamplingSettings) -> Sampling:
        """`blocks: none` says that the sites are independent, and the guard then looks at nothing."""
        sampling = Sampling.of(self.sites, stated)
        if stated.blocks is not None and not column_names(stated.blocks):
            return sampling
        if sampling.draw:
            return sampling if sampling.blocks else replace(sampling, doubtful=self._unstated_units(sampling.draw))
        sampling, axes = self._with_blocks(sampling, column_names(stated.series)), []
        if stated.coordinates is None and (names := suspects.coordinates(self.sites)):
            # A site without a place is put in the middle, where it bends the patterns least.
            axes.append(space(self.sites[names].fillna(self.sites[names].mean()), names))
        if stated.series is None and not sampling.blocks and (names := suspects.times(self.sites)):
            with suppress(QuadratError):
                axes.append(series(self.sites, names[0]))
        axes = [axis for axis in axes if self._patchy(axis, sampling)]
        ordered = sorted([*sampling.axes, *axes], key=lambda axis: axis.is_series)
        return replace(sampling, axes=ordered, found=sampling.found + [name for axis in axes for name in axis.names])

    def _unstated_units(self, draw: Draw) -> list[str]:
        """The errors of a probability sample follow from how it was drawn, so these are only pointed out."""
        groupings = suspects.groupings(self.sites, self.design.formula)
        if not (others := [one for one in groupings if one.name not in draw.columns.values()]):
            return []
        within = self.residuals.within(draw.stratum)
        return [one.name for one in others if within.clustering(numbered(draw.stratum, one.codes)) <= STOP]

    def _with_blocks(self, stated: Sampling, series: list[str]) -> Sampling:
        chain = [self._level(name, codes) for name, codes in stated.blocks.items()]
        crossed = dict(stated.crossed)
        groupings = suspects.groupings(self.sites, self.design.formula, series)
        groupings = [one for one in groupings if one.name not in stated.blocks | crossed]
        units = [one for one in groupings if suspects.is_a_unit(one) or one.name in series]
        for nesting in self._readings(units, stated):
            level = nesting[-1]
            covering = [own for own in chain if inside(level.codes, own.codes)]
            # Blocks that are stated, or already found, stay the replicates unless a term has still fewer.
            uncovered = {*level.constant}.difference(*(own.constant for own in covering))
            rival = not stated.blocks and not any(own.constant for own in chain)
            if (chain and not uncovered and not rival) or (not chain and level.name in series):
                continue
            if not (crossing := [own for own in chain if not all(map(own.nests_with, nesting))]):
                if self._matters(level):
                    distinct = {count(own.codes): own for own in [*nesting, *chain]}
                    chain = [distinct[size] for size in sorted(distinct)]
                continue
            p_value = self._beyond(level, crossing[-1])
            # To stop on stated blocks would leave no way to choose between the two readings.
            if uncovered and (stated.blocks or not uncovered.intersection(crossing[-1].constant)):
                crossed |= {level.name: level.codes} if p_value <= LEVEL else {}
            elif p_value <= STOP and self._matters(level):
                raise _two_readings(chain, nesting)
        doubtful = [one for one in groupings if one not in units]
        return replace(
            stated,
            blocks={level.name: level.codes for level in chain},
            crossed=crossed,
            found=[level.name for level in chain if level.name not in stated.blocks],
            doubtful=[one.name for one in doubtful if self.residuals.clustering(one.codes) <= STOP],
        )

    def _level(self, name: str, codes: Integers) -> Level:
        return Level(name, codes, suspects.constant_in(codes, self.sites, self.design.formula, name))

    def _readings(self, groupings: list[suspects.Grouping], stated: Sampling) -> list[Nesting]:
        """Those in which a term is constant come first, and then the named units from the innermost. Times
        come last, since what is revisited is the likelier block."""
        named = sorted((one for one in groupings if one.rank is not None), key=lambda one: (one.rank, count(one.codes)))
        if all(inside(a.codes, b.codes) or inside(b.codes, a.codes) for a in named for b in named):
            named.sort(key=lambda one: count(one.codes))
        nestings: list[Nesting] = []
        known = [*stated.blocks.values(), *(one.codes for one in groupings if not one.is_time)]
        for one in named:
            outer = nestings[-1] if nestings else []
            cells = numbered(*(level.codes for level in outer[-1:]), one.codes)
            if (
                count(one.codes) < count(cells)
                and count(one.codes) >= FEWEST
                and self._same_throughout(one.codes, cells) <= STOP
            ):
                outer, cells = [], one.codes
            if count(cells) < len(cells) and not (outer and count(cells) == count(outer[-1].codes)):
                nestings.append(self._afresh(outer, self._level(one.name, cells), known))
        unnamed = sorted((one for one in groupings if one.rank is None), key=lambda one: count(one.codes))
        others, times = (
            [[self._level(one.name, one.codes)] for one in unnamed if one.is_time == late] for late in (False, True)
        )
        return [*sorted([*nestings[::-1], *others], key=lambda nesting: not nesting[-1].constant), *times]

    def _afresh(self, outer: Nesting, level: Level, known: list[Integers]) -> Nesting:
        """Plots may be numbered from 1 in each treatment. The numbers then mean nothing without it."""
        factors = [name for name in self.design.formula.columns if self.sites[name].dtype.kind not in "iuf"]
        factors = [
            name for name in factors if unit_rank(name, False) is None and suspects.TIMES.isdisjoint(tokens(name))
        ]
        for names in [] if level.constant or not factors else [factors, *([name] for name in factors)]:
            nesting = list(outer)
            for name in names:
                own = numbered(*(each.codes for each in nesting[-1:]), suspects.codes(self.sites[name]))
                if not nesting or count(own) > count(nesting[-1].codes):
                    nesting.append(Level(name, own, []))
            cells = numbered(nesting[-1].codes, level.codes)
            # Units that already lie inside these cells are the simpler reading.
            if any(inside(units, cells) for units in known):
                continue
            if self.residuals.clustering(cells) <= LEVEL < self._same_throughout(level.codes, cells):
                return [*nesting, self._level(level.name, cells)]
        return [*outer, level]

    def _same_throughout(self, labels: Integers, cells: Integers) -> float:
        """The p-value for cells that share a label being alike, as they are if it names one unit in them all."""
        return self.residuals.among(cells).clustering(labels[first_of(cells)])

    def _matters(self, level: Level) -> bool:
        """Whether the residuals cluster in it, in a way that would mislead a test."""
        p_value = self.residuals.clustering(level.codes)
        # Blocks that are in the formula leave nothing in the residuals, but the user has said that they differ.
        differ = level.name in self.design.formula.columns if np.isnan(p_value) else p_value <= LEVEL
        if count(level.codes) >= FEWEST or level.constant:
            return differ
        # A few blocks do no harm unless the terms differ between them, or the terms' effects do.
        if p_value <= LEVEL and self._terms_differ(level.codes):
            return True
        within, columns = self.residuals.within(level.codes), self.design.formula.columns
        cells = (numbered(level.codes, self._sides(name, level.codes)) for name in columns)
        return any(within.clustering(own) <= LEVEL / len(columns) for own in cells)

    def _sides(self, name: str, blocks: Integers) -> Integers:
        """A factor's levels, or a covariate's two sides of its block's mean."""
        if (column := self.sites[name]).dtype.kind not in "iuf":
            return suspects.codes(column)
        values = column.to_numpy(dtype=float)[:, None]
        return numbered((values > means(values, blocks)[blocks])[:, 0])

    def _beyond(self, level: Level, other: Level) -> float:
        """The p-value for a level's groups being the same in all of another's, as inner labels that repeat are not."""
        cells = numbered(level.codes, other.codes)
        among, first = self.residuals.among(cells), first_of(cells)
        rest = among.values - means(among.values, other.codes[first])[other.codes[first]]
        return replace(among, values=rest, lost=count(other.codes) - 1).clustering(level.codes[first])

    def _patchy(self, axis: Axis, sampling: Sampling) -> bool:
        """Whether neighbouring sites are alike, or else neighbouring blocks if there are plenty."""
        residuals, points = self.residuals, axis.points
        for level in sampling.blocks.values():
            if count(level) >= PLENTY:
                residuals, points = self.residuals.among(level), means(points, level)
                break
            residuals = self.residuals.within(level)
        p_value = residuals.clustering(patches(points))
        return p_value <= LEVEL or (p_value <= POOL and self._terms_differ(patches(axis.points)))

    def _terms_differ(self, groups: Integers) -> bool:
        fitted = self.residuals.fitted
        return Residuals(fitted[:, 1:], fitted[:, :1]).clustering(groups) <= LEVEL


class PairGuard(Guard):
    """For correlations, which any blocks mislead. They have no term to replicate, so blocks may cross."""

    def _with_blocks(self, stated: Sampling, series: list[str]) -> Sampling:
        chain = [Level(name, codes, []) for name, codes in stated.blocks.items()]
        crossed = dict(stated.crossed)
        groupings = suspects.groupings(self.sites, self.design.formula, series)
        units = [
            one for one in groupings if suspects.is_a_unit(one) and one.name not in (*stated.blocks, *crossed, *series)
        ]
        for *_, level in self._readings(units, stated):
            inner = [own for own in chain if inside(own.codes, level.codes)]
            if crossing := [own for own in chain if not own.nests_with(level)]:
                crossed |= {level.name: level.codes} if self._beyond(level, crossing[-1]) <= LEVEL else {}
            elif not inner:
                chain += [level] if self._inside(level, chain[-1:]) <= LEVEL else []
            elif self._same_throughout(level.codes, inner[0].codes) <= LEVEL:
                chain.append(level)
            chain.sort(key=lambda own: count(own.codes))
        found = [level.name for level in chain if level.name not in stated.blocks]
        return replace(stated, blocks={level.name: level.codes for level in chain}, crossed=crossed, found=found)

    def _inside(self, level: Level, outer: Nesting) -> float:
        """The p-value for its blocks differing within the outer ones."""
        if not outer:
            return self.residuals.clustering(level.codes)
        values, codes = self.residuals.values, outer[0].codes
        rest = Residuals(values - means(values, codes)[codes], self.residuals.fitted[:, :0], count(codes))
        return rest.clustering(level.codes, count(codes))


def _two_readings(chain: Nesting, rival: Nesting) -> Question:
    last = rival[-1]
    around = {count(own.codes): own.name for own in [*chain, *rival] if inside(last.codes, own.codes)}
    first, second = [level.name for level in chain], [around[size] for size in sorted(around)]
    constant = f", inside which {listing(last.constant)} is constant" if last.constant else ""
    cause = (
        f"Sites that share a '{first[-1]}' are alike, and so are those that share a '{last.name}'{constant}. The two "
        "cut across each other, and only you know which are the replicates."
    )
    return Question(cause, "sampling", {f"if each {own[-1]} is one": {"blocks": own} for own in (second, first)})
