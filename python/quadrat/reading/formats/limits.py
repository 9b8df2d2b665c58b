"""The largest input that is read. Each limit is checked before the memory is spent."""

from typing import IO

from quadrat.base.errors import QuadratError

LIMITS = {
    "bytes": 2_500_000_000,
    "bytes of workbook": 1_000_000_000,
    "bytes of R data": 500_000_000,
    "bytes in one line": 50_000_000,
    "cells": 600_000_000,
    "cells of a statistics package": 50_000_000,
    "cells of a sheet": 100_000_000,
    "values of a sparse table": 100_000_000,
    "rows": 50_000_000,
    "columns": 1_000_000,
}
_ROOMY = 20_000_000
"""Cells that take little memory, however empty."""
_CHUNK = 1 << 22


def within_limit(source: str, amount: int, unit: str) -> None:
    if amount > LIMITS[unit]:
        raise QuadratError(
            f"{source} comes to more than the limit of {LIMITS[unit]:,} {unit}. "
            "Check that it is the right file, or keep only the sites and species that you need."
        )


def within_shape(source: str, rows: int, columns: int, written: int | None = None) -> None:
    """`written` is the number of cells in the file, where its rows differ in length."""
    within_limit(source, rows, "rows")
    within_limit(source, columns, "columns")
    if written is not None and rows * columns > max(_ROOMY, 100 * written):
        raise QuadratError(f"{source} has a row of {columns:,} cells among far shorter ones. Delete what trails it.")
    within_limit(source, rows * columns, "cells")


def within_size(source: str, size: int, stream: IO[bytes]) -> None:
    """Text that is long enough to have too many cells has them counted in passing, before it is held in memory."""
    within_limit(source, size, "bytes")
    if size <= LIMITS["cells"] or b"\0" in (chunk := stream.read(_CHUNK)) or chunk.lstrip().startswith(b"{"):
        return
    marks = [mark for mark in (b"\t", b";", b",", b"|") if 2 * chunk.count(mark) > chunk.count(b"\n")]
    separator, cells, rows = max(marks, key=chunk.count, default=None), 0, 0
    while chunk:
        rows += (lines := chunk.count(b"\n"))
        cells += lines + chunk.count(separator) if separator else len(chunk.split())
        within_limit(source, rows, "rows")
        within_limit(source, cells, "cells")
        chunk = stream.read(_CHUNK)
