"""What dependence between sites multiplies the variance of a pair's correlation by.

For two unrelated species it is 1 + sum over classes c of (n_c / n) r_jc r_kc (Clifford, Richardson and Hemon 1989).
A class is the n_c ordered pairs of sites that share the same blocks and lie in one band of distance, and r_jc is
species j's autocorrelation in it.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, pairwise

import numpy as np

from quadrat.association.pairs import above_diagonal
from quadrat.base.algebra import alike_rows, count, first_of, numbered
from quadrat.base.arrays import Floats, Integers
from quadrat.design.sampling import Sampling
from quadrat.families.family import TINY

GROWTH = np.sqrt(2)
"""Of each band over the last. A correlation that decays exponentially is all but constant in so narrow a band."""
CELLS = 6
"""A band's sites are gathered in cells this many times smaller than its reach, so that time grows with the sites."""

Products = Callable[[Floats], Floats]
"""From sites by columns, each column's sum of products over some ordered pairs of sites."""
Bands = list[list[Products]]
"""For each band of distance and each level of blocks, those of the pairs that lie in the band and share a block."""


def design_effects(sampling: Sampling, sites: int, scores: Iterable[Floats]) -> Floats:
    """For each pair. `scores` are tables of sites by some of the species, centred, and zero where unknown."""
    levels = [np.zeros(sites, np.int64), *sampling.blocks.values()]
    blocks: Bands = [[partial(_sharing, level) for level in levels]]
    crossed: list[Bands] = [
        [[partial(_sharing, numbered(level, own)) for level in levels]] for own in sampling.crossed.values()
    ]
    partitions = [blocks, *crossed, *(list(_bands(axis.points, levels)) for axis in sampling.axes)]
    # The products of a column of ones count the pairs.
    found = [
        (_squares(own), [_class_sums(bands, own) for bands in partitions])
        for own in chain([np.ones((sites, 1))], scores)
    ]
    variances = np.concatenate([squares for squares, _ in found[1:]]) / sites + TINY
    of_blocks, *finer = (np.concatenate(own, axis=2) for own in zip(*(sums for _, sums in found), strict=True))
    # A crossed grouping has one band, of the pairs that share it. The others are the rest of each class of blocks.
    finer[: len(crossed)] = [np.concatenate([own, of_blocks - own]) for own in finer[: len(crossed)]]
    base = _inflation(of_blocks, variances, sites)
    total = 1 + base + sum(_inflation(own, variances, sites) - base for own in finer)
    # Sites that are less alike than strangers are more likely chance than a reason for confidence.
    return np.asarray(total[above_diagonal(len(variances))].clip(1))


def _class_sums(bands: Bands, values: Floats) -> Floats:
    """Bands by levels by columns: the products of the pairs that share that level's block, and no block inside it."""
    # Innermost of all, each site shares the first band with itself.
    sharing = [[*(products(values) for products in band), _squares(values) * (k == 0)] for k, band in enumerate(bands)]
    return -np.diff(sharing, axis=1)


def _inflation(sums: Floats, variances: Floats, sites: int) -> Floats:
    """Species by species: the sum over classes of (n_c / n) r_jc r_kc. The first column of `sums` is n_c."""
    classes = sums[sums[..., 0] > 0.5]
    loadings = classes[:, 1:] / variances / np.sqrt(classes[:, :1] * sites)
    return np.asarray(loadings.T @ loadings)


def _squares(values: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", values, values, dtype=float))


def _totals(groups: Integers, values: Floats) -> Floats:
    from scipy.sparse import csc_array

    members = csc_array((np.ones(len(groups), values.dtype), groups, np.arange(len(groups) + 1)))
    return np.asarray(members @ values, dtype=float)


def _sharing(groups: Integers, values: Floats) -> Floats:
    return np.asarray((_totals(groups, values) ** 2).sum(axis=0))


def _bands(points: Floats, levels: list[Integers]) -> Iterator[list[Products]]:
    """From the nearest neighbours outwards: for each level, the pairs that share a block and lie in the band."""
    from scipy.sparse import coo_array
    from scipy.spatial import KDTree

    points = points - points.min(axis=0)
    places = points[first_of(alike_rows(points))]
    # A fifth more than the usual gap keeps the bands' edges off the distances of a regular grid.
    nearest, extent = (
        1.2 * np.median(np.asarray(KDTree(places).query(places, 2)[0])[:, 1]),
        np.linalg.norm(points.max(axis=0)),
    )
    edges = nearest * GROWTH ** np.arange(int(np.log(1 + 2 * extent / nearest) / np.log(GROWTH)) + 2)
    if len(places) < len(points):
        # Sites of one day, or one place, may share far more than the nearest others do.
        edges = np.append(nearest / CELLS, edges)

    def within(cells: Integers, links: coo_array, own: bool, values: Floats) -> Floats:
        totals = _totals(cells, values)
        return np.asarray((totals * (2 * (links @ totals) + own * totals)).sum(axis=0))

    for inner, outer in pairwise([0, *edges]):
        grid = (points * CELLS / outer).round(3).round()
        band: list[Products] = []
        for level in levels:
            cells = numbered(level, alike_rows(grid))
            centres = np.column_stack([grid, 2 * CELLS * level])[first_of(cells)]
            near = KDTree(centres).query_pairs(CELLS + 1e-6, output_type="ndarray")
            near = near[
                np.linalg.norm(centres[near[:, 0]] - centres[near[:, 1]], axis=1) > CELLS * inner / outer + 1e-6
            ]
            links = coo_array((np.ones(len(near)), tuple(near.T)), shape=(count(cells),) * 2)
            band.append(partial(within, cells, links, not inner))
        yield band
