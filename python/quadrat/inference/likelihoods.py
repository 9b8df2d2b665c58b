"""The size of a term's effect: its likelihood ratios, and the share of the deviance that it explains."""

from dataclasses import dataclass, field

import numpy as np

from quadrat._core import glm
from quadrat.base.arrays import Floats
from quadrat.base.runtime import Task
from quadrat.design.hypotheses import Hypothesis
from quadrat.inference.scores import spent, varies
from quadrat.models.composition import Depths, under_null
from quadrat.models.model import Model
from quadrat.models.solver import Fits, Responses, fit_species


def _name(design: Floats) -> frozenset[bytes]:
    return frozenset(column.tobytes() for column in design.T)


@dataclass(frozen=True, eq=False)
class Submodels:
    """The fits of a survey to several designs. One term's null model is often another's full one."""

    task: Task
    responses: Responses
    _fits: dict[frozenset[bytes], tuple[Floats, Fits]] = field(default_factory=dict)
    _deviances: dict[frozenset[bytes], float] = field(default_factory=dict)

    @classmethod
    def of(cls, model: Model, task: Task) -> "Submodels":
        return cls(task, model.responses, {_name(model.design.matrix): (model.design.matrix, model.fits)})

    def fits(self, design: Floats) -> Fits:
        if (name := _name(design)) not in self._fits:
            self._fits[name] = design, fit_species(self.task, self.responses, design)
        known, fits = self._fits[name]
        columns = [column.tobytes() for column in known.T]
        return fits._replace(coefficients=fits.coefficients[:, [columns.index(own.tobytes()) for own in design.T]])

    def for_test(self, depths: Depths | None, hypothesis: Hypothesis) -> "Submodels":
        """The same, unless the sites' totals must be estimated under this null hypothesis."""
        return Submodels(self.task, under_null(self.task, self.responses, depths, hypothesis)) if depths else self

    def ratios(self, hypothesis: Hypothesis) -> Floats:
        """Each species' likelihood ratio; NaN if a fit failed."""
        null, full, family = hypothesis.null, np.hstack([hypothesis.null, hypothesis.tested]), self.responses.family
        smaller = self.fits(null)
        if family.holds_shapes:
            smaller, larger = (fit_species(self.task, self.responses, own, smaller.shapes) for own in (null, full))
        else:
            larger = self.fits(full)
        gain = np.where(
            varies(self.responses) & ~spent(self.responses, larger.rank),
            larger.log_likelihood - smaller.log_likelihood,
            0,
        )
        return np.where(smaller.converged & larger.converged, 2 * gain.clip(0), np.nan)

    def deviance_share(self, model: Model, hypothesis: Hypothesis) -> float:
        """What the term takes off the deviance, as a share of that with no covariates."""
        null, tested = hypothesis.null, hypothesis.tested
        total, smaller, larger = (self._deviance(model, own) for own in (null[:, :1], null, np.hstack([null, tested])))
        return max(smaller - larger, 0) / total if total > 0 else np.nan

    def _deviance(self, model: Model, design: Floats) -> float:
        """The scaled deviance of all species, with their dispersions held at the whole model's."""
        if not model.informative.any():
            return np.nan
        if (name := _name(design)) not in self._deviances:
            responses, shapes = self.responses.of(model.informative), model.fits.shapes.of(model.informative)
            fits = fit_species(self.task, responses, design, held=shapes)
            mean = glm.moments(self.task, fits.cells(responses, design))["mean"]
            cells = model.family.deviances(responses.values, mean, responses.trials, shapes)
            missed = -2 * np.nansum(fits.log_likelihood) if cells is None else 0
            cells = 2 * model.family.saturated(responses.values, shapes) if cells is None else cells
            self._deviances[name] = float(np.nansum(cells * responses.cell_weights) + missed)
        return self._deviances[name]
