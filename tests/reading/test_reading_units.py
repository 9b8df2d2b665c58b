"""The columns that say which samples belong together reach the site table, where the guard can see them."""

import numpy as np
import pandas as pd
import pytest

import quadrat

REPEATED = "plot,Poa,Carex\n10,1,0\n10,2,3\n2,0,4\n2,5,1\n"


def test_a_repeated_identifier_is_kept_as_categories(read):
    sites = read(REPEATED, repeated="separate").sites
    assert sites.index.tolist() == ["10", "10 (2)", "2", "2 (2)"]
    assert sites["plot"].tolist() == ["10", "10", "2", "2"]
    assert sites["plot"].cat.categories.tolist() == ["2", "10"]


def test_an_identifier_that_no_longer_repeats_is_no_column(read):
    assert read(REPEATED, repeated="sum").sites.columns.empty


@pytest.mark.parametrize(
    ("table", "settings"),
    [("plot,depth\n2,7\n10,5\n", {"repeated": "separate"}), ("plot,depth\n10,5\n10,6\n2,7\n2,8\n", {})],
)
def test_it_is_kept_beside_a_site_table(read, table, settings):
    assert read(REPEATED, table, **settings).sites["plot"].tolist() == ["10", "10", "2", "2"]


def test_it_is_called_site_in_a_transposed_table(read):
    sites = read("species,A,A,B\nPoa annua,1,2,0\nCarex nigra,0,3,4\n", repeated="separate").sites
    assert sites["site"].tolist() == ["A", "A", "B"]


@pytest.mark.parametrize(("dropped", "left"), [("10 (2)", ["10", "2", "2 (2)"]), ("10", ["2", "2 (2)"])])
def test_one_row_or_all_that_share_a_name_can_be_dropped(read, dropped, left):
    survey = read(REPEATED.replace("plot", "site"), repeated="separate", sites_drop={"site": [dropped]})
    assert survey.sites.index.tolist() == left


@pytest.mark.parametrize(
    "table",
    [
        "year,strip,Poa,Carex\n2020,1,1,0\n2020,2,2,3\n2021,1,0,4\n2021,2b,5,1\n",
        "year,strip,species,count\n2020,1,Poa,1\n2020,2,Carex,3\n2021,1,Carex,4\n2021,2b,Poa,5\n",
    ],
)
def test_the_parts_of_a_key_are_columns_whatever_they_hold(read, table):
    sites = read(table, site=["year", "strip"]).sites
    assert sites["year"].tolist() == [2020, 2020, 2021, 2021]
    assert sites["strip"].tolist() == ["1", "2", "1", "2b"]


@pytest.mark.parametrize(("name", "unit"), [("plot", True), ("SubjectID", True), ("area", False), ("plot_size", False)])
def test_only_a_unit_of_sampling_may_mix_numbers_and_text(read, name, unit):
    counts = "sample,Poa,Carex\na,1,0\nb,2,3\nc,0,4\nd,5,1\ne,1,1\n"
    survey = read(counts, f"sample,{name}\na,1\nb,2\nc,3a\nd,4\ne,NA\n")
    assert (name in survey.covariates.doubts) != unit
    if unit:
        assert survey.sites[name].cat.categories.tolist() == ["1", "2", "3a", "4"]
        assert survey.sites[name].isna().tolist() == [False] * 4 + [True]


@pytest.mark.parametrize("form", ["identifier", "mixed", "part of the key"])
def test_the_guard_finds_the_plots(read, form):
    random, plot = np.random.default_rng(1), np.arange(12).repeat(5)
    counts = pd.DataFrame(random.poisson(np.exp(1.5 + random.normal(size=(12, 10))[plot]))).add_prefix("sp")
    labels = np.array([*map(str, range(1, 12)), "11a"])[plot]
    table = counts.assign(plot=labels, grazed=np.where(plot % 2, "yes", "no"), sample=[f"s{k}" for k in range(60)])
    key = {"identifier": "plot", "mixed": "sample", "part of the key": ["plot", "sample"]}[form]
    survey = read(table.to_csv(index=False), site=key, species="sp0:sp9", repeated="separate")
    assert quadrat.fit(survey.counts, survey.sites, "~ grazed").sampling.found == ["plot"]
    assert quadrat.fit(survey.counts, survey.sites, "~ grazed", blocks="plot").sampling.blocks["plot"].max() == 11
