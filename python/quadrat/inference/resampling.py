"""A community test, laid out before any resample is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from quadrat._core import glm
from quadrat.base.arrays import Floats, Integers
from quadrat.base.errors import QuadratError
from quadrat.config.models import TestSettings
from quadrat.design.enumeration import enumerated
from quadrat.design.exchange import block_levels, given_movement, movement
from quadrat.design.hypotheses import Hypothesis
from quadrat.models import solver as core
from quadrat.models.model import Model


class Tally(NamedTuple):
    """Running counts, whose size does not depend on the number of resamples. Those of separate jobs add."""

    ladder: Integers
    """The resamples, by the least factor that would raise their sum to the observed one."""
    counts: Integers
    """By species: the resamples that reach its statistic, those that do so step-down, and those that failed."""


class Outcome(NamedTuple):
    statistics: Floats
    counts: Integers
    correction: float
    p_value: float


@dataclass(frozen=True, eq=False)
class Plan:
    """How one hypothesis is tested."""

    hypothesis: Hypothesis
    survey: core.Survey
    test: core.Test
    resamples: int
    scheme: str

    def shard(self, model: Model, seed: int, shard: int, shards: int) -> Tally:
        """One job's share of the resamples."""
        return self._run(model, seed, None, core.share_of(self.resamples, shard, shards), None)[0]

    def finish(self, model: Model, seed: int, threads: int | None, shards: Sequence[Tally] = ()) -> Outcome:
        """Add up the shards, or with none draw all the resamples here, and find the p-value."""
        ladders = np.sum([shard.ladder for shard in shards], axis=0) if shards else np.empty(0, dtype=np.int64)
        own, statistics, conclusion = self._run(model, seed, threads, (0, 0 if shards else self.resamples), ladders)
        counts = np.sum([tally.counts for tally in [own, *shards]], axis=0)
        return Outcome(statistics, counts, *(conclusion or (np.nan, np.nan)))

    def _run(
        self, model: Model, seed: int, threads: int | None, span: tuple[int, int], others: Integers | None
    ) -> tuple[Tally, Floats, tuple[float, float] | None]:
        hypothesis, species = self.hypothesis, len(self.survey.values)
        if not hypothesis.tested.size:
            return Tally(np.empty(0, np.int64), np.zeros((3, species), np.int64)), np.full(species, np.nan), None
        task = model.task(f"Testing {' against '.join(hypothesis.pair or [hypothesis.term.name])}", threads)
        key = core.key(seed, "test", *hypothesis.purpose)
        statistics, ladder, counts, conclusion = glm.test(task, self.survey, self.test, key, span, others)
        return Tally(ladder, counts), statistics, conclusion


def plan(
    survey: core.Survey,
    sites: pd.DataFrame,
    hypothesis: Hypothesis,
    settings: TestSettings,
    permutations: ArrayLike | None,
) -> Plan:
    if permutations is None:
        moves = movement(hypothesis, sites, settings.blocks, settings.series)
    elif block_levels(sites, settings.blocks) or settings.series or settings.pairwise:
        raise QuadratError(
            "`permutations` says exactly what moves, so it cannot go with `blocks`, `series` or `pairwise`."
        )
    else:
        moves = given_movement(permutations, len(sites))
    exchange, scheme = moves.exchange, f"{settings.scheme} {moves.description}".strip()
    if exchange.listed is None and (settings.scheme == "permutation" or exchange.cyclic):
        rows = np.column_stack([hypothesis.null, hypothesis.tested, survey.offset[0], survey.trials])
        exchange = exchange._replace(listed=enumerated(exchange, rows, settings.resamples))
        scheme += "" if exchange.listed is None else f", all {len(exchange.listed) + 1} enumerated"
    resamples = settings.resamples if exchange.listed is None else len(exchange.listed)
    test = core.Test(hypothesis.null, hypothesis.tested, exchange, settings.scheme, settings.statistic)
    return Plan(hypothesis, survey, test, resamples if hypothesis.tested.size else 0, scheme)
