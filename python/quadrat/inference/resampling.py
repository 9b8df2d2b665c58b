"""A community test, laid out before any resample is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from quadrat._core import glm
from quadrat.base.arrays import Floats, Integers
from quadrat.base.seeds import key, share_of
from quadrat.config.models import TestSettings
from quadrat.design.enumeration import enumerated
from quadrat.design.exchange import Test, movement
from quadrat.design.hypotheses import Hypothesis
from quadrat.design.sampling import Sampling
from quadrat.models.model import Model
from quadrat.models.solver import Responses


class Tally(NamedTuple):
    """Running counts, whose size does not depend on the number of resamples. Those of separate jobs add."""

    ladder: Integers
    """The resamples, by the least factor that would raise their sum to the observed one."""
    reached: Integers
    """By species, the resamples that reach its statistic."""
    stepdown: Integers
    """Those that do so with the greatest statistic among the species that rank no higher."""
    failed: Integers


class Verdict(NamedTuple):
    statistics: Floats
    tally: Tally
    correction: float
    p_value: float


@dataclass(frozen=True, eq=False)
class TermTest:
    """How one hypothesis is tested."""

    hypothesis: Hypothesis
    responses: Responses
    test: Test
    resamples: int
    moves: str
    """In words; empty when all sites move freely."""
    enumerated: bool
    converged: bool = True
    """Whether any site effects did."""

    @property
    def scheme(self) -> str:
        label = f"{self.test.scheme} {self.moves}".strip()
        return f"{label}, all {self.resamples + 1} enumerated" if self.enumerated else label

    def shard(self, model: Model, seed: int, shard: int, shards: int) -> Tally:
        """One job's share of the resamples."""
        return self._run(model, seed, None, share_of(self.resamples, shard, shards), None).tally

    def finish(self, model: Model, seed: int, threads: int | None, shards: Sequence[Tally] = ()) -> Verdict:
        """Add up the shards, or with none draw all the resamples here, and find the p-value."""
        ladders = np.sum([shard.ladder for shard in shards], axis=0) if shards else np.empty(0, dtype=np.int64)
        own = self._run(model, seed, threads, range(0 if shards else self.resamples), ladders)
        return own._replace(tally=Tally(*(np.sum(counts, axis=0) for counts in zip(own.tally, *shards, strict=True))))

    def _run(self, model: Model, seed: int, threads: int | None, numbers: range, others: Integers | None) -> Verdict:
        hypothesis, none = self.hypothesis, np.zeros(len(self.responses.values), np.int64)
        if not hypothesis.tested.size:
            return Verdict(np.full(len(none), np.nan), Tally(none[:0], none, none, none), np.nan, np.nan)
        task = model.task(f"Testing {' against '.join(hypothesis.pair or [hypothesis.term.name])}", threads)
        found = glm.test(task, self.responses, self.test, key(seed, "test", *hypothesis.purpose), numbers, others)
        return Verdict(tally=Tally(**found.pop("tally")), **found)


def plan(
    responses: Responses,
    sampling: Sampling,
    hypothesis: Hypothesis,
    settings: TestSettings,
    permutations: ArrayLike | None,
) -> TermTest:
    moves = movement(hypothesis, sampling, permutations)
    exchange, every = moves.exchange, None
    if exchange.listed is None and (settings.scheme == "permutation" or exchange.cyclic):
        rows = np.column_stack([hypothesis.null, hypothesis.tested, responses.offset[0], responses.trials])
        exchange = exchange._replace(listed=(every := enumerated(exchange, rows, settings.resamples)))
    resamples = settings.resamples if exchange.listed is None else len(exchange.listed)
    test = Test(hypothesis.null, hypothesis.tested, exchange, settings.scheme, settings.statistic)
    resamples = resamples if hypothesis.tested.size else 0
    return TermTest(hypothesis, responses, test, resamples, moves.description, every is not None)
