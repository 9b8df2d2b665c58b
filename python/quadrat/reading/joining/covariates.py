"""Columns of covariates or traits as numbers and factors."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from string import digits
from typing import Any

import numpy as np
import pandas as pd

from quadrat.base.arrays import Floats, Integers
from quadrat.base.errors import QuadratError, listing, suggestion
from quadrat.config.survey import CovariateSettings
from quadrat.reading import names
from quadrat.reading.codes import for_columns, likely_meanings, non_answers, recoded
from quadrat.reading.formats.words import CODE, DASH, EMPTY, MISSING, NUMBER
from quadrat.reading.joining.dates import as_dates
from quadrat.reading.layouts.table import Labels, Table
from quadrat.reading.notes import Answers, Question

_SENTINELS = (-99, -999, -9999, -99999)
_CODE = re.compile(r"0\d+|\d{16,}")
_MEASURE = re.compile(r"[-+]?\d[\d.,]*(?: [^\d ]\S{0,7}|[cmk]?m[23²³]?|[mk]?g|ha|°C?)")


@dataclass(frozen=True)
class Covariates:
    table: pd.DataFrame
    doubts: dict[str, QuadratError]
    """Why each of the other columns could not be read. That matters only once something names the column."""


def typed(
    table: Table,
    rows: Integers,
    index: pd.Index,
    settings: CovariateSettings,
    section: str,
    units: Collection[str] = (),
) -> Covariates:
    """The given rows of a table, under a new index. Row -1 is missing throughout.

    The columns in `units` say where a sample was taken, so text among their numbers is a label and no slip.
    """
    table = table.with_rows(rows[rows >= 0])
    factors = {names.find(name, table.columns) for name in settings.factors}
    # A column that `codes` names may be in the other table.
    codes = {
        key: own
        for key, own in settings.codes.items()
        if not isinstance(own, dict) or names.find(key, table.columns) is not None
    }
    given, table = table, recoded(table, codes, range(len(table.columns)))
    if settings.match_case is None:
        settings = settings.model_copy(update={"match_case": table.settings.match_case})
    columns: dict[str, Any] = {}
    doubts: dict[str, QuadratError] = {}
    for position, name in enumerate(table.columns):
        if not name:
            table.note("left out", "a column with no name", table.glance(position)[:1])
        elif table.columns.count(name) > 1:
            doubts[name] = QuadratError(f"{table.source} has several columns '{name}'. Rename or remove one.")
        else:
            try:
                _refuse_erasing(given.with_columns([position]), settings, section)
                factor = position in factors or table.variable(position).type == "categorical"
                columns[name] = _column(table.with_columns([position]), factor, name in units, settings, section)
            except QuadratError as doubt:
                doubts[name] = doubt
    frame = pd.DataFrame(columns, index=np.flatnonzero(rows >= 0))
    frame = frame.assign(**_from_indicators(frame, table))
    return Covariates(frame.reindex(np.arange(len(rows))).set_axis(index), doubts)


def _from_indicators(frame: pd.DataFrame, table: Table) -> dict[str, Any]:
    """The factor that columns such as P1, P2 and P3 stand for, when every row has a 1 in just one of them."""
    series = defaultdict(list)
    for name in frame.select_dtypes(int).columns:
        if (stem := name.rstrip(digits)) != name:
            series[stem.rstrip("_. ")].append(name)
    factors = {}
    for stem, members in series.items():
        marks = frame[members].to_numpy()
        is_new = stem and stem not in table.columns
        if is_new and len(members) > 2 and marks.min() == 0 and (marks.sum(axis=1) == 1).all():
            factors[stem] = pd.Categorical.from_codes(marks.argmax(axis=1), pd.Index(members))
            table.note("interpreted", f"the factor '{stem}' is added for the indicator columns", members)
    return factors


def _refuse_erasing(table: Table, settings: CovariateSettings, section: str) -> None:
    """A code for all columns, such as 9 for no answer, must not take a value from the midst of a column of ages."""
    numbers = {code: float(code) for code, to in settings.codes.items() if to == "missing" and code.isdecimal()}
    for key, own in settings.codes.items():
        if isinstance(own, dict) and names.find(key, table.columns) is not None:
            numbers = {code: number for code, number in numbers.items() if code not in own}
    seen = table.words.by_point[np.unique(table.cells)] if numbers else np.empty(0)
    others = seen[~np.isin(seen, list(numbers.values()))]
    hit = [code for code, number in numbers.items() if number in seen]
    if any((others < numbers[code]).any() and (others > numbers[code]).any() for code in hit):
        place = f"{table.source}, column '{table.columns[0]}'"
        cause = f"{place} has values on both sides of {listing(hit)}, which `codes` makes missing."
        raise _missing_or_not(table, cause, {code: int(code) for code in hit}, settings, section, missing_first=False)


def _missing_or_not(
    table: Table, cause: str, kept: dict[str, Any], settings: CovariateSettings, section: str, missing_first: bool
) -> Question:
    answers = {
        "if that marks a missing value": for_columns(table, settings.codes, dict.fromkeys(kept, "missing")),
        "if it is a value": for_columns(table, settings.codes, kept),
    }
    return Question(cause, section, answers if missing_first else dict(reversed(answers.items())))


def _column(table: Table, factor: bool, unit: bool, settings: CovariateSettings, section: str) -> Any:
    rows, cells = pd.factorize(table.cells[:, 0])
    used, name = cells.astype(np.int64), table.columns[0]
    kind, uses = table.words.kind[used], np.bincount(rows)
    numbers, text = uses[kind == NUMBER].sum(), uses[kind >= CODE].sum()
    table.refuse_unusable(used[kind == MISSING])
    # No measurement has leading zeros, or more digits than a number can hold.
    if not (factor or text or table.variable(0).type) and any(map(_CODE.fullmatch, table.glance(0))):
        table.note("interpreted", "numbers with leading zeros or over 15 digits are categories", [name])
    elif unit and numbers and text and not factor:
        table.note("interpreted", "units of sampling with text among their numbers are categories", [name])
    # A value label among unlabelled numbers is a code such as `refused`, however often it was given.
    elif not factor and (numbers >= text or (numbers and table.variable(0).levels)):
        if (values := _amounts(table, used, uses, unit, settings, section)) is not None:
            return values[rows]
    # Two or three amounts with units are more likely the levels of a treatment.
    elif not factor and len(entries := {*table.glance(0)}) > 3 and names.share_like(_MEASURE, [*entries]) > 0.5:
        cause = f"{table.source}, column '{name}' has units, as in '{max(sorted(entries), key=len)}'. Remove them."
        raise Question(cause, section, _as_factor(table))
    return _factor(table, rows, used, settings, section)


def _as_factor(table: Table) -> Answers:
    return {"if the column holds categories": {"factors": table.columns}}


def _amounts(
    table: Table, used: Integers, uses: Integers, unit: bool, settings: CovariateSettings, section: str
) -> Any:
    """The value of each word that is used, or None for units whose labels would merge as numbers."""
    free, text = used < table.words.stated, used[table.words.kind[used] >= CODE]
    if len(text):
        place, entry = table.first(text)
        meanings = likely_meanings(table, list(dict.fromkeys([entry, *table.words.spelt(text[:12])])))
        meant = {"if that is what is meant": for_columns(table, settings.codes, meanings)}
        raise Question(f"{place}: '{entry}' is text among numbers.", section, meant | _as_factor(table))
    values = table.numbers(used)
    if (unit or 2 * len(used) <= len(table)) and (twins := _spelt_apart(table, used[free], values[free])):
        if unit:
            return None
        cause = f"{table.source}, column '{table.columns[0]}' has {listing(twins)}, which are equal as numbers."
        amounts = {"if it holds amounts": for_columns(table, settings.codes, twins)}
        raise Question(cause, section, _as_factor(table) | amounts)
    # Among other values far below zero, -99 may be real.
    sentinel = np.isin(values, _SENTINELS) & free
    sentinel &= not (values[~sentinel] < -50).any()
    sentinel |= np.isin(values, [] if unit else non_answers(values, uses)) & free
    if sentinel.any():
        cause = "{}: {} may mark a missing value.".format(*table.first(used[sentinel]))
        kept = dict(zip(table.words.spelt(used[sentinel]), values[sentinel].tolist(), strict=True))
        raise _missing_or_not(table, cause, kept, settings, section, missing_first=True)
    return values.astype(np.int64) if (np.abs(values) < 2**53).all() and (values % 1 == 0).all() else values


def _factor(table: Table, rows: Integers, used: Integers, settings: CovariateSettings, section: str) -> Any:
    name, kind, free = table.columns[0], table.words.kind[used], used < table.words.stated
    entries = [names.tidy(entry) for entry in table.words.spelt(used)]
    gaps = (EMPTY, MISSING) if (kind >= CODE).any() else (EMPTY, MISSING, DASH)
    pairs = zip(entries, kind, strict=True)
    spelt = ["" if sort in gaps else _label(entry) if sort == NUMBER else entry for entry, sort in pairs]
    labels = Labels(rows, spelt).renamed(spelt)
    open_ = not table.grid.named and "NA" in np.compress(free & (kind == MISSING), entries)
    if open_ and not names.are_missing([*filter(None, labels.levels), "NA"])[-1]:
        cause = f"{table.source}, column '{name}' has NA among other codes of two letters."
        raise _missing_or_not(table, cause, {"NA": "NA"}, settings, section, missing_first=False)
    if not settings.match_case:
        labels = _without_case(table, labels, settings.match_case is None, section)
    settled = set(np.compress(~free, spelt))
    usual_first = [labels.levels[at] for at in np.argsort(-np.bincount(labels.codes), kind="stable")]
    if alike := {old: new for old, new in names.near_twins(usual_first).items() if old not in settled}:
        twins = listing(f"{old}' and '{new}" for old, new in alike.items())
        cause = f"{table.source}, column '{name}' has levels that are nearly alike: {twins}."
        answers = {"if they are the same": alike, "if they differ": {level: level for level in alike}}
        raise Question(cause, section, {key: for_columns(table, settings.codes, own) for key, own in answers.items()})
    order = [_label(level) for level in table.variable(0).levels]
    # Plots such as 1.2.10 look like dates.
    if name not in settings.factors and names.unit_rank(name, numeric=False) is None:
        labels, in_time = as_dates(labels, table, settings, section)
        order = in_time or order
    return as_categories(labels, order)


def _label(number: str) -> str:
    """A number as the name of a level. It never passes through floating point, in which 1.1 and 1.10 are one."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", number))


def _spelt_apart(table: Table, used: Integers, values: Floats) -> dict[str, float]:
    """The entries that equal another as numbers but not as labels, as 1.1 and 1.10 do."""
    shared = pd.Index(values).duplicated(keep=False) & ~np.isnan(values)
    entries = pd.Series(values[shared], [_label(entry) for entry in table.words.spelt(used[shared])])
    entries = entries[~entries.index.duplicated()]
    return {str(entry): float(value) for entry, value in entries[entries.duplicated(keep=False)].items()}


def as_categories(labels: Labels, first: Sequence[str] = ()) -> "pd.Categorical[str]":
    """In the order of `first`, and then in natural order. A blank label is missing."""
    places = {level: place for place, level in enumerate(first)}
    levels = sorted(filter(None, labels.levels), key=lambda level: (places.get(level, len(places)), _natural(level)))
    order = pd.Index(levels, dtype=str)
    return pd.Categorical.from_codes(order.get_indexer(pd.Index(labels.levels))[labels.codes], order)


def _without_case(table: Table, labels: Labels, ask: bool, section: str) -> Labels:
    merged, changes = labels.without_case()
    if ask and changes:
        # In short codes that are all in regular use, such as genotypes, case may carry meaning.
        uses = np.bincount(labels.codes)
        regular = [level for level, n in zip(labels.levels, uses, strict=True) if len(level) <= 4 and n > 1]
        if any(
            len(level) <= 2 or not (level.islower() or level.istitle() or level.isupper())
            for level in set(regular) - set(merged.levels)
        ):
            answers = {"if they are the same": {"match_case": False}, "if they differ": {"match_case": True}}
            cause = (
                f"{table.source}, column '{table.columns[0]}' has levels that differ only in case: {listing(changes)}."
            )
            raise Question(cause, section, answers)
    table.note("merged", f"levels of '{table.columns[0]}' that differ only in letter case", changes)
    return merged


def _natural(level: str) -> tuple[list[tuple[float, str]], str]:
    """Sorts `plot 2` before `plot 10`."""
    parts = re.split(r"((?:^-)?\d+(?:\.\d+)?)", names.folded(level))
    return [(float(part), "") if number % 2 else (0, part) for number, part in enumerate(parts)], level


def column_named(name: str, covariates: Covariates, setting: str, source: str) -> str:
    """The column that a setting means."""
    known = [*covariates.table.columns, *covariates.doubts]
    if (position := names.find(name, known)) is None:
        raise QuadratError(f"`{setting}` names '{name}', but {source} has no such column. {suggestion(name, known)}")
    if known[position] in covariates.doubts:
        raise covariates.doubts[known[position]]
    return str(known[position])


def with_references(covariates: Covariates, settings: CovariateSettings, section: str, source: str) -> Covariates:
    """With only the levels that occur, and each factor's reference level first."""
    table = covariates.table.copy(deep=False)
    for name in table.select_dtypes("category"):
        table[name] = table[name].cat.remove_unused_categories()
    for name in settings.factors:
        column_named(name, covariates, f"{section}.factors", source)
    for name, own in settings.codes.items():
        if isinstance(own, dict) and names.find(name, list(covariates.doubts)) is None:
            column_named(name, covariates, f"{section}.codes", source)
    for name, level in settings.reference.items():
        column = column_named(name, covariates, f"{section}.reference", source)
        if not isinstance(table[column].dtype, pd.CategoricalDtype):
            cause = f"`{section}.reference` names '{column}', which holds numbers."
            raise Question(cause, section, {"to take them as categories": {"factors": [column]}})
        levels = list(table[column].cat.categories)
        first = levels.pop(level_named(level, levels, f"{section}.reference", column))
        table[column] = table[column].cat.reorder_categories([first, *levels])
    return replace(covariates, table=table)


def level_named(level: str, levels: list[str], setting: str, column: str) -> int:
    # YAML and Python make truth values of yes and no.
    spellings = {"True": ["true", "yes"], "False": ["false", "no"]}.get(level, [level])
    for spelling in spellings:
        if (position := names.find(spelling, levels)) is not None:
            return position
    # A config's 0.5 is the level 0.50, if no other equals it.
    numbers = pd.to_numeric(pd.Series([*levels, level], dtype=object), errors="coerce").to_numpy()
    if len(equal := np.flatnonzero(numbers[:-1] == numbers[-1])) == 1:
        return int(equal[0])
    raise QuadratError(f"`{setting}` names '{level}', which is not in '{column}'. {suggestion(level, levels)}")
