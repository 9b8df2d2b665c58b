"""Codes are not amounts, labels are not numbers, and no remedy throws a value away."""

import numpy as np
import pandas as pd
import pytest

from quadrat import QuadratError

PEOPLE = pd.Index([f"p{n}" for n in range(60)], name="person")
COUNTS = pd.DataFrame({"a": np.arange(60) % 4, "b": np.arange(60) % 3}, PEOPLE).to_csv()


def beside(values, name="x"):
    return pd.DataFrame({name: np.resize(np.array(values, object), 60)}, PEOPLE).to_csv()


def settled(read, table, choice=0, **settings):
    """The sites once the question about their one column is answered."""
    (question,) = read(COUNTS, table, **settings).covariates.doubts.values()
    given = {f"sites_{key}": value for key, value in list(question.answers.values())[choice].items()}
    given["sites_codes"] = settings.get("sites_codes", {}) | given.get("sites_codes", {})
    return read(COUNTS, table, **settings | given).sites


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("layout", ["wide", "long"])
@pytest.mark.parametrize("presence", [None, True])
def test_one_and_two_are_asked_about_and_become_presences(read, answer, seed, layout, presence):
    coded = np.random.default_rng(seed).choice([1, 2, 7, 9], (60, 4), p=[0.3, 0.64, 0.03, 0.03])
    table = pd.DataFrame(coded, PEOPLE, pd.Index(["asthma", "gout", "stroke", "angina"], name="condition"))
    content = (table if layout == "wide" else table.stack().rename("value")).to_csv()
    survey = read(content, presence=presence, **answer(read, content, presence=presence))
    np.testing.assert_array_equal(survey.counts, np.where(coded > 2, np.nan, coded == 1))
    np.testing.assert_array_equal(read(content, **answer(read, content, choice=2)).counts, coded)
    with pytest.raises(QuadratError, match="if 1 is yes"):
        read(content, codes={7: "missing", 9: "missing"})


def test_answers_beside_counts_are_coded_on_their_own(read, answer):
    content = pd.DataFrame({"smokes": [1, 2, 2] * 20, "falls": [0, 2, 7, 9, 3, 11] * 10}, PEOPLE).to_csv()
    survey = read(content, **answer(read, content))
    assert survey.counts.sum().to_dict() == {"smokes": 20, "falls": 320}


def test_a_nine_above_a_scale_is_asked_about(read, answer):
    table = pd.DataFrame(np.random.default_rng(1).integers(0, 4, (60, 3)), PEOPLE).add_prefix("item")
    table.iloc[5, 1] = 9
    assert read(table.to_csv(), **answer(read, table.to_csv())).counts.isna().sum().tolist() == [0, 1, 0]
    assert settled(read, beside([1, 2, 3, 4] * 7 + [77, 99])).x.isna().sum() == 4


def test_codes_for_one_column_or_a_range(read):
    content = "site,a,b,c\ns1,9,9,9\ns2,0,3,5\n"
    survey = read(content, codes={"a:b": {9: 1}, 9: 2})
    assert survey.counts.values.tolist() == [[1, 1, 2], [0, 3, 5]]
    with pytest.raises(QuadratError, match="no column 'd'"):
        read(content, codes={"d": {9: 1}})
    sex = read(COUNTS, beside([1, 2]), sites_codes={"x": {1: "male", 2: "female"}}).sites.x
    assert sex.tolist()[:2] == ["male", "female"]
    with pytest.raises(QuadratError, match="no such column"):
        read(COUNTS, beside([1, 2]), sites_codes={"y": {1: 0}})


def test_a_code_for_all_columns_erases_no_age(read):
    table = pd.DataFrame({"age": range(60), "smokes": [1, 2, 7, 9] * 15}, PEOPLE).to_csv()
    sites = settled(read, table, sites_codes={7: "missing", 9: "missing"})
    assert sites.age.tolist() == list(range(60)) and sites.smokes.isna().sum() == 30


def test_traces_of_cover_are_neither_ignored_nor_missing(read, answer):
    content = "plot;species;Deckung\n" + "p1;a;10\np1;b;+\np2;a;r\np2;b;<1\n" * 2 + ">>>>>>> master\np3;a;25\n"
    settings = {"layout": "long"}
    for _ in range(5):
        given = answer(read, content, **settings)
        settings |= given | {"codes": settings.get("codes", {}) | given.get("codes", {})}
    assert read(content, **settings).counts.T.to_dict("list") == {"p1": [10, 0.5], "p2": [0.1, 0.5], "p3": [25, 0]}


LABELS = [["1.1", "1.10", "1.2"], ["1E2", "10E1", "1E3"], [str(3 * 10**16 + n) for n in range(3)]]


@pytest.mark.parametrize("labels", LABELS)
def test_labels_that_are_equal_as_numbers_stay_apart(read, labels):
    assert read(COUNTS, beside(labels), sites_factors="x").sites.x.tolist()[:3] == labels
    assert read(COUNTS, beside(labels, "plot")).sites["plot"].tolist()[:3] == labels


def test_in_a_column_of_no_known_kind_they_are_a_question(read):
    assert settled(read, beside(LABELS[0])).x.nunique() == 3
    assert settled(read, beside(LABELS[0]), choice=1).x.tolist()[:3] == [1.1, 1.1, 1.2]


def test_a_level_named_na(read):
    assert settled(read, beside(["EU", "NA", "AS"])).x.tolist()[:3] == ["EU", "NA", "AS"]
    assert read(COUNTS, beside(["Europe", "NA"]), sites_codes={"x": {"NA": "NA"}}).sites.x.notna().all()
    assert read(COUNTS, beside(["Europe", "NA"])).sites.x.isna().sum() == 30


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%Y/%m/%d"])
def test_dates_are_the_same_however_they_are_spelt(read, form):
    dates = pd.to_datetime(["2020-02-01", "2019-12-30", "2020-01-05"])
    column = read(COUNTS, beside(dates.strftime(form))).sites.x
    assert column.tolist()[:3] == dates.astype(str).tolist() and column.cat.categories.is_monotonic_increasing


def test_dates_that_read_two_ways_and_months(read):
    table = beside(["01/02/2020", "02/01/2020"])
    assert [settled(read, table, choice).x.iloc[0] for choice in (0, 1)] == ["2020-02-01", "2020-01-02"]
    assert list(read(COUNTS, beside(["June", "May", "August"])).sites.x.cat.categories) == ["May", "June", "August"]


def test_names_that_are_nearly_alike_are_a_question(read, answer):
    table = beside(["Alder", "Alder", "Alder.", "Oak"])
    assert [settled(read, table, choice).x.nunique() for choice in (0, 1)] == [2, 3]
    assert read(COUNTS, beside(["A+", "A-", "<5", ">5", "1-2", "1.2"])).sites.x.nunique() == 6
    records = "site,species,count\ns1,Alder,2\ns1,Alder.,3\n"
    totals = [read(records, **answer(read, records, choice=choice)).counts.values.tolist() for choice in (0, 1)]
    assert totals == [[[5]], [[2, 3]]]


def test_a_third_of_blanks_among_scores_is_a_question(read):
    with pytest.raises(QuadratError, match="`blank: missing`"):
        read("site,a,b,c\ns1,41,,12\ns2,,27,88\n")


def test_a_bound_selects_sites(read):
    assert len(read(COUNTS, beside(range(60)), sites_keep={"x": ">= 20"}).counts) == 40


def test_many_withheld_columns_make_few_cautions_that_name_their_own_file(read):
    rows = "".join(f"s{n},{n % 3},{n % 4}" + f",{n if n else 'x1'}" * 6 + "\n" for n in range(9))
    survey = read(
        "site,Poa,Carex,a,b,c,d,e,f\n" + rows, "site\n" + "".join(f"s{n}\n" for n in range(9)), species="Poa:Carex"
    )
    *explained, others = survey.summary().cautions
    assert [text[:22] for text in explained] == [f"survey.csv: column '{name}'" for name in "abc"]
    assert others.endswith("'d', 'e', 'f'.")
