"""Cover and other proportions, which may be exactly none or all."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from quadrat.base.arrays import Flags, Floats
from quadrat.config.models import ModelSettings
from quadrat.families.family import Family, Shapes

FAR = 30.0
"""The core leaves a cut point beyond this when a species never reaches that end."""


@dataclass(frozen=True)
class OrderedBeta(Family):
    """P(none) = logistic(low - eta) and P(all) = logistic(eta - high). Between them, a beta with mean logistic(eta)."""

    link: str = "logit"
    top: float = 1.0
    """Full cover: 1, or 100 if any value is above 1."""

    name, title, values = "ordered_beta", "ordered beta", "mixed"
    holds_shapes = interval_needs_offset = True

    @classmethod
    def of(cls, settings: ModelSettings, values: Floats) -> Self:
        return cls(top=100.0 if (values > 1).any() else 1.0)

    def check(self, counts: pd.DataFrame, values: Floats, trials: Floats) -> None:
        super().check(counts, values, trials)
        self.refuse(counts, values > self.top, "shares up to 1, or per cent up to 100. Use `family: tweedie`.")

    def is_called_for(self, values: Floats, highest_mean: Callable[[], float]) -> bool:
        """Whether the top matters enough to give up a log link, under which a species has this `highest_mean`.

        Whole numbers may be counts. Parts of a whole are mostly tiny, and are compared by their fold changes.
        """
        if not (values % 1 > 0).any() and self.top > 1:
            # Counts seldom stop at exactly 100, and all but never twice.
            return bool((values == self.top).sum() > 1 or highest_mean() > self.top)
        totals = np.nansum(values, axis=0) / self.top
        return not (totals.max() < 1.02 and np.median(totals) > 0.5) or highest_mean() > self.top / 2

    def degenerate(self, value: Floats, trials: Floats) -> bool:
        return True

    def shows_spread(self, values: Floats) -> Flags:
        return (values > 0) & (values < self.top)

    def spread_sites(self, values: Floats) -> Flags:
        return self.shows_spread(values)

    def has_no_spread(self, values: Floats, shapes: Shapes, eta: Floats) -> Flags:
        """The core keeps the dispersion above 1e-4 of the variance of a presence with the same mean."""
        inside = self.shows_spread(values)
        mean = values.sum(axis=1, where=inside) / self.top / inside.sum(axis=1).clip(1)
        return np.asarray(shapes.dispersion < 1.01e-4 * mean * (1 - mean))

    def as_densities(self, values: Floats) -> Floats:
        """Full cover is taken for the last per cent."""
        return np.asarray(-np.log(self.top / 100) * (values == self.top).sum(axis=1))

    @property
    def shape_methods(self) -> str:
        return f"Values ran from 0 to {self.top:g}, and each species had its own precision and two cut points."

    def free_shapes(self, shapes: Shapes) -> int:
        return 3

    def shape_columns(self, shapes: Shapes, intercepts: Floats) -> dict[str, Floats]:
        cuts = shapes.thresholds
        low, high = np.where(np.abs(cuts) > FAR, np.copysign(np.inf, cuts), cuts).T
        return {"precision": 1 / shapes.dispersion, "cut_low": low, "cut_high": high}

    def deviances(self, y: Floats, mean: Floats, trials: Floats, shapes: Shapes) -> None:
        return None

    def saturated(self, y: Floats, shapes: Shapes) -> Floats:
        """It is sure of each value's class, and gives a share the mean at which its density is greatest."""
        from scipy.special import betaln, digamma, expit, logit

        inside, found = self.shows_spread(y), np.zeros(y.shape)
        share, precision = y[inside] / self.top, np.broadcast_to(1 / shapes.dispersion[:, None], y.shape)[inside]
        # That mean lies between the share and a half.
        odds = logit(share)
        centre, reach = odds / 2, np.abs(odds) / 2
        for halvings in range(1, 13):
            centre += np.sign(odds - digamma(precision * expit(centre)) + digamma(precision * expit(-centre))) * (
                reach / 2**halvings
            )
        a, b = precision * expit(centre), precision * expit(-centre)
        found[inside] = (a - 1) * np.log(share) + (b - 1) * np.log1p(-share) - betaln(a, b) - np.log(self.top)
        return found

    def rivals(self, settings: ModelSettings, values: Floats) -> dict[str, dict[str, str]]:
        return {} if settings.offset else {"tweedie": {"family": "tweedie"}}
