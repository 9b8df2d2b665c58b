"""What entries stand for: the user's `codes`, and the questions that they answer."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.base.errors import listing
from quadrat.config.survey import Codes
from quadrat.reading import names
from quadrat.reading.formats.grid import looked_up
from quadrat.reading.formats.words import ABSENT, NUMBER, PRESENT, STORED, Words, classify
from quadrat.reading.layouts.table import Table
from quadrat.reading.notes import Question

NON_ANSWERS = (7, 8, 9, 77, 88, 97, 98, 99, 777, 888, 997, 998, 999, 7777, 8888, 9998, 9999, 77777, 99999)
"""The numbers that questionnaires usually give to `refused`, `not asked` and `don't know`."""
_TRACES = {"r": 0.1, "+": 0.5, "tr": 0.1, "trace": 0.1}
_DENIAL = re.compile(rf"(?:not|never|none|{'|'.join(ABSENT)})\b|un|neg", re.IGNORECASE)
_NO_ANSWER = re.compile(r"refus|know|missing|applic|answer|asked|skip|unsure|not sure|^dk$", re.IGNORECASE)


def recoded(table: Table, codes: Codes, columns: Sequence[int]) -> Table:
    """With the codes of single columns put in, and then the general ones in `columns`."""
    steps: list[tuple[list[int], Mapping[str, Any]]] = [
        ([at], own) for key, own in codes.items() if isinstance(own, dict) for at in table.columns_named([key], "codes")
    ]
    if general := {code: value for code, value in codes.items() if not isinstance(value, dict)}:
        labelled = {at for at in columns if table.variable(at).levels}
        steps += [([at], general) for at in labelled] + [([at for at in columns if at not in labelled], general)]
    if not steps:
        return table
    known, entries = len(table.words.kind), list(dict.fromkeys(value for _, own in steps for value in own.values()))
    cells = table.cells.astype(np.min_scalar_type(known + len(entries)), order="F")
    for places, own in filter(lambda step: step[0], steps):
        used = table.with_columns(places).used_words()
        used = np.setdiff1d(used[used < table.words.stated], list(table.grid.unusable), assume_unique=True)
        becomes = np.arange(known + len(entries), dtype=cells.dtype)
        texts = np.array(names.all_folded(names.all_tidy(table.words.spelt(used))), dtype=object)
        labels = {code: label for label, code in table.variable(places[0]).levels.items()}
        # A code that is spelt just as the entry comes last, and so outweighs one that only equals it as a number.
        for code in filter(re.compile(r"-?\d+(\.\d+)?").fullmatch, own):
            becomes[used[table.words.by_point[used] == float(code)]] = known + entries.index(own[code])
        for code, value in own.items():
            becomes[used[texts == names.folded(names.tidy(labels.get(code, code)))]] = known + entries.index(value)
        cells[:, places] = looked_up(becomes, cells[:, places])
    spelt = ["NA" if entry == "missing" else f"{entry}".removesuffix(".0") + STORED for entry in entries]
    words = Words.joined([table.words, classify(pa.array(spelt, pa.large_string()))])
    grid = replace(table.grid, words=replace(words, stated=min(known, table.words.stated)))
    return replace(table, grid=grid, cells=cells)


def likely_meanings(table: Table, entries: Sequence[str]) -> dict[str, Any]:
    """What text among numbers most likely stands for. Only what tells nothing of the amount is missing."""
    meanings: dict[str, Any] = {}
    scales = [
        {
            label.lower(): int(code)
            for label, code in levels.items()
            if not _NO_ANSWER.search(label) and code.isdecimal()
        }
        for levels in (table.variable(at).levels for at in range(len(table.columns)))
        if not {"yes", "no"} <= set(map(str.lower, levels))
    ]
    # Two answers are presences, however they are numbered, unless they only label the ends of a scale.
    pairs = all(len(own) == 2 and np.ptp([*own.values()]) == 1 for own in scales if own)
    for own in scales:
        meanings |= (
            dict(zip(sorted(own, key=lambda label: not _DENIAL.match(label)), (0, 1), strict=False)) if pairs else own
        )
    meanings |= dict.fromkeys(ABSENT, 0) | dict.fromkeys({*PRESENT} - {*"x*+\N{MULTIPLICATION SIGN}"}, 1) | _TRACES
    below = {entry: re.fullmatch(r"< ?(\d*\.?\d+)", entry.replace(",", ".")) for entry in entries}
    return {entry: float(hit[1]) / 2 if hit else meanings.get(entry.lower(), "missing") for entry, hit in below.items()}


def non_answers(values: Floats, uses: Integers) -> list[int]:
    """The few numbers such as 9 or 99 that stand apart above a scale, or far above any amounts."""
    seen, inverse = np.unique(values[~np.isnan(values)], return_inverse=True)
    uses = np.bincount(inverse, uses[~np.isnan(values)])
    top = np.flatnonzero(~np.isin(seen, NON_ANSWERS)).max(initial=0)
    while top + 1 < len(seen) and seen[top + 1] == seen[top] + 1:
        top += 1
    if top + 1 >= len(seen) or top == 0 or uses[top + 1 :].sum() > 0.2 * uses.sum():
        return []
    # A scale stops short, where counts thin out.
    scale = seen[0] in (0, 1) and seen[top] - seen[0] == top and uses[top] >= 5
    return [int(code) for code in seen[top + 1 :]] if scale or seen[top + 1] >= max(999, 5 * seen[top]) else []


def for_columns(table: Table, codes: Codes, meanings: Mapping[Any, Any]) -> dict[str, Any]:
    """The setting that gives entries these meanings in the table's columns alone."""
    own = {name: given for name, given in codes.items() if isinstance(given, dict)}
    return {"codes": {name: {**own.get(name, {}), **meanings} for name in table.columns}}


def yes_or_no(table: Table) -> Flags:
    """The columns of answers: 1 and 2 with no zero, or labelled yes and no."""
    values = table.words.by_point[table.sample]
    coded = (np.isnan(values) | np.isin(values, (1, 2, *NON_ANSWERS))).all(axis=0)
    coded &= 2 * np.isin(values, (1, 2)).sum(axis=0) > (table.words.kind[table.sample] >= NUMBER).sum(axis=0)
    labelled = [{"yes", "no"} <= set(map(str.lower, table.variable(at).levels)) for at in range(len(coded))]
    return np.asarray(coded | labelled)


def confirm_amounts(block: Table, used: Integers, amounts: Floats) -> None:
    """Ask where the numbers may be a questionnaire's codes."""
    values = amounts[np.searchsorted(used, block.sample)]
    twos = (values == 2) & (block.sample < block.words.stated)
    answered = yes_or_no(block) & ~np.isnan(values).all(axis=0)
    # Among other counts, a sparse column of ones and twos is a rare species.
    asked = answered if (answered | np.isnan(values).all(axis=0)).all() else answered & (np.mean(values > 0, 0) > 0.5)
    # A labelled column may be numbered the other way round.
    asked &= [not block.variable(at).levels for at in range(len(asked))]
    if twos[:, asked].sum() >= 5:
        part = block if asked.sum() == (~np.isnan(values)).any(axis=0).sum() else block.with_columns(asked.nonzero()[0])
        seen = block.words.by_point[part.used_words()]
        gaps = {code: "missing" for code in NON_ANSWERS if code in seen}
        cause = f"{block.source}: {listing(part.columns)} have 1 and 2 but no 0, as coded answers do."
        readings = {"if 1 is yes and 2 is no": {1: 1, 2: 0} | gaps, "if 2 is yes and 1 is no": {1: 0, 2: 1} | gaps}
        readings["if they are amounts"] = {code: code for code in (1, 2, *gaps)}
    elif np.fmax.reduce(amounts) in NON_ANSWERS:
        uses = np.bincount(block.sample.ravel().astype(np.intp), minlength=len(block.words.kind))[used]
        codes, part = non_answers(amounts, uses), block
        if not (odd := np.isin(amounts, codes) & (used < block.words.stated)).any():
            return
        cause = "{}: {} stands apart from the other values.".format(*block.first(used[odd]))
        readings = {"if there was no answer": dict.fromkeys(codes, "missing"), "if not": {code: code for code in codes}}
    else:
        return
    answers = {
        meaning: {"codes": own} if part is block else for_columns(part, block.settings.codes, own)
        for meaning, own in readings.items()
    }
    raise Question(cause, block.section, answers)
