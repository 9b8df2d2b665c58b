"""The correlation of each pair of species, and how later stages come by it."""

import json

from quadrat.association.pairs import Estimates
from quadrat.association.pairwise.observations import Treatment
from quadrat.association.pairwise.result import Correlations
from quadrat.association.pairwise.source import Source
from quadrat.base.errors import QuadratError
from quadrat.config.association import CorrelationSettings
from quadrat.config.models import SamplingSettings
from quadrat.design.formula.syntax import parse_formula
from quadrat.stages.job import Job


def source_of(job: Job, by: str | None = None) -> Source:
    """With `measure: copula`, the fit stage's model holds the covariates and the offset."""
    settings, stated = CorrelationSettings(**job.settings["correlation"]), SamplingSettings(**job.settings["sampling"])
    offset, model = job.settings["model"]["offset"], None
    if settings.measure == "copula":
        from quadrat.stages.fit import fitted_model

        model = fitted_model(job)
        if (terms := parse_formula(settings.formula).terms) and set(terms) != set(parse_formula(model.formula).terms):
            raise QuadratError(
                f"correlation.formula is '{settings.formula}', but the copula controls for model.formula, "
                f"'{model.formula}'. Put the covariates there, and remove correlation.formula."
            )
        settings, offset = settings.model_copy(update={"formula": "~ 1"}), None
    return Source.of(job.load("counts"), job.sites(), settings, offset, stated, model, job.threads, by)


def load_correlations(job: Job) -> Correlations:
    species, arrays = job.load("correlation_species"), job.load_arrays("correlation")
    treatment, rate = Treatment(**json.loads(arrays.pop("treatment"))), arrays.pop("rate")
    return Correlations(species, Estimates(**arrays), treatment, None, rate)


def check(job: Job) -> None:
    source = source_of(job)
    source.check()
    job.store_arrays("varying", species=source.varying())


def run(job: Job) -> None:
    result = Correlations.of(source_of(job), job.settings["correlation"]["false_discovery_rate"])
    treatment = json.dumps(vars(result.treatment))
    job.store_arrays("correlation", **result.estimates._asdict(), treatment=treatment, rate=result.false_discovery_rate)
    job.write(result)
