"""The solver for models with random effects or a prior, and the plain values that it takes and returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from quadrat._core import glm
from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.base.runtime import Task
from quadrat.base.seeds import Key
from quadrat.design.formula.random import Random
from quadrat.families.family import Shapes
from quadrat.models.solver import Responses


class Parameters(NamedTuple):
    coefficients: Floats
    shapes: Shapes
    roots: Floats
    """For each random term in turn, the lower triangle by rows of the root of its effects' covariance."""

    def of(self, species: Flags | Integers) -> "Parameters":
        return Parameters(self.coefficients[species], self.shapes.of(species), self.roots[species])

    def times(self, unit: Floats) -> "Parameters":
        shapes = self.shapes._replace(dispersion=self.shapes.dispersion * unit[:, 0] ** 2)
        return Parameters(self.coefficients * unit, shapes, self.roots * unit)


class Prior(NamedTuple):
    """Each row's combination of the coefficients, in a species' own unit, is normal with its mean and variance one."""

    rows: Floats
    means: Floats


class Problem(NamedTuple):
    responses: Responses
    design: Floats
    random: list[Random]
    prior: Prior | None
    """With one, the roots and the dispersion are held."""


class Maximum(NamedTuple):
    at: Parameters
    log_likelihood: Floats
    converged: Flags
    effects: Floats
    """Species by sites: the random part of the linear predictor."""


class Wanted(NamedTuple):
    combinations: Floats
    frame: Floats
    plain: Parameters | None
    first_site: int


class Errors(NamedTuple):
    """Species by combinations, and NaN where one is not finite."""

    estimate: Floats
    variance: Floats
    freedom: Floats
    """The degrees of freedom of that variance."""
    left: Floats
    """Those that the coefficients leave."""
    frame: Floats
    """Each species' covariance of the `frame`'s combinations."""
    site_effects: Floats
    site_variances: Floats
    """Species by the sites that were wanted: of the whole linear predictor."""


@dataclass(frozen=True, eq=False)
class Laplace:
    task: Task
    problem: Problem
    unit: Floats
    """A column of each species' natural step on the link's scale, in which the core works."""

    @cached_property
    def _scaled(self) -> Problem:
        if (self.unit == 1).all():
            return self.problem
        given = self.problem.responses
        scaled = given._replace(values=given.values / self.unit, offset=given.offset / self.unit)
        return self.problem._replace(responses=scaled)

    def check(self) -> None:
        """Refuse groups that cross too much. It needs no species."""
        nothing = np.zeros((0, 0))
        glm.mixed_fit(self.task, self.problem, Parameters(nothing, Shapes(np.zeros(0), np.zeros(0), nothing), nothing))

    def fit(self, start: Parameters) -> Maximum:
        found = glm.mixed_fit(self.task, self._scaled, start.times(1 / self.unit))
        at = Parameters(found["coefficients"], Shapes(*(found[name] for name in Shapes._fields)), found["roots"])
        seen = np.count_nonzero(~np.isnan(self.problem.responses.values), axis=1)
        log_likelihood = found["log_likelihood"] - seen * np.log(self.unit[:, 0])
        return Maximum(at.times(self.unit), log_likelihood, found["converged"], found["effects"] * self.unit)

    def draw(self, at: Parameters, key: Key) -> Floats:
        """The random part of the linear predictor, from its posterior."""
        return glm.mixed_draw(self.task, self._scaled, at.times(1 / self.unit), key) * self.unit

    def errors(
        self,
        at: Parameters,
        combinations: Floats,
        plain: Parameters | None = None,
        frame: Floats | None = None,
        first_site: int | None = None,
    ) -> Errors:
        """The `plain` fits show which combinations are infinite."""
        (sites, width), unit = self.problem.design.shape, self.unit
        frame = np.zeros((0, width)) if frame is None else frame
        wanted = Wanted(combinations, frame, plain and plain.times(1 / unit), first_site or sites)
        found = glm.mixed_errors(self.task, self._scaled, at.times(1 / unit), wanted)
        for power, names in enumerate([("estimate", "site_effects"), ("variance", "frame", "site_variances")], 1):
            found |= {name: found[name] * unit**power for name in names}
        return Errors(**found | {"frame": found["frame"].reshape(len(unit), len(frame), len(frame))})
