"""A free total for each site, which turns a test of abundance into one of relative abundance."""

import numpy as np

from quadrat.base.arrays import Floats
from quadrat.base.errors import QuadratError
from quadrat.base.runtime import Task
from quadrat.models import solver as core

ROUNDS = 200


def with_site_effects(task: Task, survey: core.Survey, null: Floats) -> core.Survey:
    """Add to the offset the site effects that all species share under the null model, by maximum likelihood.

    The species' fits alternate with a Newton step for each site. An empty site's effect runs to minus infinity,
    so it stops where the site no longer counts.
    """
    if len(survey.values) < 2:
        raise QuadratError("`composition` compares species with each other, so it needs at least two.")
    # Theta is held at its estimate without site effects. Left free, one species' could run to infinity as the
    # site effects came to fit that species alone; so could a Gaussian's or gamma's precision.
    fits = core.fit_species(task, survey, null)
    shapes, effects = fits.shapes, np.zeros(len(null))
    scale = 1e3 * np.sqrt(shapes[:, 0].mean()) if survey.family.link == "identity" else 1.0
    for _ in range(ROUNDS):
        fits = core.fit_species(task, survey._replace(offset=survey.offset + effects), null, shapes, derivatives=True)
        precision = (
            fits.shapes[:, 0] / shapes[:, 0] if survey.family.name in ("gaussian", "gamma") else np.ones(len(shapes))
        )
        varies = np.fmax.reduce(survey.values, axis=1) > np.fmin.reduce(survey.values, axis=1)
        score, weight = np.tensordot(precision[varies], fits.derivatives[varies], 1).T
        step = (score / (weight + 1e-300)).clip(-scale, scale)
        effects += step
        if (step * score).max() < 1e-8:
            break
    return survey._replace(offset=survey.offset + effects)
