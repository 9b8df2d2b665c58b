"""The default partial network: shared gradients are set aside, and each pair is tested given its ends' neighbours."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from quadrat import _core
from quadrat.association.pairs import Estimates, square
from quadrat.association.partial.gradients import Gradients, leverages, principal
from quadrat.base.arrays import Floats, Integers
from quadrat.base.errors import QuadratError
from quadrat.base.runtime import Task
from quadrat.config.association import MOST_GRADIENTS

ANCHORS = 300
"""The gradients are found among this many of the best known species. One that most species share shows in them."""


@dataclass(frozen=True, eq=False)
class Search:
    """The fits with no gradient, with one, and so on."""

    loadings: list[Floats]
    """Of the anchors."""
    costs: Floats
    """Their penalised misfits, in units of a gradient's own price."""

    def rival(self, chosen: int) -> int | None:
        """Another number of gradients that fits better, or worse by less than half the price of one."""
        others = np.where(np.arange(len(self.costs)) == chosen, np.inf, self.costs)
        return int(others.argmin()) if others.min() < self.costs[chosen] + 0.5 else None


def anchors_of(estimates: Estimates) -> Integers:
    """All that tie with the last are taken, so that the order of the species does not matter."""
    kept = estimates.kept.round(9)
    return np.flatnonzero((kept > 0) & (kept >= np.sort(kept)[-ANCHORS:][0]))


def threshold(estimates: Estimates) -> float:
    """The squared z that makes a neighbour. Chance gives a species about half of one, however many there are.

    A neighbour that is missed makes false edges, and a false one only costs a little power.
    """
    return float(max(2 * np.log(max(int(np.count_nonzero(estimates.information)), 2) / 2), 2))


def check_gradients(gradients: int, species: int) -> None:
    """With too many gradients, their loadings could fit any correlations."""
    if gradients > (possible := max(int(species - (np.sqrt(8 * species + 1) - 1) / 2), 0)):
        raise QuadratError(f"{species} species can show at most {possible} gradients, not {gradients}. Lower `hidden`.")


def search(estimates: Estimates, least: int, task: Task) -> Search:
    """Add gradients until two in a row have not paid, and there are at least `least`."""
    own = estimates.among(anchors_of(estimates))
    species, every = len(own.information), np.arange(len(own.information))
    check_gradients(least, species)
    # A loading costs 2 log(species), and more when the sites are few: noise then gives the pairs' z values an
    # eigenvalue of 2 sqrt(species) + species / sqrt(sites), and not its first part alone.
    noise = (2 * np.sqrt(species) + species / np.sqrt(own.observations)) ** 2 / 2
    price, gradients = species * (2 * np.log(species) - 2) + noise, Gradients(own, every, every)
    fits = [np.empty((species, 0))]
    costs = [_misfit(own, gradients, fits[0], task) / price]
    while len(fits) <= least or (len(fits) <= min(MOST_GRADIENTS, species // 4) and len(fits) < np.argmin(costs) + 3):
        fits.append(gradients.one_more(fits[-1]))
        # A hub's leaves look like a gradient too. One that the typical species shares is let off by its share.
        shared = np.median(principal(fits[-1]) ** 2, axis=0).sum()
        costs.append(_misfit(own, gradients, fits[-1], task) / price + len(costs) - shared)
    return Search(fits, np.array(costs))


def _misfit(estimates: Estimates, gradients: Gradients, loadings: Floats, task: Task) -> float:
    """The summed squared z of what the gradients and the neighbours' graph leave, with the price of the edges."""
    species, price = len(loadings), threshold(estimates)
    edges = square(network(estimates, loadings, task)["z"], species, 0) ** 2 > price
    left = gradients.correlations + np.eye(species) - loadings @ loadings.T
    scale = np.sqrt(np.outer(left.diagonal(), left.diagonal()))
    try:
        # With no penalty on the edges and a prohibitive one elsewhere, this is the graph's own normal model.
        precision = _core.latent.weighted_glasso(left / scale, np.where(edges, 0.0, 100), task)["precision"]
    except QuadratError:
        return np.inf
    z = gradients.known * (left - np.linalg.inv(precision) * scale) / gradients.errors
    return float(((z**2).sum() + price * edges.sum()) / 2)


def all_loadings(estimates: Estimates, of_anchors: Floats) -> Floats:
    """The other species' are regressed on the anchors'."""
    anchors, loadings = anchors_of(estimates), np.zeros((len(estimates.information), of_anchors.shape[1]))
    loadings[anchors] = of_anchors
    if loadings.size and len(rest := np.setdiff1d(np.flatnonzero(estimates.information), anchors)):
        loadings[rest] = Gradients(estimates, rest, anchors).refined(loadings[rest], of_anchors)
    return principal(loadings)


def refitted(estimates: Estimates, start: Floats) -> Floats:
    """A resample's loadings, from those of the whole survey."""
    if not start.size:
        return start
    anchors = anchors_of(estimates)
    return all_loadings(estimates, Gradients(estimates, anchors, anchors).refined(start[anchors]))


def network(estimates: Estimates, loadings: Floats, task: Task) -> dict[str, Any]:
    leverage = leverages(loadings, estimates.kept, anchors_of(estimates))
    return _core.latent.network(estimates, loadings, leverage, threshold(estimates), task)
