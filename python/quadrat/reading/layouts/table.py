"""A table found in a file: named columns of cells, read as labels or numbers on demand."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, DTypeLike, NDArray

from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.base.errors import QuadratError, suggestion
from quadrat.config.survey import TableSettings
from quadrat.reading import names
from quadrat.reading.formats.grid import Cells, Grid, Variable, strips, taken
from quadrat.reading.formats.words import CODE, DASH, NUMBER, TEXT, Words
from quadrat.reading.notes import Notes, Question

Positions = Sequence[int] | NDArray[np.integer]
_PLAIN = Variable()


@dataclass(frozen=True)
class Labels:
    """A column of text: its distinct entries in order of appearance, and each row's place among them."""

    codes: Integers
    levels: list[str]

    @staticmethod
    def of(texts: Sequence[str]) -> "Labels":
        if len(set(texts)) == len(texts):
            return Labels(np.arange(len(texts)), list(texts))
        codes, levels = pd.factorize(np.array(texts, dtype=object))
        return Labels(codes, levels.tolist())

    def renamed(self, levels: Sequence[str]) -> "Labels":
        """With a new name for each level. Levels that get the same name become one."""
        new = Labels.of(levels)
        return Labels(self.codes if len(new.levels) == len(levels) else new.codes[self.codes], new.levels)

    def without_case(self) -> tuple["Labels", list[str]]:
        """With each name in its commonest spelling, and the spellings that went."""
        keys = names.all_folded(self.levels)
        if len(set(keys)) == len(keys):
            return self, []
        usual: dict[str, str] = {}
        for position in np.argsort(-np.bincount(self.codes, minlength=len(keys)), kind="stable"):
            usual.setdefault(keys[position], self.levels[position])
        spellings = [usual[key] for key in keys]
        changes = [f"{old} = {new}" for old, new in zip(self.levels, spellings, strict=True) if old != new]
        return self.renamed(spellings), changes

    def with_rows(self, rows: Flags) -> "Labels":
        codes, used = pd.factorize(self.codes[rows])
        return Labels(codes, [self.levels[level] for level in used])

    def texts(self) -> list[str]:
        texts: list[str] = np.array(self.levels, dtype=object)[self.codes].tolist()
        return texts


def spread_rows(height: int, width: int) -> Integers:
    """Rows spread evenly over a table, enough to judge its columns by."""
    # About 150,000 cells are quick to judge, and 2,000 rows tell a share to a few per cent.
    wanted = min(height, 2000, max(50, 150_000 // max(1, width)))
    return np.linspace(0, height - 1, wanted).round().astype(np.int64)


def holds_values(sample: Cells, words: Words) -> Flags:
    """Which columns hold numbers or codes, allowing for slips: a column with one must not pass for a label."""
    kind = words.kind[sample]
    text, numbers, blanks = ((kind == TEXT).sum(axis=0), (kind == NUMBER).sum(axis=0), (kind <= DASH).sum(axis=0))
    result: Flags = text <= numbers
    for column in np.flatnonzero(~result & (2 * blanks >= len(sample))):
        # Short marks in a sparse column are codes, not names.
        result[column] = max(map(len, words.spelt(sample[kind[:, column] == TEXT, column]))) <= 3
    coded = np.isin(kind, (NUMBER, CODE)).sum(axis=0)
    result |= 4 * text <= coded  # Up to a fifth may be slips.
    return result


@dataclass(frozen=True)
class Table:
    grid: Grid
    section: str
    """The section of the config that governs it."""
    settings: TableSettings
    notes: Notes
    columns: list[str]
    cells: Cells
    rows: Integers
    """Each row's position in the grid; for a turned table, each column's."""
    headings: Integers = field(default_factory=lambda: np.empty(0, np.int64))
    """The other header rows, with their cells in `heading_cells`."""
    heading_cells: Cells | None = None
    across: list[str] | None = None
    """For a table that has been turned: the name in the file of the column that each row was."""

    @property
    def source(self) -> str:
        return self.grid.source

    @property
    def words(self) -> Words:
        return self.grid.words

    def __len__(self) -> int:
        return len(self.cells)

    def note(self, action: str, text: str, items: Sequence[object] | None = None, caution: bool = False) -> None:
        self.notes.add(self.source, action, text, items, caution)

    def variable(self, column: int) -> Variable:
        return self.grid.variables.get(self.columns[column], _PLAIN)

    def place(self, row: int | np.integer, column: int | np.integer) -> str:
        if self.across is not None:
            return f"{self.source}, row {self.rows[column] + 1} ('{self.columns[column]}'), column '{self.across[row]}'"
        name = f"column '{self.columns[column]}'" if self.columns[column] else "the column with no name"
        return f"{self.source}, row {self.rows[row] + 1}, {name}"

    def first(self, words: Integers | Flags) -> tuple[str, str]:
        """The place and text of the first cell that holds one of these words, given by position or as a mask."""
        marked = self.by_word(words, True)
        for strip in strips(self.cells):
            if (hits := marked[self.cells[:, strip]]).any():
                row, column = divmod(int(hits.argmax()), hits.shape[1])
                return self.place(row, strip.start + column), self.words[self.cells[row, strip.start + column]]
        raise AssertionError("no cell is marked")

    def with_rows(self, rows: Positions) -> "Table":
        cells = taken(self.cells, rows, 0)
        if self.across is not None:
            return replace(self, cells=cells, across=[self.across[row] for row in rows])
        return replace(self, cells=cells, rows=self.rows[np.asarray(rows, dtype=np.intp)])

    def with_columns(self, columns: Positions) -> "Table":
        rows = self.rows if self.across is None else self.rows[np.asarray(columns, dtype=np.intp)]
        chosen = [self.columns[column] for column in columns]
        return replace(self, columns=chosen, cells=taken(self.cells, columns, 1), rows=rows, heading_cells=None)

    def turned(self, columns: Positions, header: list[str], across: list[str]) -> "Table":
        """With these columns as its rows."""
        return replace(self, columns=header, cells=taken(self.cells, columns, 1).T, across=across, heading_cells=None)

    def refuse_unusable(self, used: Integers) -> None:
        if self.grid.unusable and len(words := np.intersect1d(used, list(self.grid.unusable))):
            raise QuadratError(f"{self.first(words[:1])[0]} {self.grid.unusable[words[0]]}")

    def column(self, name: str, setting: str) -> int:
        if (position := names.find(name, self.columns)) is not None:
            return position
        if self.columns.count(name) > 1:
            raise QuadratError(f"{self.source} has several columns '{name}', which `{setting}` names. Rename one.")
        raise QuadratError(
            f"{self.source} has no {'column' if self.across is None else 'row'} '{name}', "
            f"which `{self.section}.{setting}` names. {suggestion(name, filter(None, self.columns))}"
        )

    def columns_named(self, entries: Sequence[str], setting: str) -> list[int]:
        """The columns that a setting lists, each by name or in a range `First:Last`."""
        once = {name: position for position, name in enumerate(self.columns)}
        found: list[int] = []
        for entry in entries:
            if entry in once and len(once) == len(self.columns):
                found.append(once[entry])
            elif ":" not in entry or names.find(entry, self.columns) is not None:
                found.append(self.column(entry, setting))
            else:
                cuts = [(entry[:at], entry[at + 1 :]) for at, mark in enumerate(entry) if mark == ":"]
                ends = next((cut for cut in cuts if names.find(cut[0], self.columns) is not None), cuts[0])
                first, last = sorted(self.column(end, setting) for end in ends)
                found.extend(range(first, last + 1))
        return list(dict.fromkeys(found))

    @cached_property
    def sample(self) -> Cells:
        return taken(self.cells, spread_rows(*self.cells.shape), 0)

    @cached_property
    def valued(self) -> Flags:
        return holds_values(self.sample, self.words)

    @property
    def text_columns(self) -> list[int]:
        return np.flatnonzero(~self.valued).tolist()

    def glance(self, column: int | np.integer) -> list[str]:
        """The entries of a column in the sampled rows, blanks left out."""
        return [text for text in self.words.spelt(self.sample[:, column]) if text]

    def sampled_values(self, columns: Positions) -> Floats:
        """Whichever the decimal mark, so only good for judging the columns."""
        cells = self.sample[:, columns]
        return np.fmin(self.words.by_point[cells], self.words.by_comma[cells])

    def variety(self, column: int) -> float:
        """The share of the sampled rows that differ in a column."""
        return len(set(self.glance(column))) / len(self.sample)

    def spellings(self, column: int) -> tuple[Integers, pa.Array]:
        """Each row's place among a column's distinct entries, and those entries."""
        codes, used = pd.factorize(self.cells[:, column])
        spelt = self.words.text.take(used).dictionary_encode()
        return spelt.indices.to_numpy().astype(np.int64)[codes], spelt.dictionary

    def labels(self, column: int) -> Labels:
        codes, entries = self.spellings(column)
        labels = Labels(codes, entries.to_numpy(zero_copy_only=False).tolist())
        return labels if (tidied := names.all_tidy(labels.levels)) is labels.levels else labels.renamed(tidied)

    def names_in(self, column: int) -> Labels:
        """A column of names, in which letter case makes no difference."""
        if self.settings.match_case:
            return self.labels(column)
        labels, changes = self.labels(column).without_case()
        self.note("merged", "names that differ only in letter case are one (`match_case: true` parts them)", changes)
        return labels

    def used_words(self) -> Integers:
        used = np.zeros(len(self.words.kind), bool)
        for strip in strips(self.cells):
            used[self.cells[:, strip].ravel(order="K").astype(np.intp)] = True
        return np.flatnonzero(used)

    def by_word(self, words: Integers | Flags, meanings: ArrayLike, dtype: DTypeLike = bool) -> NDArray[Any]:
        """An entry for every word of the file, zero for the others, for cells to look their meaning up in."""
        entries = np.zeros(len(self.words.kind), dtype)
        entries[words] = meanings
        return entries

    def numbers(self, used: Integers) -> Floats:
        """The value of each of these words, NaN for one that is no number, under the decimal mark that fits them."""
        by_point, by_comma = self.words.by_point.take(used), self.words.by_comma.take(used)
        open_ = (by_point < by_comma) | (by_point > by_comma)
        mark: str | None = self.settings.decimal
        if mark is None and open_.any():
            dotted = (np.abs(by_point) < np.abs(by_comma))[open_].all()
            mark = _evident_mark(by_point, by_comma) or ("." if dotted and self.grid.separator == "," else None)
            # Other columns can show that these are decimals, but not that they are thousands.
            if not mark and _evident_mark(self.words.by_point, self.words.by_comma) == ("." if dotted else ","):
                mark = "." if dotted else ","
            if mark is None or mark == "both":
                place, text = self.first(used[open_])
                guess = "," if self.grid.separator == ";" and not dotted else "."
                answers = {"if the decimal mark is a point": {"decimal": "."}, "if it is a comma": {"decimal": ","}}
                ordered = dict(sorted(answers.items(), key=lambda answer: answer[1]["decimal"] != guess))
                raise Question(f"{place}: '{text}' could have decimals or thousands.", self.section, ordered)
            if (grouped := open_ & ((np.abs(by_point) > np.abs(by_comma)) == (mark == "."))).any():
                example = self.words.spelt(used[grouped][:1])
                self.note("interpreted", "other numbers show the decimal mark, so this one parts thousands", example)
        first, second = (by_comma, by_point) if mark == "," else (by_point, by_comma)
        np.copyto(first, second, where=np.isnan(first))
        return first


def _evident_mark(by_point: Floats, by_comma: Floats) -> str | None:
    point = (np.isnan(by_comma) & ~np.isnan(by_point)).any()
    comma = (np.isnan(by_point) & ~np.isnan(by_comma)).any()
    return "both" if point and comma else "." if point else "," if comma else None


def combined(parts: Sequence[Labels], joint: str) -> Labels:
    """One label for each combination of several columns."""
    if len(parts) == 1:
        return parts[0]
    codes = parts[0].codes
    for part in parts[1:]:
        codes = pd.factorize(codes * len(part.levels) + part.codes)[0]
    rows = first_rows(codes)
    pieces = [Labels(part.codes[rows], part.levels).texts() for part in parts]
    return Labels(codes, names.distinct(joint.join(filter(None, row)) for row in zip(*pieces, strict=True)))


def first_rows(codes: Integers) -> Integers:
    """The first row of each of the groups 0, 1, 2, ..."""
    rows = np.empty(codes.max(initial=-1) + 1, np.int64)
    rows[codes[::-1]] = np.arange(len(codes))[::-1]
    return rows
