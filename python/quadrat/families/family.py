"""What every family must say of itself. The core holds its likelihood and its distribution."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.base.inputs import refuse_cells
from quadrat.config.models import ModelSettings

Mass = Literal["discrete", "continuous", "mixed"]
SETTLED = 1e-8
"""The gain in log-likelihood at which a fit that is built on the solver stops: far below a test's ties."""
TINY = 1e-300
"""Stands in for zero under a logarithm or a division."""


class Shapes(NamedTuple):
    """Each species' parameters other than its coefficients. A family uses those that it has."""

    dispersion: Floats
    """1 / theta for the negative binomial, so that zero is the Poisson limit."""
    power: Floats
    thresholds: Floats

    def of(self, species: Flags | Integers) -> "Shapes":
        return Shapes(*(field[species] for field in self))


@dataclass(frozen=True)
class Family(ABC):
    link: str = "log"

    name: ClassVar[str]
    title: ClassVar[str]
    """The name in a sentence."""
    values: ClassVar[Mass] = "discrete"
    """Which values have mass. Likelihoods compare only between families that agree on it."""
    takes: ClassVar[tuple[str, ...]] = ()
    """Those of the settings `link`, `trials` and `dispersion` that apply."""
    holds_shapes: ClassVar[bool] = False
    """Whether refits hold its shapes, because they are slow to estimate."""
    interval_needs_offset: ClassVar[bool] = False
    """Whether a mean depends on the shapes, so that the width of its interval depends on where eta lies."""
    largest: ClassVar[float] = 1e60
    """The core takes fourth powers of values, and the sums of those must stay finite."""

    @classmethod
    def of(cls, settings: ModelSettings, values: Floats) -> Self:
        return cls()

    def __str__(self) -> str:
        return self.name

    def check(self, counts: pd.DataFrame, values: Floats, trials: Floats) -> None:
        """Refuse, by cell, what the family cannot take. Nothing is ever rounded."""
        if self.link != "identity":
            remedy = "Mark it NA if it is missing, or use `family: gaussian`."
            self.refuse(counts, values < 0, f"no negative values. {remedy}")
        remedy = "Change the unit, and use `family: auto`."
        self.refuse(counts, np.abs(values) > self.largest, f"values up to {self.largest:g}. {remedy}")

    def refuse(self, counts: pd.DataFrame, wrong: Flags, takes: str) -> None:
        refuse_cells(counts, wrong, f"the {self.title} family takes {takes}")

    def coded(self, values: Floats) -> Floats:
        """The values as the core takes them."""
        return values

    def decoded(self, means: Floats) -> Floats:
        """The core's means, on the scale of the values."""
        return means

    @property
    def ratio_name(self) -> str | None:
        """What the exponential of a contrast is, if it is anything."""
        return {"log": "fold change", "logit": "odds ratio", "cloglog": "rate ratio"}.get(self.link)

    @property
    def has_zeros(self) -> bool:
        """Whether a coded zero is an absence, with a probability of its own."""
        return self.values != "continuous"

    @property
    def estimates_spread(self) -> bool:
        """Whether the variance has a parameter of its own, whose estimate uses up degrees of freedom."""
        return self.values != "discrete"

    @property
    def spread_is_free(self) -> bool:
        """Whether the values' spread is estimated apart from their mean, so that a constant species has no interval."""
        return self.values != "discrete"

    def shows_spread(self, values: Floats) -> Flags:
        """The cells that say much of the dispersion. An absence says little."""
        return values > 0 if self.has_zeros else ~np.isnan(values)

    def spread_sites(self, values: Floats) -> Flags:
        """The cells whose likelihood depends on the dispersion at all."""
        return ~np.isnan(values)

    def has_no_spread(self, values: Floats, shapes: Shapes, eta: Floats) -> Flags | bool:
        """The species whose values equal their means, so that the dispersion has no estimate."""
        return False

    def as_densities(self, values: Floats) -> Floats | float:
        """What to add to each species' log-likelihood, to compare it with one that has no mass at the top."""
        return 0.0

    def beside_random_effects(self, shapes: Shapes, left: Floats) -> Shapes:
        """From a plain fit's shapes, to those at which a mixed one starts, with a share of the dispersion `left`."""
        return shapes._replace(dispersion=shapes.dispersion * left)

    def degenerate(self, value: Floats, trials: Floats) -> Flags | bool:
        """Whether a species with this value at every site takes the fit to a limit in which nothing varies."""
        return self.values == "continuous"

    def units(self, shapes: Shapes) -> Floats:
        """Each species' natural step on the link's scale. Only an identity link has the data's units."""
        return np.ones_like(shapes.dispersion)

    def bounded_step(self, step: Floats) -> Floats:
        """A Newton step of an effect that is estimated apart from the solver. A long one could overshoot."""
        return step if self.link == "identity" else step.clip(-1, 1)

    def bend(self, slope: Floats) -> Floats:
        """The mean's second derivative by eta over its first, given the slope of the log weight.

        For a canonical link the two are equal, and the other links of presences and classes are close to it.
        """
        return np.ones_like(slope) if self.link == "log" else slope

    def is_saturated(self, trials: Floats) -> bool:
        """Whether it can give a species' values any frequencies at all."""
        return False

    @property
    def shape_methods(self) -> str:
        """How the shapes are estimated, for the methods of a paper."""
        return ""

    @abstractmethod
    def free_shapes(self, shapes: Shapes) -> Floats | int:
        """How many shape parameters each species has."""

    @abstractmethod
    def shape_columns(self, shapes: Shapes, intercepts: Floats) -> dict[str, Floats]:
        """Its columns of the species' table."""

    @abstractmethod
    def deviances(self, y: Floats, mean: Floats, trials: Floats, shapes: Shapes) -> Floats | None:
        """The scaled deviance of each cell. None if it must come from the log-likelihood, and that of `saturated`."""

    def saturated(self, y: Floats, shapes: Shapes) -> Floats:
        """Each cell's log-likelihood in a model that has a parameter for it: zero, if that is then sure of it."""
        return np.zeros(y.shape)

    @abstractmethod
    def rivals(self, settings: ModelSettings, values: Floats) -> dict[str, dict[str, str]]:
        """By name, the settings of the other families that could describe these values."""

    def shortcuts(self) -> "list[Family]":
        """The families under which people read the summed likelihood ratio against chi-square."""
        return [self]


def nears_a_top(most: float) -> bool:
    """Whether a table's largest value suggests shares or per cents. Below half of the top, the top would not matter."""
    return 0.5 <= most <= 1 or 50 <= most <= 100


def divergence(y: Floats, mean: Floats) -> Floats:
    """y ln(y / mean), which is zero at y = 0."""
    return np.asarray(y * (np.log(y.clip(TINY)) - np.log(mean.clip(TINY))))
