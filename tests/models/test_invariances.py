"""No result depends on an arbitrary choice, however the sites were sampled."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import quadrat
from quadrat.inference.community import assemble
from quadrat.inference.resampling import Tally

FORMULA, RESAMPLES = "~ wet * soil", 999
SAMPLINGS = {
    "independent": {"blocks": "none"},
    "blocks": {"blocks": "plot"},
    "series": {"series": "day"},
    "coordinates": {"coordinates": ["east", "north"]},
    "relative": {"blocks": "none", "relative": True},
}
COLUMNS = {"independent": [], "blocks": ["plot"], "series": ["day"], "coordinates": ["east", "north"], "relative": []}


class Survey(NamedTuple):
    counts: pd.DataFrame
    sites: pd.DataFrame
    traits: pd.DataFrame

    def with_columns(self, **columns):
        return self._replace(sites=self.sites.assign(**columns))


def survey():
    """Twelve plots of unequal size. The effects are weak, so that no p-value sits at its least."""
    random = np.random.default_rng(0)
    plot = np.repeat(np.arange(12), [3, 4, 5, 4] * 3)
    sites = pd.DataFrame(random.random((48, 3)), columns=["wet", "east", "north"])
    sites = sites.assign(plot=plot, soil=np.array(["clay", "loam", "sand"])[plot % 3], day=random.permutation(48))
    eta = 2 + np.outer(sites.wet, random.normal(0, 0.4, 8)) + random.normal(0, 0.2, (12, 8))[plot]
    counts = pd.DataFrame(random.negative_binomial(3, 3 / (3 + np.exp(eta)))).add_prefix("s")
    return Survey(counts, sites, pd.DataFrame({"size": random.normal(size=8)}, counts.columns))


def with_empty_rows(data):
    """One is in a plot of its own, far from the others."""
    extra = data.sites[:3].assign(wet=[9.0, 0.2, 0.3], plot=[99, 0, 5], day=[500, -3, 60], east=[7.0, 0.5, 0.1])
    sites = pd.concat([extra.set_axis([100, 101, 102]), data.sites])
    return data._replace(counts=data.counts.reindex(sites.index), sites=sites)


def with_shuffled_rows(data):
    counts = data.counts.sample(frac=1, random_state=1)
    return data._replace(counts=counts, sites=data.sites.loc[counts.index])


CHANGES = {
    "nothing": lambda data: data,
    "covariate's origin": lambda data: data.with_columns(wet=data.sites.wet + 2000),
    "covariate's unit": lambda data: data.with_columns(wet=data.sites.wet * -1e4),
    "reference level": lambda data: data.with_columns(soil=pd.Categorical(data.sites.soil, ["sand", "clay", "loam"])),
    "column order": lambda data: Survey(data.counts.iloc[:, ::-1], data.sites.iloc[:, ::-1], data.traits),
    "empty rows": with_empty_rows,
    "row order": with_shuffled_rows,
    "names of blocks": lambda data: data.with_columns(plot=[f"p{plot:02}" for plot in data.sites["plot"]]),
    "order of blocks": lambda data: data.with_columns(plot=7 * data.sites["plot"] % 12),
    "origin and unit of the map": lambda data: data.with_columns(
        east=5e5 + 1000 * data.sites.east, north=6e6 + 1000 * data.sites.north
    ),
    "origin and unit of time": lambda data: data.with_columns(day=1990 + data.sites.day / 365),
    "dates for days": lambda data: data.with_columns(day=(np.datetime64("2020-02-20") + data.sites.day.to_numpy())),
}
ONLY = {
    "names of blocks": "blocks",
    "order of blocks": "blocks",
    "origin and unit of the map": "coordinates",
    "origin and unit of time": "series",
    "dates for days": "series",
}
REORDERED = {"row order", "order of blocks"}
"""Draws go to the replicates in their order, so these change who gets which."""
CASES = [(name, change) for name in SAMPLINGS for change in list(CHANGES)[1:] if ONLY.get(change, name) == name]


@cache
def changed(sampling, change):
    data = CHANGES[change](survey())
    return data._replace(sites=data.sites.loc[:, data.sites.columns.isin(["wet", "soil", *COLUMNS[sampling]])])


@cache
def fitted(sampling, change):
    counts, sites, _ = changed(sampling, change)
    return quadrat.fit(counts, sites, FORMULA, "negative_binomial", threads=1, **SAMPLINGS[sampling])


@cache
def community(sampling, change):
    return quadrat.community_test(fitted(sampling, change), RESAMPLES, pairwise="soil")


@cache
def corner(sampling, change, threads=1):
    how = {"family": "negative_binomial", "resamples": RESAMPLES, "threads": threads}
    return quadrat.fourth_corner(*changed(sampling, change), FORMULA, **how, **SAMPLINGS[sampling])


def assert_same_p_values(first, second, same_draws):
    """Other draws may differ by four standard errors. The same draws may differ by a resample that nearly ties."""
    first, second = np.asarray(first), np.asarray(second)
    middle = (first + second) / 2
    error = np.where(same_draws, 0, 4 * np.sqrt(2 * middle * (1 - middle) / RESAMPLES))
    np.testing.assert_array_less(np.abs(first - second), error + 1.5 / RESAMPLES)


def keyed(table):
    """In an order that depends on no choice."""
    if "first" in table:
        pair = np.sort(table[["first", "second"]].to_numpy(), axis=1)
        table = table.assign(first=pair[:, 0], second=pair[:, 1])
    return table.set_index(
        [name for name in ("term", "first", "second", "site", "species") if name in table]
    ).sort_index()


@pytest.mark.parametrize(("sampling", "change"), CASES)
def test_terms_and_pairs(sampling, change):
    plain, other = community(sampling, "nothing"), community(sampling, change)
    for name in ("terms", "species", "pairwise", "pairwise_species"):
        first, second = keyed(getattr(plain, name)), keyed(getattr(other, name))
        np.testing.assert_allclose(second.statistic, first.statistic, rtol=1e-4, atol=1e-4)
        # A pair's draws are named after its levels, in their order.
        redrawn = change in REORDERED or (change == "reference level" and "pairwise" in name)
        assert_same_p_values(first.p_value, second.p_value, not redrawn)
        if "scheme" in first:
            facts = ["df", "testable", "replicates", "resamples", "scheme", "smallest_p"]
            pd.testing.assert_frame_equal(first[facts], second[facts])
            enumerated = first.scheme.str.endswith("enumerated")
            assert first.p_value[enumerated].tolist() == second.p_value[enumerated].tolist()


@pytest.mark.parametrize(("sampling", "change"), CASES)
def test_intervals_of_predictions(sampling, change):
    first, second = (keyed(fitted(sampling, own).predict()) for own in ("nothing", change))
    np.testing.assert_allclose(second.loc[first.index], first, rtol=1e-4)


@pytest.mark.parametrize(("sampling", "change"), CASES)
def test_intervals_of_a_difference_in_slopes(sampling, change):
    def interval(own, level):
        rows = keyed(fitted(sampling, own).coefficients).loc[f"wet:soil[{level}]"]
        return rows[["lower", "estimate", "upper"]].to_numpy()

    # With sand as the reference, clay's coefficient is the opposite of what sand's was.
    factor = {"covariate's unit": -1e4, "reference level": -1}.get(change, 1)
    found = np.sort(factor * interval(change, "clay" if change == "reference level" else "sand"))
    np.testing.assert_allclose(found, interval("nothing", "sand"), atol=1e-4)


@pytest.mark.parametrize(("sampling", "change"), CASES)
def test_fourth_corner(sampling, change):
    first, second = (
        pd.concat([own.pairs, own.overall]) for own in (corner(sampling, "nothing"), corner(sampling, change))
    )
    np.testing.assert_allclose(second.statistic, first.statistic, rtol=1e-3, atol=1e-3)
    assert_same_p_values(first.p_sites, second.p_sites, change not in REORDERED)
    assert_same_p_values(first.p_species, second.p_species, change != "column order")


@pytest.mark.parametrize(
    ("sampling", "scheme"), [*((name, "permutation") for name in SAMPLINGS), ("independent", "pit_trap")]
)
def test_threads_and_shards_change_nothing(sampling, scheme):
    model = fitted(sampling, "nothing")
    one, two = (quadrat.community_test(model, 203, scheme=scheme, pairwise="soil", threads=own) for own in (1, 2))
    shards = [one.layout.tallies(1, shard, 7) for shard in range(7)]
    merged = assemble(one.layout, [Tally.joined(parts) for parts in zip(*shards, strict=True)], 1)
    for name in ("terms", "species", "pairwise", "pairwise_species"):
        for other in (two, merged):
            pd.testing.assert_frame_equal(getattr(one, name), getattr(other, name), check_exact=True)


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_threads_change_no_interval_and_no_fourth_corner(sampling):
    model = fitted(sampling, "nothing")
    pd.testing.assert_frame_equal(model.predict(threads=1), model.predict(threads=2), check_exact=True)
    one, two = corner(sampling, "nothing"), corner(sampling, "nothing", 2)
    pd.testing.assert_frame_equal(one.pairs, two.pairs, check_exact=True)
