"""Pairwise correlations: tetrachoric, polychoric and copula, with or without covariates."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from quadrat.association.pairs import Estimates, matrix_table, pair_table
from quadrat.association.pairwise.observations import Treatment, observe
from quadrat.base.arrays import Integers
from quadrat.base.inputs import checked
from quadrat.base.multiplicity import q_values
from quadrat.base.results import Plot, Result, Summary
from quadrat.base.runtime import Task
from quadrat.config.association import CorrelationSettings, Measure

if TYPE_CHECKING:
    from quadrat.models.model import Model


@dataclass(frozen=True, repr=False, eq=False)
class Correlations(Result):
    """The latent correlation of each pair of species."""

    matrix: pd.DataFrame
    pairs: pd.DataFrame
    """`source, target, estimate, lower, upper, p_value, q_value, selected`, and the `sites` with both observed."""
    estimates: Estimates
    occupied: Integers
    measure: Measure
    treatment: Treatment
    false_discovery_rate: float

    shown = ("pairs",)

    @classmethod
    def tabulate(
        cls,
        species: pd.Index,
        estimates: Estimates,
        occupied: Integers,
        measure: Measure,
        treatment: Treatment,
        false_discovery_rate: float,
    ) -> Self:
        q_value = q_values(estimates.p_value)
        pairs = pair_table(
            species,
            **{name: getattr(estimates, name).copy() for name in ("estimate", "lower", "upper", "p_value")},
            q_value=q_value,
            selected=q_value <= false_discovery_rate,
            sites=estimates.overlap.astype(np.int64),
        )
        matrix = matrix_table(species, estimates.estimate)
        return cls(matrix, pairs, estimates, occupied, measure, treatment, false_discovery_rate)

    def summary(self) -> Summary:
        from quadrat.presentation.words.association import pairwise_summary

        return pairwise_summary(self)

    def plot(self) -> Plot:
        """The strongest pairs with their intervals, beside the distribution of all estimates."""
        from quadrat.presentation.figures.correlations import estimates

        return estimates(self.pairs, self.measure)


def correlate(
    counts: pd.DataFrame,
    sites: pd.DataFrame | None = None,
    *,
    measure: Measure = "tetrachoric",
    formula: str = "~ 1",
    false_discovery_rate: float = 0.05,
    model: "Model | None" = None,
    threads: int | None = None,
) -> Correlations:
    """Estimate and test the correlation of the latent normal variables behind each pair of species.

    `tetrachoric` takes any value above zero as a presence, and `polychoric` each distinct value as an ordered class;
    the covariates in `formula` shift their thresholds. `copula` takes the values as they are, under the model that
    `fit` chooses for `formula`, or under `model`, a result of `fit` on the same table with any family or offset.
    """
    settings = checked(CorrelationSettings, measure=measure, formula=formula, false_discovery_rate=false_discovery_rate)
    data = observe(counts, sites, settings, model, threads)
    estimates = data.intervals.estimate(Task("Correlations", threads))
    return Correlations.tabulate(
        counts.columns, estimates, data.occupied, measure, data.treatment, settings.false_discovery_rate
    )
