"""Model-based ordination: a GLM whose extra covariates are latent variables of the sites."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from quadrat._core import glm
from quadrat.base.algebra import serial_algebra
from quadrat.base.arrays import Flags, Floats
from quadrat.base.errors import QuadratError, suggestion
from quadrat.base.inputs import checked
from quadrat.base.multiplicity import LEVEL
from quadrat.base.results import Plot, Result, Summary
from quadrat.base.seeds import key
from quadrat.config.models import FamilyName, Link, OrdinationSettings
from quadrat.families.family import TINY
from quadrat.models.composition import site_effects_of
from quadrat.models.copula import latent_scores
from quadrat.models.model import Model, model_settings, specify
from quadrat.models.solver import fit_species

STARTS = 8
"""One in each of the solver's lanes."""
AS_WELL = 2.0
"""Fits whose bounds on the log-likelihood are this close cannot be told apart."""
SHUFFLES = 99
"""They are the same for every seed, so that the verdict is too."""
MOST_CELLS_SHUFFLED = 200_000
"""Evenly spaced sites stand for a larger table. An axis that they do not show is too weak to read."""
MAX_ROWS = 48_000_000
"""Cells times sigma points. Each takes 136 bytes."""


@dataclass(frozen=True, repr=False, eq=False)
class Ordination(Result):
    sites: pd.DataFrame
    """Mean scores on axes of unit variance, and their standard errors given the species' loadings."""
    species: pd.DataFrame
    """Loadings: the change in a species' linear predictor along each axis."""
    covariance: Floats
    """Sites by axes by axes."""
    shares: Floats
    """Each axis's share of the latent variation."""
    converged: bool
    disagreement: float
    """The furthest that a site lies from its place, in standard deviations, for a start that fits about as well."""
    residuals: Floats
    """Sites by species: the latent scores without the axes."""
    model: Model
    """The model without latent variables."""
    settings: OrdinationSettings

    shown = ("sites", "species")

    @cached_property
    def noise(self) -> Flags:
        """The axes that are no stronger than independent species would give."""
        return _noise(self.residuals, self.settings.axes)

    def summary(self) -> Summary:
        from quadrat.presentation.words.gradients import ordination_summary

        return ordination_summary(self)

    def plot(self, colour: str | None = None) -> Plot:
        """A biplot, with the sites coloured by a column of the site table."""
        from quadrat.presentation.figures.ordination import biplot

        table, name = self.model.sites, colour or self.settings.colour
        if name is not None and name not in table.columns:
            raise QuadratError(f"The site table has no column '{name}' to colour by. {suggestion(name, table.columns)}")
        return biplot(self, None if name is None else table[name])


def ordinate(
    counts: pd.DataFrame,
    sites: pd.DataFrame | None = None,
    axes: int = 2,
    *,
    formula: str = "~ 1",
    site_effects: bool = False,
    colour: str | None = None,
    family: FamilyName = "auto",
    link: Link | None = None,
    offset: str | None = None,
    trials: int | str | pd.DataFrame | None = None,
    seed: int = 1,
    threads: int | None = None,
) -> Ordination:
    """Place the sites on latent axes that explain what `formula` leaves of the species' covariation."""
    settings = checked(OrdinationSettings, axes=axes, formula=formula, site_effects=site_effects, colour=colour)
    margins, table = model_settings(trials, formula=formula, family=family, link=link, offset=offset)
    model = specify(counts, sites, margins, threads, cell_trials=table)
    return ordination_of(model, settings, seed)


def check_ordination(model: Model, axes: int) -> None:
    model.design.formula.refuse_random("The ordination")
    if (cells := model.counts.size) > (most := MAX_ROWS // len(_sigma_points(axes, "link" in model.family.takes))):
        raise QuadratError(
            f"This ordination takes at most {most:,} cells, not {cells:,}. Leave out the rarest species."
        )
    used, design = model.informative, model.design.matrix
    if used.sum() <= axes or len(design) <= design.shape[1] + axes + 1:
        raise QuadratError(f"{len(design)} sites and {used.sum()} species that vary are too few for {axes} axes.")


def ordination_of(model: Model, settings: OrdinationSettings, seed: int) -> Ordination:
    counts, axes, site_effects = model.counts, settings.axes, settings.site_effects
    check_ordination(model, axes)
    rule = _sigma_points(axes, "link" in model.family.takes)
    used, design, task = model.informative, model.design.matrix, model.task("Ordinating")
    responses = model.responses.of(used)
    # The core's priors and steps are on the link scale, so an identity link gets a unit that suits them.
    units = model.family.units(model.fits.shapes.of(used))[:, None]
    unit = float(np.sqrt(np.mean(units**2)))
    responses = responses._replace(values=responses.values / unit, offset=responses.offset / unit)
    shifted = responses.shifted(site_effects_of(task, responses, design)[0]) if site_effects else responses
    residuals = latent_scores(task, shifted, fit_species(task, shifted, design).cells(shifted, design)).T
    found = glm.ordinate(task, responses, design, _starts(residuals, axes, seed), rule, site_effects)

    # Principal axes of the loadings, each pointing towards its strongest species.
    weighted = found["loadings"] / units
    _, spread, rotation = np.linalg.svd(weighted, full_matrices=False)
    rotated = weighted @ rotation.T
    rotation *= np.where(rotated[np.abs(rotated).argmax(axis=0), np.arange(axes)] < 0, -1, 1)[:, None]
    loadings = np.full((len(used), axes), np.nan)
    loadings[used] = unit * found["loadings"] @ rotation.T
    covariance = rotation @ found["covariance"].reshape(-1, axes, axes) @ rotation.T
    errors = np.sqrt(covariance.diagonal(axis1=1, axis2=2))
    site_table = {
        "site": counts.index,
        **_by_axis("axis", found["scores"] @ rotation.T),
        **_by_axis("std_error", errors),
    }
    return Ordination(
        pd.DataFrame(site_table | ({"site_effect": unit * found["site_effect"]} if site_effects else {})),
        pd.DataFrame({"species": counts.columns, **_by_axis("axis", loadings)}),
        covariance,
        spread**2 / max(float((spread**2).sum()), 1e-300),
        found["converged"],
        _disagreement(found["scores"], found["ends"], found["shortfalls"]),
        residuals,
        model,
        settings,
    )


def _sigma_points(axes: int, bounded: bool) -> Floats:
    """Equally weighted points with the mean and variance of a standard normal.

    Two on each axis serve a log or identity link. A probability could become a step that passes between so few,
    so it gets a wider shell around a heavy centre, which has about the normal's fourth moment too.
    """
    if not bounded:
        return np.vstack([np.eye(axes), -np.eye(axes)]) * float(np.sqrt(axes))
    simplex = np.linalg.qr(np.eye(axes + 1)[:, :axes] - 1 / (axes + 1)).Q
    points = np.vstack([simplex, -simplex, np.zeros((round(4 * (axes + 1) / axes), axes))])
    return np.asarray(points * np.sqrt(len(points) / 2))


def _by_axis(prefix: str, values: Floats) -> dict[str, Floats]:
    return {f"{prefix}_{axis + 1}": column for axis, column in enumerate(values.T)}


def _disagreement(best: Floats, ends: Floats, shortfalls: Floats) -> float:
    """Each start is first rotated to match the best."""
    gaps = [0.0]
    for scores in ends[shortfalls < AS_WELL].reshape(-1, *best.shape):
        left, _, right = np.linalg.svd(scores.T @ best)
        gaps.append(float(np.linalg.norm(scores @ left @ right - best, axis=1).max()))
    return max(gaps)


@serial_algebra()
def _noise(residuals: Floats, axes: int) -> Flags:
    """Parallel analysis (Buja and Eyuboglu 1992): principal components beside those with each species shuffled."""
    table = residuals[:: -(-len(residuals) // max(MOST_CELLS_SHUFFLED // residuals.shape[1], 200))]
    table, random = (table - table.mean(axis=0)) / (table.std(axis=0) + TINY), np.random.default_rng(key(0, "axes"))

    def strengths(own: Floats) -> Floats:
        return np.asarray(np.linalg.eigvalsh(own.T @ own if len(own) > own.shape[1] else own @ own.T)[::-1][:axes])

    chance = np.quantile([strengths(random.permuted(table, axis=0)) for _ in range(SHUFFLES)], 1 - LEVEL, axis=0)
    return np.logical_or.accumulate(strengths(table) <= chance)


def _starts(residuals: Floats, axes: int, seed: int) -> Floats:
    """The leading principal components of the residuals, and ever freer mixtures of them with the next ones."""
    components = np.linalg.svd(residuals - residuals.mean(axis=0), full_matrices=False).U[:, : axes + 3]
    components *= np.where(components[np.abs(components).argmax(axis=0), np.arange(components.shape[1])] < 0, -1, 1)
    random = np.random.default_rng(key(seed, "ordination"))
    shape = (components.shape[1], axes)
    mixtures = [np.eye(*shape) + 0.15 * start * random.normal(size=shape) for start in range(STARTS)]
    return np.hstack([np.linalg.qr(components @ mixture).Q * np.sqrt(len(residuals)) for mixture in mixtures])
