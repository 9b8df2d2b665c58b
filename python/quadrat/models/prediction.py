"""Each species' mean at a set of sites, with its interval."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from quadrat.base.arrays import Floats
from quadrat.base.errors import QuadratError
from quadrat.base.inputs import aligned
from quadrat.base.multiplicity import NORMAL_975
from quadrat.base.runtime import Task
from quadrat.models.constants import site_constants
from quadrat.models.estimable import determined_sites
from quadrat.models.intervals import combination_intervals
from quadrat.models.mixed import Mixed, given_groups, laplace_of
from quadrat.models.solver import Cells, derivatives

if TYPE_CHECKING:
    from quadrat.models.model import Model


def prediction_table(model: "Model", sites: pd.DataFrame | None, threads: int | None) -> pd.DataFrame:
    own = sites is None
    own_totals = model.depths if own else None
    # Where nothing was found, a site's own total is unknown.
    depths = np.where(model.seen, own_totals.effects, np.nan) if own_totals else 0
    sites = model.sites if sites is None else aligned(sites, getattr(sites, "index", model.counts.index))
    if not len(sites):
        raise QuadratError("There are no sites to predict at.")
    family, task = model.family, model.task("Predicting", threads)
    offset, trials = site_constants(model.settings, family.link, sites, model.sites)
    if own and model.cell_trials is not None:
        trials = model.responses.trials
    offset += np.where(determined_sites(model.design, sites), depths, np.nan)
    rows = np.column_stack([model.design.at(sites), np.nan_to_num(offset[0]) * family.interval_needs_offset])
    distinct, inverse = np.unique(rows, axis=0, return_inverse=True)
    found, species = combination_intervals(model, distinct, np.full(len(distinct), -1), threads), model.counts.columns
    table = {"site": sites.index.repeat(len(species)), "species": np.tile(species, len(sites))}
    ends = {name: found[name][:, inverse] for name in ("estimate", "lower", "upper")}
    if model.mixed:
        ends = _in_their_groups(model, model.mixed, sites, ends, found["plain_error"][:, inverse], task)
    if own_totals:
        ends = _with_depth_errors(model, ends, task)
    for name, end in ends.items():
        table[name] = Cells(family, end + offset, trials, model.reported.shapes).means(task).T.ravel()
    return pd.DataFrame(table)


def _in_their_groups(
    model: "Model", mixed: Mixed, sites: pd.DataFrame, typical: dict[str, Floats], error: Floats, task: Task
) -> dict[str, Floats]:
    """From the ends for a typical group, and the `error` that they are multiples of."""
    if not (used := mixed.usable(model)).any():
        return typical
    nothing, plain = model.design.matrix[:0], mixed.without_groups(model.fits)
    laplace = laplace_of(model, task, used, others=sites)
    found = laplace.errors(mixed.parameters.of(used), nothing, plain.of(used), first_site=len(model.sites))
    finite = error[used] > 0
    centre = np.where(finite, typical["estimate"][used], 0)
    stretch = np.where(finite, np.sqrt(found.site_variances) / error[used], 1)
    ends = {name: end.copy() for name, end in typical.items()}
    for end in ends.values():
        end[used] = centre + found.site_effects + (end[used] - centre) * stretch
    return ends


def _with_depth_errors(model: "Model", ends: dict[str, Floats], task: Task) -> dict[str, Floats]:
    """A fitted site's total is estimated too, from the information that all species have there."""
    # A site's weight says how many it stands for, and not how well its own total is known.
    unweighted = model.responses._replace(weights=None)
    information = derivatives(task, unweighted, given_groups(model).cells()).weight[model.informative].sum(axis=0)
    square = NORMAL_975**2 / np.where(information > 0, information, np.nan)
    finite = np.isfinite(ends["estimate"])
    centre, wider = np.where(finite, ends["estimate"], 0), dict(ends)
    for name, sign in (("lower", -1), ("upper", 1)):
        wider[name] = np.where(finite, centre + sign * np.sqrt((ends[name] - centre) ** 2 + square), ends[name])
    return wider
