import numpy as np
import pandas as pd
import pytest
from scipy import stats

import quadrat
from quadrat._core import glm
from quadrat.base.runtime import Task
from quadrat.inference.calibration import wilson
from quadrat.models.copula import Copula, latent_scores, species_loadings

TASK = Task("", 1)


def correlated(shared_by_plot=0.0):
    random = np.random.default_rng(2)
    plot = np.arange(60) // 4
    eta = 1.5 + 0.7 * random.normal(size=(60, 1)) + shared_by_plot * random.normal(size=(15, 12))[plot]
    counts = pd.DataFrame(random.negative_binomial(3, 3 / (3 + np.exp(eta))))
    return quadrat.fit(counts, pd.DataFrame({"plot": plot, "g": np.where(plot % 2, "a", "b")}), "~ g")


def drawn(model, surveys):
    """Species by sites, for each survey that calibration would draw from this model."""
    cells, random = model.cells(), np.random.default_rng(0)
    copula = Copula(species_loadings(latent_scores(TASK, model.responses, cells)), [])
    return [glm.quantiles(TASK, cells, copula.draw(random, len(model.sites))) for _ in range(surveys)]


def test_the_test_holds_where_the_shortcuts_do_not():
    rates = quadrat.calibrate(correlated(), 3000).rates.set_index("procedure")
    assert rates.lower["permutation"] < 0.05 < rates.upper["permutation"]
    assert 0.05 < rates.lower["negative_binomial_chi_square"] < 0.3
    assert rates.rejection_rate["poisson_chi_square"] > 0.8


def test_plots_that_the_test_is_told_to_ignore_are_still_simulated():
    rates = quadrat.calibrate(correlated(0.9), 60, 39, blocks="none").rates.set_index("procedure")
    assert rates.lower["permutation"] > 0.2


def test_an_untestable_term_has_no_rate():
    model = correlated()
    sites = model.sites.assign(plot=np.arange(60) // 15, g=np.arange(60) // 30)
    rates = quadrat.calibrate(quadrat.fit(model.counts, sites, "~ g", blocks="plot"), 10).rates.set_index("procedure")
    assert rates.loc["permutation", ["rejection_rate", "lower", "upper"]].isna().all()


def test_blocks_are_kept():
    rates = quadrat.calibrate(correlated(0.9), 300, blocks="plot").rates.set_index("procedure")
    assert rates.lower["permutation"] < 0.05 < rates.upper["permutation"]
    assert rates.rejection_rate["negative_binomial_chi_square"] > 0.4


def test_simulated_species_are_as_correlated_as_the_real_ones():
    model = correlated()

    def typical(values):
        return stats.spearmanr(values.T).statistic[np.triu_indices(12, 1)].mean()

    assert np.mean([typical(values) for values in drawn(model, 30)]) == pytest.approx(
        typical(model.responses.values), abs=0.05
    )


@pytest.mark.parametrize("scale", [1, 1e6])
def test_simulated_values_follow_the_model(simulated, family, scale):
    counts, sites = simulated(family, sites=100, species=3)
    scale = 1 if family in ("binomial", "ordinal", "ordered_beta") else scale
    model = quadrat.fit(counts * scale, sites, "~ z", family)
    cells = model.cells()
    random, residuals = np.random.default_rng(1), []
    for values in drawn(model, 6):
        residuals.append(glm.residuals(TASK, *glm.intervals(TASK, cells, values), random.random(values.shape)))
    assert stats.kstest(np.ravel(residuals), "norm").pvalue > 0.01


def test_power_grows_with_the_effect_and_the_sites():
    result = quadrat.calibrate(correlated(), 100, effects=[0.15, 0.3], sites=[32, 160], blocks="plot")
    power = result.rates.query("procedure == 'permutation'").pivot(
        index="sites", columns="effect", values="rejection_rate"
    )
    assert power.index.tolist() == [32, 60, 160]
    assert power.loc[60].is_monotonic_increasing
    assert power[0.15].is_monotonic_increasing
    assert power.loc[160, 0.3] > 0.9
    assert len(result.plot().axes) == 2


def test_every_family_calibrates_alike_on_any_threads(simulated, family):
    model = quadrat.fit(*simulated(family, species=3), "~ z + x", family)
    first, second = (quadrat.calibrate(model, 8, 19, threads=threads).rates for threads in (1, 2))
    pd.testing.assert_frame_equal(first, second, check_exact=True)
    assert first.failed_fits.sum() == 0


def test_wilson_interval():
    assert wilson(0.06, 50) == pytest.approx(tuple(stats.binomtest(3, 50).proportion_ci(method="wilson")))
