"""Data frames and matrices in R's .rds and .rda files."""

import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from quadrat.base.errors import QuadratError
from quadrat.config.survey import TableSettings
from quadrat.reading.formats.grid import Grid, Variable
from quadrat.reading.formats.limits import within_limit
from quadrat.reading.names import tidy
from quadrat.reading.notes import chosen_sheet
from quadrat.reading.standards.frames import frame_grid
from quadrat.reading.standards.labelled import with_labels

OPENING = re.compile(rb"RD[XA][23]\r?\n|X\n\0\0\0[\2\3]|A\n[23]\n\d{6}\n")


@dataclass(frozen=True)
class _Classed:
    """An R object with its attributes, which rdata's own conversions would lose."""

    value: Any
    attributes: Mapping[str, Any]

    def has(self, *classes: str) -> bool:
        return not set(classes).isdisjoint(self.attributes["class"])


def r_grid(source: str, content: bytes, settings: TableSettings, section: str) -> Grid:
    import rdata

    within_limit(f"{source}, unpacked,", len(content), "bytes of R data")
    classes = ("data.frame", "factor", "Date", "POSIXct", "haven_labelled", "integer64")
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = rdata.parser.parse_data(content, extension=".rda" if content.startswith(b"RD") else ".rds")
            encoding = settings.encoding or parsed.extra.encoding or "utf_8"
            stored = rdata.conversion.convert(
                parsed, constructor_dict=dict.fromkeys(classes, _Classed), default_encoding=encoding
            )
            if parsed.object.info.type is rdata.parser.RObjectType.STR and parsed.object.attributes:
                stored = _text_matrix(stored, rdata.conversion.convert(parsed.object.attributes))
    # The parser reports a damaged file by whatever goes wrong first.
    except Exception as error:
        raise QuadratError(f"{source} cannot be read as R data ({error!r}). Save the data frame again.") from None
    tables = dict(_tables(stored, ""))
    if not tables:
        raise QuadratError(
            f"{source} holds no data frame or matrix. Take the table out of its object in R, and save that."
        )
    name = chosen_sheet(source, list(tables), settings.sheet, section, "table")
    source, table = f"{source} [{name}]" if name else source, tables[name]
    header, columns, rows = _of_frame(source, table) if isinstance(table, _Classed) else _of_matrix(table)
    typed = [_column(source, label, column) for label, column in zip(header, columns, strict=True)]
    cells = [column for column, _ in typed]
    variables = {label: variable for label, (_, variable) in zip(header, typed, strict=True) if variable != Variable()}
    if rows is not None and _are_names(rows):
        header, cells = ["", *header], [pa.array(list(map(str, rows))), *cells]
    return frame_grid(source, header, cells, variables)


def _are_names(rows: Any) -> bool:
    """R stores its own numbering as NA and the length. Other numbers are plots, or what sorting or a subset left."""
    if np.asarray(rows).dtype.kind in "UO":
        return True
    return not np.ma.is_masked(rows) and not np.array_equal(rows, np.arange(1, len(rows) + 1))


def _text_matrix(cells: Any, attributes: Mapping[str, Any]) -> Any:
    """As a data frame. rdata gives a matrix of text, such as DADA2's taxonomy, as a bare vector."""
    rows, header = attributes.get("dimnames", (None, None))
    if header is None:
        return cells
    columns = dict(zip(header, np.reshape(cells, (len(header), -1)), strict=True))
    return _Classed(columns, {"class": ["data.frame"], "names": header, "row.names": rows})


def _tables(stored: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(stored, dict):
        for key, part in stored.items():
            yield from _tables(part, f"{name}${key}" if name else str(key))
    elif stored.has("data.frame") if isinstance(stored, _Classed) else getattr(stored, "ndim", 0) == 2:
        yield name, stored


def _of_frame(source: str, frame: _Classed) -> tuple[list[str], list[Any], Any]:
    header = list(map(str, frame.attributes.get("names", ())))
    if not isinstance(frame.value, dict) or len(frame.value) != len(header):
        raise QuadratError(f"{source} has columns with the same name, or with none. Rename them.")
    return header, list(frame.value.values()), frame.attributes["row.names"]


def _of_matrix(matrix: Any) -> tuple[list[str], list[Any], Any]:
    """One with dimnames is an xarray."""
    rows, header = (matrix.coords.get(axis) for axis in matrix.dims) if hasattr(matrix, "dims") else (None, None)
    values = matrix.to_numpy() if hasattr(matrix, "dims") else matrix
    labels = [f"V{at + 1}" for at in range(values.shape[1])] if header is None else list(map(str, header.to_numpy()))
    return labels, list(values.T), None if rows is None else rows.to_numpy()


def _column(source: str, name: str, column: Any) -> tuple[pa.Array, Variable]:
    classed = column if isinstance(column, _Classed) else _Classed(column, {"class": ()})
    values, attributes = classed.value, classed.attributes
    if (
        getattr(values, "ndim", 0) != 1
        or classed.has("integer64")
        or any(isinstance(own, bytes | complex) for own in values[:1])
    ):
        raise QuadratError(f"{source}, column '{name}' is not a plain vector. Convert or remove it in R.")
    data = np.asarray(np.ma.getdata(values))
    missing = np.ma.getmaskarray(values) | (np.isnan(data) if data.dtype.kind == "f" else False)
    # haven keeps the codes that SPSS declares missing.
    missing = missing | np.isin(data, attributes.get("na_values", ()))
    if (span := attributes.get("na_range")) is not None:
        missing[~missing] = [own is None or span[0] <= own <= span[1] for own in data[~missing]]
    if classed.has("Date", "POSIXct"):
        missing |= np.abs(data) > (1e6 if classed.has("Date") else 1e11)  # R allows an infinite date.
    cells = pa.array(data, mask=missing)
    label = tidy(str(next(iter(attributes.get("label", ())), "")))
    if classed.has("factor"):
        levels = {code: str(level) for code, level in enumerate(attributes["levels"], 1) if level is not None}
        names = pa.array([None, *(levels.get(code) for code in range(1, len(attributes["levels"]) + 1))], pa.string())
        # R's own numbers for the levels mean nothing to the user.
        ordered = {tidy(level): tidy(level) for level in levels.values()}
        return names.take(cells).dictionary_encode(), Variable(label, ordered, "categorical")
    if classed.has("Date", "POSIXct"):
        whole = cells.cast(pa.int64(), safe=False)
        cells = whole.cast(pa.int32()).cast(pa.date32()) if classed.has("Date") else whole.cast(pa.timestamp("s"))
        if zone := str(next(iter(attributes.get("tzone", ())), "")):
            try:
                cells = pc.local_timestamp(whole.cast(pa.timestamp("s", zone)))
            except pa.ArrowException:
                raise QuadratError(f"{source}, column '{name}' has the unknown time zone {zone}. Change it.") from None
    if (codes := attributes.get("labels")) is not None and hasattr(codes, "dims"):
        texts = map(str, codes.coords[codes.dims[0]].to_numpy())
        cells, labels = with_labels(cells, dict(zip(codes.to_numpy().tolist(), texts, strict=True)))
        return cells, Variable(label, labels)
    return cells, Variable(label)
