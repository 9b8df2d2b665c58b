"""Tests of blocks of the fourth-corner model's B, by permuting the sites and then the species."""

from dataclasses import dataclass

import numpy as np

from quadrat.base.algebra import in_order
from quadrat.base.arrays import Flags, Floats
from quadrat.base.runtime import Task
from quadrat.base.seeds import Key, key
from quadrat.design.formula.matrix import Design
from quadrat.design.permutations import Permutations
from quadrat.design.pieces import Pieces
from quadrat.design.replicates import Replicates
from quadrat.models.corner.interactions import Interactions, Point
from quadrat.models.corner.scores import Scorer, scorers


@dataclass(frozen=True, eq=False)
class Tester:
    model: Interactions
    design: Design
    pieces: list[Pieces]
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
        t, task = self.model.traits, self.model.task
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
        sites = [self.pieces[term] for term in terms]
        p_sites = _p_value(task, by_site, sites, key(self.seed, "corner sites"))
        tested, species = in_order(np.hstack([t[:, given], t[:, traits]]))[:, given.sum() :], np.arange(len(t))
        moves = Permutations(species, np.zeros_like(species), tested, self.resamples)
        free = Pieces(Replicates(species), np.ones(len(t)), t[:, given], tested, moves)
        p_species = _p_value(task, by_species, [free], key(self.seed, "corner species"))
        return {
            "p_value": float(np.maximum(p_sites, p_species)),
            "p_sites": p_sites,
            "p_species": p_species,
            "statistic": float(by_species(t[None][..., traits])[0]),
            "df": int(traits.sum() * columns.sum()),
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
