"""The share of the deviance that a term explains."""

import numpy as np

from quadrat._core import glm
from quadrat.base.arrays import Floats
from quadrat.base.runtime import Task
from quadrat.models.model import Model
from quadrat.models.solver import Responses, fit_species


def deviance(task: Task, model: Model, responses: Responses, design: Floats) -> float:
    """The scaled deviance of all species on `design`, with their dispersions held at the whole model's."""
    used = model.informative
    if not used.any():
        return np.nan
    responses, shapes = responses.of(used), model.fits.shapes.of(used)
    fits = fit_species(task, responses, design, held=shapes)
    mean = glm.moments(task, fits.cells(responses, design))["mean"]
    return model.family.deviance(responses.values, mean, responses.trials, shapes, fits.log_likelihood)
