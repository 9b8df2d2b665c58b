"""Dates as people write them, which would not sort in time as text."""

import re
from itertools import product

import pandas as pd

from quadrat.config.survey import CovariateSettings
from quadrat.reading.layouts.table import Labels, Table
from quadrat.reading.notes import Question

_MONTHS, _YEARS = ("%b", "%B"), ("%Y", "%y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_ORDERS = {"day_first": "%d %m {year}", "month_first": "%m %d {year}"}
_EVIDENT = ("%d {month} {year}", "{month} %d {year}", "%Y %m %d")
_PARTIAL = ("{month} {year}", "%m %Y", "{month}")
_DATE = re.compile(
    r"\d\d?([./-]) ?(\d\d?\1 ?\d{2}|\d{4})|\d{4}([./])\d\d?\3\d"
    r"|(\d\d?\W+)?(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)",
    re.IGNORECASE,
)


def as_dates(labels: Labels, table: Table, settings: CovariateSettings, section: str) -> tuple[Labels, list[str]]:
    """If every level is a date: the labels, with whole dates spelt as 2024-03-31, and their order in time."""
    levels = [level for level in labels.levels if level]
    if not levels or not all(map(_DATE.match, levels)):
        return labels, []
    plain = pd.Series([re.sub(r"[\s.,/-]+", " ", level) for level in levels], levels)
    if (times := _parsed(plain, _PARTIAL, ("",))) is not None:
        return labels, times.sort_values(kind="stable").index.tolist()
    ways = [settings.dates] if settings.dates else list(_ORDERS)
    readings = [found for way in ways if (found := _parsed(plain, (_ORDERS[way], *_EVIDENT), _CLOCKS)) is not None]
    if not readings:
        return labels, []
    if not readings[0].equals(readings[-1]):
        cause = f"{table.source}, column '{table.columns[0]}' has dates such as {levels[0]}, which read two ways."
        answers = {f"if the {way.partition('_')[0]} comes first": {"dates": way} for way in ways}
        raise Question(cause, section, answers | {"if they are no dates": {"factors": [table.columns[0]]}})
    spelt = readings[0].sort_values().astype(str)
    table.note("interpreted", f"the dates of '{table.columns[0]}' are respelt", [f"{spelt.index[0]} = {spelt.iloc[0]}"])
    return labels.renamed([spelt.get(level, "") for level in labels.levels]), spelt.tolist()


def _parsed(plain: pd.Series, forms: tuple[str, ...], clocks: tuple[str, ...]) -> pd.Series | None:
    """Under the first format that fits them all."""
    spelt = (form.format(month=m, year=y) + clock for form, m, y, clock in product(forms, _MONTHS, _YEARS, clocks))
    for form in dict.fromkeys(spelt):
        if (times := pd.to_datetime(plain, format=form, errors="coerce")).notna().all():
            return times
    return None
