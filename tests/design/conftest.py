import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def field_trial():
    """Draws five blocks of two plots of five samples. The plots differ, and the blocks do not."""

    def survey(effect=0.0, spread=0.6):
        random, row = np.random.default_rng(0), np.arange(50)
        sites = pd.DataFrame({"block": row // 10, "mown": row // 5 % 2, "plot": row // 5}).astype(str)
        eta = 1 + random.normal(0, spread, (10, 8))[row // 5] + effect * (row // 5 % 2)[:, None]
        return pd.DataFrame(random.poisson(np.exp(eta))), sites

    return survey
