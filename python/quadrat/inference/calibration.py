"""How often the test rejects on surveys simulated from the user's own."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from quadrat._core import glm
from quadrat.base.algebra import serial_algebra
from quadrat.base.arrays import Floats
from quadrat.base.inputs import checked
from quadrat.base.multiplicity import LEVEL, NORMAL_975
from quadrat.base.results import Plot, Result, Summary
from quadrat.base.runtime import Task
from quadrat.base.seeds import Key, key
from quadrat.config.models import CalibrationSettings, SamplingSettings, Scheme, Statistic, Terms, TestSettings
from quadrat.design.sampling import Sampling
from quadrat.inference.community import Layout
from quadrat.inference.likelihoods import Submodels
from quadrat.inference.scenarios import Scenario, scenarios
from quadrat.inference.scores import levelled, null_scores, varies
from quadrat.models.composition import under_null, with_depths
from quadrat.models.model import Model, require_model

SHORTCUT = "_chi_square"

BATCH = 500_000
"""Surveys with this many cells in all are fitted in one call, as if their species were of one survey."""


class Simulated(NamedTuple):
    """A row for each simulated survey."""

    p_value: Floats
    failed_fits: Floats
    varying_species: Floats
    shortcut_sums: Floats

    @classmethod
    def joined(cls, parts: "Sequence[Simulated]") -> "Simulated":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, repr=False, eq=False)
class Calibration(Result):
    rates: pd.DataFrame
    """The share of surveys with p <= 0.05, and its 95% Wilson interval. At effect 0 it is the false-positive rate.
    A term that is untestable has no rate."""
    settings: CalibrationSettings
    sampling: Sampling
    """The one that the test allowed for."""
    sites: int
    """The user's own number of sites."""

    shown = ("rates",)

    def summary(self) -> Summary:
        from quadrat.presentation.words.calibration import calibration_summary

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
    coordinates: Sequence[str] | None = None,
    composition: bool | None = None,
    permutations: ArrayLike | None = None,
    seed: int = 1,
    threads: int | None = None,
) -> Calibration:
    """Simulate from each term's fitted null model, and count how often the test and two shortcuts reject.

    With `effects`, each species also gets a normal slope with that standard deviation, on the link scale and per
    standard deviation of the term. `sites` repeats the study at other sizes. The other keywords are the test's.
    """
    settings = checked(CalibrationSettings, surveys=surveys, resamples=resamples, effects=effects, sites=sites)
    how = {"terms": terms, "scheme": scheme, "statistic": statistic, "blocks": blocks, "series": series}
    test = checked(TestSettings, resamples=settings.resamples, composition=composition, **how)
    placed = require_model(model).restated(coordinates=checked(SamplingSettings, coordinates=coordinates).coordinates)
    placed.stated.refuse_draw("Calibration", "It simulates values at the sites, and not how the sites were selected.")
    layout = Layout.of(placed, test, permutations, threads)
    planned = list(scenarios(layout, settings, permutations))
    outcomes = [simulate(each, seed, range(settings.surveys), layout.submodels.task.threads) for each in planned]
    return assemble(layout, settings, planned, outcomes)


@serial_algebra()
def simulate(scenario: Scenario, seed: int, numbers: range, threads: int) -> Simulated:
    """Draw these surveys, and test each. A survey depends on its number alone."""
    name = scenario.test.hypothesis.term.name
    task = Task(f"Calibrating {name} at {scenario.sites} sites and effect {scenario.effect:g}", threads)
    # With `relative`, each survey has an offset of its own.
    step = 1 if scenario.relative else max(min(BATCH // scenario.cells.eta.size, -(-len(numbers) // threads)), 1)
    batches = [numbers[start : start + step] for start in range(0, len(numbers), step)]
    parts = [Simulated(np.empty(0), np.empty(0), np.empty(0), np.empty((0, len(scenario.cells.family.shortcuts()))))]
    pool = ThreadPoolExecutor(task.threads)
    try:
        for part in pool.map(partial(_batch, scenario, seed), batches):
            parts.append(part)
            task.report(len(parts) - 1, len(batches))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return Simulated.joined(parts)


def _batch(scenario: Scenario, seed: int, numbers: range) -> Simulated:
    task, test, hypothesis, species = Task("", 1), scenario.test, scenario.test.hypothesis, len(scenario.cells.eta)
    keys = [key(seed, "calibration", *hypothesis.purpose, scenario.sites, number) for number in numbers]
    responses = scenario.responses.of(np.tile(np.arange(species), len(keys)))._replace(
        values=_drawn(scenario, keys, task)
    )
    if scenario.relative:
        responses = under_null(task, *with_depths(task, responses, hypothesis.design), hypothesis)
    submodels, each = Submodels(task, responses), [slice(k * species, (k + 1) * species) for k in range(len(keys))]
    fits, resamples = submodels.fits(hypothesis.null), range(test.resamples)
    if test.trapped:
        runs = [partial(test.redrawn, task, responses.of(own), stream) for own, stream in zip(each, keys, strict=True)]
    else:
        scores = null_scores(task, responses, hypothesis.null, fits, test.pieces)
        runs = [
            partial(test.moved, task, levelled(scores.of(own), test.pieces), stream)
            for own, stream in zip(each, keys, strict=True)
        ]
    tallies = [test.counted(task, species, resamples, run) for run in runs]
    ratios = [
        (submodels if family == responses.family else Submodels(task, responses._replace(family=family))).ratios(
            hypothesis
        )
        for family in responses.family.shortcuts()
    ]
    return Simulated(
        test.p_values([tally.community for tally in tallies]),
        np.array([tally.failed.sum() for tally in tallies]) + (~fits.converged).reshape(-1, species).sum(axis=1),
        varies(responses).reshape(-1, species).sum(axis=1),
        np.nansum(np.reshape(ratios, (len(ratios), -1, species)), axis=2).T,
    )


def _drawn(scenario: Scenario, keys: list[Key], task: Task) -> Floats:
    """The species of one survey after another, by sites. Each responds to the term with normal slopes."""
    cells, term = scenario.cells, scenario.test.hypothesis.tested
    # Uncorrelated columns that together have variance one, so that an effect means the same for every term.
    unit = np.linalg.qr(term - term.mean(axis=0)).Q * np.sqrt(len(term) / term.shape[1])
    latent, eta = [], []
    for random in map(np.random.default_rng, keys):
        latent.append(scenario.copula.draw(random, scenario.sites))
        eta.append(cells.eta + scenario.effect * random.standard_normal((len(cells.eta), term.shape[1])) @ unit.T)
    repeated = cells.of(np.tile(np.arange(len(cells.eta)), len(keys)))
    return glm.quantiles(task, repeated._replace(eta=np.vstack(eta)), np.vstack(latent))


def assemble(
    layout: Layout, settings: CalibrationSettings, planned: list[Scenario], outcomes: list[Simulated]
) -> Calibration:
    from scipy.special import chdtrc

    rows = []
    for scenario, outcome in zip(planned, outcomes, strict=True):
        test, hypothesis = scenario.test, scenario.test.hypothesis
        p_values = {"pit_trap" if test.trapped else "permutation": outcome.p_value if test.testable else None}
        for family, total in zip(scenario.cells.family.shortcuts(), outcome.shortcut_sums.T, strict=True):
            p_values[family.name + SHORTCUT] = chdtrc(outcome.varying_species * hypothesis.tested.shape[1], total)
        facts = (scenario.sites, settings.surveys, int(outcome.failed_fits.sum()))
        for procedure, values in p_values.items():
            rate = np.nan if values is None else float(np.mean(values <= LEVEL))
            rows.append(
                (hypothesis.term.name, procedure, scenario.effect, rate, *wilson(rate, settings.surveys), *facts)
            )
    columns = ["term", "procedure", "effect", "rejection_rate", "lower", "upper", "sites", "surveys", "failed_fits"]
    return Calibration(pd.DataFrame(rows, columns=columns), settings, layout.model.sampling, len(layout.model.sites))


def wilson(rate: float, trials: int) -> tuple[float, float]:
    pull = NORMAL_975**2 / trials
    centre, reach = rate + pull / 2, np.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
    return max(min((centre - reach) / (1 + pull), rate), 0), min(max((centre + reach) / (1 + pull), rate), 1)
