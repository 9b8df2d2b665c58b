"""How often the test rejects on surveys simulated from the user's own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from quadrat._core import glm
from quadrat.base.arrays import Floats
from quadrat.base.inputs import checked
from quadrat.base.multiplicity import LEVEL, NORMAL_975
from quadrat.base.results import Plot, Result, Summary
from quadrat.base.seeds import key, share_of
from quadrat.config.models import CalibrationSettings, Scheme, Statistic, Terms, TestSettings
from quadrat.inference.scenarios import Scenario, scenarios
from quadrat.models.model import Model, require_model

SHORTCUT = "_chi_square"


class Simulated(NamedTuple):
    """A row for each simulated survey."""

    p_value: Floats
    failed_fits: Floats
    varying_species: Floats
    shortcut_sums: Floats

    @classmethod
    def joined(cls, shards: "Sequence[Simulated]") -> "Simulated":
        return cls(*map(np.concatenate, zip(*shards, strict=True)))


@dataclass(frozen=True, repr=False, eq=False)
class Calibration(Result):
    rates: pd.DataFrame
    """The share of surveys with p <= 0.05, and its 95% Wilson interval. At effect 0 it is the false-positive rate."""
    settings: CalibrationSettings
    test: TestSettings
    sites: int
    """The user's own number of sites."""

    shown = ("rates",)

    def summary(self) -> Summary:
        from quadrat.presentation.words.community import calibration_summary

        return calibration_summary(self)

    def plot(self) -> Plot:
        """False-positive rates, and power curves if effects were given."""
        from quadrat.presentation.figures.calibration import calibration_plot

        return calibration_plot(self.rates, self.sites)


def calibrate(
    model: Model,
    surveys: int = 400,
    resamples: int = 99,
    *,
    effects: Sequence[float] = (),
    sites: Sequence[int] = (),
    terms: Terms = "marginal",
    scheme: Scheme = "permutation",
    statistic: Statistic = "likelihood_ratio",
    blocks: str | Sequence[str] | None = None,
    series: str | None = None,
    permutations: ArrayLike | None = None,
    seed: int = 1,
    threads: int | None = None,
) -> Calibration:
    """Simulate from each term's fitted null model, and count how often the test and two shortcuts reject.

    With `effects`, each species also gets a normal slope with that standard deviation, on the link scale and per
    standard deviation of the term. `sites` repeats the study at other sizes. The other keywords are the test's.
    """
    settings = checked(CalibrationSettings, surveys=surveys, resamples=resamples, effects=effects, sites=sites)
    test = checked(TestSettings, terms=terms, scheme=scheme, statistic=statistic, blocks=blocks, series=series)
    planned = list(scenarios(require_model(model), test, settings, permutations, threads))
    return assemble(
        model, test, settings, planned, [simulate(model, settings, each, seed, threads) for each in planned]
    )


def simulate(
    model: Model, settings: CalibrationSettings, scenario: Scenario, seed: int, threads: int | None, shard: int = 0
) -> Simulated:
    """One shard's surveys, a row each."""
    term, span = scenario.hypothesis.term.name, share_of(settings.surveys, shard, settings.shards)
    task = model.task(f"Calibrating {term} at {scenario.sites} sites and effect {scenario.effect:g}", threads)
    stream = key(seed, "calibration", *scenario.hypothesis.purpose, scenario.sites)
    return Simulated(**glm.calibrate(task, scenario.study, stream, span))


def assemble(
    model: Model, test: TestSettings, settings: CalibrationSettings, planned: list[Scenario], outcomes: list[Simulated]
) -> Calibration:
    from scipy.special import chdtrc

    rows = []
    for scenario, outcome in zip(planned, outcomes, strict=True):
        p_values = {scenario.study.test.scheme: outcome.p_value}
        for family, total in zip(scenario.study.shortcuts, outcome.shortcut_sums.T, strict=True):
            p_values[family.name + SHORTCUT] = chdtrc(
                outcome.varying_species * scenario.hypothesis.tested.shape[1], total
            )
        for procedure, values in p_values.items():
            rate = float(np.mean(values <= LEVEL))
            facts = (scenario.sites, len(values), int(outcome.failed_fits.sum()))
            rows.append(
                (scenario.hypothesis.term.name, procedure, scenario.effect, rate, *wilson(rate, len(values)), *facts)
            )
    columns = ["term", "procedure", "effect", "rejection_rate", "lower", "upper", "sites", "surveys", "failed_fits"]
    return Calibration(pd.DataFrame(rows, columns=columns), settings, test, len(model.sites))


def wilson(rate: float, trials: int) -> tuple[float, float]:
    pull = NORMAL_975**2 / trials
    centre, reach = rate + pull / 2, np.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
    return max(min((centre - reach) / (1 + pull), rate), 0), min(max((centre + reach) / (1 + pull), rate), 1)
