"""A survey as intervals of latent normal variables, in the most compact form that the measure allows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from quadrat import _core
from quadrat.association.pairs import Estimates
from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.base.errors import QuadratError
from quadrat.base.inputs import check_counts, count_values, refuse_cells
from quadrat.base.runtime import Task
from quadrat.config.association import CorrelationSettings
from quadrat.config.models import FamilyName
from quadrat.design.formula.syntax import parse_formula
from quadrat.families.classes import MAX_CLASSES

if TYPE_CHECKING:
    from quadrat.models.model import Model

MOST_SPECIES, MOST_FITTED_CELLS = 5_000, 50_000_000
"""Limits on memory: a pair has a row in several tables, and a fitted cell has several floats."""
MOST_CLASSES = 100
"""A class is stored in one signed byte."""
_SLAB = 1 << 20
"""Cells that are unpacked at a time."""


@dataclass(frozen=True)
class Presences:
    """A row of bits for each species."""

    present: NDArray[np.uint64]
    observed: NDArray[np.uint64] | None
    sites: int

    def estimate(self, task: Task) -> Estimates:
        return Estimates(**_core.latent.tetrachoric(self.present, self.observed, self.sites, task))

    def take(self, rows: Integers) -> Self:
        def taken(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
            parts = np.array_split(bits.view(np.uint8), 1 + len(bits) * self.sites // _SLAB)
            return np.vstack([_packed(np.unpackbits(part, axis=1).view(bool)[:, rows]) for part in parts])

        observed = None if self.observed is None else taken(self.observed)
        return replace(self, present=taken(self.present), observed=observed, sites=len(rows))

    def occupied(self) -> Integers:
        return np.asarray(np.bitwise_count(self.present).sum(axis=1), dtype=np.int64)


@dataclass(frozen=True)
class Classes:
    """A row for each species of its classes, numbered in order from zero, with -1 for a missing cell."""

    codes: NDArray[np.int8]

    def estimate(self, task: Task) -> Estimates:
        return Estimates(**_core.latent.polychoric(self.codes, task))

    def take(self, rows: Integers) -> Self:
        return replace(self, codes=self.codes.take(rows, axis=1))


@dataclass(frozen=True)
class ModelIntervals:
    """A row for each species of the intervals that its model gives, and of whether it is above its least value."""

    lower: Floats
    upper: Floats
    raised: Flags
    coefficients: int

    def estimate(self, task: Task) -> Estimates:
        # A species that never varies has intervals all the same, but they tell only of its model.
        observed = ~np.isnan(self.lower)
        raised = self.raised.sum(axis=1)
        varies = (raised > 0) & (raised < observed.sum(axis=1))
        lower = self.lower if varies.all() else np.where(varies[:, None], self.lower, np.nan)
        return Estimates(**_core.latent.fitted(lower, self.upper, self.coefficients, task))

    def take(self, rows: Integers) -> Self:
        lower, upper, raised = self.lower.take(rows, 1), self.upper.take(rows, 1), self.raised.take(rows, 1)
        return replace(self, lower=lower, upper=upper, raised=raised)


@dataclass(frozen=True)
class Treatment:
    """How the intervals were made."""

    formula: str = "~ 1"
    terms: Sequence[str] = ()
    offset: str | None = None
    margins: str = ""
    """The kind of model that gave the intervals, if one did."""
    ordinal: Sequence[str] = ()
    """The species whose copula margins did not fit, and were replaced by an ordinal model's."""
    recalibrated: Sequence[str] = ()
    """The others whose margins did not fit."""
    two_by_two: bool = False
    """Whether each pair is a plain 2 x 2 table."""
    negative: bool = False
    """Whether values below zero were taken as absences."""


@dataclass(frozen=True)
class Observations:
    """The latent intervals of a survey."""

    intervals: Presences | Classes | ModelIntervals
    occupied: Integers
    """For each species, the number of sites with a value above zero."""
    treatment: Treatment


def observe(
    counts: pd.DataFrame,
    sites: pd.DataFrame | None,
    settings: CorrelationSettings,
    model: "Model | None",
    threads: int | None,
) -> Observations:
    """Turn the survey into latent intervals. `correlate` documents the arguments."""
    check_counts(counts)
    measure, formula = settings.measure, settings.formula
    if counts.shape[1] > MOST_SPECIES:
        raise QuadratError(
            f"The survey has {counts.shape[1]:,} species, and correlations are limited to {MOST_SPECIES:,} "
            f"({MOST_SPECIES * (MOST_SPECIES - 1) // 2:,} pairs). Leave out the rarest with survey.min_sites."
        )
    controlled = bool(parse_formula(formula).terms)
    if model is not None and (measure != "copula" or controlled):
        raise QuadratError("A model supplies the margins and covariates of measure='copula'. Give it no formula.")
    presences, negative = _presences(counts)
    occupied, negative = presences.occupied(), negative and measure == "tetrachoric"
    if measure == "tetrachoric" and not controlled:
        return Observations(presences, occupied, Treatment(two_by_two=True, negative=negative))
    if measure == "polychoric" and not controlled:
        classes = _classes(counts, MOST_CLASSES)
        # Two classes make 2 x 2 tables, which have an exact test.
        if classes.codes.max() <= 1:
            presences, _ = _presences(pd.DataFrame(_with_gaps(classes.codes.T)))
            return Observations(presences, occupied, Treatment(two_by_two=True))
        return Observations(classes, occupied, Treatment())

    if counts.size > MOST_FITTED_CELLS:
        raise QuadratError(
            f"The survey has {counts.size:,} cells, and copula or controlled correlations are limited to "
            f"{MOST_FITTED_CELLS:,}. Use fewer species, or the tetrachoric without a formula."
        )
    model = _margins(counts, sites, settings, model, threads)
    lower, upper = (np.array(ends.T, order="C") for ends in model.intervals(threads))
    ordinal, recalibrated = _mend(model, lower, upper, threads)
    values = model.responses.values
    intervals = ModelIntervals(
        lower, upper, values > np.fmin.reduce(values, axis=1)[:, None], len(model.design.columns)
    )
    margins = model.family.title + (f" {model.settings.link}" if model.settings.link else "")
    terms, offset = model.design.terms, model.settings.offset
    treatment = Treatment(model.formula, terms, offset, margins, ordinal, recalibrated, negative=negative)
    return Observations(intervals, occupied, treatment)


def _margins(
    counts: pd.DataFrame,
    sites: pd.DataFrame | None,
    settings: CorrelationSettings,
    model: "Model | None",
    threads: int | None,
) -> "Model":
    """The per-species models: the user's own, that of `family: auto`, or a probit for presences or classes."""
    from quadrat.models.model import Model, fit

    if model is not None:
        if not isinstance(model, Model) or not model.counts.equals(counts):
            raise QuadratError("model must be the result of quadrat.fit on these counts, and not on another table.")
        return model
    if settings.measure == "copula":
        return fit(counts, sites, settings.formula, threads=threads)
    presence = settings.measure == "tetrachoric"
    values = np.sign(count_values(counts).clip(0)) if presence else _with_gaps(_classes(counts, MAX_CLASSES).codes.T)
    table = pd.DataFrame(values, index=counts.index, columns=counts.columns, copy=False)
    family: FamilyName = "ordinal" if (values > 1).any() else "binomial"
    return fit(table, sites, settings.formula, family, link="probit", threads=threads)


def _mend(model: "Model", lower: Floats, upper: Floats, threads: int | None) -> tuple[list[str], list[str]]:
    """Mend the intervals of the species that `model` does not fit. Names those refitted, and those recalibrated."""
    if model.family.is_saturated(model.responses.trials):
        return [], []
    from quadrat.association.pairwise.margins import misfits, recalibrate
    from quadrat.models.model import fit

    counts, coefficients = model.counts, len(model.design.columns)
    wrong = misfits(lower, upper, coefficients)
    ordinal = np.zeros_like(wrong)
    suspect = wrong | (model.choice is not None and model.choice.looks_like_classes)
    # An offset or trials have no meaning on the ordinal model's scale.
    if suspect.any() and coefficients > 1 and not (model.settings.offset or model.settings.trials):
        ordinal = suspect & model.informative & (counts.nunique().to_numpy() <= min(MAX_CLASSES, len(counts) // 2))
    if ordinal.any():
        table = pd.DataFrame(_with_gaps(_classes(counts.loc[:, ordinal], MAX_CLASSES).codes.T), counts.index)
        refit = fit(table, model.sites, model.formula, "ordinal", link="probit", threads=threads)
        lower[ordinal], upper[ordinal] = (ends.T for ends in refit.intervals(threads))
    recalibrate(lower, upper, wrong & ~ordinal)
    return list(map(str, counts.columns[ordinal])), list(map(str, counts.columns[wrong & ~ordinal]))


def _with_gaps(codes: NDArray[np.int8]) -> NDArray[np.float32]:
    return np.where(codes < 0, np.float32(np.nan), codes)


def _packed(flags: Flags) -> NDArray[np.uint64]:
    """Each row as whole words of bits."""
    words = np.zeros((len(flags), -(-flags.shape[1] // 64)), np.uint64)
    words.view(np.uint8)[:, : -(-flags.shape[1] // 8)] = np.packbits(np.ascontiguousarray(flags), axis=1)
    return words


def _numbers(table: pd.DataFrame | pd.Series) -> NDArray[Any]:
    """The values in their own type, or as floats where pandas has its own kind of missing value."""
    values = table.to_numpy()
    return values if values.dtype.kind != "O" else table.to_numpy(dtype=float, na_value=np.nan)


def _slabs(counts: pd.DataFrame) -> Iterator[tuple[tuple[slice, slice], NDArray[Any]]]:
    """The table in parts of species by sites that follow its layout in memory, each with its place among the words."""
    if counts.size > _SLAB and _numbers(counts.iloc[:, 0]).flags.contiguous:
        for number, (_, column) in enumerate(counts.items()):
            yield np.s_[number : number + 1, :], _numbers(column)[None]
    else:
        words = _SLAB // (64 * counts.shape[1]) + 1
        for word in range(0, -(-len(counts) // 64), words):
            part = counts if len(counts) <= 64 * words else counts.iloc[64 * word : 64 * (word + words)]
            yield np.s_[:, word : word + words], _numbers(part).T


def _presences(counts: pd.DataFrame) -> tuple[Presences, bool]:
    """Also whether any value is negative."""
    present = np.zeros((counts.shape[1], -(-len(counts) // 64)), np.uint64)
    missing, negative = np.zeros_like(present), False
    for place, values in _slabs(counts):
        present[place] = _packed(values > 0)
        negative = negative or (values.dtype.kind in "if" and bool(np.fmin.reduce(values, axis=None) < 0))
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            if np.isinf(values).any():
                refuse_cells(counts, counts.isin([-np.inf, np.inf]).to_numpy(bool), "values must be finite.")
            missing[place] = _packed(np.isnan(values))
    observed = ~missing & _packed(np.ones((1, len(counts)), bool)) if missing.any() else None
    return Presences(present, observed, len(counts)), negative


def _classes(counts: pd.DataFrame, most: int) -> Classes:
    codes = np.empty(counts.shape[::-1], np.int8)
    for row, (name, column) in zip(codes, counts.items(), strict=True):
        numbers, classes = pd.factorize(_numbers(column), sort=True)
        if len(classes) > most:
            raise QuadratError(
                f"Species '{name}' has {len(classes):,} different values, and polychoric correlations are for at most "
                f"{MOST_CLASSES} ordered classes, or {MAX_CLASSES} with a formula. For counts or measurements, set "
                "measure to copula."
            )
        row[:] = numbers
    return Classes(codes)
