"""Error rates on samples whose selection depends on their values: `python benchmarks/survey_weights.py [DESIGN ...]`.

In the population x does nothing once z is allowed for. The chance of selection runs from 0.1 to 0.9. It rises with the
first three species where x is above zero, and falls with them elsewhere.
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

import quadrat

SURVEYS, SPECIES = 400, 8


class Design(NamedTuple):
    family: str
    strata: int
    units: int
    size: int
    """The sites of a primary unit, before selection."""
    between: bool = False
    """x is constant in each primary unit."""


DESIGNS = {
    "presences": Design("binomial", 4, 1000, 1),
    "counts": Design("negative_binomial", 4, 1000, 1),
    "within": Design("binomial", 15, 30, 60),
    "between": Design("gaussian", 15, 30, 60, between=True),
}


def sample(random: np.random.Generator, design: Design) -> tuple[pd.DataFrame, pd.DataFrame]:
    unit = np.arange(design.units).repeat(design.size)
    x = random.normal(size=design.units)[unit] if design.between else random.normal(size=len(unit))
    z = 0.7 * (x + random.normal(size=len(unit)))
    eta = np.outer(z, np.linspace(-0.5, 0.5, SPECIES)) + 0.3 * random.normal(size=(design.units, SPECIES))[unit]
    if design.family == "binomial":
        values = random.binomial(1, expit(eta - 1))
    elif design.family == "gaussian":
        values = random.normal(eta)
    else:
        values = random.negative_binomial(2, 2 / (2 + np.exp(eta)))
    chance = 0.1 + 0.8 * expit(4 * ((values[:, :3] > 0).mean(axis=1) - 0.4) * np.sign(x) - 1)
    sites = pd.DataFrame({"x": x, "z": z, "w": 1 / chance, "stratum": unit % design.strata, "psu": unit})
    chosen = random.random(len(unit)) < chance
    return pd.DataFrame(values).add_prefix("s")[chosen], sites[chosen]


def outcome(design: Design, seed: int) -> list[float]:
    counts, sites = sample(np.random.default_rng(seed), design)
    given = {"formula": "~ z + x", "family": design.family, "blocks": "psu" if design.size > 1 else "none"}
    models = [quadrat.fit(counts, sites, **given, **own) for own in ({}, {"weights": "w", "strata": "stratum"})]
    rejected = [quadrat.community_test(own, 99, seed=seed, threads=1).terms["p_value"][1] <= 0.05 for own in models]
    return [len(sites), *rejected, models[1].coefficients.query("term == 'x'").eval("lower < 0 < upper").mean()]


if __name__ == "__main__":
    for name in sys.argv[1:] or DESIGNS:
        sites, plain, weighted, covered = np.mean([outcome(DESIGNS[name], seed) for seed in range(SURVEYS)], axis=0)
        print(f"{name}: {sites:.0f} sites, rejects {weighted:.3f} ({plain:.3f} unweighted), covers {covered:.3f}")
