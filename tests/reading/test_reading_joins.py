"""Covariates, traits, synonyms and subsets."""

import numpy as np
import pytest

from quadrat import QuadratError

SURVEY = "site,Abies alba,Poa annua,Carex nigra\n007,0,3,1\n008,5,0,0\n009,2,1,0\n010,0,0,0\n"


def sites(*values, name="x"):
    return f"site,{name}\n" + "".join(f"{number:03},{value}\n" for number, value in enumerate(values, 7))


def test_rows_are_joined_by_name_wherever_the_key_is(read):
    survey = read(SURVEY, "rank,depth,Aufnahme\n1,4.5,a99\n2,1.5,010\n3,2.5,009\n4,0.5,007\n5,3.5,008\n")
    assert survey.sites.depth.to_dict() == {"007": 0.5, "008": 3.5, "009": 2.5, "010": 1.5}
    assert "a99" in survey.notes.query("action == 'left out'").item.tolist()


def test_zeros_that_a_spreadsheet_dropped_still_match(read):
    survey = read(SURVEY, "site,depth\n10,4\n9,3\n8,2\n7,1\n")
    assert survey.sites.depth.tolist() == [1, 2, 3, 4] and "007 = 7" in survey.notes.item.tolist()


def test_near_matches_that_could_be_either_do_not(read):
    with pytest.raises(QuadratError, match="no row for 2 sites"):
        read("site,a,b\n07,1,0\n007,0,1\n8,1,1\n", "site,x\n7,1\n8,2\n")


def test_a_site_with_no_row(read):
    with pytest.raises(QuadratError, match=r"no row for 1 site of the survey: '010'.*`unmatched: drop`"):
        read(SURVEY, sites(1, 2, 3))
    assert len(read(SURVEY, sites(1, 2, 3), sites_unmatched="drop").counts) == 3
    assert len(read(SURVEY, sites(1, 2, 3), sites_drop={"site": "010"}).counts) == 3
    assert read(SURVEY, sites(1, 2, 3), sites_unmatched="keep").sites.x.isna().tolist() == [False] * 3 + [True]


def test_a_site_with_two_rows(read):
    assert len(read(SURVEY, sites(1, 2, 3, 4) + "007,1\n").sites) == 4
    with pytest.raises(QuadratError, match="different rows for '007'"):
        read(SURVEY, sites(1, 2, 3, 4) + "007,9\n")


def test_rows_are_matched_in_order_only_where_neither_table_has_identifiers(read):
    assert read("a,b\n1,0\n0,2\n", "depth,ph\n5,7\n6,7\n").sites.depth.tolist() == [5, 6]
    with pytest.raises(QuadratError, match="3 rows for 2 sites"):
        read("a,b\n1,0\n0,2\n", "depth,ph\n5,7\n6,7\n7,7\n")
    with pytest.raises(QuadratError, match="`site: none`"):
        read(SURVEY, "depth\n1\n2\n3\n4\n")


def test_a_key_of_two_columns_in_both_tables(read):
    records = "plot,year,species,count\np1,2019,a,1\np1,2020,a,2\n"
    survey = read(records, "Year,Plot,rain\n2020,p1,20\n2019,p1,10\n2019,p2,30\n", site=["plot", "year"])
    assert survey.sites.rain.to_dict() == {"p1_2019": 10, "p1_2020": 20, "p2_2019": 30}


def test_levels(read):
    table = sites("Wet ", "dry 10", "wet", "dry 9")
    assert list(read(SURVEY, table).sites.x.cat.categories) == ["dry 9", "dry 10", "Wet"]
    assert read(SURVEY, table, sites_reference={"X": "wet"}).sites.x.cat.categories[0] == "Wet"
    assert list(read(SURVEY, sites("None", "NA", "low", "")).sites.x.cat.categories) == ["low", "None"]
    with pytest.raises(QuadratError, match="Did you mean 'Wet'"):
        read(SURVEY, table, sites_reference={"x": "wett"})


def test_categories_coded_as_numbers(read):
    table = sites(10, 2, "2.0", 1)
    assert read(SURVEY, table).sites.x.dtype == np.int64
    factor = read(SURVEY, table, sites_factors="x", sites_reference={"x": 2}).sites.x
    assert list(factor.cat.categories) == ["2", "1", "10"]


def test_indicator_columns_give_their_factor(read):
    survey = read(SURVEY, sites("1,0,0", "0,0,1", "0,1,0", "1,0,0", name="P1,P2,P3"))
    assert survey.sites.P.tolist() == ["P1", "P3", "P2", "P1"]


@pytest.mark.parametrize(
    ("values", "answer", "expected"),
    [
        ((1.5, "<2", 3, 4), {"sites_codes": {"<2": 1}}, [1.5, 1, 3, 4]),
        ((1.5, -999, 3, 4), {"sites_codes": {-999: 2}}, [1.5, 2, 3, 4]),
        ((1, "ref", 3, 4), {"sites_factors": "x"}, ["1", "ref", "3", "4"]),
        (("AA", "Aa", "AA", "Aa"), {"sites_match_case": True}, ["AA", "Aa", "AA", "Aa"]),
        (("1.5 m", "2 m", "3 m", "12 m"), {"sites_factors": "x"}, ["1.5 m", "2 m", "3 m", "12 m"]),
    ],
)
def test_a_doubtful_column_is_withheld_until_settled(read, values, answer, expected):
    survey = read(SURVEY, sites(*values))
    assert "x" not in survey.sites and "Under `sites`, add" in survey.summary().cautions[0]
    assert read(SURVEY, sites(*values), **answer).sites.x.tolist() == expected


def test_a_column_in_both_tables_must_agree(read):
    content = "site,x,a,b\n007,1,0,1\n008,2,1,0\n"
    assert read(content, sites(1, 2), species="a:b").sites.x.tolist() == [1, 2]
    assert "differ at site '008'" in read(content, sites(1, 3), species="a:b").summary().cautions[0]


def test_subsets_of_sites(read):
    table = sites("wet,1", "dry,2", "wet,", "bog,2", name="soil,year")

    def left(**settings):
        return list(read(SURVEY, table, **settings).counts.index)

    assert left(sites_keep={"soil": ["WET", "bog"]}) == ["007", "009", "010"]
    assert left(sites_drop={"year": 2, "site": "007"}) == ["009"]
    assert left(sites_drop={"total": 0}, sites_complete="year") == ["007", "008"]
    assert list(read(SURVEY, table, sites_drop={"soil": "bog"}).sites.soil.cat.categories) == ["dry", "wet"]
    with pytest.raises(QuadratError, match="Did you mean 'wet'"):
        left(sites_keep={"soil": "wett"})


def test_subsets_of_species_leave_the_totals_alone(read):
    survey = read(SURVEY, min_sites=2, drop_species="abies_alba", presence=True)
    assert survey.counts.to_dict("list") == {"Poa annua": [1, 0, 1, 0]}
    assert survey.totals.tolist() == [4, 5, 3, 0]
    assert set(survey.notes.query("action == 'left out'").item) == {"Abies alba", "Carex nigra"}
    assert list(read(SURVEY, keep_species="Poa annua").counts) == ["Poa annua"]


def test_synonyms(read):
    chain = "recorded,accepted\ncarex nigra,Poa sp\nPoa sp,Poa annua\n"
    assert read(SURVEY, synonyms=chain).counts.to_dict("list") == {
        "Abies alba": [0, 5, 2, 0],
        "Poa annua": [4, 0, 1, 0],
    }
    assert read("site,a,b\ns1,1,1\ns2,0,1\n", synonyms="a,c\nb,c\n").counts.c.tolist() == [1, 1]
    for wrong, message in [("Poa annua,a\nPoa annua,b\n", "both"), ("Poa annua,a\na,Poa annua\n", "circle")]:
        with pytest.raises(QuadratError, match=message):
            read(SURVEY, synonyms=wrong)


def test_traits(read):
    traits = "n,name,height,form\n1,Carex.nigra,0.3,herb\n2,Abies.alba,40,tree\n"
    with pytest.raises(QuadratError, match="no row for 1 species of the survey: 'Poa annua'"):
        read(SURVEY, traits=traits)
    survey = read(SURVEY, traits=traits, traits_unmatched="drop")
    assert survey.traits.height.to_dict() == {"Abies alba": 40, "Carex nigra": 0.3}
    assert list(survey.counts) == ["Abies alba", "Carex nigra"]
