"""Where to draw each node. The iterations use only arithmetic and square roots, on which processors agree.

The constants shape only the drawing, and no measure depends on them.
"""

import numpy as np
from numpy.typing import NDArray

from quadrat.base.arrays import Floats

Points = NDArray[np.float32]
"""A row of x and a row of y."""
NEGATIVE_PULL = 0.1
"""A negative edge pulls this much less than a positive one, so that species that go together lie together."""


def shared_layout(networks: list[Floats]) -> Floats:
    """An (x, y) in the unit disc for each node of these weight matrices. Nodes without edges form the rim."""
    pull = np.sum([np.maximum(weights, -NEGATIVE_PULL * weights) for weights in networks], axis=0)
    linked = pull.any(axis=1)
    spacing = 1.3 / np.sqrt(len(pull) + 60)
    positions = np.empty((len(pull), 2))
    positions[~linked], radius = _rim(int((~linked).sum()), spacing)
    if linked.any():
        points = _settle(pull[np.ix_(linked, linked)])
        positions[linked] = radius * _spread(points, float(1.5 / np.sqrt(linked.sum() + 2))).T
    return positions.round(5)


def _rim(count: int, spacing: float) -> tuple[Floats, float]:
    """Points on rings from the outside in, and the radius that is left."""
    radius, rings = 1.0, [np.empty((0, 2))]
    while count:
        size = min(count, max(int(2 * np.pi * radius / spacing), 1))
        angles = 2 * np.pi * np.arange(size) / size
        rings.append(radius * np.column_stack([np.sin(angles), np.cos(angles)]))
        count, radius = count - size, radius - spacing
    return np.vstack(rings), radius


def _gaps(points: Points) -> tuple[Points, Points]:
    """The vector from each point to each other, and its length."""
    gaps = points[:, :, None] - points[:, None, :]
    return gaps, np.sqrt(np.square(gaps[0]) + np.square(gaps[1]) + np.float32(1e-9))


def _settle(pull: Floats) -> Points:
    """Fruchterman and Reingold's (1991) forces, with gravity to keep separate parts near."""
    size, strength = len(pull), pull.sum(axis=1)
    # Squaring favours the strong edges, and dividing by the strengths keeps a dense core from collapsing.
    springs = np.square(pull) / np.sqrt(np.outer(strength, strength))
    springs = (6 * size * springs / springs.sum()).round(6).astype(np.float32)
    points = np.random.default_rng(0).uniform(-1, 1, (2, size)).astype(np.float32)
    for step in np.linspace(0.5, 0, 400 if size <= 300 else 80, endpoint=False, dtype=np.float32) ** 2:
        gaps, lengths = _gaps(points)
        gaps *= 1 / (size * np.square(lengths)) - springs * np.sqrt(lengths)
        force = gaps.sum(axis=2) - points
        points += force * (step / np.maximum(np.sqrt(np.square(force).sum(axis=0)), 4 * step))
    return points


def _spread(points: Points, spacing: float) -> Points:
    """Fill the unit disc, and push apart points that are closer than `spacing`."""
    points -= points.mean(axis=1, keepdims=True)
    points /= np.quantile(np.sqrt(np.square(points).sum(axis=0)), 0.9) / 0.85
    for _ in range(60 if points.shape[1] <= 300 else 30):
        gaps, lengths = _gaps(points)
        gaps *= np.maximum(spacing / lengths - 1, 0)
        points += 0.4 * gaps.sum(axis=2)
        points /= np.maximum(np.sqrt(np.square(points).sum(axis=0)), 1)
    return points
