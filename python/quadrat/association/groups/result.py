"""Whether the partial networks of two or more groups of sites differ, and where."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from quadrat.association.groups.contrasts import Contrasts
from quadrat.association.groups.linearised import linearise
from quadrat.association.pairs import pair_table
from quadrat.association.pairwise.observations import Treatment
from quadrat.association.pairwise.source import Source
from quadrat.base.algebra import serial_algebra
from quadrat.base.errors import QuadratError, listing
from quadrat.base.inputs import checked
from quadrat.base.multiplicity import holm, q_values
from quadrat.base.results import Plot, Result, Summary
from quadrat.base.runtime import Task
from quadrat.base.seeds import key
from quadrat.config.association import CorrelationSettings, GroupsSettings, Measure
from quadrat.config.models import SamplingSettings
from quadrat.design.formula.variables import as_factor, site_column
from quadrat.design.sampling import Sampling

if TYPE_CHECKING:
    from quadrat.models.model import Model

MOST_SPECIES, MOST_GROUPS, FEWEST_SITES = 300, 12, 10


@dataclass(frozen=True, repr=False, eq=False)
class GroupComparison(Result):
    """An `estimate` is the `second` group's value less the `first`'s."""

    p_value: float
    """Of the hypothesis that all the groups have one network."""
    overall: pd.DataFrame
    """For each two groups, the `test` of the whole `structure`, and that of the network's `strength`."""
    contrasts: pd.DataFrame
    """Each pair of species in each two groups, with its q-value among all of these."""
    sizes: "pd.Series[int]"
    names: pd.Index
    """The species that have correlations in every group."""
    left_out: pd.Index
    treatment: Treatment
    sampling: Sampling
    settings: GroupsSettings
    linear: Contrasts
    seed: int

    shown = ("overall", "pairs")

    @classmethod
    @serial_algebra()
    def of(cls, source: Source, settings: GroupsSettings, seed: int) -> Self:
        members = members_of(source, str(settings.by))
        random, levels = np.random.default_rng(key(seed, "groups")), list(members)
        groups = linearise(source, members, random)
        linear, names = (
            Contrasts(groups, list(combinations(range(len(levels)), 2))),
            source.counts.columns[groups.species],
        )
        labels = [{"first": levels[first], "second": levels[second]} for first, second in linear.twos]
        contrasts = [
            pair_table(names, **own, **linear.edges(*two)) for own, two in zip(labels, linear.twos, strict=True)
        ]
        *each, p_value = linear.overall(settings.resamples, random, Task("Groups", source.threads))
        structure = pd.DataFrame(labels).assign(p_value=each)
        strength = pd.concat(
            pd.DataFrame(own | linear.strength(*two)) for own, two in zip(labels, linear.twos, strict=True)
        )
        tests = {"structure": structure, "strength": strength}
        overall = pd.concat(
            own.assign(test=name, p_adjusted=holm(own["p_value"].to_numpy())) for name, own in tests.items()
        )
        return cls(
            float(p_value),
            overall[["test", *strength.columns, "p_adjusted"]].reset_index(drop=True),
            _with_discoveries(pd.concat(contrasts, ignore_index=True), settings),
            pd.Series({name: len(rows) for name, rows in members.items()}),
            names,
            source.counts.columns.delete(groups.species),
            source.treatment,
            source.sampling,
            settings,
            linear,
            seed,
        )

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """A row for each pair of species: that of the two groups in which it differs most clearly."""
        p_values = self.contrasts["p_value"].fillna(2).to_numpy().reshape(len(self.linear.twos), -1)
        rows = p_values.argmin(axis=0) * p_values.shape[1] + np.arange(p_values.shape[1])
        return self.contrasts.take(rows).reset_index(drop=True)

    @cached_property
    def centralities(self) -> pd.DataFrame:
        """Each `measure` of each species in each two groups, with its q-value among those of that measure."""
        with serial_algebra():
            tables = self.linear.centralities(self.settings.resamples, np.random.default_rng(key(self.seed, "paths")))
        labels = [(self.sizes.index[first], self.sizes.index[second]) for first, second in self.linear.twos]
        table = pd.concat(tables, keys=labels, names=["first", "second"]).reset_index()
        table["species"] = self.names.take(table["species"].to_numpy())
        parts = (_with_discoveries(own, self.settings) for _, own in table.groupby("measure", sort=False))
        table = pd.concat(parts, ignore_index=True)
        return table[["measure", "species", *table.columns.drop(["measure", "species"])]]

    def summary(self) -> Summary:
        from quadrat.presentation.words.groups import groups_summary

        return groups_summary(self)

    def plot(self) -> Plot:
        """The difference network, beside the clearest differences with their intervals."""
        from quadrat.presentation.figures.groups import differences

        return differences(self.pairs, str(self.settings.by))


def _with_discoveries(table: pd.DataFrame, settings: GroupsSettings) -> pd.DataFrame:
    q_value = q_values(table["p_value"].to_numpy())
    return table.assign(q_value=q_value, selected=q_value <= settings.false_discovery_rate)


def members_of(source: Source, by: str) -> dict[str, np.ndarray]:
    """Each group's sites."""
    if (species := source.counts.shape[1]) > MOST_SPECIES:
        raise QuadratError(
            f"The survey has {species:,} species, and groups are compared for at most {MOST_SPECIES}. Leave out the "
            "rarest with survey.min_sites."
        )
    factor = as_factor(site_column(source.design.sites, by))
    members = {str(level): np.flatnonzero(factor.codes == number) for number, level in enumerate(factor.levels)}
    if not 2 <= len(members) <= MOST_GROUPS:
        raise QuadratError(
            f"'{by}' must name from 2 to {MOST_GROUPS} groups among the sites with values, not {len(members):,}."
        )
    if small := [name for name, rows in members.items() if len(rows) < FEWEST_SITES]:
        raise QuadratError(
            f"A group with fewer than {FEWEST_SITES} sites has no network. Leave out {listing(small)} of '{by}'."
        )
    return members


def compare_groups(
    counts: pd.DataFrame,
    sites: pd.DataFrame,
    by: str,
    *,
    resamples: int = 9999,
    measure: Measure = "auto",
    formula: str = "~ 1",
    offset: str | None = None,
    false_discovery_rate: float = 0.05,
    model: "Model | None" = None,
    blocks: str | Sequence[str] | None = None,
    series: str | None = None,
    coordinates: Sequence[str] | None = None,
    weights: str | None = None,
    strata: str | None = None,
    relative: bool | None = None,
    seed: int = 1,
    threads: int | None = None,
) -> GroupComparison:
    """Test whether the partial correlations differ between the groups in the column `by` of `sites`.

    The other keywords are those of `correlate`. For paired groups, such as people before and after, name the pairs in
    `blocks`. Groups may differ in size and prevalence, and in how the covariates act.
    """
    settings = checked(GroupsSettings, by=by, resamples=resamples, false_discovery_rate=false_discovery_rate)
    correlation = checked(CorrelationSettings, measure=measure, formula=formula)
    drawn = {"weights": weights, "strata": strata, "relative": relative}
    stated = checked(SamplingSettings, blocks=blocks, series=series, coordinates=coordinates, **drawn)
    return GroupComparison.of(Source.of(counts, sites, correlation, offset, stated, model, threads, by), settings, seed)
