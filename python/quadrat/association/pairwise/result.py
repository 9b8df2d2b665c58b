"""Pairwise correlations: tetrachoric, polychoric and copula, with or without covariates."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from quadrat.association.pairs import Estimates, describe_selected, matrix_table, pair_table
from quadrat.association.pairwise.observations import Treatment, observe
from quadrat.base.arrays import Integers
from quadrat.base.errors import listing
from quadrat.base.inputs import checked
from quadrat.base.multiplicity import q_values
from quadrat.base.results import Result, Summary
from quadrat.base.runtime import Task
from quadrat.config.association import CorrelationSettings, Measure
from quadrat.presentation.words.models import BENJAMINI

if TYPE_CHECKING:
    from quadrat.models.model import Model
    from quadrat.presentation.figures.style import Picture

CZADO = "Czado C, Gneiting T, Held L (2009). Predictive model assessment for count data. Biometrics 65, 1254-1261."
OLSSON = (
    "Olsson U (1979). Maximum likelihood estimation of the polychoric correlation coefficient. "
    "Psychometrika 44, 443-460."
)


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
        q_value = q_values(estimates.columns["p_value"])
        pairs = pair_table(
            species,
            **{name: column.copy() for name, column in estimates.columns.items()},
            q_value=q_value,
            selected=q_value <= false_discovery_rate,
            sites=estimates.overlap.astype(np.int64),
        )
        matrix = matrix_table(species, estimates.estimate)
        return cls(matrix, pairs, estimates, occupied, measure, treatment, false_discovery_rate)

    @property
    def controlled(self) -> str:
        """A clause that names the covariates, if there are any."""
        terms = self.treatment.formula.lstrip("~ ").strip()
        return "" if terms == "1" else f", controlling for {terms}"

    def summary(self) -> Summary:
        rule = f"at a false discovery rate of {self.false_discovery_rate:g}"
        findings = describe_selected(self.pairs, f"{self.measure} correlation", rule + self.controlled)
        treatment, references = self.treatment, [BENJAMINI, OLSSON]
        steps = ["Any value above zero was a presence."] if self.measure == "tetrachoric" else []
        if treatment.margins:
            steps.append(f"The margins were held at each species' {treatment.margins} model, {treatment.formula}.")
        if treatment.ordinal:
            steps.append(
                f"For {len(treatment.ordinal):,} species that it did not suit, an ordinal probit model took its place."
            )
        if treatment.recalibrated:
            steps.append(
                f"For {len(treatment.recalibrated):,} species whose latent values were not standard normal, the "
                "margins were recalibrated by the species' mean probability integral transform (Czado et al. 2009)."
            )
            references.insert(1, CZADO)
        if treatment.two_by_two:
            steps.append(
                "An empty cell of a pair's table with expected count E was given E / (1 + 2E), keeping the margins. "
                "Intervals are by profile likelihood and p-values by Fisher's exact test."
            )
        else:
            steps.append(
                "An estimate was drawn towards zero where a correlation of -1 or 1 fitted nearly as well. Intervals "
                "and p-values are from the likelihood ratio, with a small-sample correction."
            )
        methods = (
            f"The {self.measure} correlation of each pair of species was estimated by maximum likelihood (Olsson 1979) "
            f"from the sites at which both were observed. {' '.join(steps)} Pairs were selected {rule} "
            "(Benjamini and Hochberg 1995), taking the sites to be independent."
        )
        return Summary(findings, self._cautions(), methods, references)

    def _cautions(self) -> list[str]:
        cautions = []
        constant = self.matrix.columns[self.estimates.information == 0]
        if len(constant):
            cause = "are present everywhere or nowhere" if self.measure == "tetrachoric" else "do not vary"
            cause += ", or are predicted perfectly by the covariates" if self.controlled else ""
            remedy = self.measure == "tetrachoric" and self.occupied[self.estimates.information == 0].any()
            cautions.append(
                f"Species that {cause} have no {self.measure} correlation: {listing(constant)}."
                + (" The copula measure uses abundances instead." if remedy else "")
            )
        varying = len(self.matrix) - len(constant)
        if unknown := varying * (varying - 1) // 2 - self.pairs["estimate"].count():
            cautions.append(
                f"There is no estimate for {unknown:,} of the pairs, because too few sites have both species "
                "observed for each to vary."
            )
        if self.treatment.negative:
            cautions.append(
                "Some values are negative, and the tetrachoric took them as absences. If they stand for missing "
                "cells, mark them NA; if they are measurements, the copula measure uses them as they are."
            )
        if misfits := [*self.treatment.ordinal, *self.treatment.recalibrated]:
            cautions.append(
                f"The {self.treatment.margins} model does not suit some species, so their margins were "
                f"mended: {listing(misfits)}. If the values are classes, use measure polychoric."
            )
        return cautions

    def plot(self) -> "Picture":
        """The strongest pairs with their intervals, beside the distribution of all estimates."""
        from quadrat.presentation.figures.correlations import estimates

        return estimates(self.pairs, f"{self.measure.capitalize()} correlation")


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
