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


@pytest.fixture(params=["negative_binomial", "poisson", "binomial", "ordinal", "tweedie", "gamma", "gaussian"])
def family(request):
    return request.param
