"""The values of a formula's variables at a set of sites."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from quadrat.base.arrays import Floats, Integers
from quadrat.base.errors import QuadratError, listing, suggestion
from quadrat.design.formula.splines import spline_columns
from quadrat.design.formula.syntax import CURVES, Call, Expression, columns_of, parse_expression

_OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "I": np.positive,
    **{name: getattr(np, name) for name in ("abs", "cos", "exp", "log", "log10", "log1p", "log2", "sin", "sqrt")},
}


@dataclass(frozen=True)
class Factor:
    """Each site's level, as a position in `levels`. The first level is the reference."""

    codes: Integers
    levels: list[str]


def site_column(sites: pd.DataFrame, name: str) -> "pd.Series[Any]":
    """A column of the site table that has a value for every site."""
    if name not in sites.columns:
        hint = suggestion(name, sites.columns) if len(sites.columns) else "No covariates were given."
        raise QuadratError(f"The site table has no column '{name}'. {hint}")
    column = sites[name]
    if column.hasnans:
        raise QuadratError(
            f"'{name}' has no value at site {listing(sites.index[column.isna()])}. Fill it in, or leave the site out."
        )
    return column


def as_factor(values: "pd.Series[Any] | Floats") -> Factor:
    """Levels in a categorical's own order, or else sorted."""
    codes, levels = pd.factorize(values, sort=True)
    return Factor(
        codes.astype(np.int64), [f"{level:.15g}" if isinstance(level, float) else str(level) for level in levels]
    )


def offset_values(text: str, sites: pd.DataFrame, fitted: pd.DataFrame | None = None, what: str = "offset") -> Floats:
    """Evaluate arithmetic on columns, such as an offset. A bare column name needs no backticks."""
    expression = text if isinstance(text, str) and text in sites.columns else parse_expression(text, what)
    return Variables(sites if fitted is None else fitted, sites).numbers(expression, f"The {what} '{text}'")


@dataclass(frozen=True)
class Variables:
    """Evaluates at `sites`, taking levels, centres and polynomial bases from the `fitted` sites."""

    fitted: pd.DataFrame
    sites: pd.DataFrame

    def evaluate(self, variable: Expression, label: str) -> Factor | Floats:
        """A factor, or a matrix of sites by columns."""
        if isinstance(variable, str) and site_column(self.fitted, variable).dtype.kind not in "iuf":
            return self._factor(variable, label)
        if isinstance(variable, Call) and variable.function == "factor":
            return self._factor(variable.arguments[0], label)
        if isinstance(variable, Call) and variable.function in CURVES:
            inner, columns = variable.arguments
            assert isinstance(columns, float)
            known, values = (own.numbers(inner, f"'{label}'") for own in (self._at_fitted(), self))
            if variable.function == "poly":
                return _polynomials(known, values, int(columns), label)
            return spline_columns(variable.function == "ns", known, values, int(columns), label)
        return self.numbers(variable, f"'{label}'")[:, None]

    def numbers(self, expression: Expression, subject: str) -> Floats:
        with np.errstate(all="ignore"):
            values = self._compute(expression)
        if not (finite := np.isfinite(values)).all():
            row = int(finite.argmin())
            given = ", ".join(
                f"{name} is {self.sites[name].iloc[row]}" for name in dict.fromkeys(columns_of(expression))
            )
            raise QuadratError(
                f"{subject} is not a finite number at site {listing(self.sites.index[~finite])} ({given}). "
                "Change the transformation, or leave the site out."
            )
        return values

    def _at_fitted(self) -> "Variables":
        return Variables(self.fitted, self.fitted)

    def _compute(self, expression: Expression) -> Floats:
        if isinstance(expression, float):
            return np.full(len(self.sites), expression)
        if isinstance(expression, str):
            column = site_column(self.sites, expression)
            if column.dtype.kind not in "biuf":
                raise QuadratError(
                    f"'{expression}' holds categories such as '{column.iloc[0]}', where numbers are needed."
                )
            return column.to_numpy(dtype=float)
        if expression.function == "scale":
            values = self._compute(expression.arguments[0])
            known = values if self.sites is self.fitted else self._at_fitted()._compute(expression.arguments[0])
            return np.asarray((values - known.mean()) / known.std(ddof=1))
        if expression.function not in _OPERATIONS:
            raise QuadratError(f"{expression.function}() gives several columns, so it cannot be used in arithmetic.")
        return np.asarray(_OPERATIONS[expression.function](*map(self._compute, expression.arguments)))

    def labels(self, expression: Expression, label: str) -> Factor:
        plain = isinstance(expression, str)
        return as_factor(site_column(self.sites, str(expression)) if plain else self.numbers(expression, f"'{label}'"))

    def _factor(self, expression: Expression, label: str) -> Factor:
        factor = self.labels(expression, label)
        if self.sites is self.fitted:
            return factor
        known = self._at_fitted().labels(expression, label).levels
        if new := [level for level in factor.levels if level not in known]:
            raise QuadratError(f"The model has not seen '{new[0]}' in '{label}'. {suggestion(new[0], known)}")
        return Factor(np.array([known.index(level) for level in factor.levels])[factor.codes], known)


def _polynomials(known: Floats, values: Floats, degree: int, label: str) -> Floats:
    """Polynomials that are orthonormal over the `known` values, as R's `poly` gives."""
    if len(np.unique(known)) <= degree:
        raise QuadratError(f"'{label}' needs more than {degree} different values. Lower the degree.")

    def powers(own: Floats) -> Floats:
        return np.vander((own - known.mean()) / known.std(), degree + 1, increasing=True)

    triangle = np.linalg.qr(powers(known)).R
    return np.asarray((powers(values) @ np.linalg.inv(triangle) * np.sign(triangle.diagonal()))[:, 1:])
