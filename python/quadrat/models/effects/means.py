"""Marginal means and response curves, on the data's scale."""

import numpy as np
import pandas as pd

from quadrat.base.arrays import Floats
from quadrat.base.multiplicity import NORMAL_975
from quadrat.base.runtime import Task
from quadrat.families.family import Shapes
from quadrat.models.effects.borrowing import Borrowed
from quadrat.models.effects.contrasts import ENDS, lent_widening
from quadrat.models.effects.questions import Asked
from quadrat.models.intervals import combination_intervals, determined_for
from quadrat.models.model import Model
from quadrat.models.solver import Cells

WIDEST = 20.0
"""On the link's scale. An interval this wide spans a factor of 500 million."""


def typical_offset(model: Model) -> float:
    return float(model.responses.offset[0, model.seen].mean())


def combinations_of(model: Model, asked: Asked) -> Floats:
    """The rows that are determined, each with the offset at which its mean is given."""
    rows = asked.rows[asked.known]
    return np.column_stack([rows, np.full(len(rows), typical_offset(model))])


def mean_table(model: Model, borrowed: Borrowed | None, asked: Asked, task: Task) -> pd.DataFrame:
    """A mean is the borrowed fit's where the species' own is infinite, or its interval says nothing."""
    species, known, rows = model.counts.columns, asked.known, combinations_of(model, asked)
    ends, pooled = np.full((3, len(species), len(known)), np.nan), np.zeros((len(species), len(known)), dtype=bool)

    def means(eta: Floats, shapes: Shapes) -> Floats:
        cells = (Cells(model.family, own + typical_offset(model), np.ones(len(rows)), shapes) for own in eta)
        return model.family.decoded(np.array([own.means(task) for own in cells]))

    if borrowed and known.any():
        found = combination_intervals(model, rows, asked.terms[known], task.threads, profiles=False)
        own, used = means(np.array([found[name] for name in ENDS]), model.reported.shapes), borrowed.used
        ratio, stretch = lent_widening({name: each[used] for name, each in found.items()})
        reach = NORMAL_975 * stretch * np.sqrt(borrowed.errors.variance * ratio)
        lent = means(borrowed.errors.estimate + np.multiply.outer([0, -1, 1], np.nan_to_num(reach)), borrowed.at.shapes)
        lent[1:, np.isnan(reach)] = np.nan
        widest = WIDEST if model.family.link != "identity" else np.inf
        lacking = ~(found["upper"] - found["lower"] < widest) & used[:, None] & determined_for(model, rows[:, :-1])
        own[:, lacking] = lent[:, lacking[used]]
        ends[..., known], pooled[:, known] = own, lacking
    columns = dict(zip(ENDS, ends.mT.reshape(3, -1), strict=True))
    return asked.for_each(species).assign(**columns, pooled=pooled.T.ravel())
