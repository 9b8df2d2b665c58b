"""Prepares a survey for the joint model's sampler, and runs its chains."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from quadrat import _core
from quadrat.base.arrays import Flags, Floats
from quadrat.base.errors import QuadratError, listing
from quadrat.base.inputs import aligned, check_counts, count_values, refuse_cells
from quadrat.base.runtime import Task
from quadrat.config.association import JointSettings
from quadrat.design.formula.matrix import Design, build_design

MAX_SPECIES, MAX_CELLS = 1000, 100_000_000
"""Limits on memory: a chain keeps draws of every pair, and a latent value for every cell."""
Traces = NDArray[np.float32]


class Chain(NamedTuple):
    traces: Traces
    """A column for each kept draw: the residual correlations, the partial ones, then each species' coefficients."""
    length: int
    """The draws made, warm-up included."""


@dataclass(frozen=True, eq=False)
class Occurrences:
    """A survey as the sampler sees it."""

    species: pd.Index
    modelled: Flags
    """The species that are present at some sites and absent at others."""
    signs: NDArray[np.int8]
    """Sites by modelled species: 1 for present, -1 for absent and 0 for missing."""
    terms: list[str]
    columns: list[str]
    design: Floats
    """The intercept, and then columns of mean zero and variance one."""
    recipe: Floats
    """The formula's own columns times this make `design`."""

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
        design.formula.refuse_random("The joint model")
        return cls(counts.columns, modelled, signs, design.terms, design.columns, *_standard_columns(design))

    def repeats(self) -> list[str]:
        """Each common species that is, site for site, a copy or the opposite of an earlier one, with that one.

        Their correlation is all but 1 or -1, and the chain can move the two only in tiny steps. Rare species
        match by chance, and leave their correlation room to move.
        """
        first: dict[bytes, object] = {}
        pairs = []
        for name, signs in zip(self.species[self.modelled], self.signs.T, strict=True):
            if min((signs > 0).sum(), (signs < 0).sum()) >= 10:
                original = first.setdefault((signs * signs[signs.nonzero()[0][0]]).tobytes(), name)
                if original != name:
                    pairs.append(f"{name} and {original}")
        return pairs

    def sample(self, settings: JointSettings, seed: int, numbers: Iterable[int], threads: int | None) -> list[Chain]:
        """Run the chains with these numbers. A chain is the same whichever others run beside it."""
        task = Task("Joint model", threads)
        if (chains := _core.joint.sample(self.signs, self.design, settings, seed, list(numbers), task)) is None:
            cause = "Some species all but determine others."
            if repeats := self.repeats():
                cause += f" These have the same or opposite presences: {listing(repeats)}. Leave out one of each two."
            raise QuadratError(f"The joint model's correlation matrix became singular. {cause}")
        return [Chain(**chain) for chain in chains]


def _standard_columns(design: Design) -> tuple[Floats, Floats]:
    """And their recipe. Each is taken apart from the lower terms of the same covariates, so that no origin matters.

    A raw longitude times a raw latitude is all but their sum. Standardised as it stands, what it adds would be tiny,
    and the prior would hold its slope at zero.
    """
    covariates = [set[str](), *({*design.formula.terms[k].columns} for k in design.assignment[1:])]
    columns, recipe, term = design.matrix.copy(), np.eye(len(covariates)), design.assignment
    for a in range(1, len(covariates)):
        lower = [
            b
            for b in range(a)
            if covariates[b] < covariates[a] or (covariates[b] == covariates[a] and term[b] < term[a])
        ]
        # einsum, because the rounding of BLAS depends on its threads. The second pass takes up the first's.
        for _ in range(2):
            known = columns[:, lower]
            shares = np.linalg.solve(np.einsum("ia,ib->ab", known, known), np.einsum("ia,i->a", known, columns[:, a]))
            columns[:, a] -= np.einsum("ia,a->i", known, shares)
            recipe[:, a] -= np.einsum("ka,a->k", recipe[:, lower], shares)
        scale = columns[:, a].std()
        columns[:, a], recipe[:, a] = columns[:, a] / scale, recipe[:, a] / scale
    return np.ascontiguousarray(columns), recipe
