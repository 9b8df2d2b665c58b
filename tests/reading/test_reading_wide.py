"""Wide and transposed tables: which cells are species, and what they mean."""

import numpy as np
import pandas as pd
import pytest

from quadrat import QuadratError

LATIN = ["Abies alba", "Poa annua", "Carex nigra", "Salix repens", "Luzula nivea", "Viola biflora"]


@pytest.fixture
def counts():
    values = np.random.default_rng(3).negative_binomial(0.6, 0.1, (20, 6))
    return pd.DataFrame(values, pd.Index([f"s{n}" for n in range(20)], name="site"), LATIN)


def table(*rows):
    return "site,a,b,c\n" + "".join(f"s{number},{row}\n" for number, row in enumerate(rows, 1))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (("x,,X", ",x,"), [[1, 0, 1], [0, 1, 0]]),
        (("x,x,x", ",,", ",x,"), [[1, 1, 1], [0, 0, 0], [0, 1, 0]]),
        (("yes,No,no", "NO,Yes,no"), [[1, 0, 0], [0, 1, 0]]),
        (("TRUE,FALSE,NA", "FALSE,TRUE,TRUE"), [[1, 0, np.nan], [0, 1, 1]]),
        (("+,-,-", "-,+,+"), [[1, 0, 0], [0, 1, 1]]),
        (("1,,12", ",1,"), [[1, 0, 12], [0, 1, 0]]),
        (("1,NA,12", ",,1"), [[1, np.nan, 12], [0, 0, 1]]),
        (("r,+,.", "1,.,5"), [[1, 2, 0], [3, 0, 7]]),
        (("2m,2a,2b", "0,3,+"), [[4, 5, 6], [0, 7, 2]]),
    ],
)
def test_codes_and_blanks(read, cells, values):
    np.testing.assert_array_equal(read(table(*cells)).counts, values)


def test_cover_codes_are_marked_as_classes_unless_given_values(read):
    content = table("r,+,.", "1,.,5")
    assert read(content).counts.attrs == {"kind": "classes"}
    cover = read(content, codes={"r": 0.1, "+": 0.5, 1: 2.5, 5: 87.5}, blank="zero").counts
    assert cover.values.tolist() == [[0.1, 0.5, 0], [2.5, 0, 87.5]] and not cover.attrs
    assert read(content, presence=True).counts.values.tolist() == [[1, 1, 0], [1, 0, 1]]


@pytest.mark.parametrize("cells", [("0,,3", "2,0,1"), ("4,,3", "2,5,4", "3,3,5"), ("1.5,,3.2", "2.1,,4.4")])
def test_blanks_beside_zeros_ratings_or_measurements_are_a_question(read, cells):
    with pytest.raises(QuadratError, match=r"row 2, column 'b' is blank.*`blank: (zero|missing)`"):
        read(table(*cells))
    assert read(table(*cells), blank="zero").counts.b["s1"] == 0
    assert np.isnan(read(table(*cells), blank="missing").counts.b["s1"])


@pytest.mark.parametrize("entry", ["tr", "2?", "x", "inf", "-999", "<1"])
def test_an_odd_entry_is_named_with_its_remedy(read, entry):
    content = table("0,12,3", f"2,{entry},1", "7,0,0")
    with pytest.raises(QuadratError, match=r"row 3, column 'b'.*`codes: "):
        read(content)
    assert read(content, codes={entry: 0.5}).counts.b["s2"] == 0.5


def test_a_rare_species_with_only_an_odd_entry_does_not_pass_for_a_covariate(read):
    with pytest.raises(QuadratError, match="'tr' is not a number"):
        read(table("1,12,", ",,tr", "7,,", ",1,"))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Depth", [0, 1, 2, 3] * 5),
        ("Tiefe (m)", [0, 1, 2, 3] * 5),
        ("Feuchte", np.linspace(3.1, 0.2, 20)),
        ("Höhe", [900, 1200, 1500, 1000] * 5),
        ("Aufnahme", range(1, 21)),
        ("Beweidet", ["yes", "no"] * 10),
        ("Wald", ["oak", "pine"] * 10),
    ],
)
@pytest.mark.parametrize("position", [0, 6])
def test_a_sign_of_covariates_is_a_question_that_a_range_settles(read, counts, name, values, position):
    mixed = counts.copy()
    mixed.insert(position, name, values)
    with pytest.raises(QuadratError, match='`species: "Abies alba:Viola biflora"`'):
        read(mixed.to_csv())
    survey = read(mixed.to_csv(), species="Abies alba:Viola biflora")
    assert survey.counts.equals(counts) and list(survey.sites) == [name]


def test_as_many_measurements_as_species(read, counts):
    measured = pd.DataFrame(np.random.default_rng(1).random((20, 8)), counts.index, list("abcdefgh"))
    with pytest.raises(QuadratError, match='`species: "Abies alba:Viola biflora"`'):
        read(counts.join(measured).to_csv())


def test_a_species_found_everywhere_is_no_covariate(read, counts):
    counts["Abies alba"] += 30
    assert read(counts.to_csv()).counts.equals(counts)


@pytest.mark.parametrize("turned", [False, True])
def test_unlabelled_totals_are_known_by_their_arithmetic(read, counts, turned):
    more = counts.assign(Arten=(counts > 0).sum(axis=1), Tiere=counts.sum(axis=1))
    more.loc["alle"] = more.sum()
    survey = read(more.T.to_csv() if turned else more.to_csv())
    assert survey.counts.equals(counts)
    assert {"Arten", "Tiere", "alle"} <= set(survey.notes.query("action == 'left out'").item)


def test_a_stale_total_is_a_question(read, counts):
    more = counts.copy()
    more.loc["alle"] = counts.sum() + np.array([1, 0, 0, 2, 0, 0])
    with pytest.raises(QuadratError, match=r"`totals: \[alle\]`"):
        read(more.to_csv())
    assert read(more.to_csv(), totals="alle").counts.equals(counts)
    assert len(read(more.to_csv(), totals=[]).counts) == 21


def test_the_direction_comes_from_names_or_the_site_table_or_is_asked(read):
    content = ",north,south,east\nabal,1,0,4\npoan,0,2,9\n"
    with pytest.raises(QuadratError, match="layout: transposed"):
        read(content)
    assert list(read(content, "plot,x\nnorth,1\nsouth,2\neast,3\n").counts) == ["abal", "poan"]
    assert list(read(content, "plot,x\nabal,1\npoan,2\n").counts) == ["north", "south", "east"]
    with pytest.raises(QuadratError, match="which way"):
        read("Plot,1,2,3\nAbies alba,1,0,4\nPoa annua,0,2,9\n")


@pytest.mark.parametrize("corner", ["", "No", "ID"])
def test_running_numbers_do_not_make_rows_of_species_sites(read, corner):
    with pytest.raises(QuadratError, match="which way"):
        read(f"{corner},kind,code,north,south\n1,tree,abal,1,0\n2,herb,poan,0,2\n3,herb,cani,4,0\n")


def test_numbers_beside_the_names_at_the_far_end_are_a_question(read):
    with pytest.raises(QuadratError, match='`site: "A:C"`'):
        read("A,B,C,taxon,confidence\n1,0,4,abal,0.9\n0,2,9,poan,0.8\n", layout="transposed")


def test_running_numbers_in_a_table_with_no_header_are_a_question(read, counts):
    with pytest.raises(QuadratError, match="'column_1' may be covariates"):
        read(counts.reset_index(drop=True).to_csv(header=False), header="none")


def test_qiime(read):
    otus = "# Constructed from biom file\n#OTU ID\tA1\tB2\ttaxonomy\n"
    otus += "OTU_1\t2.0\t0.0\tk__Bacteria; p__\n77\t0.0\t5.0\tUnassigned\n"
    survey = read(otus, "#SampleID\tType\r#q2:types\tcategorical\rB2\tleaf\rA1\troot\r")
    assert survey.counts.to_dict("list") == {"OTU_1": [2, 0], "77": [0, 5]}
    assert survey.sites.Type.tolist() == ["root", "leaf"]


RELEVES = """
    taxon,layer,1,2,3,4
    Habitat,,oak,oak,pine,pine
    Altitude,,500,620,710,480
    Abies alba,tree,3,.,.,1
    Abies alba,herb,+,r,.,2
    Poa annua,herb,.,.,1,.
"""


def test_a_vegetation_table_with_its_head(read):
    with pytest.raises(QuadratError, match=r"`covariates: \[Altitude\]`"):
        read(RELEVES)
    with pytest.raises(QuadratError, match=r"lists 'Abies alba' more than once.*`repeated: max`"):
        read(RELEVES, covariates="Altitude")
    survey = read(RELEVES, covariates="Altitude", repeated="max")
    assert survey.counts.to_dict("list") == {"Abies alba": [5, 1, 0, 4], "Poa annua": [0, 0, 3, 0]}
    assert survey.sites.to_dict("list") == {"Habitat": ["oak", "oak", "pine", "pine"], "Altitude": [500, 620, 710, 480]}
    assert read(RELEVES, covariates="Altitude", species=["taxon", "layer"]).counts.columns[1] == "Abies alba herb"
    with pytest.raises(QuadratError, match="cannot be added up"):
        read(RELEVES, covariates="Altitude", repeated="sum")


def test_running_numbers_above_the_site_names_are_no_species(read):
    survey = read(",1,2,3,4,\nNo,Code,gs1,gs2,eg1,eg2\n1,abal,0,3,1,0\n2,poan,5,0,0,1\n", layout="transposed")
    assert survey.counts.T.to_dict("list") == {"gs1": [0, 5], "gs2": [3, 0], "eg1": [1, 0], "eg2": [0, 1]}


def test_a_site_listed_twice(read):
    content = "site,a,b\ns1,1,0\ns2,0,2\nS1 ,4,3\n"
    with pytest.raises(QuadratError, match="lists site 's1' more than once"):
        read(content)
    assert read(content, repeated="sum").counts.loc["s1"].tolist() == [5, 3]
    assert read(content, repeated="max").counts.loc["s1"].tolist() == [4, 3]
    assert len(read(content, repeated="separate").counts) == len(read(content, match_case=True).counts) == 3
    twin = read(content.replace("S1 ", "s1"), "site,depth\ns1,10\ns2,20\ns1,30\n")
    assert twin.sites.depth.to_dict() == {"s1": 10, "s2": 20, "s1 (2)": 30}


def test_a_key_of_many_numbers_leaves_a_table_wide(read):
    content = "year,month,day,plot,a,b\n2019,5,1,1,0,3\n2019,5,1,2,4,0\n"
    assert list(read(content, site=["year", "month", "day", "plot"]).counts.index) == ["2019_5_1_1", "2019_5_1_2"]


def test_a_key_of_two_columns_is_proposed(read):
    content = "plot,year,a,b\n007,2019,1,0\n008,2019,0,2\n007,2020,4,3\n008,2020,0,1\n"
    with pytest.raises(QuadratError, match=r"`site: \[plot, year\]`"):
        read(content, species="a:b")
    survey = read(content, "plot,soil\n008,clay\n007,sand\n", site=["plot", "year"])
    assert survey.sites.loc["007_2020"].to_dict() == {"plot": "007", "year": 2020, "soil": "sand"}
