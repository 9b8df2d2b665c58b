"""Cubic splines with their knots at a covariate's quantiles, in the bases of R's `ns` and `bs`."""

import numpy as np

from quadrat.base.arrays import Floats
from quadrat.base.errors import QuadratError

ORDER = 4


def spline_columns(natural: bool, known: Floats, values: Floats, columns: int, label: str) -> Floats:
    """At `values`, for knots from the `known` ones. A natural spline is straight beyond their range."""
    from scipy.interpolate import BSpline

    knots = np.quantile(known, np.linspace(0, 1, columns + (1 if natural else -1)))
    if len(np.unique(known)) <= columns or not np.diff(knots).all():
        raise QuadratError(f"'{label}' has too few different values for its knots. Lower the number.")
    # In standard units, since a date's cubes would lose all their digits.
    values, knots = ((own - knots[0]) / np.ptp(knots) for own in (values, knots))
    curves = BSpline(np.pad(knots, ORDER - 1, mode="edge"), np.eye(len(knots) + ORDER - 2)[:, 1:], ORDER - 1)
    if not natural:
        return np.asarray(curves(values))
    inside = values.clip(0, 1)
    unbent = np.linalg.qr(curves([0, 1], nu=2).T, mode="complete").Q[:, 2:]
    return np.asarray((curves(inside) + (values - inside)[:, None] * curves(inside, nu=1)) @ unbent)
