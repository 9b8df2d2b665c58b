"""The size and direction of each term's effect."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from quadrat.base.algebra import serial_algebra
from quadrat.base.errors import QuadratError
from quadrat.base.results import Plot, Result, Summary
from quadrat.base.runtime import Task
from quadrat.design.formula.syntax import Term
from quadrat.models.effects.borrowing import Borrowed, borrow
from quadrat.models.effects.contrasts import contrast_tables
from quadrat.models.effects.grid import Grid, covariates_of
from quadrat.models.effects.means import combinations_of, mean_table
from quadrat.models.effects.questions import Asked, contrasts_of, distinct_terms, places_of
from quadrat.models.model import Model, require_model


@dataclass(frozen=True, repr=False, eq=False)
class Effects(Result):
    model: Model
    task: Task

    shown = ("community",)

    @property
    def contrasts(self) -> pd.DataFrame:
        """Each species' effect on the link's scale, pooled across species; as a `ratio`; and `unpooled`."""
        return self._contrasts[0]

    @property
    def community(self) -> pd.DataFrame:
        """The mean of the species' effects, their `spread`, and how many are clearly `rising` or `falling`."""
        return self._contrasts[1]

    @cached_property
    def means(self) -> pd.DataFrame:
        """At each level of the factors, on the data's scale."""
        return self._means[self._means["at"].isna()].drop(columns="at").reset_index(drop=True)

    @cached_property
    def curves(self) -> pd.DataFrame:
        """The means along each number."""
        return self._means[self._means["at"].notna()].reset_index(drop=True)

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.model.design, covariates_of(self.model.observed.design))

    @cached_property
    def _places(self) -> Asked:
        return places_of(self.grid)

    @cached_property
    def _borrowed(self) -> Borrowed | None:
        model, used = self.model, self.model.informative
        return borrow(model, used, combinations_of(model, self._places), self.task) if used.any() else None

    @cached_property
    def _contrasts(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        with serial_algebra():
            return contrast_tables(self.model, self._borrowed, contrasts_of(self.grid), self.task)

    @cached_property
    def _means(self) -> pd.DataFrame:
        with serial_algebra():
            return mean_table(self.model, self._borrowed, self._places, self.task)

    def term(self, name: str) -> Term:
        return next(own for own in self.model.design.formula.terms if own.name == name)

    def name_of(self, term: str) -> str:
        """The name in the tables of a term of the formula."""
        return distinct_terms(self.grid)[frozenset(self.term(term).columns)][1].name

    @cached_property
    def clearest(self) -> pd.DataFrame:
        """For each term and species, the contrast that lies most intervals from zero, with that number as `clarity`."""
        table = self.contrasts[self.contrasts["within"] == ""]
        table = table.assign(clarity=2 * np.abs(table["estimate"]) / (table["upper"] - table["lower"]))
        return table.sort_values("clarity", ascending=False, kind="stable").drop_duplicates(["term", "species"])

    def summary(self) -> Summary:
        from quadrat.presentation.words.effects import effects_summary

        return effects_summary(self)

    def plot(self, term: str | None = None, species: Sequence[str] | None = None) -> Plot:
        """The data with the fitted means. By default, for the terms and species with the clearest effects."""
        from quadrat.presentation.figures.means import means_plot

        return means_plot(self, term, species)

    def plot_contrasts(self) -> Plot:
        """The pooled effects with their intervals."""
        from quadrat.presentation.figures.effects import contrast_plot

        return contrast_plot(self.contrasts, self.community, self.model.family.link == "identity")


def effects(model: Model, *, threads: int | None = None) -> Effects:
    """What each term does to each species, averaged over the other terms, and allowing for the model's sampling.

    The contrasts are pooled: each species borrows from the others as far as their effects are alike, so that a rare
    one's is finite and sensible.
    """
    if not require_model(model).design.terms:
        raise QuadratError("The formula has no term, and so no effect. Name a covariate, as in `formula: ~ treatment`.")
    return Effects(model, model.task("Effects", threads))
