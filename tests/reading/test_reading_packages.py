"""The files of SPSS, Stata, SAS and R, and Darwin Core's archives."""

import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata

from quadrat import QuadratError, read_survey
from quadrat.reading.formats import limits

PEOPLE = pd.DataFrame(
    {
        "SEQN": [93701.0, 93702, 93703, 93704, 93705, 93706],
        "AGE": [7.0, 9, 30, 41, 58, 66],
        "SEX": [2.0, 1, 1, 2, 1, 2],
        "ASTHMA": [1.0, 2, 2, 7, 1, 2],
        "GOUT": [2.0, 2, 1, 2, np.nan, 2],
    }
)
ANSWERS = {1: "1. Yes", 2: "2. No", 7: "7. Refused"}
LABELS = {"SEX": {1: "Male", 2: "Female"}, "ASTHMA": ANSWERS, "GOUT": ANSWERS}
PRESENCES = [[1, 0], [0, 0], [0, 1], [np.nan, 0], [1, np.nan], [0, 0]]


def test_spss_with_its_labels_and_missing_codes(tmp_path, answer):
    about = {"column_labels": {"ASTHMA": "Ever had asthma"}, "missing_ranges": {"ASTHMA": [7]}}
    pyreadstat.write_sav(PEOPLE, path := tmp_path / "a.sav", variable_value_labels=LABELS, **about)
    survey = read_survey(path, **answer(read_survey, path))
    np.testing.assert_array_equal(survey.counts, PRESENCES)
    assert survey.sites.AGE.tolist()[:2] == [7, 9]
    assert list(survey.sites.SEX.cat.categories) == ["Male", "Female"] and survey.sites.SEX.iloc[0] == "Female"
    assert survey.taxonomy.description["ASTHMA"] == "Ever had asthma"


def test_stata_with_a_refusal_that_is_not_declared_missing(tmp_path, answer):
    pyreadstat.write_dta(PEOPLE, path := tmp_path / "a.dta", variable_value_labels=LABELS)
    asked = answer(read_survey, path, species="ASTHMA:GOUT")
    assert asked == {"codes": {"Refused": "missing"}}
    for codes in (asked["codes"], {7: "missing"}, {1: 1, 2: 0, 7: "missing"}):
        np.testing.assert_array_equal(read_survey(path, species="ASTHMA:GOUT", codes=codes).counts, PRESENCES)


def test_a_labelled_scale_keeps_its_numbers(tmp_path, answer):
    scale = {0: "Never", 1: "Sometimes", 2: "Often", 8: "Don't know"}
    items = pd.DataFrame({"a": [0.0, 1, 2], "b": [2.0, 8, 0]})
    pyreadstat.write_sav(items, path := tmp_path / "a.sav", variable_value_labels={"a": scale, "b": scale})
    survey = read_survey(path, species="a:b", **answer(read_survey, path, species="a:b"))
    np.testing.assert_array_equal(survey.counts, items.replace(8, np.nan))


def test_sas_transport_files_join_on_their_shared_key(tmp_path, answer):
    pyreadstat.write_xport(PEOPLE[["SEQN", "ASTHMA", "GOUT"]], answers := tmp_path / "mcq.xpt")
    pyreadstat.write_xport(PEOPLE[["AGE", "SEQN"]][::-1], people := tmp_path / "demo.xpt", file_format_version=5)
    survey = read_survey(answers, people, **answer(read_survey, answers, people))
    np.testing.assert_array_equal(survey.counts, PRESENCES)
    assert survey.sites.AGE["93702"] == 9


def test_too_many_cells_are_refused_from_the_header(tmp_path, monkeypatch):
    pyreadstat.write_sav(PEOPLE, path := tmp_path / "a.sav")
    monkeypatch.setitem(limits.LIMITS, "cells of a statistics package", 20)
    with pytest.raises(QuadratError, match="limit of 20"):
        read_survey(path)


def test_the_tables_of_an_r_file(tmp_path, answer):
    names = pd.Index(["s1", "s2", "s3"], dtype=object)
    counts = pd.DataFrame({"Poa annua": [1, 0, 4], "Carex nigra": [0.5, np.nan, 2]}, names)
    sites = pd.DataFrame({"region": pd.Categorical(["NA", "EU", None], ["NA", "EU"]), "n": [1, 2, 4]}, counts.index)
    rdata.write_rda(path := tmp_path / "both.rda", {"spe": counts, "env": sites, "version": np.array([1])})
    assert answer(read_survey, path) == {"sheet": "spe"}
    survey = read_survey(path, {"path": path, "sheet": "env"}, sheet="spe")
    np.testing.assert_array_equal(survey.counts, counts)
    assert survey.sites.region.cat.codes.tolist() == [0, 1, -1] and survey.sites.region["s1"] == "NA"
    rdata.write_rds(path := tmp_path / "one.rds", counts, compression="xz")
    np.testing.assert_array_equal(read_survey(path).counts, counts)
    rdata.write_rds(path, np.array([1, 2]))
    with pytest.raises(QuadratError, match="no data frame or matrix"):
        read_survey(path)


def archive(path, **files):
    """Unquoted and tab-separated, as GBIF's are. The first file is the core, and each file's first column its link."""
    meta = '<archive xmlns="http://rs.tdwg.org/dwc/text/">'
    with zipfile.ZipFile(path, "w") as packed:
        for number, (kind, rows) in enumerate(files.items()):
            tag, link = ("extension", "coreid") if number else ("core", "id")
            meta += f'<{tag} encoding="UTF-8" fieldsTerminatedBy="\\t" fieldsEnclosedBy="" ignoreHeaderLines="1" '
            meta += f'rowType="http://rs.tdwg.org/dwc/terms/{kind}"><files><location>{kind}.txt</location></files>'
            terms = list(enumerate(rows[0].split(",")))[1:]
            meta += f'<{link} index="0"/>' + "".join(f'<field index="{at}" term="dwc/{term}"/>' for at, term in terms)
            meta += f'<field term="dwc/country" default="BE"/></{tag}>'
            packed.writestr(f"{kind}.txt", "\n".join(rows).replace(",", "\t"))
        packed.writestr("meta.xml", meta + "</archive>")
    return path


def test_an_archive_of_events(tmp_path):
    events = ["id,eventID,parentEventID,habitat", "0,T,,", "1,A,T,fen", "2,B,T,bog", "3,C,T,bog"]
    records = ["id,scientificName,individualCount,occurrenceRemarks", '1,Poa annua,2,"', '1,Carex,3,"', "2,Carex,4,"]
    survey = read_survey(archive(tmp_path / "dwca.zip", Event=events, Occurrence=records))
    assert survey.counts.T.to_dict("list") == {"A": [2, 3], "B": [0, 4], "C": [0, 0]}
    assert survey.sites.habitat.tolist() == ["fen", "bog", "bog"] and set(survey.sites.country) == {"BE"}
    with pytest.raises(QuadratError, match="'9', which is no event"):
        read_survey(archive(tmp_path / "dwca.zip", Event=events, Occurrence=[*records, "9,Carex,1,"]))


def test_an_archive_of_occurrences_and_one_of_neither(tmp_path):
    records = ["id,eventID,scientificName,individualCount", "1,A,Poa annua,", "2,A,Poa annua,", "3,B,Carex,"]
    survey = read_survey(archive(tmp_path / "dwca.zip", Occurrence=records))
    assert survey.counts.T.to_dict("list") == {"A": [2, 0], "B": [0, 1]}
    with pytest.raises(QuadratError, match="holds records of 'Taxon'"):
        read_survey(archive(tmp_path / "dwca.zip", Taxon=records))


def test_quantities_of_different_types_are_not_added_up(read, answer):
    content = "eventID,scientificName,organismQuantity,organismQuantityType\n"
    content += "A,Poa,4,individuals\nA,Poa,120,grams\nB,Poa,5,Individuals\nB,Carex,6,individuals\nA,Carex,9,grams\n"
    np.testing.assert_array_equal(read(content, **answer(read, content)).counts, [[4, np.nan], [5, 6]])
    assert read(content, **answer(read, content, choice=2)).counts.values.tolist() == [[1, 1], [1, 1]]


@pytest.mark.parametrize(("record", "by_number", "by_status"), [("0,present", 0, 1), ("3,absent", 3, 0)])
def test_a_record_that_contradicts_itself(read, answer, record, by_number, by_status):
    content = f"eventID,scientificName,individualCount,occurrenceStatus\nA,Poa,{record}\nB,Poa,2,present\n"
    values = [read(content, **answer(read, content, choice=choice)).counts.Poa["A"] for choice in (0, 1)]
    assert values == [by_number, by_status]
    with pytest.raises(QuadratError, match="but the record says"):
        read(content, presence=True)
