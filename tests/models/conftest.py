import numpy as np
import pandas as pd
import pytest
from scipy.special import expit


def _draw(family, eta, random):
    mean = np.exp(eta)
    match family:
        case "negative_binomial":
            return random.negative_binomial(2, 2 / (2 + mean))
        case "poisson":
            return random.poisson(mean)
        case "binomial":
            return random.binomial(1, expit(eta - 1))
        case "ordinal":
            return np.digitize(eta + random.logistic(size=eta.shape), [0, 1, 2.5])
        case "gamma":
            return random.gamma(3, mean / 3)
        case "gaussian":
            return random.normal(eta, 2)
        case "zero_inflated":
            return random.negative_binomial(4, 4 / (4 + 2 * mean)) * (random.random(eta.shape) > 0.3)
        case "ordered_beta":
            share, latent = expit(eta - 1.5), eta + random.logistic(size=eta.shape)
            inside = random.beta(8 * share, 8 * (1 - share)).clip(1e-6, 1 - 1e-6)
            return 100 * np.select([latent < 0, latent > 4], [0, 1], inside)
    # Tweedie with power 1.5 and dispersion 2.
    return random.gamma(random.poisson(np.sqrt(mean)), np.sqrt(mean))


@pytest.fixture(scope="session")
def simulated():
    """Draws a survey in which `z` always matters, and `x` and `group` only if given an effect."""

    def survey(family, seed=0, sites=40, species=6, effect=0.0):
        random = np.random.default_rng(seed)
        z = random.normal(size=sites)
        table = pd.DataFrame({"z": z, "x": z / 2 + random.normal(size=sites)})
        table["group"] = np.array(list("abc"))[np.arange(sites) % 3]
        table["plot"] = [f"p{site // 4}" for site in range(sites)]
        eta = (
            1
            + np.outer(z, random.normal(0, 0.6, species))
            + effect * (table.x + (table.group == "c")).to_numpy()[:, None]
        )
        return pd.DataFrame(_draw(family, eta, random)).add_prefix("s"), table

    return survey


@pytest.fixture(scope="session")
def in_plots():
    """Draws plots in areas, each seen in several years. Half are treated, which adds `effect` to every species."""

    def survey(family, seed=0, plots=12, years=6, species=4, effect=0.5, spread=0.0, level=1.0, sd=0.7, slopes=0.0):
        random = np.random.default_rng(seed)
        plot, year = np.divmod(np.arange(plots * years), years)
        x, treated = random.normal(size=len(plot)), plot % 2
        table = pd.DataFrame({"area": plot // 3, "plot": plot, "year": year, "x": x})
        table["arm"], table["season"] = np.array(["a", "b"])[treated], np.array(list("uvw"))[year % 3]

        def of(groups, deviation):
            return random.normal(0, deviation, (groups.max() + 1, species))[groups]

        effects = random.normal(effect, spread, species)
        eta = level + np.outer(treated - 0.5, effects) + x[:, None] * (0.3 + of(plot, slopes)) + of(plot, sd)
        counts = pd.DataFrame(_draw(family, eta, random)).add_prefix("s")
        counts.attrs["effects"] = effects.tolist()
        return counts, table

    return survey


@pytest.fixture(
    params=[
        "negative_binomial",
        "poisson",
        "zero_inflated",
        "binomial",
        "ordinal",
        "ordered_beta",
        "tweedie",
        "gamma",
        "gaussian",
    ]
)
def family(request):
    return request.param
