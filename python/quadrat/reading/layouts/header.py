"""Find the table in a grid: its header, and what above, below and within it is not data."""

import re
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from quadrat.base.arrays import Flags, Integers
from quadrat.base.errors import QuadratError
from quadrat.config.survey import TableSettings
from quadrat.reading import names
from quadrat.reading.formats.files import content_of, grid_of
from quadrat.reading.formats.grid import Grid, taken
from quadrat.reading.formats.words import CODE, DASH, EMPTY, NUMBER, TEXT
from quadrat.reading.layouts.table import Table, holds_values, spread_rows
from quadrat.reading.layouts.totals import without_last_totals
from quadrat.reading.notes import Answers, Notes, Question

_TOP = 500
"""How many rows down the header may be."""
_COMMENT = r"^(#([^\d]|$)|```|<{7} |>{7} )"
_UNIT = re.compile(r"[(\[].*[)\]]|%|units?", re.IGNORECASE)


def read_table(path: str | Path, settings: TableSettings, section: str, notes: Notes) -> Table:
    return table_in(
        grid_of(Path(path).name, content_of(Path(path), section), settings, section, notes), settings, section, notes
    )


def table_in(grid: Grid, settings: TableSettings, section: str, notes: Notes) -> Table:
    if grid.named and settings.header in (None, 1) and len(grid.cells) > 1:
        columns = names.all_tidy(grid.words.spelt(grid.cells[0]))
        body = np.arange(1, len(grid.cells))
        return without_last_totals(Table(grid, section, settings, notes, columns, grid.cells[1:], body))
    rows, comments = _written_rows(grid)
    if not len(rows):
        raise QuadratError(f"{grid.source} is empty.")
    if {"<" * 7, ">" * 7} <= {text[:7] for text in grid.words.spelt(grid.cells[comments, 0])}:
        raise QuadratError(f"{grid.source} has both sides of a merge conflict, between <<<<<<< and >>>>>>>. Keep one.")
    top = _Top(grid, rows)
    if settings.header is None:
        header, headings = top.header(comments, section) if grid.header is None else (grid.header, [])
    else:
        header, headings = (None if settings.header == "none" else settings.header - 1), []
        if header is not None and header not in rows and header not in comments:
            raise QuadratError(f"{grid.source} has nothing in row {settings.header}, which `{section}.header` names.")
        if header is not None and header >= top.start:
            headings = top.headings_under(header)
    start = top.start if header is None else max([header, *headings]) + 1
    body = rows[rows >= start]
    body = body[: len(body) - _footer(grid, body)]
    if not len(body):
        raise QuadratError(f"{grid.source} has a header but no rows of data.")
    outside = np.r_[rows[rows < start], rows[rows > body[-1]], comments]
    skipped = [_quoted(grid, row) for row in np.sort(outside) if row != header and row not in headings]
    notes.add(grid.source, "left out", "titles and comments", skipped)
    notes.add(grid.source, "interpreted", "further header rows", [_quoted(grid, row) for row in headings])

    table = Table(grid, section, settings, notes, [], taken(grid.cells, body, 0), body)
    table = _named(table, header, np.array(headings, dtype=np.int64))
    return without_last_totals(_without_repeated_header(table, header))


def _quoted(grid: Grid, row: int) -> str:
    text = " ".join(filter(None, grid.words.spelt(grid.cells[row, :20])))
    return f"row {row + 1}: {names.tidy(text)[:40]}"


def _written_rows(grid: Grid) -> tuple[Integers, Integers]:
    """The rows with anything in them, and apart from these the comments."""
    opening = np.zeros(len(grid.cells), grid.cells.dtype)
    blank = np.arange(len(grid.cells))
    for column in grid.cells.T:
        cells = column[blank]
        filled = grid.words.kind[cells] != EMPTY
        opening[blank[filled]] = cells[filled]
        if not len(blank := blank[~filled]):
            break
    remark = np.asarray(pc.match_substring_regex(grid.words.text.take(opening), _COMMENT))
    comment, written = remark & (grid.words.kind[opening] >= NUMBER), opening > 0
    plain = written & ~comment
    below = slice(plain.argmax() if plain.any() else 0, None)
    if comment[below].sum() > max(plain.sum() - 1, 0) * 10:  # No table has ten comments to each row.
        # Every identifier starts with #.
        comment[below] = False
    return np.flatnonzero(written & ~comment), np.flatnonzero(comment)


class _Top:
    """The first rows of a grid, judged against a sample of those below."""

    def __init__(self, grid: Grid, rows: Integers) -> None:
        self.grid, self.rows, self.kind = grid, rows, grid.words.kind
        spread = rows[spread_rows(len(rows), grid.cells.shape[1])]
        filled = self.kind[grid.cells[spread]] != EMPTY
        # The columns that are mostly filled below the first third, where titles may be.
        self.typical = 2 * filled[len(filled) // 3 :].sum(axis=0) > len(filled) - len(filled) // 3
        self.widest = max(int((self.kind[grid.cells[row]] != EMPTY).sum()) for row in rows[:30])
        self.start = next((int(row) for row in rows[:_TOP] if self.spans(row)), int(rows[0]))
        self.spread = spread[spread > self.start]
        self.valued = holds_values(grid.cells[self.spread], grid.words)
        self.coded = bool((self.kind[grid.cells[self.spread]] == CODE).any())

    def texts(self, row: int) -> list[str]:
        return self.grid.words.spelt(self.grid.cells[row])

    def spans(self, row: int) -> bool:
        """Whether a row reaches across the table, as a header does and a title does not."""
        filled = self.kind[self.grid.cells[row]] != EMPTY
        first = filled.argmax()
        covered = filled[first:][self.typical[first:]]
        # R leaves out the name of the first column.
        short = self.grid.cells[row, -1] == 0 and filled.sum() == self.widest - 1
        if short and filled.sum() == 1:
            following = self.texts(min(row + 1, len(self.grid.cells) - 1))
            single = " " not in self.texts(row)[first] and self.grid.separator in (" ", "\t")
            short = single and all(following) and not names.site_columns(following)
        # A header may leave a third of its columns unnamed, but two or three cells may be a title.
        enough = covered.sum() >= (0.75 if filled.sum() < 4 else 0.65) * len(covered)
        wide = filled.sum() >= 0.6 * (self.widest - 1) and (enough or short)
        titled = filled.sum() <= 2 and (self.texts(row)[first].endswith(":") or self.texts(row)[first] == "sep=")
        return bool(wide and not titled)

    def naming(self, row: int) -> Flags:
        """The cells of a row that are text above a column of values."""
        kind = self.kind[self.grid.cells[row]]
        naming: Flags = self.valued & ((kind == TEXT) | ((kind == CODE) & (not self.coded)))
        return naming

    def has_numbers(self, row: int) -> bool:
        return bool((self.valued & (self.kind[self.grid.cells[row]] == NUMBER)).any())

    def recurring(self, row: int) -> Flags:
        """The cells of a row whose text comes again further down."""
        below = self.grid.cells[np.union1d(self.spread[self.spread > row], self.rows[self.rows > row][:50])]
        spelt = self.grid.words.spelt
        return np.array([text in spelt(below[:, at]) for at, text in enumerate(self.texts(row)[:200])])

    def is_heading(self, row: int) -> bool:
        """Whether a row under the header is part of it, such as units or short names."""
        naming = self.naming(row)
        kind, texts = self.kind[self.grid.cells[row]], self.texts(row)
        labels = self.typical & ~self.valued
        if labels.any() and all(not text.strip("-=_ ") for text in texts):
            return True
        if self.has_numbers(row) or not naming.any():
            return False
        if (self.recurring(row) & (labels & (kind > DASH))[:200])[: labels.argmax() + 1].any():
            return False
        units = all(_UNIT.fullmatch(texts[column]) for column in np.flatnonzero(naming))
        unlabelled = (labels & (kind <= DASH)).any()
        return bool(units or unlabelled or naming.sum() >= max(3, 0.5 * self.valued.sum()))

    def headings_under(self, header: int) -> list[int]:
        return list(takewhile(self.is_heading, self.rows[self.rows > header][:12].tolist()))

    def header(self, comments: Integers, section: str) -> tuple[int | None, list[int]]:
        """The header's row, or None, and the other rows that belong to it."""
        first, texts = self.start, self.texts(self.start)
        known = names.site_columns(texts) or names.species_columns(texts)
        # Text above a first column of numbers may be just another identifier, such as 12a.
        naming = self.naming(first)[self.typical.argmax() + 1 if self.has_numbers(first) else 0 :]
        named = bool(known) or naming.any()
        for row in comments[comments < first][::-1][:3]:  # A header written as a comment is just above the data.
            opening = next(filter(None, self.texts(row)))
            labelled = opening == "#" or names.site_columns([opening]) or names.species_columns([opening])
            full = np.array_equal(self.grid.cells[row] > 0, self.grid.cells[first] > 0)
            if self.spans(row) and not named and (labelled or (full and self.has_numbers(first))):
                return int(row), []

        heads = [first, *self.headings_under(first)]
        if len(heads) > 1:
            best = max(heads, key=self.distinct_names)
            return best, [row for row in heads if row != best]
        corner_blank = not texts[self.typical.argmax()] or self.grid.cells[first, -1] == 0 < self.typical[-1]
        # Under a blank corner, numbers are names if they hardly repeat.
        if named or (corner_blank and self.distinct_names(first) >= 0.7 * self.typical.sum() - 1):
            return first, []
        like_data = self.recurring(first)[self.valued[:200] if self.has_numbers(first) else slice(None)].all()
        if like_data or self.has_numbers(first):
            answers: Answers = {"if it holds the names": {"header": first + 1}, "if it is data": {"header": "none"}}
            cause = f"{self.grid.source}, {_quoted(self.grid, first)}, could be the header or the first row of data."
            raise Question(cause, section, dict(reversed(answers.items())) if like_data else answers)
        return first, []

    def distinct_names(self, row: int) -> float:
        """How well a row would serve as the header. Running numbers and units serve less well than names."""
        texts = [text for text in self.texts(row) if text and not _UNIT.fullmatch(text)]
        corner = not self.texts(row)[self.typical.argmax()]
        return (len(set(texts)) + corner) * (0.8 if self.has_numbers(row) else 1.0)


def _footer(grid: Grid, body: Integers) -> int:
    """How many of the last rows are remarks: alone in their row, and either sentences or below an empty row."""
    remarks = 0
    for number in range(1, min(50, len(body)) if grid.cells.shape[1] > 1 else 0):
        texts = list(filter(None, grid.words.spelt(grid.cells[body[-number]])))
        if len(texts) > 1:
            break
        gaps = np.diff(body[-number - 2 :][:3]) > 1 if number + 2 <= len(body) else np.zeros(2, bool)
        sentence = ": " in texts[0] or len(texts[0].split()) >= 6  # No site's name has six words.
        if (gaps[1] and not gaps[0]) or (sentence and remarks == number - 1):
            remarks = number
    return remarks


def _named(table: Table, header: int | None, headings: Integers) -> Table:
    """Give the columns their names, and drop those with neither a name nor content."""
    grid, cells = table.grid, table.cells
    width = cells.shape[1]
    labels = [""] * width if header is None else [names.tidy(text) for text in grid.words.spelt(grid.cells[header])]
    if header is not None:
        opening = next((column for column, label in enumerate(labels) if label), 0)
        if not re.match(r"#\d", labels[opening]):
            labels[opening] = labels[opening].lstrip("# ")
        length = np.count_nonzero(grid.cells[header])
        if length == width - 1 and cells[:, -1].all() and (grid.words.kind[cells[:, -1]] != EMPTY).any():
            labels = ["", *labels[:-1]]
            table.note("interpreted", "the header is one cell short, as R writes it, so the first column has no name")
        else:
            _refuse_uneven_rows(table, int(length))
    for row in headings:
        labels = [
            label or names.tidy(text) for label, text in zip(labels, grid.words.spelt(grid.cells[row]), strict=True)
        ]
    kept = [at for at, label in enumerate(labels) if label or (grid.words.kind[cells[:, at]] != EMPTY).any()]
    if header is None:
        table.note("interpreted", "there is no header, so the columns are numbered")
        labels = [f"column_{column + 1 - kept[0]}" for column in range(width)]
    table = replace(table, columns=labels).with_columns(kept)
    return replace(table, headings=headings, heading_cells=grid.cells[headings][:, kept])


def _refuse_uneven_rows(table: Table, length: int) -> None:
    """A row longer than the header has slipped, usually at a separator in a name; so has a short one among spaces."""
    grid, cells = table.grid, table.cells
    for row in np.flatnonzero(cells[:, length]) if length < cells.shape[1] else ():
        extra = next(filter(None, grid.words.spelt(cells[row, length:])), "#")
        if not extra.startswith("#"):
            raise QuadratError(
                f"{grid.source}, row {table.rows[row] + 1} has more cells than the header's {length} (the next is "
                f"'{extra}'). Put quotes around any cell that contains '{grid.separator}', or name the extra column."
            )
    short = table.rows[cells[:, length - 1] == 0] + 1
    if len(short) and grid.separator == " ":
        raise QuadratError(
            f"{grid.source}, row {short[0]} has fewer cells than the header's {length}. Where spaces part the "
            "cells, names need quotes and no cell can be blank. Save the table as CSV."
        )
    alone = table.rows[cells[:, 1] == 0] + 1 if length > 2 else short[:0]
    if len(alone) == len(short) > 0:
        raise QuadratError(
            f"{grid.source}, row {alone[0]} is a single cell among full rows. Remove it or start it with #; "
            f"if it is an empty site, give it its '{grid.separator}'s."
        )
    table.note("interpreted", "rows that end early are blank from there on", short.tolist(), caution=True)


def _without_repeated_header(table: Table, header: int | None) -> Table:
    """Files pasted together repeat their header."""
    if header is None:
        return table
    named = [column for column, name in enumerate(table.columns) if name][:3]
    if not named or table.words.kind[table.grid.cells[header]].max() < TEXT:
        return table
    # No one pastes ten thousand files together, so no more rows than that are compared.
    same = np.asarray(pc.equal(table.words.text, table.columns[named[0]]))[table.cells[:, named[0]]]
    repeats = [
        row
        for row in np.flatnonzero(same)[:10_000]
        if [names.tidy(text) for text in table.words.spelt(table.cells[row])] == table.columns
    ]
    table.note("left out", "rows that repeat the header", (table.rows[repeats] + 1).tolist())
    if len(repeats) == len(table):
        raise QuadratError(f"{table.source} has a header but no rows of data.")
    return table.with_rows(np.delete(np.arange(len(table)), repeats)) if repeats else table
