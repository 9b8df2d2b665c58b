"""The community test: the sum of the species' statistics, judged by resampling whole sites."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from quadrat.base.arrays import Floats
from quadrat.base.inputs import checked
from quadrat.base.multiplicity import holm, q_values
from quadrat.base.results import Plot, Result, Summary
from quadrat.config.models import Scheme, Statistic, Terms, TestSettings
from quadrat.design.enumeration import smallest_p
from quadrat.design.exchange import has_trend
from quadrat.design.hypotheses import pairwise_hypotheses, term_hypotheses
from quadrat.design.sampling import Sampling
from quadrat.inference.deviance import deviance
from quadrat.inference.resampling import TermTest, Verdict, plan
from quadrat.models.composition import with_site_effects
from quadrat.models.model import Model, require_model

_COMMUNITY = ["df", "statistic", "p_value", "resamples", "scheme", "smallest_p", "correction", "failed_fits"]
_SPECIES = ["species", "statistic", "p_value", "p_stepdown", "q_value", "contribution", "failed_fits"]
_PAIR = ["term", "first", "second"]


@dataclass(frozen=True, repr=False, eq=False)
class CommunityTest(Result):
    terms: pd.DataFrame
    species: pd.DataFrame
    pairwise: pd.DataFrame
    """A row for each two levels of the `pairwise` factor, with Holm's adjustment in `p_adjusted`."""
    pairwise_species: pd.DataFrame
    """Its `p_stepdown` and `q_value` allow for all species in all pairs."""
    settings: TestSettings
    plans: list[TermTest]
    """How each term was tested."""
    trends: list[str]
    """The terms that are not stationary along the series, so that shifts do not do them justice."""

    shown = ("terms",)

    def summary(self) -> Summary:
        from quadrat.presentation.words.community import test_summary

        return test_summary(self)

    def plot(self) -> Plot:
        """The species that contribute most to each term's statistic."""
        from quadrat.presentation.figures.effects import contribution_plot

        return contribution_plot(self.terms, self.species)


def community_test(
    model: Model,
    resamples: int = 9999,
    *,
    terms: Terms = "marginal",
    scheme: Scheme = "permutation",
    statistic: Statistic = "likelihood_ratio",
    blocks: str | Sequence[str] | None = None,
    series: str | None = None,
    permutations: ArrayLike | None = None,
    pairwise: str | None = None,
    composition: bool = False,
    seed: int = 1,
    threads: int | None = None,
) -> CommunityTest:
    """Test whether the community responds to each term of the model.

    p = (1 + resamples at least as large) / (1 + resamples). Name dependent groups of sites in `blocks`: without
    it, sites are taken to be independent. `permutations` is a table with one permutation of 1 to n in each row.
    """
    how = {"terms": terms, "scheme": scheme, "statistic": statistic, "blocks": blocks, "series": series}
    settings = checked(TestSettings, resamples=resamples, pairwise=pairwise, composition=composition, **how)
    plans = plan_all(require_model(model), settings, permutations, threads)
    return assemble(model, settings, plans, [each.finish(model, seed, threads) for each in plans], threads)


def plan_all(
    model: Model, settings: TestSettings, permutations: ArrayLike | None, threads: int | None
) -> list[TermTest]:
    hypotheses = term_hypotheses(model.design, settings.terms)
    if settings.pairwise is not None:
        hypotheses += pairwise_hypotheses(model.design, settings.pairwise, settings.terms)
    sampling, plans = Sampling.of(model.sites, settings.blocks, settings.series), []
    for each in hypotheses:
        responses, converged = model.responses, True
        if settings.composition:
            responses, converged = with_site_effects(model.task("Site totals", threads), responses, each.null)
        plans.append(replace(plan(responses, sampling, each, settings, permutations), converged=converged))
    return plans


def assemble(
    model: Model, settings: TestSettings, plans: list[TermTest], outcomes: list[Verdict], threads: int | None
) -> CommunityTest:
    terms = len(model.design.terms)
    rows = [_rows(model, each, outcome) for each, outcome in zip(plans, outcomes, strict=True)]
    community, species = [row[0] for row in rows], [row[1] for row in rows]
    for row, share in zip(community, _deviance_shares(model, plans[:terms], threads), strict=False):
        row["deviance_share"] = share
    by_pair, by_pair_species = (
        _table(community[terms:], [*_PAIR, *_COMMUNITY]),
        _table(species[terms:], [*_PAIR, *_SPECIES]),
    )
    by_pair.insert(len(_PAIR) + 3, "p_adjusted", holm(by_pair["p_value"].to_numpy()))
    if len(by_pair):
        by_pair_species["p_stepdown"] = (by_pair_species["p_stepdown"] * by_pair["p_value"].count()).clip(upper=1)
        by_pair_species["q_value"] = q_values(by_pair_species["p_value"].to_numpy())
    return CommunityTest(
        _table(community[:terms], ["term", *_COMMUNITY, "deviance_share"]),
        _table(species[:terms], ["term", *_SPECIES]),
        by_pair,
        by_pair_species,
        settings,
        plans[:terms],
        [each.hypothesis.term.name for each in plans[:terms] if has_trend(each.hypothesis.tested, each.test.exchange)],
    )


def _rows(model: Model, each: TermTest, outcome: Verdict) -> tuple[dict[str, Any], dict[str, Any]]:
    hypothesis = each.hypothesis
    statistics, failed = outcome.statistics, outcome.tally.failed.copy()
    reached = np.array([outcome.tally.reached, outcome.tally.stepdown])
    raw, stepdown = np.where(np.isnan(statistics + outcome.p_value), np.nan, (1 + reached) / (1 + each.resamples))
    strongest_first = np.argsort(-statistics, kind="stable")
    stepdown[strongest_first] = np.maximum.accumulate(stepdown[strongest_first])
    tested = bool(np.isfinite(statistics).any())
    total = np.nansum(statistics) if tested else np.nan
    failed += np.isnan(statistics) & bool(hypothesis.tested.size)
    labels = dict(zip(_PAIR, [hypothesis.term.name, *(hypothesis.pair or ())], strict=False))
    overall = {
        "df": hypothesis.tested.shape[1],
        "statistic": total,
        "p_value": outcome.p_value if tested else np.nan,
        "correction": outcome.correction,
        "resamples": each.resamples,
        "scheme": each.scheme,
        "smallest_p": smallest_p(hypothesis, each.test.exchange, each.resamples) if tested else np.nan,
        "failed_fits": failed.sum(),
    }
    by_species = {
        "species": model.counts.columns.to_numpy(),
        "statistic": statistics,
        "p_value": raw,
        "p_stepdown": stepdown,
        "q_value": q_values(raw),
        "contribution": statistics / total if total > 0 else statistics * np.nan,
        "failed_fits": failed,
    }
    return labels | overall, {
        name: np.full(len(raw), label, dtype=object) for name, label in labels.items()
    } | by_species


def _table(parts: list[dict[str, Any]], columns: list[str]) -> pd.DataFrame:
    if not parts:
        return pd.DataFrame(np.empty((0, len(columns))), columns=columns)
    return pd.DataFrame({name: np.hstack([part[name] for part in parts]) for name in columns}, copy=False)


def _deviance_shares(model: Model, plans: list[TermTest], threads: int | None) -> list[float]:
    """What each term takes off the deviance, as a share of that with no covariates."""
    task = model.task("Deviance", threads)
    known: dict[tuple[int, bytes], float] = {}

    def of(each: TermTest, *columns: Floats) -> float:
        design = np.hstack(columns)
        if (name := (id(each.responses), design.tobytes())) not in known:
            known[name] = deviance(task, model, each.responses, design)
        return known[name]

    shares = []
    for each in plans:
        null, tested = each.hypothesis.null, each.hypothesis.tested
        total = of(each, null[:, :1])
        shares.append(max(of(each, null) - of(each, null, tested), 0) / total if total > 0 else np.nan)
    return shares
