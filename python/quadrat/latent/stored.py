"""How the workflow's stages hand pairwise correlations on, and write the tables that they share."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from quadrat.errors import QuadratError
from quadrat.latent.correlation import Correlations
from quadrat.latent.pairs import Estimates
from quadrat.stages.job import Job

if TYPE_CHECKING:
    from quadrat.latent.partial import PartialCorrelations


def measure_arguments(job: Job) -> dict[str, Any]:
    """The keywords that say which correlation the analysis uses."""
    settings = job.settings["correlation"]
    if settings["measure"] != "copula":
        return {"measure": settings["measure"], "formula": settings["formula"], "model": None}
    from quadrat.formula.syntax import parse_formula
    from quadrat.glm.stored import load_model

    model = load_model(job)
    if (terms := parse_formula(settings["formula"]).terms) and terms != parse_formula(model.formula).terms:
        raise QuadratError(
            f"correlation.formula is '{settings['formula']}', but the copula controls for model.formula, "
            f"'{model.formula}'. Put the covariates there, and remove correlation.formula."
        )
    return {"measure": "copula", "formula": "~ 1", "model": model}


def write_results(job: Job, stage: str, result: "Correlations | PartialCorrelations") -> None:
    job.write_table(f"{stage}/pairs.csv", result.pairs)
    job.write_table(f"{stage}/matrix.csv", result.matrix, index=True)
    job.store(f"{stage}_pairs", result.pairs)
    job.write_summary(stage, result.summary())
    job.write_figure(f"{stage}/estimates", result.plot())


def store_correlations(job: Job, result: Correlations) -> None:
    estimates = result.estimates
    species = pd.DataFrame({"information": estimates.information, "occupied": result.occupied}, result.matrix.columns)
    species.attrs = {name: getattr(result, name) for name in ("measure", "formula", "margins", "false_discovery_rate")}
    job.store("correlation_species", species)
    job.store_arrays("correlation", values=estimates.values, sites=estimates.sites)


def load_correlations(job: Job) -> Correlations:
    species, arrays = job.load("correlation_species"), job.load_arrays("correlation")
    estimates = Estimates(arrays["values"], species["information"].to_numpy(), int(arrays["sites"]))
    settings = {str(name): value for name, value in species.attrs.items()}
    return Correlations.tabulate(species.index, estimates, species["occupied"].to_numpy(), **settings)
