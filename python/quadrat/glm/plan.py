"""A community test, laid out before any resample is drawn."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from quadrat._core import glm
from quadrat.arrays import Floats
from quadrat.config.glm import TestSettings
from quadrat.errors import QuadratError
from quadrat.glm import core
from quadrat.glm.enumeration import enumerated
from quadrat.glm.exchange import block_levels, given_movement, movement
from quadrat.glm.hypotheses import Hypothesis
from quadrat.glm.model import Model


@dataclass(frozen=True, eq=False)
class Plan:
    """How one hypothesis is tested."""

    hypothesis: Hypothesis
    survey: core.Survey
    test: core.Test
    resamples: int
    scheme: str

    def count(self, model: Model, seed: int, threads: int | None, shard: int = 0, shards: int = 1) -> Floats:
        """One shard of the resamples: a column per species, and rows of the statistic and then four counts.

        They count the resamples that reach the sum, that reach the statistic, that do so step-down, and that failed.
        """
        hypothesis, species = self.hypothesis, len(self.survey.values)
        if not hypothesis.tested.size:
            return np.vstack([np.full(species, np.nan), np.zeros((4, species))])
        task = model.task(f"Testing {' against '.join(hypothesis.pair or [hypothesis.term.name])}", threads)
        key = core.key(seed, "test", *hypothesis.purpose)
        statistics, community, counts = glm.test(
            task, self.survey, self.test, key, core.share_of(self.resamples, shard, shards)
        )
        return np.vstack([statistics, np.full(species, community), counts])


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
