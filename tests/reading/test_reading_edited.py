"""Files that are nearly of a known kind: edited exports, mixed labels, and R's unusual columns."""

import gzip
import shutil
import subprocess
import tracemalloc
import zipfile

import pandas as pd
import pyreadstat
import pytest

from quadrat import QuadratError, read_survey
from quadrat.reading.formats import limits
from quadrat.reading.standards import archives

CLADES = "k__Bacteria,100,100,100\nk__Bacteria|p__Firmicutes,60,30,10\nk__Bacteria|p__Bacteroidetes,40,70,90\n"
needs_r = pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")


@pytest.mark.parametrize("corner", ["#OTU ID", "ASV_ID"])
def test_totals_added_to_a_sequence_table_are_no_sample_and_no_taxon(read, corner):
    survey = read(f"{corner},a,b,Total reads\nTotal,15,12,27\nASV1,10,0,10\nASV2,5,9,14\nASV3,0,3,3\n")
    assert survey.counts.to_numpy().tolist() == [[10, 5, 0], [0, 9, 3]]


def test_a_column_that_describes_the_sequences_is_a_question(read, answer):
    content = "ASV_ID,length,a,b\nASV1,253,10,0\nASV2,252,5,9\nASV3,253,0,3\n"
    assert list(read(content, **answer(read, content)).counts.index) == ["a", "b"]
    assert len(read(content, **answer(read, content, choice=1)).counts) == 3


def test_a_sample_with_text_in_it_is_not_dropped(read):
    with pytest.raises(QuadratError, match="is not a number"):
        read("#OTU ID,a,b,c\nO1,10,3,n.d.\nO2,5,0,n.d.\nO3,0,44,3\n")


def test_numbers_beside_the_taxa_are_a_question(read, answer):
    content = "ID,a,b,c\nBMI,21,30,25\n" + CLADES
    survey = read(content, **answer(read, content))
    assert survey.totals.tolist() == [100] * 3 and survey.sites.BMI.tolist() == [21, 30, 25]
    content = "sample,ASV1,ASV2,ASV3,Other\na,10,3,0,20\nb,0,30,2,9\nc,7,0,2,0\n"
    assert read(content, **answer(read, content, choice=1)).totals.tolist() == [33, 41, 9]


@pytest.mark.parametrize("content", ["#SampleID,a,b,c\n" + CLADES, "ID,a,b,c\n" + CLADES.replace("|", ".")])
def test_nested_clades_under_another_header_or_with_r_names(read, content):
    assert read(content).totals.tolist() == [100] * 3


def test_one_profile_of_metaphlan_2_and_taxpasta_and_krakenuniq(read):
    one = "#SampleID\tMetaphlan2_Analysis\nk__Bacteria\t100\nk__Bacteria|p__A\t60\nk__Bacteria|p__B\t40\n"
    assert read(one).totals.tolist() == [100]
    assert read("taxonomy_id\ta\tb\n562\t5\t9\n1280\t0\t3\n").counts["562"].tolist() == [5, 9]
    with pytest.raises(QuadratError, match="no table of samples"):
        read("%\treads\ttaxReads\tkmers\ttaxID\trank\ttaxName\n100\t9\t0\t70\t1\tno rank\troot\n")


def test_an_identifier_among_counts_is_a_question(read, answer):
    assert answer(read, "plot,tree_id,Poa,Carex\na,7,0,3\nb,2,4,9\nc,5,11,0\n") == {"species": "Poa:Carex"}


def test_s1_may_be_a_site_or_a_species(read, answer):
    assert "layout" in answer(read, ",S1,S2,S3\nA,0,3,5\nB,4,0,11\nC,7,1,0\n")


def test_an_answer_about_one_total_keeps_the_others_out(read, answer):
    content = "site,Poa,Carex,Salix,Total,found\na,10,0,3,13,2\nb,5,9,0,14,2\nc,0,3,44,47,2\nd,1,3,44,48,3\n"
    assert [read(content, **answer(read, content, choice=at), covariates=[]).totals["a"] for at in (0, 1)] == [13, 15]


def in_r(tmp_path, **tables):
    code = "".join(f"saveRDS({table}, '{name}.rds');" for name, table in tables.items())
    subprocess.run(["Rscript", "-e", code], cwd=tmp_path, check=True)
    return [tmp_path / f"{name}.rds" for name in tables]


@needs_r
def test_r_keeps_row_numbers_missing_codes_and_time_zones(tmp_path):
    counts = "data.frame(Poa.annua = c(10, 20, 30), Carex.nigra = c(0, 4, 0))[c(3, 1, 2), ]"
    age = "structure(c(30, -1, 8), na_values = 8, na_range = c(-9, -1), class = 'haven_labelled')"
    day = "as.POSIXct(c('2020-01-01', '2020-01-02', '2020-01-03'), tz = 'Australia/Sydney')"
    sites = f"list2DF(list(plot = 1:3, age = {age}, day = {day}))"
    survey = read_survey(*in_r(tmp_path, counts=counts, sites=sites))
    assert survey.counts["Poa.annua"].to_dict() == {"3": 30, "1": 10, "2": 20}
    assert survey.sites.age.dropna().to_dict() == {"1": 30}
    assert survey.sites.day["3"].startswith("2020-01-03")


@pytest.mark.parametrize("packing", ["none", "gzip", "zip"])
@pytest.mark.parametrize("separator", [b",", b" "])
def test_too_many_cells_are_refused_before_the_text_is_held(tmp_path, monkeypatch, packing, separator):
    content, path = ((b"0" + separator) * 99 + b"1\n") * 50_000, tmp_path / "big"
    if packing == "zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("big.csv", content)
    else:
        path.write_bytes(gzip.compress(content, 1) if packing == "gzip" else content)
    monkeypatch.setitem(limits.LIMITS, "cells", 1_000_000)
    monkeypatch.setattr(limits, "_CHUNK", 100_000)
    monkeypatch.setattr(archives, "_KEPT_UNCHECKED", 100_000)
    tracemalloc.start()
    with pytest.raises(QuadratError, match="limit of 1,000,000 cells"):
        read_survey(path)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < len(content) / 2


def test_numbers_before_the_species_names_may_be_a_site(read, answer):
    content = "first,Species,a,b\n3,Poa annua,0,2\n0,Carex nigra,4,1\n9,Salix alba,1,0\n"
    assert [len(read(content, **answer(read, content, choice=at)).counts) for at in (0, 1)] == [2, 3]
    assert len(read(content.replace("first", "No")).counts) == 2


def test_datasets_that_share_an_event_are_not_added_up(read, answer):
    content = "eventID,datasetKey,scientificName,individualCount\n1,d1,Poa,2\n1,d2,Poa,5\n2,d1,Carex,1\n"
    assert read(content, **answer(read, content)).counts.Poa.tolist() == [2, 5, 0]


def test_remedies_respect_value_labels(tmp_path, answer):
    table, path = pd.DataFrame({"a": [1.0, 2, 2] * 4, "b": [2.0, 2, 1] * 4}), tmp_path / "a.sav"
    labels = {"a": {1: "Mentioned", 2: "Not mentioned"}, "b": {1: "No", 2: "Sí"}}
    pyreadstat.write_sav(table, path, variable_value_labels=labels)
    survey = read_survey(path, species="a:b", **answer(read_survey, path, species="a:b"))
    assert survey.counts.sum().tolist() == [4, 8]
    pyreadstat.write_sav(table * 4 - 3, path, variable_value_labels={"a": {1: "Not at all", 5: "Very much"}})
    assert answer(read_survey, path, species="a:b") == {"codes": {"Not at all": 1, "Very much": 5}}
    pyreadstat.write_sav(table, path, variable_value_labels={"a": {1: "No", 2: "Yes"}})
    codes = answer(read_survey, path, species="a:b")["codes"]
    codes |= answer(read_survey, path, species="a:b", codes=codes)["codes"]
    assert read_survey(path, species="a:b", codes=codes).counts.sum().tolist() == [8, 4]


@needs_r
def test_unusual_columns_of_r(tmp_path, answer):
    frame = "data.frame(site = c('a', 'b', 'c'), Poa = c(0, 3, 9), Carex = c(5, 0, 1), odd = {})".format
    dated = frame("structure(c(Inf, 1, NA), class = 'Date')")
    paths = in_r(tmp_path, factor=frame("factor(c(3, 1, 3))"), dated=dated, complex=frame("1i"))
    assert answer(read_survey, paths[0]) == {"species": "Poa:Carex"}
    assert read_survey(paths[1], species="Poa:Carex").sites.odd.dropna().tolist() == ["1970-01-02"]
    with pytest.raises(QuadratError, match="not a plain vector"):
        read_survey(paths[2])
