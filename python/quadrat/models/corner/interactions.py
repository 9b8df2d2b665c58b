"""The fourth-corner model, in which a species' slopes are a linear function of its traits.

eta[j, i] = offset[i] + intercept[j] + traits[j] @ B @ environment[i], where the first trait is constant. Given B,
each species is an intercept-only GLM for the solver. The information about B is then a sum over species of Kronecker
products, so no design with a row per cell is ever built.
"""

from dataclasses import dataclass, replace

import numpy as np

from quadrat.base.arrays import Flags, Floats
from quadrat.base.runtime import Task
from quadrat.families.family import SETTLED, TINY, Shapes
from quadrat.models.solver import Fits, Responses, derivatives, fit_species

MAX_STEPS = 60
"""A coefficient on its way to infinity gains 1/e of what is left in each step, and so is settled in about 30."""


@dataclass(frozen=True, eq=False)
class Point:
    """The model at one B, with each species' intercept at its best."""

    slopes: Floats
    fits: Fits
    score: Floats
    weight: Floats
    """Like `score`, species by sites."""
    centre: Floats
    """Each species' weighted mean of the environment."""
    gradient: Floats
    """Species by environment: the derivative by the species' own slopes."""
    curvature: Floats
    """Species by environment by environment: the information about them."""
    converged: bool = False


@dataclass(frozen=True, eq=False)
class Interactions:
    task: Task
    responses: Responses
    environment: Floats
    traits: Floats

    def at(self, slopes: Floats, shapes: Shapes | None) -> Point:
        x = self.environment
        responses = self.responses._replace(offset=self.responses.offset + self.traits @ slopes @ x.T)
        fits = fit_species(self.task, responses, np.ones((len(x), 1)), shapes)
        score, weight = derivatives(self.task, responses, fits.cells(responses, np.ones((len(x), 1))), expected=False)
        total = weight.sum(axis=1, keepdims=True) + TINY
        centre = weight @ x / total
        squares = (weight @ (x[:, :, None] * x[:, None, :]).reshape(len(x), -1)).reshape(len(weight), x.shape[1], -1)
        return Point(
            slopes,
            fits,
            score,
            weight,
            centre,
            # What the solver leaves of an intercept's score would pass for a gain where there is little information.
            score @ x - score.sum(axis=1, keepdims=True) * centre,
            squares - total[..., None] * centre[:, :, None] * centre[:, None, :],
        )

    def information(self, point: Point) -> Floats:
        """About B, read row by row."""
        products = self.traits[:, :, None] * self.traits[:, None, :]
        return np.tensordot(products, point.curvature, (0, 0)).transpose(0, 2, 1, 3).reshape(point.slopes.size, -1)

    def maximise(self, starts: list[Floats], free: Flags, shapes: Shapes | None) -> Point:
        """Newton's method on the `free` entries of B, from the best start, with the other entries zero.

        Shapes are estimated unless given.
        """
        points = (self.at(np.where(free, start, 0), shapes) for start in starts)
        point = max(points, key=lambda own: own.fits.log_likelihood.sum())
        for _ in range(MAX_STEPS):
            gradient = (self.traits.T @ point.gradient)[free]
            step = np.zeros(free.shape)
            step[free] = solve(self.information(point)[np.ix_(free.ravel(), free.ravel())], gradient)
            if gradient @ step[free] < SETTLED:
                return replace(point, converged=bool(point.fits.converged.all()))
            for length in 0.25 ** np.arange(12):
                trial = self.at(point.slopes + length * step, shapes)
                if trial.fits.log_likelihood.sum() > point.fits.log_likelihood.sum():
                    point = trial
                    break
            else:
                # Rounding in a large likelihood can hide the last gains.
                hidden = gradient @ step[free] < 1e-11 * np.abs(point.fits.log_likelihood).sum()
                return replace(point, converged=bool(hidden and point.fits.converged.all()))
        return point


def solve(information: Floats, right: Floats) -> Floats:
    """With a ridge just above rounding, as a level that no species reaches leaves a direction without information."""
    ridge = 1e-11 * np.abs(information).max(axis=(-2, -1), keepdims=True) + TINY
    return np.asarray(np.linalg.solve(information + ridge * np.eye(information.shape[-1]), right))
