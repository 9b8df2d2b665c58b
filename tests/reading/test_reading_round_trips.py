"""Whatever the layout, format and dialect, the table that was written is the table that is read."""

import csv
import gzip
import io
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st

from quadrat import QuadratError, read_survey
from quadrat.reading.formats import text

SPECIES = ["Abies alba", "Épervière rousse", "Carex sp. 2", 'Poa "annua"', "Salix, dwarf", "A & B; C", "=1+1", "$x_1$"]
SITES = ["007", "07", "7", "Lake Väner", "12E3", "A-1", "x", "north, upper", "1.10", "1.1", "#4", "no"]


@st.composite
def surveys(draw):
    sites = draw(st.lists(st.sampled_from(SITES), min_size=3, unique=True))
    species = draw(st.lists(st.sampled_from(SPECIES), min_size=2, unique=True))
    pool = draw(
        st.sampled_from([[0, 1], [0, 0, 1, 2, 17, 4321], [0, 0.5, 12.25, 1e-7, 0.1 + 0.2], [0, 0, 3, 40, np.nan]])
    )
    values = np.random.default_rng(draw(st.integers(0, 999))).choice(pool, (len(sites), len(species)))
    values[0, 0] = pool[1]
    return pd.DataFrame(values.astype(float), index=sites, columns=species)


def as_rows(table, layout):
    if layout == "long":
        records = [[site, name, value] for site, row in table.iterrows() for name, value in row.items()]
        return [["site", "species", "count"], *records]
    corner, table = ("site", table) if layout == "wide" else ("species", table.T)
    return [[corner, *table.columns], *([label, *row] for label, row in zip(table.index, table.values, strict=True))]


def stated(layout, table):
    """Random numbers can look like anything, so these tests say what is what."""
    roles = {"wide": {"covariates": []}, "transposed": {"covariates": [], "site": list(table.index)}}
    return {"layout": layout, "totals": []} | roles.get(layout, {"count": "count"})


def assert_same(survey, table):
    pd.testing.assert_frame_equal(survey.counts.astype(float), table, check_names=False, check_exact=True)


@settings(max_examples=250)
@given(
    table=surveys(),
    layout=st.sampled_from(["wide", "transposed", "long"]),
    separator=st.sampled_from(",;\t| "),
    mark=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from([[], [["Survey of 2019"], []], [["# by A. Author"]]]),
    zipped=st.booleans(),
    block=st.sampled_from([text.SMALL_BLOCK, 16]),
)
def test_text(table, layout, separator, mark, quoting, line_end, encoding, title, zipped, block):
    def spelt(cell):
        if isinstance(cell, str):
            return cell
        return "NA" if np.isnan(cell) else repr(float(cell)).removesuffix(".0").replace(".", mark)

    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=separator, quoting=quoting, lineterminator=line_end)
    writer.writerows([*title, *(map(spelt, row) for row in as_rows(table, layout))])
    content = buffer.getvalue().encode(encoding)
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(text, "SMALL_BLOCK", block):
        path = Path(folder, "survey.txt")
        path.write_bytes(gzip.compress(content) if zipped else content)
        assert_same(read_survey(path, **stated(layout, table)), table)


@settings(max_examples=40)
@given(
    table=surveys(),
    layout=st.sampled_from(["wide", "transposed", "long"]),
    suffix=st.sampled_from(["xlsx", "xls", "ods", "parquet"]),
    corner=st.tuples(st.integers(0, 3), st.integers(0, 3)),
)
def test_workbooks_and_parquet(table, layout, suffix, corner):
    # Spreadsheets keep 15 digits, and take a leading = for a formula.
    table = table.round(12).rename(columns={"=1+1": "1+1"})
    header, *rows = as_rows(table, layout)
    frame = pd.DataFrame(rows, columns=header)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"survey.{suffix}")
        if suffix == "parquet":
            frame.set_index(header[0]).to_parquet(path)
        elif suffix == "xls":
            sheet = (book := xlwt.Workbook()).add_sheet("data")
            for row, cells in enumerate([header, *rows], corner[0]):
                for column, cell in enumerate(cells, corner[1]):
                    sheet.write(row, column, "NA" if cell != cell else cell)
            book.save(str(path))
        else:
            frame.to_excel(path, index=False, na_rep="NA", startrow=corner[0], startcol=corner[1])
        assert_same(read_survey(path, **stated(layout, table)), table)


@settings(max_examples=100)
@given(table=surveys(), layout=st.sampled_from(["wide", "transposed", "long"]))
def test_with_no_settings_a_table_is_read_rightly_or_refused(table, layout):
    header, *rows = as_rows(table, layout)
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(rows, columns=header).to_csv(Path(folder, "survey.csv"), index=False, na_rep="NA")
        try:
            survey = read_survey(Path(folder, "survey.csv"))
        except QuadratError as error:
            assert "Under `survey`, add" in str(error)
        else:
            assert_same(survey, table)


CELLS = [
    "",
    "0",
    "1",
    "2",
    "7",
    "1,5",
    "1.234",
    "-9",
    "x",
    "r",
    "+",
    "NA",
    "a",
    "b",
    "A",
    "#",
    "Total",
    '"',
    "site",
    "species",
]


@settings(max_examples=300)
@given(
    survey=st.lists(st.lists(st.sampled_from(CELLS), min_size=2, max_size=5), max_size=7),
    sites=st.none() | st.lists(st.lists(st.sampled_from(CELLS), max_size=3), max_size=5),
    layout=st.sampled_from([None, "wide", "transposed", "long"]),
)
def test_nonsense_gives_a_table_or_a_message(survey, sites, layout):
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("survey.csv", "sites.csv")]
        for path, rows in zip(paths, (survey, sites or []), strict=True):
            path.write_text("\n".join(map(";".join, rows)))
        try:
            result = read_survey(paths[0], sites and paths[1], layout=layout, blank="zero")
        except QuadratError as error:
            assert ".csv" in str(error)
        else:
            assert result.counts.index.is_unique and result.counts.columns.is_unique
            assert result.sites.index.equals(result.counts.index)
