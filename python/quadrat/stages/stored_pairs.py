"""How the workflow's stages hand pairwise correlations on, and write the tables that they share."""

from typing import TYPE_CHECKING

import pandas as pd

from quadrat.association.pairs import Estimates
from quadrat.association.pairwise.observations import Treatment
from quadrat.association.pairwise.result import Correlations
from quadrat.base.errors import QuadratError
from quadrat.config.association import CorrelationSettings
from quadrat.stages.job import Job

if TYPE_CHECKING:
    from quadrat.association.partial.result import PartialCorrelations
    from quadrat.models.model import Model


def measure(job: Job) -> "tuple[CorrelationSettings, Model | None]":
    """The analysis's correlation and, for the copula, the fit stage's model, which then holds the covariates."""
    settings = CorrelationSettings(**job.settings["correlation"])
    if settings.measure != "copula":
        return settings, None
    from quadrat.design.formula.syntax import parse_formula
    from quadrat.stages.stored_models import load_model

    model = load_model(job)
    formula = model.formula
    if (terms := parse_formula(settings.formula).terms) and set(terms) != set(parse_formula(formula).terms):
        raise QuadratError(
            f"correlation.formula is '{settings.formula}', but the copula controls for model.formula, "
            f"'{formula}'. Put the covariates there, and remove correlation.formula."
        )
    return settings.model_copy(update={"formula": "~ 1"}), model


def write_results(job: Job, stage: str, result: "Correlations | PartialCorrelations") -> None:
    job.write_table(f"{stage}/pairs.csv", result.pairs)
    job.write_table(f"{stage}/matrix.csv", result.matrix, index=True)
    job.store(f"{stage}_pairs", result.pairs)
    job.write_summary(stage, result.summary())
    job.write_figure(f"{stage}/estimates", result.plot())


def store_correlations(job: Job, result: Correlations) -> None:
    estimates = result.estimates
    species = pd.DataFrame({"occupied": result.occupied}, result.matrix.columns)
    species.attrs = {
        "measure": result.measure,
        "treatment": vars(result.treatment),
        "rate": result.false_discovery_rate,
    }
    job.store("correlation_species", species)
    job.store_arrays("correlation", **estimates._asdict())


def load_correlations(job: Job) -> Correlations:
    species, arrays = job.load("correlation_species"), job.load_arrays("correlation")
    estimates = Estimates(**arrays)._replace(sites=int(arrays["sites"]))
    settings = species.attrs["measure"], Treatment(**species.attrs["treatment"]), species.attrs["rate"]
    return Correlations.tabulate(species.index, estimates, species["occupied"].to_numpy(), *settings)
