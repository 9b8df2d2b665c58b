"""Tables of records."""

import numpy as np
import pytest

from quadrat import QuadratError

RECORDS = "site,species,count\ns1,a,2\ns1,b,3\ns2,a,4\n"


def rows(survey):
    return survey.counts.T.to_dict("list")


def test_sites_with_no_records_stay(read):
    survey = read(RECORDS + "s3,,\n", "site,depth\ns4,4\ns3,3\ns2,2\ns1,1\nTotal,10\n")
    assert rows(survey) == {"s1": [2, 3], "s2": [4, 0], "s3": [0, 0], "s4": [0, 0]}
    assert survey.sites.depth.tolist() == [1, 2, 3, 4]
    assert "'s4'" in survey.summary().cautions[0]


def test_different_records_of_one_cell_add_up_and_spellings_merge(read):
    survey = read(RECORDS + "S1 ,A,5\n")
    assert rows(survey) == {"s1": [7, 3], "s2": [4, 0]}
    assert {"S1 = s1", "A = a"} <= set(survey.notes.item)
    assert read(RECORDS + "S1 ,A,5\n", match_case=True).counts.shape == (3, 3)


def test_an_exact_repeat_is_a_question(read):
    with pytest.raises(QuadratError, match="row 5 repeats an earlier row exactly"):
        read(RECORDS + "s1,b,3\n")
    answers = {how: read(RECORDS + "s1,b,3\ns1,b,1\n", repeated=how).counts.b["s1"] for how in ("sum", "once", "max")}
    assert answers == {"sum": 7, "once": 4, "max": 3}


def test_a_row_for_each_individual(read):
    content = "record_id,plot,year,species,weight\n1,p1,2019,a,5\n2,p1,2019,a,5\n3,p1,2020,b,7\n4,p2,2019,a,\n"
    with pytest.raises(QuadratError, match=r"`site: \[plot, year\]`"):
        read(content, layout="long")
    survey = read(content, layout="long", site=["plot", "year"])
    assert rows(survey) == {"p1_2019": [2, 0], "p1_2020": [0, 1], "p2_2019": [1, 0]}


def test_identical_individuals_are_a_question(read):
    content = "site,species\ns1,a\ns1,a\ns2,b\n"
    with pytest.raises(QuadratError, match=r"`repeated: sum`.*`presence: true`"):
        read(content)
    assert rows(read(content, repeated="sum")) == {"s1": [2, 0], "s2": [0, 1]}


def test_people_by_diagnoses_are_presences(read):
    survey = read("patient_id,sex,diagnosis\n001,f,E11\n001,f,E11\n001,f,I10\n002,m,I10\n003,m,\n")
    assert rows(survey) == {"001": [1, 1], "002": [0, 1], "003": [0, 0]}
    assert survey.sites.sex.tolist() == ["f", "m", "m"]


OCCURRENCES = """
    eventID,occurrenceID,individualCount,occurrenceStatus,scientificName
    e1,1,,absent,Astacus astacus
    e1,2,3,present,Faxonius limosus
    e2,3,,absent,Faxonius limosus
"""


def test_darwin_core(read):
    survey = read(OCCURRENCES, "type,eventID,locality\nEvent,e1,pond\nEvent,e2,pond\nEvent,e3,ditch\n")
    assert rows(survey) == {"e1": [0, 3], "e2": [0, 0], "e3": [0, 0]}
    assert rows(read(OCCURRENCES, count="none")) == {"e1": [0, 1], "e2": [0, 0]}


def test_a_presence_without_a_count_is_never_zero_unasked(read):
    content = OCCURRENCES.replace(",3,present", ",,present").replace("e2,3,,absent", "e2,3,2,present")
    with pytest.raises(QuadratError, match="row 3, column 'individualCount' is blank"):
        read(content)
    assert np.isnan(read(content, blank="missing").counts.iloc[0, 1])
    assert rows(read(content, presence=True)) == {"e1": [0, 1], "e2": [0, 1]}
    with pytest.raises(QuadratError, match="says absent"):
        read(OCCURRENCES.replace("3,present", "3,absent"))


@pytest.mark.parametrize("name", ["count", "Stück"])
def test_a_column_of_values_is_never_ignored_unasked(read, name):
    content = RECORDS.replace("count", name)
    with pytest.raises(QuadratError, match=f"`count: {name}`"):
        read(content, layout="long", site="site", species="species")
    assert rows(read(content, layout="long", count="none")) == {"s1": [1, 1], "s2": [1, 0]}


def test_unknown_values_with_repeats_are_not_ignored_either(read):
    with pytest.raises(QuadratError, match="`count: Stück`"):
        read(RECORDS.replace("count", "Stück") + "s1,a,9\n", layout="long", site="site")


def test_na_is_a_code_only_among_codes(read):
    assert list(read("site,species\ns1,DM\ns1,NA\ns2,PF\n").counts) == ["DM", "NA", "PF"]
    assert list(read("site,species\ns1,Poa annua\ns2,NA\n").counts) == ["Poa annua"]


@pytest.mark.parametrize("header", ["Fläche,Tier,Anzahl", "a,b,c"])
def test_records_in_numbers_are_not_taken_for_a_wide_table(read, header):
    with pytest.raises(QuadratError, match="`layout: long`"):
        read(header + "\n1,17,2\n1,23,3\n2,17,4\n2,31,1\n")


def test_repeated_ones_among_zeros_are_a_question(read):
    content = "site,visit,species,count\ns1,1,a,1\ns1,2,a,1\ns1,1,b,0\n"
    with pytest.raises(QuadratError, match="`repeated: max` if these are presences"):
        read(content, site="site")
    assert rows(read(content, site="site", repeated="max")) == {"s1": [1, 0]}


def test_epithets_keep_their_genus(read):
    survey = read("site,genus,species,count\ns1,Parus,major,2\ns1,Dendrocopos,major,1\n")
    assert list(survey.counts) == ["Parus major", "Dendrocopos major"]


def test_totals_among_records(read):
    assert rows(read(RECORDS + "s1,Total,5\ns2,Total,4\nTotal,,9\n")) == {"s1": [2, 3], "s2": [4, 0]}


@pytest.mark.parametrize("site", ["", "NA"])
def test_a_record_with_no_site_is_refused(read, site):
    with pytest.raises(QuadratError, match=r"row 5, column 'site' is (blank|NA)"):
        read(RECORDS + f"{site},b,1\n")
