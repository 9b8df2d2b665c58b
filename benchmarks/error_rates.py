"""False positives, power and multiplicity control of the community test, on the surveys of `designs.py`.

python benchmarks/error_rates.py [--surveys 1000] [level] [multiplicity]
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from designs import DESIGNS, Design
from harness import print_table

import quadrat
from quadrat.base.seeds import key
from quadrat.config.models import TestSettings
from quadrat.inference.community import Layout

SCHEMES = ("permutation", "pit_trap")
POWER_EFFECT = 0.25
# Five of twenty species differ in the last level of the last term, and no others.
MIXED = {
    "Three groups": Design(36, "three", 20, 1),
    "With a covariate": Design(36, "z1 + three", 20, 1),
    "With unequal effort": Design(36, "four", 20, 0.5, offset="log(effort)"),
    "Inside plots": Design(48, "three", 20, 1, sampling={"blocks": "plot"}),
}


def fitted(design, seed, *effect):
    # The site table has columns for every design, among which the guard must not look for blocks.
    how = {"offset": design.offset, "blocks": "none"} | design.sampling
    counts, sites = design.survey(seed, *effect)
    return quadrat.fit(counts, sites, design.formula, design.family, threads=1, **how)


def rejects(model, scheme, seed):
    """Whether the last term is significant; NaN for the PIT-trap where the sites are not independent."""
    if scheme == "pit_trap" and not model.sampling.independent:
        return np.nan
    layout = Layout.of(model, TestSettings(resamples=99, scheme=scheme), None, 1)
    last = layout.hypotheses[-1]
    test, own = layout.tests[last], layout.submodels.for_test(model.depths, last)
    tally = test.tally(own.task, own.responses, own.fits(last.null), key(seed), range(test.resamples))
    return float(test.p_values(tally.community) <= 0.05)


def rejections(design, effect, seed):
    model = fitted(design, seed, effect)
    return [rejects(model, scheme, seed) for scheme in SCHEMES]


def formatted(rates, digits):
    return [None if np.isnan(rate) else f"{rate:.{digits}f}" for rate in rates]


def level(pool, surveys):
    for name, design in DESIGNS.items():
        false, true = (
            np.mean(list(pool.map(partial(rejections, design, effect), range(count), chunksize=20)), axis=0)
            for effect, count in ((0, surveys), (POWER_EFFECT, surveys // 2))
        )
        shape = {"Design": name, "Sites x species": f"{design.sites} x {design.species}"}
        yield shape | dict(
            zip(
                ["False positives", "PIT-trap's", "Power", "PIT-trap's "],
                [*formatted(false, 3), *formatted(true, 2)],
                strict=True,
            )
        )


def mistakes(design, seed):
    """Whether step-down made any, and the share of discoveries that were false: for the term, then for its pairs."""
    model, term = fitted(design, seed, 0.8, 5), design.formula.split()[-1]
    result = quadrat.community_test(model, 499, pairwise=term, seed=seed)
    species, pairs = result.species[result.species.term == term], result.pairwise_species
    last, found = pairs.second.max(), []
    for table, real in ((species, species.species < 5), (pairs, (pairs.species < 5) & (pairs.second == last))):
        discovered = table.q_value <= 0.05
        found += [(table.p_stepdown[~real] <= 0.05).any(), (discovered & ~real).sum() / max(discovered.sum(), 1)]
    return [*found, (result.pairwise.p_adjusted[result.pairwise.second != last] <= 0.05).any()]


def multiplicity(pool, surveys):
    columns = ["Term: family-wise", "Term: FDR", "Pairs: family-wise", "Pairs: FDR", "Community pairs: family-wise"]
    for name, design in MIXED.items():
        rates = np.mean(list(pool.map(partial(mistakes, design), range(surveys // 2), chunksize=20)), axis=0)
        yield {"Design": name} | dict(zip(columns, map("{:.3f}".format, rates), strict=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--surveys", type=int, default=1000)
    parser.add_argument("parts", nargs="*", default=["level", "multiplicity"])
    arguments = parser.parse_args()
    with ProcessPoolExecutor() as processes:
        for part in arguments.parts:
            print_table({"level": level, "multiplicity": multiplicity}[part](processes, arguments.surveys))
