"""From pairwise to partial correlations, by each of the three methods, on plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from quadrat import _core
from quadrat.association.pairs import Estimates, above_diagonal, pairs_among, square
from quadrat.association.partial import neighbourhoods
from quadrat.association.partial.inversion import Step, completed, ebic_glasso, partial_of, shrinkage_for, wald
from quadrat.base.arrays import Flags, Floats
from quadrat.base.errors import QuadratError
from quadrat.base.multiplicity import q_values
from quadrat.base.runtime import Task
from quadrat.config.association import Measure, PartialSettings

MOST_PATH_SPECIES = 1_500
"""A limit on time, which grows with the cube of the species at each of the path's penalties."""
SHORT_LIST, SHORT_SCALE, PEOPLE_PER_ITEM = 19, 50, 5
"""A short questionnaire has at most this many items, or this many ratings, and enough people to resolve them all."""


def check_settings(settings: PartialSettings, species: int) -> None:
    if settings.method != "auto" and settings.hidden not in ("auto", 0):
        raise QuadratError(f"Only method auto sets gradients aside. Remove `hidden`, or the method {settings.method}.")
    if settings.method == "ebic_glasso" and species > MOST_PATH_SPECIES:
        raise QuadratError(
            f"The survey has {species:,} species, and ebic_glasso is limited to {MOST_PATH_SPECIES:,}. "
            "Use method auto, or leave out the rarest with survey.min_sites."
        )


@dataclass(frozen=True)
class Adjustments:
    """What a method had to do on the way."""

    smallest_eigenvalue: float = np.nan
    shrinkage: float = 0.0
    """The share by which every correlation was shrunk."""
    path: Sequence[Step] = ()
    short: bool = False
    """The table was taken for a short questionnaire, which keeps its gradients."""
    rival: int | None = None
    """Another number of gradients that fits about as well, or better."""
    crowded: bool = False
    """Some species had more neighbours than are allowed for."""


@dataclass(frozen=True)
class Edges:
    """Partial correlations of all pairs, with NaN where there is none."""

    columns: dict[str, Floats]
    predictability: Floats
    """The share of each species' latent variance that its neighbours explain."""
    loadings: Floats
    """Species by the gradients that were set aside."""
    adjustments: Adjustments
    selected: Flags = field(default_factory=lambda: np.empty(0, dtype=bool))

    @property
    def weights(self) -> Floats:
        """The matrix of the selected edges."""
        return square(np.where(self.selected, self.columns["estimate"], 0), len(self.loadings), 0)


def edges(
    estimates: Estimates, settings: PartialSettings, measure: Measure, task: Task, like: Edges | None = None
) -> Edges:
    """A resample has as many gradients as the network that it is `like`. Call this inside `serial_algebra`."""
    size, unknown = len(estimates.information), np.isnan(estimates.estimate)
    usable = np.flatnonzero(estimates.paired)
    found = Edges({}, np.empty(0), np.empty((0, 0)), Adjustments())
    if len(usable):
        known = completed(estimates.among(usable), task)
        if settings.method == "auto":
            found = _auto(known, settings, measure, None if like is None else like.loadings[usable], task)
        else:
            found = _inverted(known, settings, task)
    pairs = pairs_among(usable, size)
    columns = {
        name: _placed(found.columns.pop(name, None), pairs, unknown) for name in ("estimate", "lower", "upper", "z")
    }
    predictability, loadings = np.full(size, np.nan), np.zeros((size, found.loadings.shape[1]))
    predictability[usable], loadings[usable] = found.predictability, found.loadings
    if settings.method == "ebic_glasso":
        del columns["z"]
        selected = np.abs(columns["estimate"]) > 0
    else:
        columns["p_value"] = _core.latent.two_sided_p(columns.pop("z"))
        columns["q_value"] = q_values(columns["p_value"])
        selected = columns["q_value"] <= settings.false_discovery_rate
    return Edges(columns, predictability, loadings, found.adjustments, selected)


def _placed(values: Floats | None, pairs: Flags, unknown: Flags) -> Floats:
    if values is None or len(values) < len(pairs):
        some, values = values, np.full(len(pairs), np.nan)
        values[pairs] = np.nan if some is None else some
    values[unknown] = np.nan
    return values


def _auto(estimates: Estimates, settings: PartialSettings, measure: Measure, start: Floats | None, task: Task) -> Edges:
    adjustments, species = Adjustments(), len(estimates.information)
    if start is None:
        searched = neighbourhoods.search(estimates, 0 if settings.hidden == "auto" else settings.hidden, task)
        most = SHORT_SCALE if measure == "polychoric" else SHORT_LIST
        short = settings.hidden == "auto" and species <= min(most, estimates.sites / PEOPLE_PER_ITEM)
        number = settings.hidden if settings.hidden != "auto" else 0 if short else int(searched.costs.argmin())
        loadings = neighbourhoods.all_loadings(estimates, searched.loadings[number])
        adjustments = Adjustments(short=short, rival=searched.rival(number))
    else:
        loadings = neighbourhoods.refitted(estimates, start)
    found = neighbourhoods.network(estimates, loadings, task)
    predictability = (1 - (loadings**2).sum(axis=1)) * (1 - found.pop("unexplained"))
    return Edges(found, predictability, loadings, replace(adjustments, crowded=found.pop("crowded")))


def _inverted(estimates: Estimates, settings: PartialSettings, task: Task) -> Edges:
    """Shrinkage leaves indirect associations in, so a repaired inverse takes the tests of `auto`."""
    size = len(estimates.information)
    shrinkage = shrinkage_for(smallest := float(np.linalg.eigvalsh(square(estimates.estimate, size, 1))[0]))
    correlations, none = square((1 - shrinkage) * estimates.estimate, size, 1), np.empty((size, 0))
    path: list[Step] = []
    if settings.method == "ebic_glasso":
        precision, path = ebic_glasso(correlations, estimates.observations, settings.gamma, task)
    else:
        precision = np.linalg.inv(correlations).astype(float, copy=False)
    columns = {"estimate": (estimate := partial_of(precision)[above_diagonal(size)])}
    if settings.method == "full" and not shrinkage and estimates.observations > size:
        columns = wald(estimates, precision)
    elif settings.method == "full":
        tests = neighbourhoods.network(estimates, none, task)
        columns |= {
            "lower": np.minimum(tests["lower"], estimate),
            "upper": np.maximum(tests["upper"], estimate),
            "z": tests["z"],
        }
    return Edges(columns, (1 - 1 / precision.diagonal()).clip(0), none, Adjustments(smallest, shrinkage, path))
