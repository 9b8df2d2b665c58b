"""R-hat and the effective sizes, against ArviZ."""

import arviz
import numpy as np
import pytest
from scipy import signal

from quadrat import _core
from quadrat.base.runtime import Task

KINDS = {
    "well mixed": lambda noise: noise,
    "autocorrelated": lambda noise: signal.lfilter([1], [1, -0.9], noise),
    "anticorrelated": lambda noise: signal.lfilter([1], [1, 0.5], noise),
    "strongly anticorrelated": lambda noise: signal.lfilter([1], [1, 0.95], noise),
    "shifted": lambda noise: noise + np.eye(len(noise), 1),
    "wider": lambda noise: noise * (1 + 2 * np.eye(len(noise), 1)),
    "heavy-tailed": lambda noise: signal.lfilter([1], [1, -0.5], noise / noise[::-1, ::-1] ** 2),
    "tied": lambda noise: np.round(3 * noise),
}
STUCK = ("autocorrelated", "shifted", "wider")
"""Here the autocorrelations can stay positive through all 500 lags, of which ArviZ leaves out the last three."""


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", KINDS)
def test_diagnostics_agree_with_arviz(kind, seed):
    chains = KINDS[kind](np.random.default_rng(seed).normal(size=(4, 1000))).astype(np.float32)
    found, exact = _core.joint.summarise(chains[None], Task("", 1)), chains.astype(float)
    assert found["r_hat"][0] == pytest.approx(arviz.rhat(exact), rel=1e-9)
    for name, options in {"bulk": {}, "tail": {"prob": (0.05, 0.95)}}.items():
        expected = arviz.ess(exact, method=name, **options)
        assert found[f"ess_{name}"][0] == pytest.approx(expected, rel=0.01 if kind in STUCK else 1e-9)
