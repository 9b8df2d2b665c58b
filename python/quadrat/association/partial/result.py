"""Partial correlations: what is left of each pair's correlation when all other species are held fixed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from quadrat.association.pairs import matrix_table, pair_table
from quadrat.association.pairwise.result import Correlations
from quadrat.association.partial.edges import Adjustments, check_settings, edges
from quadrat.association.partial.inversion import Step
from quadrat.base.algebra import serial_algebra
from quadrat.base.errors import QuadratError
from quadrat.base.inputs import checked
from quadrat.base.results import Plot, Result, Summary
from quadrat.base.runtime import Task
from quadrat.config.association import Method, PartialSettings


@dataclass(frozen=True, repr=False, eq=False)
class PartialCorrelations(Result):
    """The partial correlation of each pair of species."""

    pairs: pd.DataFrame
    """`source, target, estimate, lower, upper, p_value, q_value, selected`; `ebic_glasso` has no intervals or tests."""
    species: pd.DataFrame
    """Each species' `predictability`, and its loadings on the gradients that were set aside: `gradient_1` and so on."""
    path: pd.DataFrame
    """`penalty, edges, ebic, chosen` at each step of `ebic_glasso`; otherwise empty."""
    pairwise: Correlations
    settings: PartialSettings
    adjustments: Adjustments

    shown = ("pairs",)

    @cached_property
    def matrix(self) -> pd.DataFrame:
        return matrix_table(self.pairwise.names, self.pairs["estimate"].to_numpy())

    @property
    def gradients(self) -> int:
        return len(self.species.filter(like="gradient_").columns)

    def summary(self) -> Summary:
        from quadrat.presentation.words.partial import partial_summary

        return partial_summary(self)

    def plot(self) -> Plot:
        """The strongest edges with their intervals, beside the distribution of all estimates and any path."""
        from quadrat.presentation.figures.correlations import estimates

        return estimates(self.pairs, "partial", self.path)


def partial_correlate(
    pairwise: Correlations,
    *,
    method: Method = "auto",
    false_discovery_rate: float = 0.05,
    hidden: Literal["auto"] | int = "auto",
    gamma: float = 0.5,
    threads: int | None = None,
) -> PartialCorrelations:
    """Estimate each pair's correlation given all other species, from the result of `correlate`.

    `auto` sets aside the `hidden` gradients that most species share, and tests each edge given its ends' neighbours.
    `full` inverts the matrix, repairing it if need be. `ebic_glasso` is Epskamp and Fried's method, with the EBIC's
    `gamma`. Each allows for the sampling that `correlate` did.
    """
    if not isinstance(pairwise, Correlations):
        raise QuadratError(
            f"partial_correlate takes the result of correlate, which holds each pair's sampling error, "
            f"not a {type(pairwise).__name__}."
        )
    settings = checked(
        PartialSettings, method=method, false_discovery_rate=false_discovery_rate, gamma=gamma, hidden=hidden
    )
    species = pairwise.names
    check_settings(settings, len(species))
    with serial_algebra():
        found = edges(pairwise.estimates, settings, pairwise.measure, Task("Partial correlations", threads))
    path = pd.DataFrame(found.adjustments.path, columns=list(Step._fields))
    path["chosen"] = path.index == (path["ebic"].argmin() if len(path) else -1)
    pairs = pair_table(species, **found.columns, selected=found.selected)
    known = ~np.isnan(found.predictability)
    loadings = {f"gradient_{k}": np.where(known, own, np.nan) for k, own in enumerate(found.loadings.T, 1)}
    nodes = pd.DataFrame({"species": species, "predictability": found.predictability, **loadings})
    return PartialCorrelations(pairs, nodes, path, pairwise, settings, found.adjustments)
