"""Prepares a survey for the joint model's sampler, and runs its chains."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from quadrat import _core
from quadrat.base.arrays import Flags, Floats
from quadrat.base.errors import QuadratError, listing
from quadrat.base.inputs import aligned, check_counts, count_values, refuse_cells
from quadrat.base.runtime import Task
from quadrat.design.formula.matrix import build_design

MAX_SPECIES = 1000
MAX_CELLS = 100_000_000
Traces = NDArray[np.float32]


@dataclass(frozen=True)
class Plan:
    """How many chains run, and when each stops."""

    chains: int
    effective_draws: int
    max_draws: int
    seed: int


@dataclass(frozen=True, eq=False)
class Chain:
    traces: Traces
    """A column for each kept draw: the residual correlations, the partial ones, then each species' coefficients."""
    length: int
    """The draws made, warm-up included."""


@dataclass(frozen=True, eq=False)
class Presences:
    """A survey as the sampler sees it."""

    species: pd.Index
    modelled: Flags
    """The species that are present at some sites and absent at others."""
    signs: NDArray[np.int8]
    """Sites by modelled species: 1 for present, -1 for absent and 0 for missing."""
    formula: str
    terms: list[str]
    design: Floats
    """The intercept, then each column less its centre and over its scale."""
    centres: Floats
    scales: Floats

    @classmethod
    def of(cls, counts: pd.DataFrame, sites: pd.DataFrame | None, formula: str) -> Self:
        check_counts(counts)
        if counts.size > MAX_CELLS:
            raise QuadratError(
                f"The joint model takes up to {MAX_CELLS:,} cells, and the survey has {counts.size:,}. "
                "Use a sample of the sites; the pairwise and partial networks take them all."
            )
        values = count_values(counts)
        refuse_cells(counts, values < 0, "the joint model needs presences, or amounts of which zero is an absence.")
        present, absent = values > 0, values == 0
        modelled = present.any(axis=0) & absent.any(axis=0)
        if modelled.sum() < 2:
            raise QuadratError(
                "The joint model needs two species that are each present at some sites and absent at others, and "
                f"the survey has {modelled.sum()}. For abundances without zeros, use the copula correlation."
            )
        if modelled.sum() > MAX_SPECIES:
            raise QuadratError(
                f"The joint model takes up to {MAX_SPECIES:,} species, and the survey has {modelled.sum():,}. "
                "Leave out the rarest, which say little about their correlations."
            )
        signs = np.ascontiguousarray((present.astype(np.int8) - absent)[:, modelled])
        design = build_design(formula, aligned(sites, counts.index))
        centres, scales = design.matrix.mean(axis=0), design.matrix.std(axis=0)
        centres[0], scales[0] = 0, 1
        standard = np.ascontiguousarray((design.matrix - centres) / scales)
        return cls(counts.columns, modelled, signs, formula, design.columns, standard, centres, scales)

    def repeats(self) -> list[str]:
        """Advice on common species that are, site for site, a copy or the opposite of an earlier one.

        Their correlation is all but 1 or -1, and the chain can move the two only in tiny steps.
        """
        first: dict[bytes, object] = {}
        pairs = []
        for name, signs in zip(self.species[self.modelled], self.signs.T, strict=True):
            if min((signs > 0).sum(), (signs < 0).sum()) >= 10:
                original = first.setdefault((signs * signs[signs.nonzero()[0][0]]).tobytes(), name)
                pairs += [f"{name} and {original}"] * (original != name)
        advice = f"Species with the same or opposite presences at every site slow the joint model: {listing(pairs)}."
        return [f"{advice} Leave out one of each two."] if pairs else []

    def sample(self, plan: Plan, numbers: Iterable[int], threads: int | None) -> list[Chain]:
        """Run the chains with these numbers. A chain is the same whichever others run beside it."""
        limits, task = (plan.seed, plan.effective_draws, plan.max_draws), Task("Joint model", threads)
        try:
            chains = _core.joint.sample(self.signs, self.design, list(numbers), limits, task)
        except QuadratError as error:
            raise QuadratError(" ".join([str(error), *self.repeats()])) from None
        return [Chain(*chain) for chain in chains]
