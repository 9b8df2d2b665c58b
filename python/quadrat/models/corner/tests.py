"""Tests of blocks of the fourth-corner model's B, by permuting the sites and then the species."""

from dataclasses import dataclass

import numpy as np

from quadrat._core import glm
from quadrat.base.arrays import Flags, Floats
from quadrat.base.runtime import Task
from quadrat.base.seeds import Key, key
from quadrat.design.exchange import Exchange, Test
from quadrat.design.formula.matrix import Design
from quadrat.models.corner.interactions import Interactions, Point
from quadrat.models.corner.scores import Scorer, scorers


@dataclass(frozen=True, eq=False)
class Tester:
    model: Interactions
    design: Design
    exchanges: list[Exchange]
    """How each term's sites may move."""
    plain: Point
    """The fit without interactions."""
    full: Point
    resamples: int
    seed: int

    def __call__(self, traits: Flags, terms: list[int], alone: bool = False) -> tuple[dict[str, float], bool]:
        """Test these traits by these terms, without the terms that contain them; `alone`, without other traits.

        Also says whether the null model converged.
        """
        x, t, task = self.model.environment, self.model.traits, self.model.task
        keys, of_term = [term.key for term in self.design.formula.terms], self.design.assignment[1:]
        columns = np.isin(of_term, terms)
        left_out = np.array([any(keys[term] <= keys[other] for term in terms) for other in of_term])
        nuisance = ~np.outer(traits, left_out)
        nuisance[1:] &= (traits | (not alone))[1:, None]
        given = nuisance.any(axis=1) & ~traits
        null = (
            self.model.maximise(self.full.slopes, nuisance, self.plain.fits.shapes)
            if nuisance[1:].any()
            else self.plain
        )
        by_site, by_species = scorers(self.model, null, nuisance.ravel(), traits, columns)
        others = np.column_stack([np.ones(len(x)), x[:, ~left_out]])
        sites = [_permuting(others, x[:, of_term == term], self.exchanges[term]) for term in terms]
        species = _permuting(t[:, given], t[:, traits], Exchange(np.arange(len(t)), np.zeros(len(t), dtype=np.int64)))
        p_sites = _p_value(task, by_site, sites, key(self.seed, "corner sites"), self.resamples)
        p_species = _p_value(task, by_species, [species], key(self.seed, "corner species"), self.resamples)
        return {
            "p_value": max(p_sites, p_species),
            "p_sites": p_sites,
            "p_species": p_species,
            "statistic": float(by_species(t[None][..., traits])[0]),
            "df": int(traits.sum() * columns.sum()),
        }, null.converged


def _permuting(null: Floats, tested: Floats, exchange: Exchange) -> Test:
    return Test(null, tested, exchange, "permutation", "score")


def _p_value(task: Task, scorer: Scorer, tests: list[Test], stream: Key, resamples: int) -> float:
    """Tests with the same exchange get the same permutations, and so move together."""

    def statistics(moving: list[Test], start: int, stop: int) -> Floats:
        parts = [
            glm.permuted(task, test, stream, range(start, stop)).reshape(stop - start, len(test.null), -1)
            for test in moving
        ]
        return scorer(np.concatenate(parts, axis=2))

    if (listed := tests[0].exchange.listed) is not None:
        resamples = len(listed)
    still = [
        test._replace(exchange=test.exchange._replace(listed=np.arange(len(test.exchange.stratum))[None]))
        for test in tests
    ]
    # A resample within rounding of the observed statistic ties with it.
    target = statistics(still, 0, 1)[0] * (1 - 1e-7) - 1e-9
    width = sum(test.tested.shape[1] for test in tests)
    items = max(len(scorer.score), len(scorer.intercepts[1]) if scorer.intercepts else 0, scorer.shared[0].size)
    # Batches whose products stay in the processor's cache, at 16 MB.
    step = min(max(2_000_000 // (items * width**2), 8), 1024)
    reached = sum(
        int((statistics(tests, start, min(start + step, resamples)) >= target).sum())
        for start in range(0, resamples, step)
    )
    return (1 + reached) / (1 + resamples)
