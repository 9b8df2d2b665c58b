"""The community test beside mvabund, and what its options cost.

python benchmarks/community.py [--cases FOLDER] [PART ...]

FOLDER holds a folder for each survey (see `harness.load_case`). Without it, surveys of the same shapes are simulated.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from designs import draw
from harness import Case, best_time, load_case, print_table, run_r, time_and_memory

import quadrat

RESAMPLES = 999
# Sites, species, the formula's factors or covariates, the family, and the resamples that mvabund is timed on.
SHAPES = {
    "copepods": (16, 12, "a + b + a:b", "negative_binomial", 999),
    "spiders": (28, 12, "x + y + z", "negative_binomial", 999),
    "eucalypts": (458, 12, "x + y + z", "binomial", 300),
    "ants": (30, 41, "x + y + z", "negative_binomial", 150),
    "corals": (60, 75, "ten + six", "negative_binomial", 50),
    "microbes": (56, 985, "a + x", "negative_binomial", 12),
    "fungi": (1666, 215, "x + y", "binomial", 12),
}
# The time of a run with one resample is taken off before scaling, so that the set-up is not scaled too.
MVABUND = """
Y <- mvabund(counts)
model <- manyglm(Y ~ {formula}, data = sites, family = "{family}")
time <- function(n) seconds(anova(model, nBoot = n, show.time = "none", p.uni = "none"))
one <- time(1)
one + (time({timed}) - one) * ({wanted} - 1) / ({timed} - 1)
"""
AGREEMENT = """
Y <- mvabund(counts)
model <- manyglm(Y ~ {formula}, data = sites)
replicate({runs}, anova(model, nBoot = {resamples}, show.time = "none")$table[-1, 4])
"""
# The null study in plain R: each shuffle refits every species' two group means at a fixed theta.
PLAIN_R = """
ratio <- function(y, g, size)
  2 * sum(dnbinom(y, size, mu = ave(y, g), log = TRUE) - dnbinom(y, size, mu = mean(y), log = TRUE))
survey <- function() {
  y <- as.matrix(counts)[sample(nrow(counts)), ]
  size <- pmin(colMeans(y)^2 / pmax(apply(y, 2, var) - colMeans(y), 1e-9), 1e4)
  total <- function(g) sum(vapply(seq_len(ncol(y)), function(j) ratio(y[, j], g, size[j]), 0))
  mean(replicate(149, total(sample(sites$group))) >= total(sites$group))
}
seconds(replicate(40, survey())) * 6
"""


def simulated(name, sites, species, formula, family):
    random, row = np.random.default_rng(0), np.arange(sites)
    table = pd.DataFrame(random.normal(size=(sites, 3)), columns=list("xyz"))
    for column, codes in {
        "a": row % 4,
        "b": row // 4 % 2,
        "ten": row % 10,
        "six": row // 10 % 6,
        "plot": row // 8,
    }.items():
        table[column] = [f"{column}{code}" for code in codes]
    eta = random.normal(0, 1.2, species) + table[["x", "y"]].to_numpy() @ random.normal(0, 0.4, (2, species))
    counts = pd.DataFrame(draw(family, eta + 0.7 * random.normal(size=(sites, 1)), random)).add_prefix("s")
    return Case(name, counts, table, None, {"model": {"formula": f"~ {formula}", "family": family}})


def mvabund(case):
    model = case.settings["model"]
    formula = case.formula.removeprefix("~") + (f" + offset({model['offset']})" if "offset" in model else "")
    code = MVABUND.format(
        formula=formula, family=model["family"].replace("_", "."), timed=SHAPES[case.name][-1], wanted=RESAMPLES
    )
    return (run_r(code, ["mvabund"], counts=case.counts, sites=case.sites) or [np.nan])[0]


def seconds(case, threads, repeats=3, **options):
    """mvabund takes the sites to be independent, so the test does too unless `options` say otherwise."""
    model = quadrat.fit(case.counts, case.sites, **case.settings["model"], blocks="none")
    return best_time(
        lambda: quadrat.community_test(model, RESAMPLES, terms="sequential", threads=threads, **options), repeats
    )


def command_seconds(case):
    """`quadrat run --stage test` from no results, the best of three."""

    def once():
        with tempfile.TemporaryDirectory() as name:
            folder, test = Path(name), {"terms": "sequential", "resamples": RESAMPLES, "blocks": "none"}
            case.counts.to_csv(folder / "survey.csv", index_label="site")
            case.sites.to_csv(folder / "sites.csv", index_label="site")
            analysis = {"survey": "survey.csv", "sites": "sites.csv", "model": case.settings["model"], "test": test}
            (folder / "config.yaml").write_text(yaml.safe_dump({"analyses": {"a": analysis}}))
            return time_and_memory(["quadrat", "run", "--stage", "test", "--cores", "2"], folder)[0]

    return min(once() for _ in range(3))


def peer(cases):
    ratios = []
    for case in cases:
        theirs, one, two = mvabund(case), seconds(case, 1), seconds(case, 2)
        trap = seconds(case, 2, 1, scheme="pit_trap")
        command = command_seconds(case) if case.name in ("spiders", "microbes") else None
        ratios.append([theirs / one, theirs / two, theirs / trap])
        times = {"Survey": case.name, "mvabund (s)": theirs, "1 thread (s)": one, "2 threads (s)": two}
        named = dict(zip(["Ratio, 1", "Ratio, 2", "Ratio, PIT-trap"], ratios[-1], strict=True))
        yield times | named | {"Command (s)": command, "Ratio, command": command and theirs / command}
    yield dict(enumerate(["Geometric mean", None, None, None, *np.exp(np.log(ratios).mean(axis=0)), None, None]))


def agreement(cases):
    """PIT-trap p-values of the terms that are not clear-cut: the mean and range over runs with their own seeds."""
    for case in (case for case in cases if case.name in ("copepods", "spiders", "ants")):
        runs, formula = 8, case.formula.removeprefix("~")
        code = AGREEMENT.format(formula=formula, runs=runs, resamples=150 if case.name == "ants" else 400)
        found = run_r(code, ["mvabund"], counts=case.counts, sites=case.sites)
        model = quadrat.fit(case.counts, case.sites, **case.settings["model"], blocks="none")
        ours = quadrat.community_test(model, terms="sequential", scheme="pit_trap").terms
        theirs = np.reshape(found, (runs, -1)).T if found else np.full((len(ours), 1), np.nan)
        for term, p_value, values in zip(ours.term, ours.p_value, theirs, strict=True):
            if p_value > 0.01:
                spread = f"{values.mean():.3f} ({values.min():.3f} to {values.max():.3f})"
                yield {"Term": f"{case.name}, {term}", "mvabund": spread, "Quadrat": f"{p_value:.3f}"}


def options(_):
    def case(family):
        return simulated(family, 96, 60, "x + y", family)

    base = seconds(case("negative_binomial"), 2, 5)
    runs = {
        name: (name, {})
        for name in ("negative_binomial", "poisson", "binomial", "ordinal", "tweedie", "gamma", "gaussian")
    }
    runs |= {
        "blocks": ("negative_binomial", {"blocks": "plot"}),
        "score": ("negative_binomial", {"statistic": "score"}),
    }
    for name, (family, keywords) in runs.items():
        time = seconds(case(family), 2, 5, **keywords)
        yield {"96 x 60, two terms": name, "Seconds": time, "Against the negative binomial": time / base}


def sampling(cases):
    """The fit and the test with blocks of four sites, and with coordinates. Neither should cost over 1.5 times none."""
    for case in cases:
        random, row = np.random.default_rng(0), np.arange(len(case.sites))
        sites = case.sites.assign(group=row // 4, across=random.random(len(row)), along=random.random(len(row)))

        def timed(case=case, sites=sites, **stated):
            def run():
                model = quadrat.fit(case.counts, sites, **case.settings["model"], threads=2, **stated)
                quadrat.community_test(model, RESAMPLES, terms="sequential")

            return best_time(run, 5)

        plain = timed(blocks="none")
        yield {
            "Survey": case.name,
            "Independent sites (s)": plain,
            "Ratio, blocks": timed(blocks="group", coordinates="none") / plain,
            "Ratio, coordinates": timed(blocks="none", coordinates=["across", "along"]) / plain,
        }


def null_study(_):
    folder = Path(__file__).parent.parent / "config" / "null-study"
    counts, sites = (pd.read_csv(folder / name, index_col=0) for name in ("counts.csv", "groups.csv"))
    theirs = (run_r(PLAIN_R, counts=counts, sites=sites) or [np.nan])[0]
    for threads in (1, 2):
        model = quadrat.fit(counts, sites, "~ group", dispersion="moments", threads=threads)
        ours = best_time(lambda model=model: quadrat.calibrate(model, 240, 149))
        yield {"Null study, threads": threads, "Plain R (s)": theirs, "Quadrat (s)": ours, "Ratio": theirs / ours}


def memory(_):
    for resamples in (999, 99_999, 999_999):
        code = (
            "import community, quadrat; case = community.simulated('', 28, 12, 'x', 'negative_binomial');"
            f"quadrat.community_test(quadrat.fit(case.counts, case.sites, '~ x'), {resamples})"
        )
        yield {
            "Resamples": f"{resamples:,}",
            "Peak memory (MB)": time_and_memory([sys.executable, "-c", code], Path(__file__).parent)[1],
        }


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peer, agreement, options, sampling, null_study, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="PART", help=", ".join(parts))
    arguments = parser.parse_args()
    surveys = [
        load_case(arguments.cases / name) if arguments.cases else simulated(name, *shape[:-1])
        for name, shape in SHAPES.items()
    ]
    for part in arguments.parts:
        print_table(parts[part](surveys))
