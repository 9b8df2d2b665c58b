"""From bytes to a table: dialects, headers, workbooks and limits."""

import bz2
import gzip
import lzma
import zipfile

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from quadrat import QuadratError, read_survey
from quadrat.reading.formats import limits
from quadrat.reading.formats.text import as_utf8
from quadrat.reading.notes import Notes

HEADER, BODY = "site,Abies alba,Poa annua,Carex nigra\n", "s1,0,3,1\ns2,5,0,0\ns3,2,1,0\n"
CLEAN = {"s1": [0, 3, 1], "s2": [5, 0, 0], "s3": [2, 1, 0]}


def rows(survey):
    return survey.counts.T.to_dict("list")


@pytest.mark.parametrize(
    "content",
    [
        "Meadow survey, 2019\n\n" + HEADER + BODY,
        "Exported:,2020-01-01\nBy:,someone\n\n" + HEADER + BODY,
        "sep=,\n" + HEADER + BODY,
        "# one, two, three, four\n" + HEADER + BODY,
        "#" + HEADER + BODY,
        "# " + HEADER + BODY,
        ",trees,herbs,\n" + HEADER + BODY,
        "site,trees,herbs,herbs\n" + HEADER + BODY,
        HEADER + ",(n),(n),(n)\n" + BODY,
        HEADER + ",-,-,-\n" + BODY,
        HEADER + "code,ABAL,POAN,CANI\n" + BODY,
        HEADER + BODY + "Total,7,4,1\n",
        HEADER + BODY + "\nGrand total,7,4,1\nMean,2.3,1.3,0.3\n",
        HEADER + BODY + ",,,\n\nSource: field notes\n",
        HEADER + BODY.replace("\ns2", "\n\n" + HEADER + "s2"),
        HEADER + BODY.replace("0\n", "0,# wet\n"),
        (HEADER + BODY).replace("\n", ",\n"),
        (HEADER + BODY).replace(",", " , "),
        "```csv\n" + HEADER + BODY + "```\n",
        '"Abies alba" "Poa annua" "Carex nigra"\n' + BODY.replace(",", "   "),
        "site,Abies alba,Poa annua,Carex nigra,Total\ns1,0,3,1,4\ns2,5,0,0,5\ns3,2,1,0,3\n",
        '"",site,Abies alba,Poa annua,Carex nigra\n1,s1,0,3,1\n2,s2,5,0,0\n3,s3,2,1,0\n',
        "site,Abies  alba,Poa\xa0annua,Carex nigra\u200b\n" + BODY,
    ],
)
def test_what_surrounds_a_table_needs_no_setting(read, content):
    survey = read(content)
    assert rows(survey) == CLEAN
    assert list(survey.counts) == ["Abies alba", "Poa annua", "Carex nigra"]


def test_what_is_left_out_is_noted(read):
    survey = read("A title\n" + HEADER + BODY + "Total,7,4,1\n")
    assert survey.notes[["action", "item"]].values.tolist() == [["left out", "row 1: A title"], ["left out", "Total"]]
    assert any("'Total'" in sentence for sentence in survey.summary().findings)


def test_a_legend_is_no_empty_site_but_an_empty_site_is_no_legend(read):
    survey = read("site,a,b\ns1,x,\ns2,,x\nUpper meadow,,\n\nLegend\nx = seen\n")
    assert list(survey.counts.index) == ["s1", "s2", "Upper meadow"]
    assert "total of zero" in survey.notes.set_index("item").note["Upper meadow"]


def test_identifiers_may_all_start_like_comments(read):
    assert list(read(HEADER + BODY.replace("s", "#s")).counts.index) == ["#s1", "#s2", "#s3"]


def test_a_stated_header_may_have_units_under_it(read):
    assert rows(read("a,b,c,d\n" + HEADER + ",(n),(n),(n)\n" + BODY, header=2)) == CLEAN


def test_three_decimals_throughout_are_not_thousands_because_another_column_has_commas(read):
    survey = read(HEADER + BODY, "site;depth;north\ns1;1,5;47.703\ns2;2,5;47.702\ns3;1;47.811\n")
    assert list(survey.sites) == ["depth"] and "decimals or thousands" in survey.summary().cautions[0]


def test_a_clean_table_has_no_notes(read):
    assert read(HEADER + BODY).notes.empty


def test_a_missing_header_is_asked_about(read, answer):
    items = "0\t0\t1\n0\t0\t1\n1\t0\t1\n1\t1\t0\n"
    assert read(items, **answer(read, items)).counts.shape == (4, 3)
    with pytest.raises(QuadratError, match="header: none"):
        read(BODY)
    assert rows(read(BODY, header="none", layout="wide")) == CLEAN


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows of data"),
        (HEADER + "Lake, north,1,2,3\n" + BODY, "row 2 has more cells"),
        (HEADER + '"s0,1,2,3\n' + BODY, "row 2: a quotation mark"),
        ("site a b\ns1 1 2\ns2 3\ns3 0 1\n", "row 3 has fewer cells"),
        (b"\x89PNG\r\n\x1a\n\0\0", "Portable Network Graphics"),
        (b"%PDF-1.4\n1 0 obj", "Portable Document Format"),
        (b"SQLite format 3\0" + bytes(99), "SQLite"),
        (b"ARROW1\0\0" + bytes(20), "Feather"),
        (b"\x03\x78\x01\x01\x02" + bytes(60), "dBase"),
        ("<!DOCTYPE html>\n<p>Not found</p>\n", "HTML"),
        ((HEADER + BODY).encode("utf-16-le"), "name its encoding"),
        (HEADER + "<<<<<<< HEAD\n" + BODY + "=======\n" + BODY + ">>>>>>> theirs\n", "merge conflict"),
        (HEADER + BODY.replace("\ns2", "\nsecond page\ns2"), "row 3 is a single cell"),
        ('site,note,a\ns1,",1\ns2,",2\ns3,,0\n', "row 2: a quotation mark"),
        ('site,a,note\ns1,1,"\ns2,2,"\ns3,0,\n', "row 2: a quotation mark"),
        (b"BZh91AY&SY cut short", "damaged bzip2"),
        (b"$FL2@(#) cut short", "cannot be read as SPSS data"),
        (b"X\n\0\0\0\3 cut short", "cannot be read as R data"),
        (b'{"a": 1}', "JSON other than"),
        (b"\x89HDF\r\n\x1a\n cut short", "damaged BIOM"),
        (gzip.compress((HEADER + BODY).encode())[:-9], "damaged gzip"),
        (b"PK\x03\x04 cut short", "cannot be read as a workbook"),
        (b"PAR1 nothing PAR1", "not a Parquet table"),
    ],
)
def test_broken_files_are_refused_with_the_cause(read, content, message):
    with pytest.raises(QuadratError, match=message):
        read(content)


def test_a_missing_file_and_a_wrong_keyword(tmp_path):
    with pytest.raises(QuadratError, match="No such file"):
        read_survey(tmp_path / "absent.csv")
    with pytest.raises(QuadratError, match="Did you mean 'layout'"):
        read_survey(tmp_path / "absent.csv", layuot="wide")


@settings(max_examples=150)
@given(
    name=st.text("✓éäßñØ°µ×–’…€\xa0Бя草ab ", min_size=1, max_size=6),  # noqa: RUF001
    above=st.sampled_from([0, 40_000]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_unicode_is_never_taken_for_another_encoding(name, above, encoding):
    text = HEADER + "s0,1,2,3\n" * above + f"s1,{name},{name},\n"
    assert as_utf8("survey.csv", text.encode(encoding), None, Notes()) == text.encode()


@pytest.mark.parametrize("pack", [bz2.compress, lzma.compress])
def test_other_compressions(read, pack):
    assert rows(read(pack((HEADER + BODY).encode()))) == CLEAN


@pytest.mark.parametrize(
    ("parts", "message"),
    [(["a.csv", "__MACOSX/._a.csv"], None), (["a.csv", "b.csv"], "Unpack it"), (["word/document.xml"], "Word")],
)
def test_a_zip_of_one_table_is_read_and_others_are_named(tmp_path, parts, message):
    with zipfile.ZipFile(path := tmp_path / "download.zip", "w") as archive:
        for part in parts:
            archive.writestr(part, HEADER + BODY)
    if message is None:
        assert rows(read_survey(path)) == CLEAN
    else:
        with pytest.raises(QuadratError, match=message):
            read_survey(path)


@pytest.mark.parametrize("remarks", [('"', '"', ""), ('"wet', "", 'dry"'), ('5" tall', '"big" one', '"')])
@pytest.mark.parametrize("place", [1, 3])
def test_quotation_marks_among_tabs_swallow_no_rows(read, remarks, place):
    table = [["site", "species", "count"], ["s1", "a", "2"], ["s2", "a", "3"], ["s3", "a", "4"]]
    lines = ["\t".join([*row[:place], own, *row[place:]]) for row, own in zip(table, ("note", *remarks), strict=True)]
    assert rows(read("\n".join(lines))) == {"s1": [2], "s2": [3], "s3": [4]}


@pytest.mark.parametrize("separator", [",", "\t"])
def test_a_quoted_cell_may_hold_a_line_break(read, separator):
    content = 'site|species|count|note\ns1|a|2|"wet, cold,\nwindy"\ns2|a|3|\n'.replace("|", separator)
    assert rows(read(content)) == {"s1": [2], "s2": [3]}


@pytest.mark.parametrize("separator", [" ", ",", "\t"])
def test_the_escaped_quote_of_r(read, separator):
    header = separator.join(['"Abies alba"', '"Poa \\"annua\\" agg"', '"Carex nigra"'])
    survey = read(f"{header}\n{BODY.replace(',', separator)}")
    assert rows(survey) == CLEAN and survey.counts.columns[1] == 'Poa "annua" agg'


def test_another_encoding_can_be_named(read):
    content = ("site,Береза,Сосна,Дуб\n" + BODY).encode("cp1251")
    assert "encoding" in read(content).notes.note[0]
    assert read(content, encoding="cp1251").counts.columns[2] == "Дуб"


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("1,5;1,234", [1.5, 1.234]),
        ("1.5;1,234", [1.5, 1234]),
        ("1.234,5;2.000", [1234.5, 2000]),
        ("1 234;1\u202f000,5", [1234, 1000.5]),
        ("0,125;1,250", [0.125, 1.25]),
        ("5%;+1e2", [5, 100]),
    ],
)
def test_numbers_follow_the_mark_that_the_table_shows(read, cells, values):
    assert rows(read(f"site;a;b\ns1;{cells}\ns2;0;0\n"))["s1"] == values


@pytest.mark.parametrize(("cell", "by_point", "by_comma"), [("1,234", 1234, 1.234), ("1.234", 1.234, 1234)])
def test_a_number_that_could_be_either_is_a_question(read, cell, by_point, by_comma):
    content = f"site;a;b\ns1;{cell};2\ns2;0;7\n"
    with pytest.raises(QuadratError, match=r"row 2, column 'a'.*decimal:"):
        read(content)
    assert [read(content, decimal=mark).counts.a["s1"] for mark in ".,"] == [by_point, by_comma]


@pytest.fixture
def workbook(tmp_path):
    def write(*sheets, merged=None):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for number, cells in enumerate(sheets, 1):
            sheet = book.create_sheet(f"Sheet {number}")
            for row in cells:
                sheet.append(row)
        if merged:
            sheet.merge_cells(merged)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return write


def test_several_sheets_are_a_question_and_empty_ones_are_not(workbook):
    cells = [["site", "a", "b"], ["s1", 1, 0], ["s2", 0, 2]]
    assert read_survey(workbook([], cells)).counts.shape == (2, 2)
    with pytest.raises(QuadratError, match='`sheet: "Sheet 2"`'):
        read_survey(workbook([["Read me"]], cells))
    assert read_survey(workbook([["Read me"]], cells), sheet="sheet 2").counts.shape == (2, 2)


def test_an_error_cell_is_missing_and_never_a_blank_zero(workbook):
    survey = read_survey(workbook([["site", "a", "b"], ["s1", "#DIV/0!", None], ["s2", None, 1], ["s3", 1, None]]))
    assert survey.counts.isna().sum().tolist() == [1, 0]


def test_a_stored_number_is_never_a_thousand_but_text_may_be(workbook):
    assert read_survey(workbook([["site", "a", "b"], ["s1", 1.234, "2,5"], ["s2", 0, 1]])).counts.a["s1"] == 1.234
    with pytest.raises(QuadratError, match="decimals or thousands"):
        read_survey(workbook([["site", "a", "b"], ["s1", "1.234", 2], ["s2", 0, 1]]))


def test_a_merged_label_fills_its_rows(workbook):
    cells = [["site", "species", "count"], ["s1", "a", 2], [None, "b", 3], ["s2", "a", 4]]
    assert rows(read_survey(workbook(cells, merged="A2:A3"))) == {"s1": [2, 3], "s2": [4, 0]}


def test_a_merged_number_is_a_label_or_a_covariate_but_never_a_count(workbook):
    cells = [["plot", "depth", "species", "count"], [1, 7, "a", 2], [None, 7, "b", 3], [2, 9, "a", 4]]
    assert rows(read_survey(workbook(cells, merged="A2:A3"))) == {"1": [2, 3], "2": [4, 0]}
    cells = [["site", "depth", "a", "b"], ["s1", 7, 1, 2], ["s2", 7, 1, 3], ["s3", 9, 4, 0]]
    assert read_survey(workbook(cells, merged="B2:B3"), species="a:b").sites.depth.tolist() == [7, 7, 9]
    with pytest.raises(QuadratError, match="row 3, column 'a' is part of a merged number"):
        read_survey(workbook(cells, merged="C2:C3"), species="a:b")


def test_merged_cells_of_an_open_document(tmp_path):
    index = pd.MultiIndex.from_tuples([("s1", "a"), ("s1", "b"), ("s2", "a")], names=["site", "species"])
    pd.DataFrame({"count": [2, 3, 4]}, index).to_excel(tmp_path / "book.ods")
    assert rows(read_survey(tmp_path / "book.ods")) == {"s1": [2, 3], "s2": [4, 0]}


def test_a_formula_with_no_saved_value_is_never_zero(workbook):
    cells = [["site", "a", "b", "Total"], ["s1", 1, 0, "=B2+C2"], ["s2", 0, 2, "=B3+C3"]]
    assert rows(read_survey(workbook(cells))) == {"s1": [1, 0], "s2": [0, 2]}
    cells[2][1] = "=1+2"
    with pytest.raises(QuadratError, match="row 3, column 'a' is a formula with no saved value"):
        read_survey(workbook(cells), blank="zero", codes={"NA": 0})


@pytest.mark.parametrize("rows", [2000, 15_000])
def test_a_stray_cell_in_text_pads_no_other_rows(read, rows):
    with pytest.raises(QuadratError, match="a row of 16,001 cells"):
        read(HEADER + "s0,1,2,3\n" * rows + "," * 16_000 + "x\n")


def test_a_stray_cell_is_named(workbook):
    book = openpyxl.load_workbook(path := workbook([["site", "a"], ["s1", 1]], [["site", "a"], ["s1", 2]]))
    book["Sheet 1"]["Z1048576"] = "x"
    book["Sheet 2"]["Z1048576"].number_format = "0.0"
    book.save(path)
    with pytest.raises(QuadratError, match="something in Z1048576"):
        read_survey(path, sheet="Sheet 1")
    assert rows(read_survey(path, sheet="Sheet 2")) == {"s1": [2]}


@pytest.mark.parametrize(("unit", "limit"), [("bytes", 20), ("cells", 15), ("rows", 3), ("columns", 3)])
def test_limits(read, monkeypatch, unit, limit):
    monkeypatch.setitem(limits.LIMITS, unit, limit)
    with pytest.raises(QuadratError, match=f"limit of {limit} {unit}"):
        read(HEADER + BODY)


def test_small_files_that_unpack_to_something_huge(read, workbook, tmp_path, monkeypatch):
    far = openpyxl.Workbook()
    far.active["A1"] = far.active["XFD1048576"] = 1
    far.save(tmp_path / "far.xlsx")
    with pytest.raises(QuadratError, match="limit"):
        read_survey(tmp_path / "far.xlsx")
    monkeypatch.setitem(limits.LIMITS, "bytes", 100_000)
    monkeypatch.setitem(limits.LIMITS, "bytes of workbook", 100_000)
    with pytest.raises(QuadratError, match="unpacked, comes to more"):
        read(gzip.compress(b"0," * 1_000_000))
    with zipfile.ZipFile(path := workbook([[1]]), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings2.xml", " " * 1_000_000)
    with pytest.raises(QuadratError, match="bytes of workbook"):
        read_survey(path)


def test_records_that_would_make_too_many_cells(read, monkeypatch):
    monkeypatch.setitem(limits.LIMITS, "cells", 99)
    with pytest.raises(QuadratError, match="as sites by species"):
        read("site,species\n" + "".join(f"s{n},sp{n}\n" for n in range(10)))
