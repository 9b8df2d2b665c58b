"""The plain values that the core takes and returns. Tables of cells are species by sites, in row order."""

from hashlib import sha256
from typing import NamedTuple

import numpy as np

from quadrat._core import glm
from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.base.errors import QuadratError
from quadrat.base.runtime import Task


class Family(NamedTuple):
    name: str
    link: str = "log"
    moments: bool = False
    classes: int = 0


class Survey(NamedTuple):
    family: Family
    values: Floats
    offset: Floats
    """One row for all species, or one for each."""
    trials: Floats


class Cells(NamedTuple):
    family: Family
    eta: Floats
    trials: Floats
    shapes: Floats
    """By species: the dispersion (1 / theta for the negative binomial), the power, and any thresholds."""


class Fits(NamedTuple):
    coefficients: Floats
    shapes: Floats
    log_likelihood: Floats
    converged: Flags
    separated: Flags
    rank: Floats
    estimates: Floats
    """Species by combinations by estimate, standard error, and profile bounds where there is no standard error."""
    derivatives: Floats
    """Species by sites by score and weight."""

    def cells(self, survey: Survey, design: Floats) -> Cells:
        return Cells(survey.family, self.coefficients @ design.T + survey.offset, survey.trials, self.shapes)


class Exchange(NamedTuple):
    """Sites form units, which move whole; units form strata, which they never leave."""

    unit: Integers
    stratum: Integers
    cyclic: bool = False
    listed: Integers | None = None


class Test(NamedTuple):
    null: Floats
    tested: Floats
    exchange: Exchange
    scheme: str
    statistic: str


class Copula(NamedTuple):
    loadings: Floats
    groups: list[Integers]
    """Each site's group at each level of blocking; the last level is the sites themselves."""
    shares: list[Floats]
    """Each species' share of its latent variance at each level."""


class Study(NamedTuple):
    cells: Cells
    copula: Copula
    effect: Floats
    offset: Floats
    test: Test
    resamples: int
    shortcuts: list[Family]


def fit_species(
    task: Task,
    survey: Survey,
    design: Floats,
    held: Floats | None = None,
    combinations: Floats | None = None,
    derivatives: bool = False,
) -> Fits:
    """Fit every species on `design`, whose first column is the intercept."""
    coefficients, shapes, facts, estimates, slopes = glm.fit(
        task, survey, design, held=held, combinations=combinations, derivatives=derivatives
    )
    species = len(facts)
    return Fits(
        coefficients,
        shapes,
        facts[:, 0],
        facts[:, 1] > 0,
        facts[:, 2] > 0,
        facts[:, 3],
        estimates.reshape(species, estimates.shape[1] // 4, 4),
        slopes.reshape(species, slopes.shape[1] // 2, 2),
    )


def key(seed: int, *purpose: object) -> tuple[int, int]:
    """Name a family of random streams by what it is for, so that other work cannot disturb it."""
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**64:
        raise QuadratError(f"seed must be a whole number from 0 up, not {seed!r}.")
    return int(seed), int.from_bytes(sha256("\0".join(map(str, purpose)).encode()).digest()[:8])


def share_of(total: int, shard: int, shards: int) -> tuple[int, int]:
    """The numbers, from and up to, that fall to one shard."""
    return total * shard // shards, total * (shard + 1) // shards
