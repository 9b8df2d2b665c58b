"""Delimited text. Python's reader takes the ragged parts, such as titles, and Arrow's the long regular ones."""

import csv
import io
import re
from collections.abc import Iterator

import pyarrow as pa

from quadrat.base.errors import QuadratError
from quadrat.reading.formats.grid import Block, Grid, assemble, block_of_columns, block_of_rows
from quadrat.reading.formats.limits import LIMITS, within_limit
from quadrat.reading.notes import Notes
from quadrat.reading.standards.archives import format_name

SMALL_BLOCK, LARGE_BLOCK = 1 << 17, 1 << 25
NEWLINE = b"\n"
_HEAD = 100_000  # Bytes that hold enough lines to find the separator by.
_SEPARATORS = "\t;,| "
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252")
"""Among all code pages, a table of numbers has too few letters to choose by; so these, or the setting."""
_UNCLOSED = re.compile(rb'"(?<![^\t\n]")(?!(?:(?:[^"\t]|"")*+|[^"\t\n][^"\n]*+)" *(?![^\t\n]))')
"""Among tabs, a quotation mark that opens a cell and does not close it."""
_STRAY_QUOTE = 'a quotation mark (") opens a cell and is not closed, so the rows after it run together. Remove it.'


def as_utf8(source: str, content: bytes, encoding: str | None, notes: Notes) -> bytes:
    """The text in UTF-8, with plain line ends."""
    import chardet

    # ASCII reads alike to its end, and a large file of it is spared the scan and two copies.
    enough = _HEAD if content.isascii() else len(content)
    used = encoding or chardet.detect(content, max_bytes=enough, include_encodings=_ENCODINGS)["encoding"]
    if used is None:
        raise _not_text(source, content, "UTF-8, UTF-16 or Windows-1252")
    try:
        text = (
            content if used == "ascii" and content.isascii() else content.decode(used).removeprefix("\ufeff").encode()
        )
    except LookupError:
        raise QuadratError(f"'{used}' is not an encoding. Use a name such as cp1250 or shift_jis.") from None
    except UnicodeError:
        raise _not_text(source, content, used) from None
    if b"\0" in text:
        raise _not_text(source, content, f"{used}: it has NUL characters")
    if used == "Windows-1252" and not encoding:
        notes.add(source, "interpreted", "read as Windows-1252; if letters look wrong, set `encoding`")
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _not_text(source: str, content: bytes, tried: str) -> QuadratError:
    named = f" It looks like another format ({name})." if (name := format_name(content)) else ""
    return QuadratError(
        f"{source} is not text in {tried}.{named} "
        "Save it as CSV, or name its encoding, as in `encoding: cp1250` or `encoding: utf-16-le`."
    )


def text_grid(source: str, content: bytes) -> Grid:
    separator = _separator(content)
    if b'"' in content:
        content = _with_standard_quotes(content, separator)
    end = content[-SMALL_BLOCK * 8 :]
    line = len(end) // (end.count(b"\n") or 1) + 1
    width = end.count(separator.encode()) // (end.count(b"\n") or 1) + 1
    if len(content) > LIMITS["rows"] * max(1, line / 10):
        within_limit(source, content.count(b"\n"), "rows")
    # Blocks that fit the cache are quickest, but records repeat their names in every block, and columns cost in each.
    # So long cells get larger blocks, of about as many cells as counts have.
    size = LARGE_BLOCK if width < 30 else min(LARGE_BLOCK, max(16 * SMALL_BLOCK, 1000 * width, 400_000 * line // width))
    return assemble(source, _blocks(source, content, separator, 0, len(content), size), separator)


def _with_standard_quotes(content: bytes, separator: str) -> bytes:
    """R escapes a quotation mark with a backslash. Tab-separated exports, such as GBIF's, do not quote at all."""
    if b"\\" in content:
        cell = rb'(?<![^%b\n])"(?:\\"|[^"\n])*+"(?![^%b\n])' % (separator.encode(), separator.encode())
        content = re.sub(cell, lambda found: found[0].replace(b'\\"', b'""'), content)
    if separator == "\t" and _UNCLOSED.search(content):
        return re.sub(rb'(?<![^\t\n]) *"[^\t\n]*', _as_typed, content)
    return content


def _as_typed(cell: re.Match[bytes]) -> bytes:
    return cell[0] if re.fullmatch(rb' *"([^"]|"")*" *', cell[0]) else b'"%b"' % cell[0].replace(b'"', b'""')


def _separator(content: bytes) -> str:
    head = content[: content.find(b"\n", _HEAD) + 1 or None][: 40 * _HEAD].decode(errors="ignore")
    lines = [line for line in head.split("\n") if line.strip() and not line.startswith("#")][:200]
    found = {mark: sum(mark in line for line in lines) for mark in _SEPARATORS}
    most = max(found[mark] for mark in _SEPARATORS.strip(" "))
    # A separator is on most lines, though titles and remarks may lack it.
    usual = [mark for mark, number in found.items() if number >= max(0.5 * len(lines), 0.7 * most)]
    if len({line.count("\t") for line in lines}) == 1 and "\t" in usual:
        return "\t"
    # Spaces occur in names, so they count only where nothing else divides the lines evenly.
    if any(len({line.count(mark) for line in lines}) == 1 for mark in usual if mark != " "):
        usual = [mark for mark in usual if mark != " "]
    if len(usual) > 1 and lines:
        from clevercsv import Detector

        # Enough whole lines to judge by: detection is slow.
        sample = [line[:20_000] for line in lines[-max(3, 6000 // max(map(len, lines))) :]]
        dialect = Detector().detect("\n".join([lines[0][:20_000], *sample]), delimiters=usual, method="consistency")
        if dialect and dialect.delimiter in usual:
            return str(dialect.delimiter)
    return usual[0] if usual else next((mark for mark in _SEPARATORS if mark in "".join(lines)), ",")


def _blocks(source: str, content: bytes, separator: str, start: int, stop: int, size: int) -> Iterator[Block]:
    """Parse in pieces of about `size` bytes, cutting finer around rows that are irregular."""
    while start < stop:
        end = _line_end(content, start, min(start + size, stop), stop)
        within_limit(source, end - start - size, "bytes in one line")
        piece = content[start:end]
        if len(piece) > SMALL_BLOCK and (block := _regular(source, piece, separator)):
            yield block
        elif len(piece) > SMALL_BLOCK and size > SMALL_BLOCK:
            yield from _blocks(source, content, separator, start, end, min(size, len(piece)) // 8)
        else:
            rows = _rows(source, piece, separator)
            if b'"' in piece and (row := _swallowing(rows, separator)) is not None:
                raise QuadratError(f"{source}, row {content.count(NEWLINE, 0, start) + row + 1}: {_STRAY_QUOTE}")
            yield block_of_rows(source, rows)
        start = end


def _line_end(content: bytes, start: int, wanted: int, stop: int) -> int:
    """The first end of a line from `wanted` on that is not inside quotes."""
    end = first = content.find(b"\n", wanted, stop) + 1 or stop
    quotes = content.count(b'"', start, end) if content.find(b'"', start, end) >= 0 else 0
    for _ in range(100):  # A quote that stays open for so many lines is a stray one.
        if quotes % 2 == 0:
            return end
        start, end = end, content.find(b"\n", end, stop) + 1 or stop
        quotes += content.count(b'"', start, end)
    return first


def _rows(source: str, piece: bytes, separator: str) -> list[list[str]]:
    lines = (line.strip(" \n") + "\n" if separator == " " else line for line in io.StringIO(piece.decode()))
    try:
        return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        raise QuadratError(
            f"{source} has a cell of over {csv.field_size_limit():,} characters. Usually {_STRAY_QUOTE}"
        ) from None


def _regular(source: str, piece: bytes, separator: str) -> Block | None:
    """The piece, if each line is a row, all of one length, and Arrow reads it as Python would."""
    from pyarrow import csv as arrow_csv

    if separator == " ":
        spaced = any(pattern in piece for pattern in (b"  ", b"\n ", b" \n"))
    else:
        spaced = b'"' in piece and f'{separator} "'.encode() in piece
    if spaced:
        return None
    first = piece[: _line_end(piece, 0, 0, len(piece))]
    within_limit(source, first.count(separator.encode()), "columns")
    names = [str(position) for position in range(len(_rows(source, first, separator)[0]) or 1)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(piece),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(piece) + 1),
            arrow_csv.ParseOptions(delimiter=separator, quote_char=b'"' in piece and '"', ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    if b'"' in piece and len(table) < piece.count(b"\n"):
        return None
    return block_of_columns([chunk for column in table.columns for chunk in column.chunks])


def _swallowing(rows: list[list[str]], separator: str) -> int | None:
    """The first row with a cell that holds other rows, and not just line breaks. In prose, a space follows a comma."""
    gaps, bare = max(2, *map(len, rows)) - 1, re.compile(re.escape(separator) + "(?! )")
    for number, cell in ((number, cell) for number, row in enumerate(rows) for cell in row if "\n" in cell):
        lines = cell.split("\n")[1:]
        if 2 * len(bare.findall(cell)) >= gaps * len(lines) or min(line.count(separator) for line in lines[:2]) >= gaps:
            return number
    return None
