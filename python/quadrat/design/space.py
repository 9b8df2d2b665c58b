"""Patterns in space or along a series, whose amounts in a patchy variable are all but uncorrelated.

They are the eigenvectors of a kernel, exp(-distance / reach). Whatever a variable's own reach, its covariance has
nearly these eigenvectors, as every stationary one has the sine waves (Wagner and Dray 2015).
"""

from typing import NamedTuple

import numpy as np

from quadrat.base.algebra import ROUNDING, numbered
from quadrat.base.arrays import Floats, Integers

LANDMARKS = 128
"""With more points than this, the kernel is known through this many (Nystrom's method), so time grows linearly."""
PATCHES = 32
"""What the patterns then leave varies within a fraction of a patch, so that patches are all but independent."""


class Kernel(NamedTuple):
    roots: Floats
    """Points by columns, whose products are the kernel."""
    patch: Integers
    """Each point's patch: the point itself, if the roots are complete."""


def kernel(axes: list[Floats], strata: Integers | None = None, reach: float = 1.0) -> Kernel:
    """The sum of the axes' kernels, doubled inside strata. `reach` is a share of the typical distance."""
    scaled = [_scaled(points) for points in axes]
    strata = np.zeros(len(scaled[0]), dtype=np.int64) if strata is None else strata
    everywhere = np.column_stack([*scaled, np.eye(strata.max() + 1)[strata]])
    marks = np.arange(len(strata)) if len(strata) <= LANDMARKS else _landmarks(everywhere)
    columns = sum(np.exp(-distances(points, points[marks]) / reach) for points in scaled)
    columns = columns * (1 + (strata[:, None] == strata[marks]))
    values, vectors = np.linalg.eigh(columns[marks])
    kept = values > ROUNDING * values[-1]
    roots = columns @ (vectors[:, kept] / np.sqrt(values[kept]))
    if len(marks) == len(strata):
        return Kernel(roots, marks)
    return Kernel(roots, numbered(distances(everywhere, everywhere[marks[:PATCHES]]).argmin(axis=1)))


def patterns(roots: Floats) -> Floats:
    """The orthonormal eigenvectors of the kernel with these roots, the smoothest first."""
    values, vectors = np.linalg.eigh(roots.T @ roots)
    kept = np.flatnonzero(values > ROUNDING * values[-1])[::-1]
    return np.asarray(roots @ (vectors[:, kept] / np.sqrt(values[kept])))


def distances(points: Floats, others: Floats) -> Floats:
    return np.asarray(np.sqrt(sum((own[:, None] - other) ** 2 for own, other in zip(points.T, others.T, strict=True))))


def _scaled(points: Floats) -> Floats:
    """With a root mean square distance of one."""
    centred = points - points.mean(axis=0)
    # On a square grid eigenvalues tie, and rounding would choose the eigenvectors. A slight stretch settles them.
    stretched = centred * (1 + 1e-3 * np.arange(points.shape[1]))
    return np.asarray(stretched / np.sqrt(2 * (stretched**2).sum(axis=1).mean()))


def _landmarks(points: Floats) -> Integers:
    """Each is the point furthest from those before it, so that any first few are spread evenly."""
    order = np.lexsort(points.round(9).T)
    rows, nearest, marks = np.ascontiguousarray(points[order].T), np.full(len(points), np.inf), [0]
    while len(marks) < LANDMARKS:
        np.minimum(nearest, ((rows - rows[:, marks[-1], None]) ** 2).sum(axis=0).round(9), out=nearest)
        marks.append(int(nearest.argmax()))
    return order[marks]
