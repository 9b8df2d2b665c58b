"""A free total for each site, which turns a test of abundance into one of relative abundance."""

import numpy as np

from quadrat.base.arrays import Floats
from quadrat.base.errors import QuadratError
from quadrat.base.runtime import Task
from quadrat.families.family import TINY
from quadrat.models.solver import SETTLED, Responses, fit_species

ROUNDS = 200
"""Alternation converges linearly, as a rule in a few tens of rounds."""


def with_site_effects(task: Task, responses: Responses, null: Floats) -> tuple[Responses, bool]:
    """Add to the offset the site effects that all species share under the null model, and say if they converged.

    The species' fits alternate with a Newton step for each site. An empty site's effect runs to minus infinity,
    so it stops where the site no longer counts.
    """
    if len(responses.values) < 2:
        raise QuadratError("`composition` compares species with each other, so it needs at least two.")
    # Theta is held at its estimate without site effects. Left free, one species' could run to infinity as the
    # site effects came to fit that species alone; so could a Gaussian's or gamma's precision.
    shapes, effects, family = fit_species(task, responses, null).shapes, np.zeros(len(null)), responses.family
    varies = np.fmax.reduce(responses.values, axis=1) > np.fmin.reduce(responses.values, axis=1)
    # A step is exact under an identity link. Under the others, a long one could overshoot.
    longest = np.inf if family.link == "identity" else 1.0
    for _ in range(ROUNDS):
        fits = fit_species(task, responses._replace(offset=responses.offset + effects), null, shapes, derivatives=True)
        held = fits.dispersion[varies] / shapes.dispersion[varies] if family.values == "continuous" else varies[varies]
        score, weight = held @ fits.score[varies], held @ fits.weight[varies]
        step = (score / (weight + TINY)).clip(-longest, longest)
        effects += step
        if converged := bool((step * score).max() < SETTLED):
            break
    return responses._replace(offset=responses.offset + effects), converged
