"""From the cells of the species to numbers: codes, blanks and missing values."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.base.errors import listing
from quadrat.config.survey import SurveySettings, TableSettings
from quadrat.reading import names
from quadrat.reading.formats.grid import looked_up
from quadrat.reading.formats.words import ABSENT, CODE, COVER_SCALES, DASH, MISSING, NUMBER, PRESENT, Words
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


def coded(words: Words, used: Integers, settings: TableSettings) -> tuple[Flags, Floats]:
    """Which words the user's `codes` name, and what they give them."""
    given, values = np.zeros(len(used), bool), np.full(len(used), np.nan)
    if settings.codes:
        spelt = np.array([names.folded(names.tidy(text)) for text in words.spelt(used)], dtype=object)
        for code, value in settings.codes.items():
            hits = spelt == names.folded(names.tidy(code))
            if code.lstrip("-").replace(".", "", 1).isdecimal():
                hits |= words.by_point[used] == float(code)
            given |= hits
            values[hits] = np.nan if value == "missing" else value
    return given, values


def meanings(block: Table) -> Meanings:
    used, words = block.used_words(), block.words
    given, values = coded(words, used, block.settings)
    kind = np.where(given, np.uint8(NUMBER), words.kind[used])
    numeric = (kind == NUMBER) & ~given
    values[numeric] = block.numbers(used[numeric])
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
        answers: Answers = {
            "if it marks a missing value": {"codes": {entry: "missing"}},
            "if it is a value": {"codes": {entry: float(sentinel[0])}},
        }
        raise Question(f"{place}: {entry} is the table's only negative value.", block.section, answers)
    block.note("interpreted", "entries taken as missing", sorted(set(words.spelt(used[kind == MISSING]))))
    return Meanings(used, values, kind <= DASH, scale)


def _unknown_entries(block: Table, unknown: Integers, strange: Flags) -> Question:
    unknown = unknown[strange] if strange.any() else unknown
    place, entry = block.first(unknown)
    entries = list(dict.fromkeys([entry, *block.words.spelt(unknown[:1000])]))
    others = f" Nor are {listing(entries[1:])}." if entries[1:] else ""
    remedy = "Correct the cell, or name the species' columns if this is none."
    return Question(f"{place}: '{entry}' is not a number.{others} {remedy}", block.section, as_missing(entries[:8]))


def as_missing(entries: list[str]) -> Answers:
    codes = dict.fromkeys(entries, "missing")
    return {"to take it as missing (or put the number that it stands for)": {"codes": codes}}


def blank_question(block: Table, place: str, cause: str, zero_first: bool) -> Question:
    answers = {"if blanks are absences": {"blank": "zero"}, "if they are unknown": {"blank": "missing"}}
    return Question(f"{place} {cause}", block.section, answers if zero_first else dict(reversed(answers.items())))


def matrix(block: Table, settings: SurveySettings) -> tuple[Values, Scale]:
    """The values of a block of sites by species."""
    found = meanings(block)
    values = found.values
    if found.blank.any():
        number = int(np.count_nonzero(looked_up(block.by_word(found.used, found.blank, False), block.cells)))
        blank = settings.blank or _obvious_blank(block, found, number / block.cells.size)
        block.note("interpreted", f"{counted(number, 'blank cell')} taken as {blank}")
        values[found.blank] = 0 if blank == "zero" else np.nan
    # Absences are commonly this frequent, and lost values seldom.
    if not (values == 0).any() and (block.words.kind[block.sample] == MISSING).mean() > 0.2:
        advice = "many cells are missing and none is zero; if they are absences, add `codes: {NA: 0}`"
        block.note("interpreted", advice, caution=True)
    by_word = block.by_word(found.used, values, compact_type(values, block.cells.size).type(0))
    ones = found.scale == "amounts" and zeros_and_ones(values)
    return looked_up(by_word, block.cells), "presences" if ones else found.scale


def _obvious_blank(block: Table, found: Meanings, share: float) -> str:
    """Zero, in a table that has many blanks and no other way to write an absence."""
    seen = block.by_word(found.used, found.values, np.nan)[block.sample]
    seen = seen[~np.isnan(seen)]
    if (found.values == 0).any():
        cause, zero_first = "is blank, though other cells say zero.", share > 0.2
    else:
        whole = (seen % 1 == 0).all()
        # Counts pile up at 1; ratings on a short scale do not.
        ratings = whole and found.scale == "amounts" and seen.max(initial=0) <= 10 and 5 * (seen == 1).sum() < len(seen)
        # A fifth blank is a sparse table of counts. Ratings and measurements have real gaps, so they need half.
        if not (seen < 0).any() and share >= (0.2 if whole and not ratings else 0.5):
            return "zero"
        cause = f"is blank, as are {share:.1%} of the cells: too few to be sure that they are absences."
        zero_first = bool(whole and not ratings)
    raise blank_question(block, block.first(found.used[found.blank])[0], cause, zero_first)


def compact_type(values: Values, cells: int) -> np.dtype[Any]:
    """A type that holds these values exactly; in a large table, the smallest."""
    if (np.floor(values) < values).any() or (largest := np.nanmax(np.abs(values), initial=0)) >= 2**53:
        return np.dtype(np.float64)
    if np.isnan(values).any():
        return np.dtype(np.float32 if cells > _HUGE and largest < 2**24 else np.float64)
    least = np.int8 if cells > _HUGE else np.int32 if cells > _LARGE else np.int64
    return np.promote_types(np.min_scalar_type(-int(largest) - 1), least)


def zeros_and_ones(values: Floats) -> bool:
    return not (values > 1).any() and bool(((values == 0) | (values == 1) | np.isnan(values)).all())
