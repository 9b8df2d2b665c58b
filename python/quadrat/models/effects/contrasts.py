"""The tables of contrasts: each species' alone, pooled, and the community's."""

import numpy as np
import pandas as pd

from quadrat.base.algebra import count
from quadrat.base.arrays import Floats
from quadrat.base.multiplicity import NORMAL_975
from quadrat.base.runtime import Task
from quadrat.design.guard import GUARDED_SPECIES
from quadrat.families.family import TINY
from quadrat.models.copula import MOST_SHARED
from quadrat.models.design_effects import Sandwich
from quadrat.models.effects import pooling
from quadrat.models.effects.borrowing import BORROWED, Borrowed, moderated
from quadrat.models.effects.questions import Asked
from quadrat.models.intervals import combination_intervals, determined_for
from quadrat.models.mixed import given_groups
from quadrat.models.model import Model
from quadrat.models.solver import derivatives
from quadrat.models.widening import in_basis, term_replicates

FEWEST_SPECIES = 3
"""For a community's mean and spread."""
ENDS = ("estimate", "lower", "upper")


def lent_widening(found: dict[str, Floats]) -> tuple[Floats, Floats]:
    """The factor on each variance that the sampling calls for, as a rare species may borrow it; and Student's t for
    that variance over the normal's."""
    from scipy.special import stdtrit

    known = np.isfinite(found["std_error"])
    freedom = np.where(known, found["freedom"], 0)
    # A variance that rests on two pieces or fewer is so erratic that its inverse has no mean.
    most = np.fmax.reduce(found["freedom"], axis=0)
    least = np.minimum(2, most / 2)
    ratio = np.nan_to_num(moderated(np.where(freedom > least, found["ratio"], np.nan), freedom - least), nan=1)
    # Nothing can be lent that no species has. Where nothing is replicated, there is no interval.
    lent = np.minimum(BORROWED, most) * (len(known) > 1)
    return ratio, np.asarray(stdtrit(np.where(freedom + lent == 0, most, freedom + lent), 0.975) / NORMAL_975)


def _shared_errors(
    model: Model, borrowed: Borrowed, asked: Asked, weights: Floats, task: Task
) -> tuple[Floats, Floats]:
    """For each contrast, the mean correlation between two species' errors, and Student's t for it over the normal's.

    A rich site is rich for all species. Their errors then do not cancel in the community's mean.
    """
    from scipy.special import stdtrit

    observed, correlation, reach = model.observed, np.zeros(len(asked.rows)), np.ones(len(asked.rows))
    chosen = np.argsort(-weights.sum(axis=1), kind="stable")[:GUARDED_SPECIES]
    species, basis = np.flatnonzero(borrowed.used)[chosen], observed.design.basis
    scores = derivatives(task, model.responses.of(species), given_groups(model).cells().of(species)).score.T[model.seen]
    directions = in_basis(observed.design, asked.rows) @ basis.T
    for wanted, replicates in term_replicates(observed, asked.terms):
        sandwich = Sandwich.of_whitened(replicates, lambda: observed.persistence)
        for k in np.flatnonzero(wanted):
            errors = directions[k, :, None] * scores
            errors = sandwich.pieces(errors) if replicates.axes or count(replicates.unit) < len(errors) else errors
            sizes = np.linalg.norm(errors, axis=0)
            own = np.where(sizes > 1e-6 * sizes.max(), weights[chosen, k], 0)
            together = ((errors @ (own / (sizes + TINY))) ** 2).sum()
            correlation[k] = (together - own @ own) / max(own.sum() ** 2 - own @ own, 1e-9 * own @ own, TINY)
            reach[k] = stdtrit(max(len(errors) - 2, 1), 0.975) / NORMAL_975
    return correlation.clip(0, MOST_SHARED), reach


def _pooled(
    model: Model, borrowed: Borrowed, asked: Asked, found: dict[str, Floats], task: Task
) -> tuple[Floats, Floats]:
    """The `ENDS` by species by contrasts; and by contrasts, those of the community's mean and then of its spread."""
    own = borrowed.likelihoods(asked.rows)
    widened, reaches = lent_widening({name: values[borrowed.used] for name, values in found.items()})
    precision, pull = own.precision / widened, own.pull / widened
    weights = np.sqrt(precision) / (1 + precision * (own.scale * borrowed.deviation.mean()) ** 2)
    correlation, reach = _shared_errors(model, borrowed, asked, weights, task)
    each, whole = np.full((3, *pull.shape), np.nan), np.full((len(asked.rows), 6), np.nan)
    for k in np.flatnonzero(np.isfinite(reaches).all(axis=0)):
        rest, shared = 1 - correlation[k], reach[k] * np.sqrt(correlation[k] / precision[:, k])
        evidence = pooling.Evidence(precision[:, k] / rest, pull[:, k] / rest, shared, own.scale[k])
        mean, spread = pooling.community(evidence, own.leak_of_mean[k])
        each[..., k] = pooling.species(evidence, mean.estimate[0], spread.estimate[0], own.leak[:, k], reaches[:, k])
        whole[k] = np.concatenate([*mean, *spread]) if len(pull) >= FEWEST_SPECIES else np.nan
        task.report(int(k) + 1, len(asked.rows))
    return each * borrowed.unit, whole


def contrast_tables(
    model: Model, borrowed: Borrowed | None, asked: Asked, task: Task
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The species', and the community's."""
    species, known = model.counts.columns, asked.known
    known[known] = determined_for(model, asked.rows[known]).any(axis=0)
    pooled, alone = np.full((2, 3, len(species), len(known)), np.nan)
    whole = np.full((len(known), 6), np.nan)
    if borrowed and known.any():
        some, used = Asked(asked.labels, asked.rows[known], asked.terms[known]), borrowed.used
        found = combination_intervals(model, some.rows, some.terms, task.threads, profiles=False)
        alone[..., known] = [found[name] for name in ENDS]
        pooled[np.ix_(np.arange(3), np.flatnonzero(used), np.flatnonzero(known))], whole[known] = _pooled(
            model, borrowed, some, found, task
        )
    flat = pooled.mT.reshape(3, -1)
    columns = dict(zip(ENDS, flat, strict=True)) | _ratios(model, flat)
    columns |= dict(zip(("unpooled", "unpooled_lower", "unpooled_upper"), alone.mT.reshape(3, -1), strict=True))
    overall = dict(zip(ENDS, whole.T, strict=False)) | _ratios(model, whole.T[:3])
    overall |= dict(zip(("spread", "spread_lower", "spread_upper"), whole.T[3:], strict=True))
    overall |= {"rising": (pooled[1] > 0).sum(axis=0), "falling": (pooled[2] < 0).sum(axis=0)}
    return asked.for_each(species).assign(**columns), asked.labels.assign(**overall)


def _ratios(model: Model, ends: Floats) -> dict[str, Floats]:
    with np.errstate(over="ignore"):
        ratios = np.exp(ends) if model.family.ratio_name else ends * np.nan
    return dict(zip(("ratio", "ratio_lower", "ratio_upper"), ratios, strict=True))
