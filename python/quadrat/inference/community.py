"""The community test: the sum of the species' statistics, judged by moving the independent pieces of a term."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from quadrat.base.algebra import serial_algebra
from quadrat.base.inputs import checked
from quadrat.base.multiplicity import holm, q_values
from quadrat.base.results import Plot, Result, Summary
from quadrat.base.seeds import key, share_of
from quadrat.config.models import SamplingSettings, Scheme, Statistic, Terms, TestSettings
from quadrat.design.hypotheses import Hypothesis, pairwise_hypotheses, term_hypotheses
from quadrat.inference.changes import change_table
from quadrat.inference.likelihoods import Submodels
from quadrat.inference.resampling import Tally, TermTest
from quadrat.models.effects.result import Effects
from quadrat.models.model import Model, require_model

_COMMUNITY = [
    "df",
    "statistic",
    "p_value",
    "testable",
    "replicates",
    "resamples",
    "scheme",
    "smallest_p",
    "failed_fits",
]
_SPECIES = ["species", "statistic", "p_value", "p_stepdown", "q_value", "contribution", "failed_fits"]
_SIZES = ["contrast", "estimate", "lower", "upper", "ratio", "ratio_lower", "ratio_upper"]
_SIZES += ["unpooled", "unpooled_lower", "unpooled_upper"]
_PAIR = ["term", "first", "second"]


@dataclass(frozen=True, eq=False)
class Layout:
    """All the tests of a model, before any resample is drawn."""

    model: Model
    settings: TestSettings
    hypotheses: list[Hypothesis]
    """The terms', and then the pairs'."""
    tests: dict[Hypothesis, TermTest]
    """Of those that the null model does not already hold."""
    submodels: Submodels

    @classmethod
    @serial_algebra()
    def of(cls, model: Model, settings: TestSettings, permutations: ArrayLike | None, threads: int | None) -> "Layout":
        own = {"blocks": settings.blocks, "series": settings.series, "relative": settings.composition}
        model = model.as_tested(permutations is not None, **own)
        hypotheses = term_hypotheses(model.design, settings.terms)
        if settings.pairwise is not None:
            hypotheses += pairwise_hypotheses(model.design, settings.pairwise, settings.terms)
        tests = {
            each: TermTest.of(each, model.sampling, model.responses, settings, permutations)
            for each in hypotheses
            if each.tested.size
        }
        return cls(model, settings, hypotheses, tests, Submodels.of(model, model.task("Fitting", threads)))

    @serial_algebra()
    def tallies(self, seed: int, shard: int = 0, shards: int = 1) -> list[Tally]:
        """One job's share of each test's resamples."""
        found = []
        for each, test in self.tests.items():
            label = f"Testing {' against '.join(each.pair or [each.term.name])}"
            task, numbers = self.model.task(label, self.submodels.task.threads), share_of(test.resamples, shard, shards)
            tested = self.submodels.for_test(self.model.depths, each)
            found.append(
                test.tally(task, tested.responses, tested.fits(each.null), key(seed, "test", *each.purpose), numbers)
            )
        return found


@dataclass(frozen=True, repr=False, eq=False)
class CommunityTest(Result):
    terms: pd.DataFrame
    tested: pd.DataFrame
    """`species` without the effects."""
    pairwise: pd.DataFrame
    """A row for each two levels of the `pairwise` factor, with Holm's adjustment in `p_adjusted`."""
    pairwise_species: pd.DataFrame
    """Its `p_stepdown` and `q_value` allow for all species in all pairs."""
    layout: Layout
    seed: int

    shown = ("terms",)

    @cached_property
    def effects(self) -> Effects:
        return Effects(self.layout.model, self.layout.submodels.task)

    @cached_property
    def species(self) -> pd.DataFrame:
        """Each species' test of each term, with its clearest contrast there."""
        names = {term: self.effects.name_of(term) for term in self.layout.model.design.terms}
        keys = pd.MultiIndex.from_arrays([self.tested["term"].map(names), self.tested["species"]])
        sizes = self.effects.clearest.set_index(["term", "species"]).reindex(keys)
        return self.tested.assign(**{name: sizes[name].to_numpy() for name in _SIZES})

    @cached_property
    def changes(self) -> pd.DataFrame:
        """For each term, the p-values for a change in the total, in the composition, and in patchiness."""
        return change_table(self.layout.model, self.layout.settings, self.seed, self.layout.submodels.task)

    def summary(self) -> Summary:
        from quadrat.presentation.words.community import test_summary

        return test_summary(self)

    def plot(self) -> Plot:
        """The species that contribute most to each term's statistic."""
        from quadrat.presentation.figures.effects import contribution_plot

        return contribution_plot(self.terms, self.tested)


def community_test(
    model: Model,
    resamples: int = 9999,
    *,
    terms: Terms = "marginal",
    scheme: Scheme = "permutation",
    statistic: Statistic = "likelihood_ratio",
    blocks: str | Sequence[str] | None = None,
    series: str | None = None,
    coordinates: Sequence[str] | None = None,
    permutations: ArrayLike | None = None,
    pairwise: str | None = None,
    composition: bool | None = None,
    seed: int = 1,
    threads: int | None = None,
) -> CommunityTest:
    """Test whether the community responds to each term of the model.

    p = (1 + resamples at least as large) / (1 + resamples). The sampling is the model's, unless `blocks`, `series`,
    `coordinates` or `composition` say otherwise. `permutations` is a table with one of 1 to n in each row.
    """
    how = {"terms": terms, "scheme": scheme, "statistic": statistic, "blocks": blocks, "series": series}
    settings = checked(TestSettings, resamples=resamples, pairwise=pairwise, composition=composition, **how)
    placed = require_model(model).restated(coordinates=checked(SamplingSettings, coordinates=coordinates).coordinates)
    layout = Layout.of(placed, settings, permutations, threads)
    return assemble(layout, layout.tallies(seed), seed)


def assemble(layout: Layout, tallies: list[Tally], seed: int) -> CommunityTest:
    model, terms, counted = layout.model, len(layout.model.design.terms), dict(zip(layout.tests, tallies, strict=True))
    rows = [_rows(layout, each, counted.get(each)) for each in layout.hypotheses]
    community, species = [row[0] for row in rows], [row[1] for row in rows]
    for row, each in zip(community, layout.hypotheses[:terms], strict=False):
        row["deviance_share"] = layout.submodels.deviance_share(model, each)
    by_pair = _table(community[terms:], [*_PAIR, *_COMMUNITY])
    by_pair_species = _table(species[terms:], [*_PAIR, *_SPECIES])
    by_pair.insert(len(_PAIR) + 3, "p_adjusted", holm(by_pair["p_value"].to_numpy()))
    if len(by_pair):
        by_pair_species["p_stepdown"] = (by_pair_species["p_stepdown"] * by_pair["p_value"].count()).clip(upper=1)
        by_pair_species["q_value"] = q_values(by_pair_species["p_value"].to_numpy())
    by_term = _table(community[:terms], ["term", *_COMMUNITY, "deviance_share"])
    return CommunityTest(by_term, _table(species[:terms], ["term", *_SPECIES]), by_pair, by_pair_species, layout, seed)


def _rows(layout: Layout, hypothesis: Hypothesis, tally: Tally | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """A hypothesis's row of the community's table, and its rows of the species'."""
    species = layout.model.counts.columns.to_numpy()
    labels = dict(zip(_PAIR, [hypothesis.term.name, *(hypothesis.pair or ())], strict=False))
    overall: dict[str, Any] = dict.fromkeys(_COMMUNITY, np.nan) | {"df": 0, "testable": False, "scheme": ""}
    overall |= {"replicates": 0, "resamples": 0, "failed_fits": 0}
    by_species: dict[str, Any] = dict.fromkeys(_SPECIES, np.full(len(species), np.nan))
    by_species |= {"species": species, "failed_fits": np.zeros(len(species), np.int64)}
    if tally is not None:
        test = layout.tests[hypothesis]
        submodels = layout.submodels
        if test.statistic == "score":
            statistics = test.score_statistics(submodels.task, submodels.responses, submodels.fits(hypothesis.null))
        else:
            statistics = submodels.ratios(hypothesis)
        known = ~np.isnan(tally.observed) & (test.resamples > 0)
        raw, stepdown = (np.where(known, test.p_values(own), np.nan) for own in (tally.reached, tally.stepdown))
        strongest_first = np.argsort(-tally.observed, kind="stable")
        stepdown[strongest_first] = np.maximum.accumulate(stepdown[strongest_first])
        total, failed = np.nansum(statistics), tally.failed + np.isnan(statistics + tally.observed)
        overall = {
            "df": hypothesis.tested.shape[1],
            "statistic": total if np.isfinite(statistics).any() else np.nan,
            "p_value": test.p_values(tally.community) if known.any() else np.nan,
            "testable": test.testable,
            "replicates": test.replicates,
            "resamples": test.resamples,
            "scheme": test.scheme,
            "smallest_p": test.p_values(0),
            "failed_fits": failed.sum(),
        }
        by_species |= {"statistic": statistics, "p_value": raw, "p_stepdown": stepdown, "q_value": q_values(raw)}
        by_species |= {"contribution": statistics / (total or np.nan), "failed_fits": failed}
    repeated = {name: np.full(len(species), label, dtype=object) for name, label in labels.items()}
    return labels | overall, repeated | by_species


def _table(parts: list[dict[str, Any]], columns: list[str]) -> pd.DataFrame:
    if not parts:
        return pd.DataFrame(np.empty((0, len(columns))), columns=columns)
    return pd.DataFrame({name: np.hstack([part[name] for part in parts]) for name in columns}, copy=False)
