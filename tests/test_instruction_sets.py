"""Results agree between the instruction sets. The core reads `QUADRAT_SIMD` once, so each needs its own process."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import quadrat


def tables():
    random = np.random.default_rng(1)
    sites = pd.DataFrame({"x": random.normal(size=60)})
    signal = np.outer(sites["x"], np.linspace(-0.6, 0.6, 10)) + np.outer(random.normal(size=60), np.linspace(1, -1, 10))
    amounts = pd.DataFrame(np.exp(signal) * random.gamma(4, 0.5, signal.shape))
    counts = pd.DataFrame(random.poisson(amounts))
    surveys = {
        "negative_binomial": counts,
        "poisson": counts,
        "binomial": counts.clip(upper=1),
        "ordinal": counts.clip(upper=3),
        "tweedie": amounts.where(counts > 0, 0),
        "gamma": amounts,
        "gaussian": np.log(amounts),
    }
    for family, survey in surveys.items():
        model = quadrat.fit(survey, sites, "~ x", family)
        yield f"fit {family}", model.coefficients
        yield f"test {family}", quadrat.community_test(model, 99).terms
    yield "ordination", quadrat.ordinate(counts).sites
    for measure, survey in {"tetrachoric": counts, "polychoric": surveys["ordinal"], "copula": counts}.items():
        yield f"controlled {measure}", quadrat.correlate(survey, sites, measure=measure, formula="~ x").pairs
        yield measure, (pairwise := quadrat.correlate(survey, measure=measure)).pairs
    for method in ("auto", "full", "ebic_glasso"):
        yield f"partial {method}", quadrat.partial_correlate(pairwise, method=method).pairs
    yield "joint", quadrat.joint_model(counts.iloc[:, :9], sites, "~ x", chains=2).pairs


def computed(cap, folder):
    subprocess.run([sys.executable, __file__, folder / "tables"], env={**os.environ, "QUADRAT_SIMD": cap}, check=True)
    return pd.read_pickle(folder / "tables")


@pytest.fixture(scope="module")
def widest(tmp_path_factory):
    return computed("", tmp_path_factory.mktemp("widest"))


@pytest.mark.parametrize("cap", ["avx2", "baseline"])
def test_narrower_instructions_give_the_same_tables(widest, cap, tmp_path):
    found = computed(cap, tmp_path)
    ours, theirs = found.pop("joint"), widest["joint"]
    for name, table in found.items():
        pd.testing.assert_frame_equal(table, widest[name], rtol=1e-7, atol=1e-9, obj=name)
    # Rounding sends a chain along another path, so its means agree only within their Monte Carlo error.
    variances = [((one["upper"] - one["lower"]) / 3.92) ** 2 / one["ess_bulk"] for one in (ours, theirs)]
    assert ((ours["estimate"] - theirs["estimate"]).abs() < 4 * np.sqrt(sum(variances))).all()


if __name__ == "__main__":
    pd.to_pickle(dict(tables()), Path(sys.argv[1]))
