"""Amounts and measurements: the families whose variance is a dispersion times a power of the mean."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from quadrat.base.arrays import Flags, Floats
from quadrat.config.models import ModelSettings
from quadrat.families.family import SETTLED, Family, Mass, Shapes, nears_a_top


@dataclass(frozen=True)
class Amounts(Family):
    values: ClassVar[Mass] = "continuous"

    def free_shapes(self, shapes: Shapes) -> int:
        return 1

    def shape_columns(self, shapes: Shapes, intercepts: Floats) -> dict[str, Floats]:
        return {"dispersion": shapes.dispersion}

    def rivals(self, settings: ModelSettings, values: Floats) -> dict[str, dict[str, str]]:
        # An offset on the log scale means nothing on the identity scale.
        names = ["gaussian", "ordered_beta"] if nears_a_top(np.nanmax(values)) else ["gaussian"]
        return {} if settings.offset else {name: {"family": name} for name in names}


@dataclass(frozen=True)
class Gaussian(Amounts):
    link: str = "identity"

    name, title = "gaussian", "Gaussian"

    def units(self, shapes: Shapes) -> Floats:
        return np.sqrt(shapes.dispersion)

    def deviances(self, y: Floats, mean: Floats, trials: Floats, shapes: Shapes) -> Floats:
        return (y - mean) ** 2 / shapes.dispersion[:, None]

    def rivals(self, settings: ModelSettings, values: Floats) -> dict[str, dict[str, str]]:
        return {"gamma": {"family": "gamma"}} if np.nanmin(values) > 0 and not settings.offset else {}


@dataclass(frozen=True)
class Gamma(Amounts):
    name = title = "gamma"

    def check(self, counts: pd.DataFrame, values: Floats, trials: Floats) -> None:
        super().check(counts, values, trials)
        self.refuse(counts, values == 0, "no zeros. Use `family: tweedie`.")

    def deviances(self, y: Floats, mean: Floats, trials: Floats, shapes: Shapes) -> Floats:
        return np.asarray(2 * (y / mean - 1 - np.log(y / mean)) / shapes.dispersion[:, None])


@dataclass(frozen=True)
class Tweedie(Amounts):
    """A Poisson number of gamma amounts, which is zero when there are none."""

    name, title, values = "tweedie", "Tweedie", "mixed"
    holds_shapes = True

    @property
    def shape_methods(self) -> str:
        return "Each species' dispersion and power (between 1.05 and 1.95) were estimated by maximum likelihood."

    def has_no_spread(self, values: Floats, shapes: Shapes, eta: Floats) -> Flags:
        misfit = np.fmax.reduce(np.abs(values - np.exp(eta.clip(max=700))), axis=1)
        return np.asarray(misfit < np.sqrt(SETTLED) * np.fmin.reduce(np.where(values > 0, values, np.nan), axis=1))

    def beside_random_effects(self, shapes: Shapes, left: Floats) -> Shapes:
        """A power that starts at a bound would stay there."""
        return super().beside_random_effects(shapes, left)._replace(power=shapes.power.clip(1.1, 1.9))

    def free_shapes(self, shapes: Shapes) -> int:
        return 2

    def shape_columns(self, shapes: Shapes, intercepts: Floats) -> dict[str, Floats]:
        return {"dispersion": shapes.dispersion, "power": shapes.power}

    def deviances(self, y: Floats, mean: Floats, trials: Floats, shapes: Shapes) -> Floats:
        rising, falling = 2 - shapes.power[:, None], shapes.power[:, None] - 1
        half = mean**rising / rising + y * mean**-falling / falling - y**rising / (rising * falling)
        return np.asarray(2 * half / shapes.dispersion[:, None])
