"""Counts without a ceiling."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from quadrat.base.arrays import Floats
from quadrat.config.models import ModelSettings
from quadrat.families.family import Family, Shapes, divergence

POISSON_LIMIT = 1e-20
"""A dispersion that is zero to rounding, for any count up to the largest."""


@dataclass(frozen=True)
class Counts(Family):
    largest = 1e12
    """Beyond it, the likelihood's rounding error passes the differences that a test compares."""

    def check(self, counts: pd.DataFrame, values: Floats, trials: Floats) -> None:
        super().check(counts, values, trials)
        self.refuse(counts, values % 1 > 0, "whole numbers. Use `family: tweedie` for cover or biomass.")

    def overdispersion(self, shapes: Shapes) -> Floats:
        """1 / theta."""
        return shapes.dispersion

    def shape_columns(self, shapes: Shapes, intercepts: Floats) -> dict[str, Floats]:
        with np.errstate(divide="ignore"):
            return {"theta": 1 / self.overdispersion(shapes)}

    def deviances(self, y: Floats, mean: Floats, trials: Floats, shapes: Shapes) -> Floats:
        alpha = self.overdispersion(shapes).clip(POISSON_LIMIT)[:, None]
        return np.asarray(2 * (divergence(y, mean) - (y + 1 / alpha) * (np.log1p(alpha * y) - np.log1p(alpha * mean))))


@dataclass(frozen=True)
class NegativeBinomial(Counts):
    """Variance = mean + mean^2 / theta."""

    moments: bool = False
    """Theta comes from the mean and variance of the counts, and is then held."""

    name, title, takes = "negative_binomial", "negative binomial", ("dispersion",)

    @classmethod
    def of(cls, settings: ModelSettings, values: Floats) -> Self:
        return cls(moments=settings.dispersion == "moments")

    @property
    def estimates_spread(self) -> bool:
        return True

    @property
    def shape_methods(self) -> str:
        if self.moments:
            return "Theta was estimated once for each species from its mean and variance, and then held."
        return "Theta was estimated by maximum likelihood under each model."

    def free_shapes(self, shapes: Shapes) -> int:
        return 1

    def rivals(self, settings: ModelSettings, values: Floats) -> dict[str, dict[str, str]]:
        return {"poisson": {"family": "poisson"}, "zero_inflated": {"family": "zero_inflated"}}

    def shortcuts(self) -> list[Family]:
        return [self, Poisson()]


@dataclass(frozen=True)
class ZeroInflated(Counts):
    """A negative binomial count, which a constant share of the sites cannot have. Its log odds are the threshold."""

    name, title = "zero_inflated", "zero-inflated negative binomial"
    holds_shapes = interval_needs_offset = True

    @property
    def estimates_spread(self) -> bool:
        return True

    @property
    def shape_methods(self) -> str:
        return "Each species had its own theta, and its own constant share of extra zeros."

    def beside_random_effects(self, shapes: Shapes, left: Floats) -> Shapes:
        """A share that starts at none would stay there."""
        return super().beside_random_effects(shapes, left)._replace(thresholds=shapes.thresholds.clip(-3))

    def free_shapes(self, shapes: Shapes) -> int:
        return 2

    def _extra(self, shapes: Shapes) -> Floats:
        return np.asarray(1 / (1 + np.exp(-shapes.thresholds.clip(-700))))

    def shape_columns(self, shapes: Shapes, intercepts: Floats) -> dict[str, Floats]:
        return super().shape_columns(shapes, intercepts) | {"extra_zeros": self._extra(shapes)[:, 0].round(9)}

    def deviances(self, y: Floats, mean: Floats, trials: Floats, shapes: Shapes) -> Floats:
        extra = self._extra(shapes)
        counted = super().deviances(y, mean / (1 - extra), trials, shapes)
        return np.where(y == 0, -2 * np.log(extra + (1 - extra) * np.exp(-counted / 2)), counted)

    def rivals(self, settings: ModelSettings, values: Floats) -> dict[str, dict[str, str]]:
        return {"negative_binomial": {"family": "negative_binomial"}}


@dataclass(frozen=True)
class Poisson(Counts):
    """Variance = mean."""

    name, title = "poisson", "Poisson"

    def overdispersion(self, shapes: Shapes) -> Floats:
        return np.zeros_like(shapes.dispersion)

    def free_shapes(self, shapes: Shapes) -> int:
        return 0

    def rivals(self, settings: ModelSettings, values: Floats) -> dict[str, dict[str, str]]:
        return {"negative_binomial": {"family": "negative_binomial"}}

    def shortcuts(self) -> list[Family]:
        return [NegativeBinomial(), self]
