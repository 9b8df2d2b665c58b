"""The correlation of each pair of species, and how later stages come by it."""

from typing import TYPE_CHECKING

import pandas as pd

from quadrat.association.pairs import Estimates
from quadrat.association.pairwise.observations import Treatment
from quadrat.association.pairwise.result import Correlations, correlate
from quadrat.base.errors import QuadratError
from quadrat.config.association import CorrelationSettings
from quadrat.design.formula.syntax import parse_formula
from quadrat.stages.job import Job

if TYPE_CHECKING:
    from quadrat.models.model import Model


def measure(job: Job) -> "tuple[CorrelationSettings, Model | None]":
    """The analysis's correlation and, for the copula, the fit stage's model, which then holds the covariates."""
    settings = CorrelationSettings(**job.settings["correlation"])
    if settings.measure != "copula":
        return settings, None
    from quadrat.stages.fit import fitted_model

    model = fitted_model(job)
    if (terms := parse_formula(settings.formula).terms) and set(terms) != set(parse_formula(model.formula).terms):
        raise QuadratError(
            f"correlation.formula is '{settings.formula}', but the copula controls for model.formula, "
            f"'{model.formula}'. Put the covariates there, and remove correlation.formula."
        )
    return settings.model_copy(update={"formula": "~ 1"}), model


def store_correlations(job: Job, result: Correlations) -> None:
    species = pd.DataFrame({"occupied": result.occupied}, result.matrix.columns)
    species.attrs = {
        "measure": result.measure,
        "treatment": vars(result.treatment),
        "rate": result.false_discovery_rate,
    }
    job.store("correlation_species", species)
    job.store_arrays("correlation", **result.estimates._asdict())


def load_correlations(job: Job) -> Correlations:
    species, estimates = job.load("correlation_species"), Estimates(**job.load_arrays("correlation"))
    settings = species.attrs["measure"], Treatment(**species.attrs["treatment"]), species.attrs["rate"]
    return Correlations.tabulate(species.index, estimates, species["occupied"].to_numpy(), *settings)


def run(job: Job) -> None:
    settings, model = measure(job)
    result = correlate(job.load("counts"), job.sites(), **settings.model_dump(), model=model, threads=job.threads)
    store_correlations(job, result)
    job.write(result)
