"""Rows and columns of totals, known by their label or by their arithmetic."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from quadrat.base.arrays import Flags
from quadrat.reading import names
from quadrat.reading.layouts.table import Table
from quadrat.reading.layouts.values import Values
from quadrat.reading.notes import Question

_DEPTH = 3
"""How many lines from the edge an unlabelled total is looked for."""


def labelled(table: Table, labels: list[str]) -> Flags:
    if table.settings.totals is None:
        return np.array(names.are_totals(labels), dtype=bool)
    stated = {names.folded(label) for label in table.settings.totals}
    return np.array([names.folded(label) in stated for label in labels], dtype=bool)


def others(table: Table, labels: list[str], what: str) -> Flags:
    """Which of these rows or columns are not labelled as totals. Those that are, are noted as left out."""
    summed = labelled(table, labels)
    table.note("left out", f"{what} of totals", np.compress(summed, labels).tolist() if summed.any() else [])
    return ~summed


def question(table: Table, cause: str, doubtful: list[str]) -> Question:
    """`totals` replaces what is found by label or arithmetic, so either answer lists those that are not in doubt."""
    gone = [note for note in table.notes.entries if note.source == table.source and note.action == "left out"]
    found = [item for note in gone if "totals" in note.text for item in note.items]
    known = [
        name
        for name in dict.fromkeys([*found, *compress(table.columns, labelled(table, table.columns))])
        if name not in doubtful
    ]
    answers = {"if so": {"totals": known + doubtful}, "if not": {"totals": known}}
    return Question(f"{table.source}: {cause}", table.section, answers)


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
    stated = table.settings.totals
    if stated == []:
        return found
    # Columns enough to judge by keep this quick on a large table.
    values = values[:, :: max(1, values.shape[1] // 40, values.size // 2_000_000)]
    values = np.nan_to_num(values) if values.dtype.kind == "f" else values
    all_sums, all_richness = values.sum(axis=0, dtype=float), np.count_nonzero(values, axis=0)
    for lines in (np.arange(len(values))[::-1], np.arange(len(values))):
        lines = lines[~found[lines]]
        for depth in range(min(_DEPTH, len(lines) - 3), 0, -1):
            outer, line = values[[*lines[:depth], *np.flatnonzero(found)]], values[lines[depth - 1]]
            sums, richness = all_sums - outer.sum(axis=0, dtype=float), all_richness - np.count_nonzero(outer, axis=0)
            if (telling := richness > 1).sum() < 3:
                continue
            errors = [np.abs(line - made)[telling] / np.abs(made[telling]).clip(1e-9) for made in (sums, richness)]
            # Exact is to a spreadsheet's rounding. Near allows for entries that were corrected after the adding.
            exact, near = (max((error < most).mean() for error in errors) for most in (1e-3, 0.05))
            suspects = [labels[position] for position in lines[:depth]]
            if stated:
                if near >= 0.8 and not labelled(table, suspects[-1:])[0]:
                    text = "kept, as `totals` does not list it, though it looks like the total of the others"
                    table.note("interpreted", text, suspects[-1:], caution=True)
            elif exact >= 0.9 and telling.sum() >= 6:  # So many matches are no chance; fewer only raise a question.
                found[lines[:depth]] = True
                break
            elif near >= 0.8:
                raise question(table, f"'{suspects[-1]}' looks like the total of the others.", suspects)
    return found
