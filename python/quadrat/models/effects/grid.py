"""Rows of the design at chosen values of some covariates, averaged over the rest (Searle, Speed and Milliken 1980).

A factor's levels count alike, and a number stands at its mean. No reference level or origin enters.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from quadrat.base.algebra import first_of
from quadrat.base.arrays import Floats
from quadrat.design.formula.matrix import Design, with_intercept
from quadrat.design.formula.syntax import Call, Expression, columns_of
from quadrat.design.formula.variables import Factor, Variables, as_factor
from quadrat.models.estimable import determined

MOST_PAIRED = 8
"""Levels that are compared in pairs, which makes 28. Any more are each compared with their mean."""
CURVE_POINTS = 25


class Axis(NamedTuple):
    """Weighted sums over some values of one covariate."""

    points: "pd.Series[Any]"
    weights: Floats
    labels: list[str]


@dataclass(frozen=True, eq=False)
class Covariate:
    values: "pd.Series[Any]"
    is_factor: bool
    """A number with two values is one, however it is coded."""
    straight: tuple[str, Floats] | None
    """The label and the values of the one variable through which the formula takes it, if there is only that."""

    @cached_property
    def levels(self) -> Axis:
        """A factor's, or a low and a high value of a number."""
        if not self.is_factor:
            return self._at(self._points[::2])
        factor = as_factor(self.values)
        return Axis(self.values.iloc[first_of(factor.codes)], np.eye(len(factor.levels)), factor.levels)

    @cached_property
    def _points(self) -> Floats:
        """Low, high, and halfway between, where a straight line has no hump."""
        return np.asarray(np.quantile(self.values.unique(), [0.1, 0.9]) @ np.array([[1, 0.5, 0], [0, 0.5, 1]]))

    def _at(self, points: Floats) -> Axis:
        # Three digits of the range, so that a year or a map coordinate keeps those that differ.
        digits = 2 - int(np.floor(np.log10(np.ptp(self.values))))
        return Axis(pd.Series(points), np.eye(len(points)), [f"{round(float(own), digits):.15g}" for own in points])

    @property
    def curve(self) -> Axis:
        return self._at(np.linspace(self.values.min(), self.values.max(), CURVE_POINTS))

    @cached_property
    def average(self) -> Axis:
        if not self.is_factor:
            return Axis(pd.Series([self.values.mean()]), np.ones((1, 1)), [""])
        return Axis(self.levels.points, self.levels.weights.mean(axis=0, keepdims=True), [""])

    @cached_property
    def contrasts(self) -> Axis:
        if self.is_factor:
            points, each, names = self.levels
            if len(names) > MOST_PAIRED:
                return Axis(points, each - each.mean(axis=0), [f"{name} vs mean" for name in names])
            pairs = list(combinations(range(len(names)), 2))
            weights = np.array([each[b] - each[a] for a, b in pairs])
            return Axis(points, weights, [f"{names[b]} vs {names[a]}" for a, b in pairs])
        if self.straight:
            label, variable = self.straight
            ends = self.values.iloc[np.array([variable.argmin(), variable.argmax()])]
            return Axis(ends, np.array([[-1, 1]]) / np.ptp(variable), [f"per unit of {label}"])
        points, _, (low, middle, high) = self._at(self._points)
        labels = [f"{high} vs {low}", f"{middle} vs mean of {low} and {high}"]
        return Axis(points, np.array([[-1, 0, 1], [-0.5, 1, -0.5]]), labels)


def covariates_of(design: Design) -> dict[str, Covariate]:
    variables, terms, found = Variables(design.sites, design.sites), design.formula.terms, {}
    labels = {part: label for term in terms for part, label in zip(term.variables, term.labels, strict=True)}
    for name in design.formula.columns:
        values, uses = design.sites[name], [part for part in labels if name in columns_of(part)]
        is_factor = values.dtype.kind not in "iuf" or values.nunique() == 2 or any(map(_is_factor, uses))
        straight = None
        if not is_factor and len(uses) == 1 and {*columns_of(uses[0])} == {name}:
            own = variables.evaluate(uses[0], labels[uses[0]])
            straight = None if isinstance(own, Factor) or own.shape[1] > 1 else (labels[uses[0]], own[:, 0])
        found[name] = Covariate(values, is_factor, straight)
    return found


def _is_factor(variable: Expression) -> bool:
    return isinstance(variable, Call) and variable.function == "factor"


@dataclass(frozen=True, eq=False)
class Grid:
    design: Design
    covariates: dict[str, Covariate]

    def rows(self, chosen: dict[str, Axis]) -> Floats:
        """One for each combination of the axes' sums, the last changing fastest. One that needs an empty cell is NaN.

        A term depends on its own covariates alone, so no grid of them all is made.
        """
        design, names = self.design, list(self.covariates)
        axes = {name: chosen.get(name) or own.average for name, own in self.covariates.items()}
        shapes = [[len(axes[name].points) for name in term.columns] for term in design.formula.terms]
        places = [
            dict(zip(term.columns, np.indices(shape).reshape(len(shape), -1), strict=True))
            for term, shape in zip(design.formula.terms, shapes, strict=True)
        ]
        sizes = [int(np.prod(shape)) for shape in shapes]

        def column(name: str) -> Any:
            taken = [own.get(name, np.zeros(size, dtype=int)) for own, size in zip(places, sizes, strict=True)]
            return axes[name].points.array.take(np.concatenate(taken))

        coded = replace(design, kept=np.ones_like(design.kept)).at(pd.DataFrame({name: column(name) for name in names}))
        blocks, row, first = [self._summed(np.ones(1), [], axes, list(chosen))], 0, 1
        for term, shape, size, own in zip(design.formula.terms, shapes, sizes, design.coded, strict=True):
            cells = coded[row : row + size, first : first + own.shape[1]].reshape(*shape, -1)
            blocks.append(self._summed(cells, term.columns, axes, list(chosen)))
            row, first = row + size, first + own.shape[1]
        rows = np.hstack(blocks)
        known = design.kept.all() or determined(with_intercept(len(design.matrix), design.coded), rows)
        return np.where(np.reshape(known, (-1, 1)), rows[:, design.kept], np.nan)

    @staticmethod
    def _summed(cells: Floats, names: list[str], axes: dict[str, Axis], chosen: list[str]) -> Floats:
        """From a term's columns at each combination of the points of its own covariates."""
        every = list(dict.fromkeys([*names, *chosen]))
        operands: list[Any] = [cells, [*(1 + 2 * k for k in range(len(names))), 0]]
        for k, name in enumerate(every):
            weights = axes[name].weights
            operands += (
                [weights, [2 + 2 * k, 1 + 2 * k]] if name in names else [weights.sum(axis=1).round(12), [2 + 2 * k]]
            )
        found = np.einsum(*operands, [*(2 + 2 * every.index(name) for name in chosen), 0], optimize=cells.size > 1000)
        return np.asarray(found.reshape(-1, cells.shape[-1]))
