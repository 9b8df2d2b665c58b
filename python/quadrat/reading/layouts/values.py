"""From the cells of the species to numbers: codes, blanks and missing values."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.base.errors import listing
from quadrat.config.survey import SurveySettings
from quadrat.reading.codes import confirm_amounts, likely_meanings
from quadrat.reading.formats.grid import looked_up
from quadrat.reading.formats.limits import within_limit
from quadrat.reading.formats.words import ABSENT, CODE, COVER_SCALES, DASH, MISSING, NUMBER, PRESENT
from quadrat.reading.layouts.table import Table
from quadrat.reading.notes import Answers, Question, counted

Values = NDArray[Any]
Scale = Literal["amounts", "presences", "classes"]
_LARGE, _HUGE = 1_000_000, 50_000_000
"""Numbers of cells from which on memory matters more than room for arithmetic."""


@dataclass(frozen=True)
class Meanings:
    """What the words used in some cells stand for."""

    used: Integers
    values: Floats
    blank: Flags
    scale: Scale


def meanings(block: Table, answers: bool) -> Meanings:
    """`answers` is whether the numbers might be a questionnaire's codes."""
    used, words = block.used_words(), block.words
    block.refuse_unusable(used)
    kind, values = words.kind[used], block.numbers(used)
    numeric = (kind == NUMBER) & (used < words.stated)
    scale: Scale = "amounts"

    if (text := kind >= CODE).any():
        spelt = [entry.lower() for entry in words.spelt(used[text])]
        numbers = set(np.unique(values[~np.isnan(values)]).tolist())
        steps = next(
            (steps for steps in COVER_SCALES if {*spelt, *(f"{n:g}" for n in numbers - {0})} <= {*steps}), None
        )
        if set(spelt) <= {*PRESENT, *ABSENT} and numbers <= ({0} if "+" in spelt else {0, 1}):
            values[text] = [entry in PRESENT for entry in spelt]
            scale = "presences"
            block.note("interpreted", "words for present and absent became 1 and 0", sorted(set(spelt)))
        elif steps:
            rank = {step: number for number, step in enumerate(("0", *steps))}
            present = ~np.isnan(values)
            values[present] = [rank[f"{abs(number):g}"] for number in values[present]]
            values[text] = [rank[entry] for entry in spelt]
            scale = "classes"
            block.note("interpreted", f"the cover codes {' '.join(steps)} became the classes 1 to {len(steps)}")
        else:
            raise _unknown_entries(block, used[text], strange=words.kind[used[text]] > CODE)

    negative = numeric & (values < 0)
    if len(sentinel := np.unique(values[negative])) == 1 and (sentinel[0] <= -9 or (values[numeric] % 1 == 0).all()):
        place, entry = block.first(used[negative])
        readings: Answers = {
            "if it marks a missing value": {"codes": {entry: "missing"}},
            "if it is a value": {"codes": {entry: float(sentinel[0])}},
        }
        raise Question(f"{place}: {entry} is the table's only negative value.", block.section, readings)
    if answers and scale == "amounts":
        confirm_amounts(block, used, values)
    block.note("interpreted", "entries taken as missing", sorted(set(words.spelt(used[kind == MISSING]))))
    return Meanings(used, values, kind <= DASH, scale)


def _unknown_entries(block: Table, unknown: Integers, strange: Flags) -> Question:
    unknown = unknown[strange] if strange.any() else unknown
    place, entry = block.first(unknown)
    entries = list(dict.fromkeys([entry, *block.words.spelt(unknown[:1000])]))
    others = f" Nor are {listing(entries[1:])}." if entries[1:] else ""
    remedy = "Correct the cell, or name the species' columns if this is none."
    answers = {"if that is what is meant": {"codes": likely_meanings(block, entries[:12])}}
    return Question(f"{place}: '{entry}' is not a number.{others} {remedy}", block.section, answers)


def blank_question(block: Table, place: str, cause: str, zero_first: bool) -> Question:
    answers = {"if blanks are absences": {"blank": "zero"}, "if they are unknown": {"blank": "missing"}}
    return Question(f"{place} {cause}", block.section, answers if zero_first else dict(reversed(answers.items())))


def matrix(block: Table, settings: SurveySettings, answers: bool = True) -> tuple[Values, Scale]:
    """The values of a block of sites by species."""
    found = meanings(block, answers)
    values = found.values
    if found.blank.any():
        number = int(np.count_nonzero(looked_up(block.by_word(found.used, found.blank), block.cells)))
        blank = settings.blank or _obvious_blank(block, found, number / block.cells.size)
        block.note("interpreted", f"{counted(number, 'blank cell')} taken as {blank}")
        values[found.blank] = 0 if blank == "zero" else np.nan
    # Absences are commonly this frequent, and lost values seldom.
    if not (values == 0).any() and (block.words.kind[block.sample] == MISSING).mean() > 0.2:
        advice = "many cells are missing and none is zero; if they are absences, add `codes: {NA: 0}`"
        block.note("interpreted", advice, caution=True)
    by_word = block.by_word(found.used, values, compact_type(values, block.cells.size))
    ones = found.scale == "amounts" and zeros_and_ones(values)
    return looked_up(by_word, block.cells), "presences" if ones else found.scale


def _obvious_blank(block: Table, found: Meanings, share: float) -> str:
    """Zero, in a table that has many blanks and no other way to write an absence."""
    zeros, seen = bool((found.values == 0).any()), found.values[np.searchsorted(found.used, block.sample)]
    seen = seen[~np.isnan(seen)]
    # Counts have a long tail. Ratings, scores and measurements have real gaps, so they need more blanks.
    counts = len(seen) and (seen % 1 == 0).all() and seen.max() > max(10, 4 * np.median(seen))
    enough = share >= (0.2 if counts else 0.5) or found.scale == "classes" or zeros_and_ones(found.values)
    if enough and not zeros and not (found.values < 0).any():
        return "zero"
    cause = "is blank, though other cells say zero." if zeros else f"is blank, as are {share:.1%} of the cells."
    raise blank_question(block, block.first(found.used[found.blank])[0], cause, zero_first=share > 0.2)


def compact_type(values: Values, cells: int) -> np.dtype[Any]:
    """A type that holds these values exactly; in a large table, the smallest."""
    fractions = any((np.floor(part) < part).any() for part in (values[:1000], values))
    if fractions or (largest := np.nanmax(np.abs(values), initial=0)) >= 2**53:
        return np.dtype(np.float64)
    if np.isnan(values).any():
        return np.dtype(np.float32 if cells > _HUGE and largest < 2**24 else np.float64)
    least = np.int8 if cells > _HUGE else np.int32 if cells > _LARGE else np.int64
    return np.promote_types(np.min_scalar_type(-int(largest) - 1), least)


def dense(values: Any) -> Values:
    """A BIOM table's values are sparse."""
    if isinstance(values, np.ndarray):
        return values
    within_limit("The survey, after `min_sites`,", cells := values.shape[0] * values.shape[1], "cells")
    return np.asarray(values.astype(compact_type(values.data, cells)).toarray(order="F"))


def zeros_and_ones(values: Floats) -> bool:
    return not (values > 1).any() and bool(((values == 0) | (values == 1) | np.isnan(values)).all())
