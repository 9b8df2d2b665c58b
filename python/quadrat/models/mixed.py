"""Each species' model with the formula's random effects, by Laplace's approximation."""

from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from quadrat.base.algebra import count
from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.base.errors import QuadratError
from quadrat.base.runtime import Task
from quadrat.base.seeds import Key
from quadrat.design.formula.random import Random, random_effects
from quadrat.families.family import TINY
from quadrat.models.laplace import Laplace, Parameters, Prior, Problem
from quadrat.models.solver import Fits, Responses

if TYPE_CHECKING:
    from quadrat.models.model import Model

START, FAR_START = 0.7, 1.5
"""The standard deviations, in the link's own unit, from which the searches begin."""
FEW = 15
"""A species with fewer values than this beyond its coefficients gets all the starts."""
GAIN = 1e-6
"""Random effects that add less to the log-likelihood are zero."""


class Mixed(NamedTuple):
    fits: Fits
    roots: Floats
    effects: Floats
    """Species by sites: the likeliest random part of the linear predictor."""

    @property
    def parameters(self) -> Parameters:
        return Parameters(self.fits.coefficients, self.fits.shapes, self.roots)

    def without_groups(self, plain: Fits) -> Parameters:
        return Parameters(plain.coefficients, plain.shapes, 0 * self.roots)

    def usable(self, model: "Model") -> Flags:
        """The species whose fit can give errors, draws and predictions."""
        return model.informative & self.fits.converged


def diagonal(random: list[Random]) -> Flags:
    """Which entries of the roots lie on a diagonal."""
    return np.array([a == b for part in random for a in range(len(part.labels)) for b in range(a + 1)], dtype=bool)


def laplace_of(
    model: "Model",
    task: Task,
    species: Flags | Integers,
    prior: Prior | None = None,
    others: pd.DataFrame | None = None,
) -> Laplace:
    """`others` are further sites, which have no values."""
    responses, design, random = model.responses.of(species), model.design.matrix, model.random
    if others is not None:
        design, random = np.vstack([design, model.design.at(others)]), random_effects(model.design, others)
        responses = responses.extended(len(others))
    unit = model.family.units(model.fits.shapes.of(species))[:, None]
    return Laplace(task, Problem(responses, design, random, prior), unit)


def check_random(model: "Model") -> None:
    """Refuse what cannot be fitted, without fitting it."""
    model.stated.refuse_draw(
        "A model with random effects", "Take them out of the formula, and name the primary units in `blocks`."
    )
    family, sites = model.family, len(model.sites)
    if family.values == "continuous" or family.is_saturated(model.responses.trials):
        for name in (part.name for part in model.random if count(part.group) == sites):
            raise QuadratError(
                f"Each '{name}' has only one site, so the {family.title} family cannot tell its effect from the site's "
                "own error. Take it out of the formula."
            )
    nothing = Responses(family, np.zeros((0, sites)), np.zeros((1, sites)), np.ones(sites))
    problem = Problem(nothing, model.design.matrix, model.random, None)
    Laplace(model.task("Checking"), problem, np.ones((0, 1))).check()


def has_variances(model: "Model") -> Flags:
    """The species whose values leave something to share out between the groups and the dispersion."""
    return model.informative & ((model.spare_sites[1] > 0) | (not model.family.estimates_spread))


def fit_mixed(model: "Model") -> Mixed:
    """The plain fit is the mixed one with no variance, and is exact. It stands unless a search does better."""
    plain, family, used = model.fits, model.family, has_variances(model)
    entries, task = diagonal(model.random), model.task("Fitting random effects")
    roots = np.zeros((len(used), len(entries)))
    mixed = Mixed(deepcopy(plain), roots, np.zeros(model.responses.values.shape))
    # A few values can be put down to the dispersion or to any of the groups, and the likelihood has a peak for each.
    groups = np.repeat([count(part.group) for part in model.random], [part.entries for part in model.random])
    few = family.estimates_spread & (family.shows_spread(model.responses.values).sum(axis=1) < FEW + plain.rank)
    finest = np.where(groups == groups.max(), 2 * FAR_START, START / 2)
    starts = [
        (used, START * np.ones(len(groups)), 1 / 2),
        (used & few, FAR_START * np.ones(len(groups)), 1 / 8),
        (used & few, finest, 1 / 8),
    ]
    species = np.concatenate([np.flatnonzero(who) for who, *_ in starts])
    if not len(species):
        return mixed
    sizes = [who.sum() for who, *_ in starts]
    deviations, left = (np.repeat([start[k] for start in starts], sizes, axis=0) for k in (1, 2))
    laplace, shapes = laplace_of(model, task, species), family.beside_random_effects(plain.shapes.of(species), left)
    found = laplace.fit(Parameters(plain.coefficients[species], shapes, deviations * laplace.unit * entries))
    # Each species' best search, among those that converged if any did.
    order = np.lexsort([-found.log_likelihood, ~found.converged, species])
    best = order[np.unique(species[order], return_index=True)[1]]
    mixed.fits.converged[used] = found.converged[best]
    best = best[found.log_likelihood[best] > plain.log_likelihood[used] + GAIN]
    fields = {"coefficients": found.at.coefficients, "log_likelihood": found.log_likelihood}
    for name, values in (fields | found.at.shapes._asdict()).items():
        getattr(mixed.fits, name)[species[best]] = values[best]
    mixed.roots[species[best]], mixed.effects[species[best]] = found.at.roots[best], found.effects[best]
    return mixed


def given_groups(model: "Model", key: Key | None = None) -> "Model":
    """The model without random effects that has the groups' effects in its offset: the likeliest, or a draw.

    Under the model, one draw from their posterior is as good as the true effects, so its residuals are independent.
    """
    if (mixed := model.mixed) is None:
        return model
    effects, used = mixed.effects.copy(), mixed.usable(model)
    if key and used.any():
        effects[used] = laplace_of(model, model.task("Drawing"), used).draw(mixed.parameters.of(used), key)
    return replace(model, design=model.design.fixed, responses=model.responses.shifted(effects), known=mixed.fits)


def variance_table(model: "Model") -> pd.DataFrame:
    species, names, deviations, correlations = model.counts.columns, [], [], []
    if mixed := model.mixed:
        known = has_variances(model) & mixed.fits.converged
        ends = np.cumsum([part.entries for part in model.random])
        for part, entries in zip(model.random, np.split(mixed.roots, ends[:-1], axis=1), strict=True):
            root = np.zeros((len(species), *part.recipe.shape))
            root[:, *np.tril_indices(len(part.labels))] = np.where(known[:, None], entries, np.nan)
            root = part.recipe @ root
            deviation = np.linalg.norm(root, axis=2)
            product = deviation * deviation[:, :1]
            correlation = np.where(product > 0, (root @ root[:, 0, :, None])[..., 0] / (product + TINY), np.nan)
            correlation[:, 0] = np.nan
            names += [(part.name, label) for label in part.labels]
            deviations += list(deviation.T)
            correlations += list(correlation.T.clip(-1, 1))
    return pd.DataFrame(
        {
            "species": species.repeat(len(names)),
            "group": [group for group, _ in names] * len(species),
            "term": [term for _, term in names] * len(species),
            "sd": np.ravel(deviations, order="F"),
            "correlation": np.ravel(correlations, order="F"),
        }
    )
