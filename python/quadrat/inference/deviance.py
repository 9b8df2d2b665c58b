"""The share of the deviance that a term explains."""

import numpy as np

from quadrat._core import glm
from quadrat.base.arrays import Floats
from quadrat.base.runtime import Task
from quadrat.models import solver as core
from quadrat.models.model import Model


def deviance(task: Task, model: Model, survey: core.Survey, design: Floats) -> float:
    """The scaled deviance of all species on `design`, with their dispersions held at the whole model's."""
    used = model.informative
    survey, shapes = survey._replace(values=survey.values[used]), model.fits.shapes[used]
    if not used.any():
        return np.nan
    fits = core.fit_species(task, survey, design, held=shapes)
    if model.family == "ordinal":
        return -2 * float(fits.log_likelihood.sum())
    y, mean = survey.values, glm.moments(task, fits.cells(survey, design))[0]
    dispersion, power = shapes[:, :1], shapes[:, 1:2]
    match model.family:
        case "gaussian":
            half = (y - mean) ** 2 / 2 / dispersion
        case "gamma":
            half = (y / mean - 1 - np.log(y / mean)) / dispersion
        case "tweedie":
            rising, falling = 2 - power, power - 1
            half = (mean**rising / rising + y * mean**-falling / falling - y**rising / (rising * falling)) / dispersion
        case "binomial":
            half = _divergence(y, mean) + _divergence(survey.trials - y, survey.trials - mean)
        case _:
            alpha = dispersion.clip(1e-20) if model.family == "negative_binomial" else 1e-20
            half = _divergence(y, mean) - (y + 1 / alpha) * (np.log1p(alpha * y) - np.log1p(alpha * mean))
    return 2 * float(np.nansum(half))


def _divergence(y: Floats, mean: Floats) -> Floats:
    return np.asarray(y * (np.log(y.clip(1e-300)) - np.log(mean.clip(1e-300))))
