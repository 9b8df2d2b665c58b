"""Pairwise correlations: tetrachoric, polychoric and copula, with or without covariates."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from quadrat.association.pairs import Estimates, matrix_table, pair_table
from quadrat.association.pairwise.observations import Treatment
from quadrat.association.pairwise.prevalence import prevalence_table
from quadrat.association.pairwise.source import Source
from quadrat.base.inputs import checked
from quadrat.base.multiplicity import q_values
from quadrat.base.results import Plot, Result, Summary
from quadrat.base.runtime import Task
from quadrat.config.association import CorrelationSettings, Measure
from quadrat.config.models import SamplingSettings
from quadrat.design.sampling import Sampling

if TYPE_CHECKING:
    from quadrat.models.model import Model


@dataclass(frozen=True, repr=False, eq=False)
class Correlations(Result):
    """The latent correlation of each pair of species."""

    species: pd.DataFrame
    """The sites `occupied` and the `prevalence`; with weights or strata, its `std_error, lower, upper` too."""
    estimates: Estimates
    treatment: Treatment
    sampling: Sampling | None
    """What was allowed for. The stage that goes on to the partial correlations has no need of it."""
    false_discovery_rate: float

    shown = ("pairs",)

    @classmethod
    def of(cls, source: Source, false_discovery_rate: float) -> Self:
        data = source.observe()
        species = prevalence_table(source.counts.columns, source.recorded, data.sampling.draw)
        estimates = data.estimate(Task("Correlations", source.threads))
        return cls(species, estimates, data.treatment, data.sampling, false_discovery_rate)

    @property
    def measure(self) -> Measure:
        return self.treatment.measure

    @cached_property
    def names(self) -> pd.Index:
        return self.species.set_index("species").index.rename(None)

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """`source, target, estimate, lower, upper, p_value, q_value, selected`, and the `sites` with both observed."""
        q_value = q_values(self.estimates.p_value)
        return pair_table(
            self.names,
            **{name: getattr(self.estimates, name).copy() for name in ("estimate", "lower", "upper", "p_value")},
            q_value=q_value,
            selected=q_value <= self.false_discovery_rate,
            sites=self.estimates.overlap.astype(np.int64),
        )

    @cached_property
    def matrix(self) -> pd.DataFrame:
        return matrix_table(self.names, self.estimates.estimate)

    def summary(self) -> Summary:
        from quadrat.presentation.words.pairwise import pairwise_summary

        return pairwise_summary(self)

    def plot(self) -> Plot:
        """The strongest pairs with their intervals, beside the distribution of all estimates."""
        from quadrat.presentation.figures.correlations import estimates

        return estimates(self.pairs, self.measure)


def correlate(
    counts: pd.DataFrame,
    sites: pd.DataFrame | None = None,
    *,
    measure: Measure = "auto",
    formula: str = "~ 1",
    offset: str | None = None,
    false_discovery_rate: float = 0.05,
    model: "Model | None" = None,
    blocks: str | Sequence[str] | None = None,
    series: str | None = None,
    coordinates: Sequence[str] | None = None,
    weights: str | None = None,
    strata: str | None = None,
    relative: bool | None = None,
    threads: int | None = None,
) -> Correlations:
    """Estimate and test the correlation of the latent normal variables behind each pair of species.

    `tetrachoric` takes any value above zero as a presence, and `polychoric` each distinct value as an ordered class;
    `formula` and `offset` shift their thresholds. `copula` takes the values as they are, under the model that `fit`
    chooses for them, or under `model`, a result of `fit` on the same table. `auto` chooses from the table. The
    keywords from `blocks` to `relative` say how the sites were sampled, as for `fit`; a `model` brings its own.
    """
    settings = checked(CorrelationSettings, measure=measure, formula=formula, false_discovery_rate=false_discovery_rate)
    drawn = {"weights": weights, "strata": strata, "relative": relative}
    stated = checked(SamplingSettings, blocks=blocks, series=series, coordinates=coordinates, **drawn)
    return Correlations.of(Source.of(counts, sites, settings, offset, stated, model, threads), false_discovery_rate)
