"""How often the test rejects on surveys simulated from the user's own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from quadrat._core import glm
from quadrat.base.arrays import Floats
from quadrat.base.inputs import checked
from quadrat.base.multiplicity import NORMAL_975
from quadrat.base.results import Result, Summary
from quadrat.config.models import CalibrationSettings, Scheme, Statistic, Terms, TestSettings
from quadrat.families.choice import in_words
from quadrat.inference.scenarios import Scenario, scenarios
from quadrat.models import solver as core
from quadrat.models.model import Model, require_model
from quadrat.presentation.words.models import LEVEL

if TYPE_CHECKING:
    from quadrat.presentation.figures.style import Picture

SHORTCUT = "_chi_square"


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
        findings, cautions = [], []
        own = self.rates[self.rates["sites"] == self.sites]
        for term, rows in own.groupby("term", sort=False):
            ours, *shortcuts = rows[rows["effect"] == 0].to_dict("records")
            others = " and ".join(
                f"{row['rejection_rate']:.1%} ({in_words(row['procedure'].removesuffix(SHORTCUT))})"
                for row in shortcuts
            )
            findings.append(
                f"Where {term} had no effect, the test found one in {ours['rejection_rate']:.1%} of simulated surveys "
                f"({ours['lower']:.1%} to {ours['upper']:.1%}; 5% is intended). "
                f"Chi-square shortcuts would give {others}."
            )
            if ours["lower"] > LEVEL:
                cautions.append(
                    f"The test of {term} rejects too often on this design. Trust only a p-value well below 0.05."
                )
            power = rows[(rows["effect"] > 0) & (rows["procedure"] == ours["procedure"])]
            if len(power):
                found = ", ".join(
                    f"{rate:.0%} at {effect:g}"
                    for effect, rate in zip(power["effect"], power["rejection_rate"], strict=True)
                )
                findings.append(f"The power for {term} is {found}, by the SD of the species' slopes.")
        if failed := self.rates.drop_duplicates(["term", "sites", "effect"])["failed_fits"].sum():
            cautions.append(f"Failed fits in the simulations: {failed}. Each counted against significance.")
        if self.test.series is not None:
            cautions.append(
                "The simulated surveys have no correlation along the series, so these rates do not check the shifts."
            )
        methods = (
            f"The test's level was checked on {self.settings.surveys:,} surveys for each term, "
            "simulated from the fitted "
            "null model with a Gaussian copula for the species' correlation and any blocks, and each tested with up to "
            f"{self.settings.resamples:,} resamples."
        )
        return Summary(findings, cautions, methods)

    def plot(self) -> "Picture":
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
) -> Floats:
    """One shard's surveys, a row each."""
    term, span = scenario.hypothesis.term.name, core.share_of(settings.surveys, shard, settings.shards)
    task = model.task(f"Calibrating {term} at {scenario.sites} sites and effect {scenario.effect:g}", threads)
    key = core.key(seed, "calibration", *scenario.hypothesis.purpose, scenario.sites)
    return glm.calibrate(task, scenario.study, key, span).reshape(-1, 3 + len(scenario.study.shortcuts))


def assemble(
    model: Model, test: TestSettings, settings: CalibrationSettings, planned: list[Scenario], outcomes: list[Floats]
) -> Calibration:
    from scipy.special import chdtrc

    rows = []
    for scenario, outcome in zip(planned, outcomes, strict=True):
        p_value, failed, species, *sums = outcome.T
        p_values = {scenario.study.test.scheme: p_value}
        for family, total in zip(scenario.study.shortcuts, sums, strict=True):
            p_values[family.name + SHORTCUT] = chdtrc(species * scenario.hypothesis.tested.shape[1], total)
        for procedure, values in p_values.items():
            rate = float(np.mean(values <= LEVEL))
            facts = (scenario.sites, len(values), int(failed.sum()))
            rows.append(
                (scenario.hypothesis.term.name, procedure, scenario.effect, rate, *wilson(rate, len(values)), *facts)
            )
    columns = ["term", "procedure", "effect", "rejection_rate", "lower", "upper", "sites", "surveys", "failed_fits"]
    return Calibration(pd.DataFrame(rows, columns=columns), settings, test, len(model.sites))


def wilson(rate: float, trials: int) -> tuple[float, float]:
    pull = NORMAL_975**2 / trials
    centre, reach = rate + pull / 2, np.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
    return max(min((centre - reach) / (1 + pull), rate), 0), min(max((centre + reach) / (1 + pull), rate), 1)
