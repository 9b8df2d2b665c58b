"""SPSS, Stata and SAS files, whose columns and values have labels. ReadStat makes declared missing codes missing."""

import re
from collections.abc import Mapping
from io import BytesIO
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from quadrat.base.errors import QuadratError
from quadrat.reading.formats.grid import Grid, Variable
from quadrat.reading.formats.limits import within_limit, within_shape
from quadrat.reading.formats.words import STORED
from quadrat.reading.names import distinct, tidy
from quadrat.reading.standards.frames import frame_grid, spelt

_FORMATS = {
    ("SPSS", "read_sav"): rb"\$FL[23]@\(#\)",
    ("Stata", "read_dta"): rb"<stata_dta>|[\x68\x69\x6c\x6e-\x73][\x01\x02]\x01",
    ("SAS transport", "read_xport"): rb"HEADER RECORD\*{7}LIB",
    ("SAS", "read_sas7bdat"): rb"\0{12}\xc2\xea\x81\x60",
}


def format_of(content: bytes) -> tuple[str, str] | None:
    """Its name, and pyreadstat's function."""
    return next((kind for kind, opening in _FORMATS.items() if re.match(opening, content)), None)


def labelled_grid(source: str, content: bytes, kind: tuple[str, str], encoding: str | None) -> Grid:
    import pyreadstat

    name, read = kind[0], getattr(pyreadstat, kind[1])
    if name == "SAS transport" and len(re.findall(rb"HEADER RECORD\*{7}MEMB", content)) > 1:
        raise QuadratError(f"{source} holds several SAS data sets. Export the one that you need on its own.")
    try:
        _, about = read(BytesIO(content), metadataonly=True, encoding=encoding)
        rows = about.number_rows or len(content) // max(1, sum(about.variable_storage_width.values()))
        within_shape(source, rows, about.number_columns)
        within_limit(source, rows * about.number_columns, "cells of a statistics package")
        data, about = read(BytesIO(content), encoding=encoding, output_format="dict")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
        raise QuadratError(
            f"{source} cannot be read as {name} data ({error}). Copy or export it again; "
            "if its letters are at fault, name their `encoding`, such as WINDOWS-1252."
        ) from None
    columns, variables = [], {}
    for column in list(data):
        labels = about.variable_value_labels.get(column, {})
        cells, levels = with_labels(pa.array(data.pop(column), from_pandas=True), labels)
        columns.append(cells)
        variables[column] = Variable(tidy(about.column_names_to_labels.get(column) or ""), levels)
    return frame_grid(source, list(variables), columns, variables)


def with_labels(column: pa.Array, labels: Mapping[Any, str]) -> tuple[pa.Array, dict[str, str]]:
    """The column with each labelled value as its label, and the labels' codes in rising order."""
    is_text = pa.types.is_string(column.type)
    codes = sorted(code for code in labels if isinstance(code, str) == is_text and tidy(labels[code]))
    if not codes or not (is_text or pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
        return column, {}
    shown = [code if is_text else f"{code:.15g}" for code in codes]
    # Many archives repeat the code in its label, as in `1. Yes` or `(2) No`.
    texts = distinct(
        re.sub(rf"^(\(0*{re.escape(own)}\)|0*{re.escape(own)} ?[.:=)]) ?(?=[^\W\d])", "", tidy(labels[code]))
        for code, own in zip(codes, shown, strict=True)
    )
    values = column if is_text else column.cast(pa.float64(), safe=False)
    places = pc.index_in(values, pa.array(codes).cast(values.type))
    named = pa.array([text + STORED for text in texts]).take(places)
    return pc.coalesce(named, spelt(column)), dict(zip(texts, shown, strict=True))
