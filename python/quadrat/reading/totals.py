"""Rows and columns of totals, known by their label or by their arithmetic."""

from collections.abc import Sequence

import numpy as np

from quadrat.arrays import Flags
from quadrat.reading import names
from quadrat.reading.notes import Question
from quadrat.reading.table import Table
from quadrat.reading.values import Values

_DEPTH = 3
"""How many lines from the edge an unlabelled total is looked for."""


def labelled(table: Table, labels: Sequence[str]) -> Flags:
    if table.settings.totals is None:
        return np.array([names.is_total(label) for label in labels], dtype=bool)
    stated = {names.folded(label) for label in table.settings.totals}
    return np.array([names.folded(label) in stated for label in labels], dtype=bool)


def without_last_totals(table: Table) -> Table:
    """Drop the rows at the foot of a table that open with a label such as `Total`, found nowhere above."""
    end = len(table)
    labels: list[str] = []
    while end > 1 and len(labels) < _DEPTH:
        texts = table.words.spelt(table.cells[end - 1])
        column = next((at for at, text in enumerate(texts) if text and not text[-1].isdigit()), 0)
        if not labelled(table, [texts[column]])[0] or table.glance(column).count(texts[column]) > 1:
            break
        end -= 1
        labels.append(texts[column])
    table.note("left out", "rows of totals", labels)
    return table.with_rows(np.arange(end)) if labels else table


def by_arithmetic(table: Table, values: Values, labels: Sequence[str]) -> Flags:
    """The rows at either end that hold the sum or richness of the rest, with any beyond them."""
    found = np.zeros(len(values), bool)
    if table.settings.totals is not None:
        return found
    for lines in (np.arange(len(values))[::-1], np.arange(len(values))):
        lines = lines[~found[lines]]
        for depth in range(min(_DEPTH, len(lines) - 3), 0, -1):
            inner = lines[depth:]
            # Columns enough to judge by keep this quick on a large table.
            step = max(1, values.shape[1] // 40)
            rest = np.nan_to_num(values[inner.min() : inner.max() + 1, ::step])
            line = np.nan_to_num(values[lines[depth - 1], ::step].astype(float))
            richness = np.count_nonzero(rest, axis=0)
            if (richness > 1).sum() < 3:
                continue
            sums = rest.sum(axis=0, dtype=float)
            error = min(np.abs(line - made).sum() / max(np.abs(made).sum(), 1e-300) for made in (sums, richness))
            suspects = [labels[position] for position in lines[:depth]]
            if error < 1e-3 and ((richness > 1).sum() >= 6 or len(labels[lines[depth - 1]]) < 2):
                found[lines[:depth]] = True
                break
            if error < 0.03:
                answers = {"if so": {"totals": suspects}, "if not": {"totals": []}}
                cause = f"{table.source}: '{suspects[-1]}' looks like the total of the others."
                raise Question(cause, table.section, answers)
    return found
