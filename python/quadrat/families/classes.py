"""Presences, successes out of trials, and ordered classes: the families whose link is a distribution function."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from quadrat.base.arrays import Flags, Floats
from quadrat.base.errors import QuadratError
from quadrat.config.models import ModelSettings
from quadrat.families.counts import Counts
from quadrat.families.family import Family, Shapes, divergence

MAX_CLASSES = 30
"""Each class costs a threshold for each species, and no scale of cover or rating has so many."""


@dataclass(frozen=True)
class Binomial(Family):
    name = title = "binomial"
    takes = ("link", "trials")

    @classmethod
    def of(cls, settings: ModelSettings, values: Floats) -> Self:
        return cls(settings.link or "logit")

    def check(self, counts: pd.DataFrame, values: Floats, trials: Floats) -> None:
        super().check(counts, values, trials)
        self.refuse(counts, values % 1 > 0, "whole numbers. Use `family: tweedie` for cover or biomass.")
        remedy = "Give `trials`, turn the counts into presences, or use `family: negative_binomial`."
        self.refuse(counts, values > np.atleast_2d(trials).T, f"no more than the number of trials. {remedy}")

    def degenerate(self, value: Floats, trials: Floats) -> Flags:
        return np.asarray(value >= trials.max(axis=-1))

    def is_saturated(self, trials: Floats) -> bool:
        return bool(trials.max() == 1)

    def free_shapes(self, shapes: Shapes) -> int:
        return 0

    def shape_columns(self, shapes: Shapes, intercepts: Floats) -> dict[str, Floats]:
        return {}

    def deviances(self, y: Floats, mean: Floats, trials: Floats, shapes: Shapes) -> Floats:
        return 2 * (divergence(y, mean) + divergence(trials - y, trials - mean))

    def rivals(self, settings: ModelSettings, values: Floats) -> dict[str, dict[str, str]]:
        other = "logit" if self.link == "cloglog" else "cloglog"
        return {f"binomial_{other}": {"family": "binomial", "link": other}}


@dataclass(frozen=True)
class Ordinal(Family):
    """P(value <= classes[k]) = F(threshold_k - eta)."""

    classes: tuple[float, ...] = ()

    name = title = "ordinal"
    takes = ("link",)
    interval_needs_offset = True

    @classmethod
    def of(cls, settings: ModelSettings, values: Floats) -> Self:
        return cls(settings.link or "logit", tuple(np.unique(values[~np.isnan(values)]).tolist()))

    def check(self, counts: pd.DataFrame, values: Floats, trials: Floats) -> None:
        if len(self.classes) > MAX_CLASSES:
            raise QuadratError(
                f"The table has {len(self.classes)} different values, but the ordinal family takes at most "
                f"{MAX_CLASSES} classes."
            )

    def coded(self, values: Floats) -> Floats:
        return np.where(np.isnan(values), np.nan, np.searchsorted(self.classes, values))

    def decoded(self, means: Floats) -> Floats:
        """A mean rank lies between two classes."""
        return np.asarray(np.interp(means, np.arange(len(self.classes)), self.classes))

    @property
    def ratio_name(self) -> str | None:
        return "odds ratio" if self.link == "logit" else None

    @property
    def has_zeros(self) -> bool:
        return self.classes[0] == 0

    @property
    def spread_is_free(self) -> bool:
        return True

    def degenerate(self, value: Floats, trials: Floats) -> bool:
        return True

    def is_saturated(self, trials: Floats) -> bool:
        return True

    def free_shapes(self, shapes: Shapes) -> Floats:
        """The intercept stands for the first threshold, and a class that a species lacks has none."""
        return np.array([max(len(np.unique(row[np.isfinite(row)])) - 1, 0) for row in shapes.thresholds], dtype=float)

    def shape_columns(self, shapes: Shapes, intercepts: Floats) -> dict[str, Floats]:
        columns = zip(self.classes[:-1], shapes.thresholds.T - intercepts, strict=True)
        return {f"threshold_{value:g}": column for value, column in columns}

    def deviances(self, y: Floats, mean: Floats, trials: Floats, shapes: Shapes) -> None:
        return None

    def rivals(self, settings: ModelSettings, values: Floats) -> dict[str, dict[str, str]]:
        counts = all(0 <= value <= Counts.largest and value.is_integer() for value in self.classes)
        return {"negative_binomial": {"family": "negative_binomial"}} if counts else {}
