"""From a table and its settings to latent intervals: of the whole survey, or of one group of its sites."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from quadrat.association.pairwise.dependence import design_effects
from quadrat.association.pairwise.latent import (
    MOST_CLASSES,
    SLAB,
    Allowance,
    Intervals,
    Presences,
    classes_of,
    presences_of,
)
from quadrat.association.pairwise.measure import choose_measure, halved
from quadrat.association.pairwise.observations import Observations, Treatment
from quadrat.association.pairwise.thresholds import check_cells, shifted_thresholds
from quadrat.base.algebra import count, serial_algebra
from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.base.errors import QuadratError
from quadrat.base.inputs import aligned, check_counts
from quadrat.base.runtime import Task
from quadrat.config.association import CorrelationSettings
from quadrat.config.models import ModelSettings, SamplingSettings
from quadrat.design.formula.matrix import Design, build_design
from quadrat.design.formula.syntax import parse_formula
from quadrat.design.formula.variables import as_factor, offset_values, site_column
from quadrat.design.guard import GUARDED_SPECIES, PairGuard
from quadrat.design.sampling import Draw, Sampling
from quadrat.families.classes import MAX_CLASSES

if TYPE_CHECKING:
    from quadrat.models.model import Model

MOST_SPECIES = 5_000
"""A limit on memory: a pair has a row in several tables."""


@dataclass(frozen=True, eq=False)
class Source:
    """A checked survey, without the sites that have no value."""

    counts: pd.DataFrame
    design: Design
    stated: SamplingSettings
    treatment: Treatment
    recorded: Presences | None
    """Which values are above zero, unless some are negative."""
    coded: Presences | Intervals | None
    """The presences or the classes; none for the copula."""
    model: "Model | None"
    """That of the values as they are, for the copula or for `relative`."""
    threads: int | None
    by: str | None = None
    """The column of groups that are to be compared, and so are no blocks."""

    @classmethod
    def of(
        cls,
        counts: pd.DataFrame,
        sites: pd.DataFrame | None,
        settings: CorrelationSettings,
        offset: str | None,
        stated: SamplingSettings,
        model: "Model | None",
        threads: int | None,
        by: str | None = None,
    ) -> Self:
        """`correlate` documents the arguments."""
        _check(counts, settings, offset, model)
        sites = model.sites if model and sites is None else aligned(sites, counts.index)
        recorded, least, most = presences_of(counts)
        measure, reason = choose_measure(counts, "copula" if model else settings.measure, recorded, least, most)
        if model:
            stated = model.stated.overridden(**stated.model_dump(exclude={"random"})).with_random(stated.random)
            sites = model.sites.join(sites[sites.columns.difference(model.sites.columns, sort=False)])
        else:
            stated = stated.for_table(counts.attrs, offset)
        treatment = Treatment(measure, reason, settings.formula, offset=offset, relative=bool(stated.relative))
        if measure == "copula" or stated.relative:
            model = _model(counts, sites, treatment, stated, model, threads)
            treatment = replace(treatment, formula=model.formula, offset=model.settings.offset)
        seen = model.seen if model else recorded.seen()
        if seen.any() and not seen.all():
            counts, sites, recorded = counts[seen], sites[seen], recorded.take(np.flatnonzero(seen))
            model = model and model.observed
        design = model.design if model else build_design(treatment.formula, sites)
        treatment = replace(treatment, terms=design.terms)
        coded: Presences | Intervals | None = None
        if measure == "polychoric":
            controlled = design.terms or offset or stated.relative
            coded = Intervals(len(counts), classes_of(counts, MAX_CLASSES if controlled else MOST_CLASSES))
            # Two classes make 2 x 2 tables, which have an exact test.
            if (codes := coded.as_codes()).max() <= 1:
                coded = presences_of(pd.DataFrame(np.where(codes < 0, np.float32(np.nan), codes).T))[0]
        elif measure == "tetrachoric":
            coded, names = halved(counts, recorded) if reason else (recorded, [])
            treatment = replace(treatment, halved=names)
        return cls(counts, design, stated, treatment, None if least < 0 else recorded, coded, model, threads, by)

    @cached_property
    def sampling(self) -> Sampling:
        """What was stated, and what the guard finds besides."""
        design = self.design
        if self.by is not None:
            groups = as_factor(site_column(design.sites, self.by)).codes
            design = replace(design, matrix=np.column_stack([design.matrix, np.eye(count(groups))[groups]]))
        return PairGuard(design, self._guarded).completed(self.stated)

    @serial_algebra()
    def observe(self, rows: Integers | None = None) -> Observations:
        """With `rows`, of those sites alone: they get their own margins."""
        sampling = self.sampling if rows is None else self.sampling.at(rows)
        intervals, treatment = self._whole if rows is None else self._margins(rows)
        allowance = Allowance()
        if draw := sampling.draw:
            from scipy.special import stdtrit

            allowance = Allowance(
                None, draw.weights, (draw.unit, draw.stratum), float(stdtrit(draw.freedom, 0.975)) ** 2 / 2
            )
        elif not sampling.independent:
            allowance = Allowance(design_effects(sampling, intervals.sites, self._scores(intervals)))
        return Observations(intervals, treatment, sampling, allowance, self._shares)

    def check(self) -> None:
        """Refuse what `observe` would, short of anything that grows with the pairs."""
        _ = self._whole, self.sampling

    def varying(self, rows: Integers | slice = slice(None)) -> Flags:
        """The species whose values, as the measure takes them, differ between these sites. No other has an estimate."""
        if self.coded is None:
            return np.asarray(self.counts.iloc[rows].nunique() > 1)
        codes = self.coded.as_codes()[:, rows]
        return np.asarray(((codes >= 0) & (codes < codes.max(axis=1, keepdims=True))).any(axis=1))

    @cached_property
    def _whole(self) -> tuple[Presences | Intervals, Treatment]:
        return self._margins(None)

    def _margins(self, rows: Integers | None) -> tuple[Presences | Intervals, Treatment]:
        if self.coded is None:
            from quadrat.association.pairwise.margins import copula_margins

            assert self.model is not None
            return copula_margins(self.model if rows is None else self.model.at(rows), self.treatment)
        coded, some = (self.coded, slice(None)) if rows is None else (self.coded.take(rows), rows)
        draw, covariates = self._draw, self._covariates()
        if covariates.shape[1] == 1:
            if draw or isinstance(coded, Intervals):
                return Intervals(coded.sites, coded.as_codes()), self.treatment
            return coded, replace(self.treatment, two_by_two=True)
        weights = draw.weights[some] / draw.weights[some].mean() if draw else None
        intervals = shifted_thresholds(coded.as_codes(), covariates[some], weights, Task("Margins", self.threads))
        margins = "binomial probit" if isinstance(coded, Presences) else "ordinal probit"
        return intervals, replace(self.treatment, margins=margins)

    @cached_property
    def _draw(self) -> Draw | None:
        """The margins need it before the guard can look at them."""
        return Sampling.of(self.design.sites, self.stated).draw if self.stated.drawn else None

    def _covariates(self) -> Floats:
        """An offset has no fixed slope on a probit's scale, nor quite a straight one, so each species gets a curve."""
        design, offset = self.design, self.treatment.offset
        if not (self.model or offset):
            return design.matrix
        effort = (
            self.model.responses.offset[0] if self.model else offset_values(str(offset), design.sites, design.sites)
        )
        effort = effort - effort.mean()
        return np.column_stack([design.matrix, effort, effort**2])

    def _scores(self, intervals: Presences | Intervals) -> Iterator[Floats]:
        step, task = max(SLAB // intervals.sites, 1), Task("Dependence", self.threads)
        return (intervals.scores(slice(first, first + step), task) for first in range(0, self.counts.shape[1], step))

    def _guarded(self) -> Floats:
        """The standardised scores of the species that vary most, and of fewer in a census."""
        kept, most = (
            np.empty((len(self.counts), 0)),
            np.clip(10 * SLAB // len(self.counts), 10, GUARDED_SPECIES),
        )
        for scores in self._scores(self._whole[0]):
            kept = np.hstack([kept, scores]) if kept.size else scores
            spread = np.einsum("ij,ij->j", kept, kept)
            kept = kept[:, (spread > 0) & (spread >= np.sort(spread)[-most:][0])]
        return np.asarray(kept / np.sqrt(np.einsum("ij,ij->j", kept, kept) / len(kept)), dtype=float)

    @cached_property
    def _shares(self) -> Floats | None:
        if not (self.model and self.stated.relative):
            return None
        from quadrat.models.composition import total_shares

        return total_shares(self.model.task("Site totals"), self.model.responses, self.model.cells())


def _check(counts: pd.DataFrame, settings: CorrelationSettings, offset: str | None, model: "Model | None") -> None:
    check_counts(counts)
    parse_formula(settings.formula).refuse_random("A correlation", "Name their groups in `blocks`.")
    if counts.shape[1] > MOST_SPECIES:
        raise QuadratError(
            f"The survey has {counts.shape[1]:,} species, and correlations are limited to {MOST_SPECIES:,} "
            f"({MOST_SPECIES * (MOST_SPECIES - 1) // 2:,} pairs). Leave out the rarest with survey.min_sites."
        )
    if model is None:
        return
    from quadrat.models.model import Model

    if settings.measure not in ("auto", "copula") or offset or parse_formula(settings.formula).terms:
        raise QuadratError(
            "A model supplies the margins and covariates of measure='copula'. Give it no formula or offset."
        )
    if not isinstance(model, Model) or not model.counts.equals(counts):
        raise QuadratError("model must be the result of quadrat.fit on these counts, and not on another table.")


def _model(
    counts: pd.DataFrame,
    sites: pd.DataFrame,
    treatment: Treatment,
    stated: SamplingSettings,
    given: "Model | None",
    threads: int | None,
) -> "Model":
    """The user's own under this sampling, or that of `family: auto`."""
    from quadrat.models.model import specify

    check_cells(counts.size)
    if given is None:
        return specify(
            counts, sites, ModelSettings(formula=treatment.formula, offset=treatment.offset), threads, stated
        )
    if stated == given.stated and sites.shape == given.sites.shape:
        return given
    return given.respecified(given.settings, stated, sites)
