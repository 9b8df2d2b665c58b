"""The ordination beside gllvm, and the fourth corner beside mvabund's traitglm.

python benchmarks/gradients.py [--cases FOLDER] [speed] [recovery] [corner_level]
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from community import SHAPES, simulated
from designs import draw
from harness import best_time, load_case, print_table, run_r
from scipy.spatial import procrustes

import quadrat

GLLVM = """
time <- seconds(model <- gllvm(counts, family = "{family}", num.lv = 2, sd.errors = FALSE, seed = 1))
c(time, getLV(model))
"""
TRAITGLM = """
model <- traitglm(counts, sites, traits)
time <- function(n) seconds(capture.output(anova(model, nBoot = n, show.time = "none")))
(time(100) - time(1)) / 99
"""


def gllvm(counts, family="negative_binomial"):
    """Its seconds and its site scores."""
    found = run_r(GLLVM.format(family=family.replace("_", ".")), ["gllvm"], counts=counts)
    return (found[0], np.reshape(found[1:], (2, -1)).T) if found else (np.nan, None)


def agreement(first, second):
    """The Procrustes correlation."""
    return np.nan if second is None else float(np.sqrt(1 - procrustes(first, second)[2]))


def scores(counts, **keywords):
    return quadrat.ordinate(counts, **keywords).sites[["axis_1", "axis_2"]]


def speed(cases):
    ants, microbes = cases["ants"], cases["microbes"].counts
    for name, counts in {"ants": ants.counts, "200 microbes": microbes.iloc[:, :200], "985 microbes": microbes}.items():
        theirs, their_scores = gllvm(counts) if counts.shape[1] <= 200 else (np.nan, None)
        ours = best_time(lambda counts=counts: quadrat.ordinate(counts, threads=2))
        yield {
            "Work": f"Ordination, {name}",
            "Peer (s)": theirs,
            "Quadrat (s)": ours,
            "Ratio": theirs / ours,
            "Procrustes": agreement(scores(counts), their_scores),
        }
    sites, traits = ants.sites.select_dtypes("number").iloc[:, :3], ants.traits.select_dtypes("number").iloc[:, :2]
    theirs = 999 * (run_r(TRAITGLM, ["mvabund"], counts=ants.counts, sites=sites, traits=traits) or [np.nan])[0]
    ours = best_time(lambda: quadrat.fourth_corner(ants.counts, sites, traits, " + ".join(sites), threads=2))
    yield {
        "Work": "Fourth corner, ants, 999 resamples",
        "Peer (s)": theirs,
        "Quadrat (s)": ours,
        "Ratio": theirs / ours,
        "Procrustes": None,
    }


def recovery(_):
    for family, sites, species, mean in [
        ("negative_binomial", 40, 25, 0.5),
        ("negative_binomial", 30, 40, -1),
        ("binomial", 60, 40, 0),
    ]:
        found = []
        for seed in range(5):
            random = np.random.default_rng(seed)
            truth = random.normal(size=(sites, 2))
            counts = pd.DataFrame(
                draw(family, random.normal(mean, 1, species) + truth @ random.normal(size=(2, species)), random)
            )
            counts = counts.loc[:, counts.nunique() > 1].add_prefix("s")
            found.append([agreement(truth, scores(counts)), agreement(truth, gllvm(counts, family)[1])])
        yield {"Simulated": f"{family}, {sites} x {species}"} | dict(
            zip(["Quadrat", "gllvm"], np.mean(found, axis=0), strict=True)
        )


def corner_level(_):
    """Rejections at 0.05 for 30 sites by 30 species, two traits and two covariates."""
    cases = {
        "Species respond at random": (0, 0.6, 0, 0),
        "Traits set abundance too": (0, 0.6, 0.8, 0),
        "Traits follow a hidden gradient": (0, 0, 0, 0.5),
        "A real interaction of 0.3": (0.3, 0.3, 0, 0),
    }
    for name, (interaction, scatter, abundance, hidden) in cases.items():
        found = []
        for seed in range(1000 if interaction == 0 else 200):
            random = np.random.default_rng(seed)
            x, t = random.normal(size=(2, 30, 2))
            slopes = scatter * random.normal(size=(2, 30)) + interaction * np.outer([1, 0], t[:, 0])
            eta = (
                random.normal(abundance * t[:, 0], 1)
                + x @ slopes
                + random.normal(0, 0.5, (30, 1))
                + hidden * np.outer(random.normal(size=30), t[:, 0])
            )
            tables = (
                pd.DataFrame(draw("negative_binomial", eta, random)),
                pd.DataFrame(x).add_prefix("x"),
                pd.DataFrame(t).add_prefix("t"),
            )
            result = quadrat.fourth_corner(*tables, "~ x0 + x1", resamples=99, seed=seed, threads=1)
            found.append([result.p_value, result.pairs.p_value[0], result.overall.p_sites[0]])
        yield {"Truth": name} | dict(
            zip(["Overall", "First pair", "Sites alone"], np.mean(np.array(found) <= 0.05, axis=0), strict=True)
        )


def stand_in(name):
    case = simulated(name, *SHAPES[name][:-1])
    traits = np.random.default_rng(0).normal(size=(case.counts.shape[1], 2))
    return replace(case, traits=pd.DataFrame(traits, case.counts.columns).add_prefix("t"))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, recovery, corner_level)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments = parser.parse_args()
    surveys = {
        name: load_case(arguments.cases / name) if arguments.cases else stand_in(name) for name in ("ants", "microbes")
    }
    for part in arguments.parts:
        print_table(parts[part](surveys))
