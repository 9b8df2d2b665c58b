"""The resamples of one hypothesis, and how often they reach what was observed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from quadrat._core import glm
from quadrat.base.arrays import Floats, Integers
from quadrat.base.multiplicity import LEVEL
from quadrat.base.runtime import Task
from quadrat.base.seeds import Key
from quadrat.config.models import TestSettings
from quadrat.design.hypotheses import Hypothesis
from quadrat.design.pieces import Pieces, carriers, split_term
from quadrat.design.sampling import Sampling
from quadrat.inference.scores import Scores, levelled, null_scores, unevenness
from quadrat.models.solver import Fits, Responses

LANES = 8
BATCH = 1_000_000
"""The numbers in one batch of resamples, so that memory does not grow with their number."""
TIE = 1e-4
"""A resample this close below a species' statistic ties with it. It is ten times the solver's greatest error."""


class Trap(NamedTuple):
    responses: Responses
    null: Floats
    tested: Floats
    statistic: str


class Tally(NamedTuple):
    """Counts of resamples, whose size does not depend on their number. Those of separate jobs add."""

    observed: Floats
    """Each species' statistic; NaN if its fit failed."""
    community: int
    """The resamples that reach their sum."""
    reached: Integers
    """By species, those that reach its statistic."""
    stepdown: Integers
    """Those that do so with the greatest statistic of the species that rank no higher (Westfall and Young 1993)."""
    failed: Integers
    """Those whose fit failed. Each counts as reaching any statistic."""

    @classmethod
    def of(cls, statistics: Floats) -> "Tally":
        """From species by versions, of which the first is the observed one."""
        observed = statistics[:, 0].clip(0)
        order = np.argsort(observed, kind="stable")[: np.count_nonzero(~np.isnan(observed))]
        values, least = statistics[order, 1:], observed[order, None] * (1 - 1e-9) - TIE
        values[failed := np.isnan(values)] = np.inf
        community = values.sum(axis=0) >= observed[order].sum() * (1 - 1e-9) - TIE * np.sqrt(len(order))
        counts = np.zeros((3, len(observed)), np.int64)
        for row, flags in zip(counts, (values >= least, np.maximum.accumulate(values) >= least, failed), strict=True):
            row[order] = np.count_nonzero(flags, axis=1)
        return cls(observed, int(community.sum()), *counts)

    @classmethod
    def joined(cls, parts: "Sequence[Tally]") -> "Tally":
        return cls(parts[0].observed, *(np.sum(own, axis=0) for own in zip(*(part[1:] for part in parts), strict=True)))


@dataclass(frozen=True, eq=False)
class TermTest:
    """How one hypothesis is tested."""

    hypothesis: Hypothesis
    pieces: Pieces
    trapped: bool
    """The PIT-trap redraws the values of independent sites, and leaves the term as it is."""
    statistic: str
    resamples: int

    @classmethod
    def of(
        cls,
        hypothesis: Hypothesis,
        sampling: Sampling,
        responses: Responses,
        settings: TestSettings,
        permutations: ArrayLike | None = None,
    ) -> "TermTest":
        pieces = split_term(hypothesis, sampling, responses.known, settings.resamples, permutations)
        trapped = settings.scheme == "pit_trap" and sampling.independent
        resamples = settings.resamples if trapped and permutations is None else pieces.moves.resamples
        return cls(hypothesis, pieces, trapped, settings.statistic, resamples)

    @property
    def floor(self) -> float:
        return 0.0 if self.trapped else self.pieces.moves.floor

    @property
    def testable(self) -> bool:
        return self.floor <= LEVEL

    @property
    def enumerated(self) -> bool:
        return self.pieces.moves.enumerated and not self.trapped

    @property
    def replicates(self) -> int:
        return len(np.unique(self.pieces.replicates.unit[self.hypothesis.involved]))

    @property
    def carriers(self) -> float:
        return carriers(self.pieces.observed, self.pieces.weights, self.pieces.replicates.unit)

    @property
    def scheme(self) -> str:
        """A label for the table."""
        replicates, moves = self.pieces.replicates, self.pieces.moves
        if self.trapped:
            return "pit_trap" if self.pieces.given is None else "pit_trap as given"
        parts = [moves.name if self.pieces.given is None else "permutation as given"]
        if replicates.names:
            parts.append(f"of {' by '.join(replicates.names)}")
        if replicates.stratum_name and replicates.stratum_name not in replicates.names:
            parts.append(f"within {replicates.stratum_name}")
        if replicates.axes:
            parts.append(f"in patterns along {', '.join(replicates.along)}")
        return " ".join(parts) + (f", all {self.resamples + 1} enumerated" if self.enumerated else "")

    def p_values(self, reached: ArrayLike) -> Floats:
        return np.asarray(np.maximum((1 + np.asarray(reached)) / (1 + self.resamples), self.floor))

    def tally(self, task: Task, responses: Responses, fits: Fits, key: Key, numbers: range) -> Tally:
        """`fits` are those of the null model."""
        if self.trapped:
            return self.counted(task, len(fits.rank), numbers, lambda own: self.redrawn(task, responses, key, own))
        scores = levelled(null_scores(task, responses, self.hypothesis.null, fits, self.pieces), self.pieces)
        unfitted = np.where(fits.converged, 0, np.nan)[:, None]
        return self.counted(task, len(fits.rank), numbers, lambda own: self.moved(task, scores, key, own) + unfitted)

    def score_statistics(self, task: Task, responses: Responses, fits: Fits) -> Floats:
        """Rao's statistic of each species, as it is reported."""
        scores = null_scores(task, responses, self.hypothesis.null, fits, self.pieces)
        return np.where(
            fits.converged, glm.score_statistics(task, scores, self.pieces.observed[None].copy())[:, 0], np.nan
        )

    def counted(self, task: Task, species: int, numbers: range, statistics: Callable[[range], Floats]) -> Tally:
        step = LANES * max(BATCH // max(self.pieces.observed.size, species) // LANES, 1)
        if self.trapped:
            step = min(step, 128 * LANES)  # Its resamples are slow, and progress shows between batches.
        parts: list[Tally] = []
        for start in range(0, max(len(numbers), 1), step):
            parts = [Tally.joined([*parts, Tally.of(statistics(numbers[start : start + step]))])]
            task.report(start + step, len(numbers))
        return parts[0]

    def moved(self, task: Task, scores: Scores, key: Key, numbers: range) -> Floats:
        columns = [self.pieces.observed[None]]
        if numbers:
            columns.append(self.pieces.moves.columns(task, key, numbers))
        versions = np.ascontiguousarray(np.concatenate(columns))
        statistics = glm.score_statistics(task, scores, versions)
        statistics[:, 0] *= scores.discount
        # Large blocks have small weights, which must not bring the statistics down to the size of a tie.
        statistics /= self.pieces.weights.mean() * unevenness(scores, self.pieces, versions)
        return statistics

    def redrawn(self, task: Task, responses: Responses, key: Key, numbers: range) -> Floats:
        first, skipped = divmod(numbers.start, LANES)
        whole = range(first * LANES, -(-numbers.stop // LANES) * LANES)
        sites = np.flatnonzero(self.hypothesis.involved)
        donors = np.tile(np.arange(len(self.hypothesis.null), dtype=np.uint32), (len(whole), 1))
        if (given := self.pieces.given) is not None:
            donors[:] = given.take(whole, axis=0, mode="wrap")
        else:
            donors[:, sites] = sites[(glm.uniforms(task, len(sites), key, whole) * len(sites)).astype(int)]
        trap = Trap(responses, self.hypothesis.null, self.hypothesis.tested, self.statistic)
        found = glm.trap_statistics(task, trap, donors, key, first)
        return np.hstack([found[:, :1], found[:, 1 + skipped :][:, : len(numbers)]])
