"""Tests of blocks of the fourth-corner model's B, by permuting the sites and then the species."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from quadrat.base.algebra import in_order
from quadrat.base.arrays import Flags, Floats
from quadrat.base.runtime import Task
from quadrat.base.seeds import Key, key
from quadrat.design.formula.matrix import Design
from quadrat.design.hypotheses import split
from quadrat.design.permutations import Permutations
from quadrat.design.pieces import Pieces
from quadrat.design.replicates import Replicates
from quadrat.models.corner.interactions import Interactions, Point
from quadrat.models.corner.scores import Scorer, scorers


class Side(NamedTuple):
    """The traits or the environment in one test: a basis turned so that the null and the tested columns come first.

    Each is then uncorrelated with those before it, so no origin, unit or reference level matters.
    """

    rotation: Floats
    null: Flags
    tested: Flags

    @classmethod
    def of(cls, design: Design, null: Floats, tested: Floats) -> Self:
        """The first of the `null` columns is the intercept, which stays as it is."""
        rotation, position = np.eye(design.basis.shape[1]), np.arange(design.basis.shape[1])
        columns = in_order(np.hstack([null, tested]))
        rotation[1:, 1:] = np.linalg.qr(design.basis[:, 1:].T @ columns[:, 1:], mode="complete").Q
        return cls(rotation, position < null.shape[1], (null.shape[1] <= position) & (position < columns.shape[1]))

    @classmethod
    def alone(cls, design: Design, tested: Floats) -> Self:
        return cls.of(design, *split(len(tested), [], tested))


@dataclass(frozen=True, eq=False)
class Tester:
    model: Interactions
    plain: Point
    """The fit without interactions."""
    full: Point
    resamples: int
    seed: int

    def __call__(self, traits: Side, terms: Side, sites: list[Pieces]) -> tuple[dict[str, float], bool]:
        """Test these traits by these terms, which move as `sites` says. Also says whether the null model converged."""
        turn, task, t = terms.rotation[1:, 1:], self.model.task, self.model.traits @ traits.rotation
        model = replace(self.model, environment=self.model.environment @ turn, traits=t)
        nuisance = traits.null[:, None] | np.outer(traits.tested, terms.null[1:])
        starts = [traits.rotation.T @ point.slopes @ turn for point in (self.plain, self.full)]
        null = model.maximise(starts, nuisance, self.plain.fits.shapes)
        by_site, by_species = scorers(model, null, nuisance.ravel(), traits.tested, terms.tested[1:])
        p_sites = _p_value(task, by_site, sites, key(self.seed, "corner sites"))
        tested, species = t[:, traits.tested], np.arange(len(t))
        moves = Permutations(species, np.zeros_like(species), tested, self.resamples)
        free = Pieces(Replicates(species), np.ones(len(t)), t[:, traits.null], tested, moves)
        p_species = _p_value(task, by_species, [free], key(self.seed, "corner species"))
        return {
            "p_value": float(np.maximum(p_sites, p_species)),
            "p_sites": p_sites,
            "p_species": p_species,
            "statistic": float(by_species(tested[None])[0]),
            "df": int(traits.tested.sum() * terms.tested.sum()),
        }, null.converged


def _p_value(task: Task, scorer: Scorer, terms: list[Pieces], stream: Key) -> float:
    """Terms with the same pieces get the same random numbers, and so move together."""
    terms = [term for term in terms if term.moves.resamples]
    if not terms:
        return np.nan

    def statistics(columns: list[Floats]) -> Floats:
        return scorer(
            np.concatenate([own * term.weights[:, None] for own, term in zip(columns, terms, strict=True)], 2)
        )

    # A resample within rounding of the observed statistic ties with it.
    target = statistics([term.observed[None] for term in terms])[0] * (1 - 1e-7) - 1e-9
    width, resamples = sum(term.observed.shape[1] for term in terms), max(term.moves.resamples for term in terms)
    items = max(len(scorer.score), len(scorer.intercepts[1]) if scorer.intercepts else 0, scorer.shared[0].size)
    # Batches whose products stay in the processor's cache, at 16 MB.
    step, reached = min(max(2_000_000 // (items * width**2), 8), 1024), 0
    for start in range(0, resamples, step):
        numbers = range(start, min(start + step, resamples))
        reached += int((statistics([term.moves.columns(task, stream, numbers) for term in terms]) >= target).sum())
    return max((1 + reached) / (1 + resamples), min(term.moves.floor for term in terms))
