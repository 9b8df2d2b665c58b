"""The joint model's effective draws per second beside BayesComm's, and its time and memory on large surveys.

    python benchmarks/joint.py [CASES]                  # CASES holds the folders frogs, eucalypts and fungi
    python benchmarks/joint.py [CASES] --large people   # 20,000 x 50; about five minutes
    python benchmarks/joint.py [CASES] --large fungi    # 1,666 x 215; about 25 minutes, or 5 with --max-draws 1000

Without CASES, surveys of the same shapes are simulated.
"""

import argparse
import logging
import resource
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from harness import load_case, print_table, run_r

import quadrat
from quadrat.config.association import JointSettings

# Sites, species, covariates, and the range of the intercepts.
SHAPES = {
    "frogs": (104, 9, 3, (-2.2, 0.0)),
    "eucalypts": (458, 12, 7, (-2.0, -0.4)),
    "fungi": (1666, 215, 2, (-2.9, -1.0)),
    "people": (20_000, 50, 2, (-2.0, -0.5)),
}
SEEDS = (1, 2, 3)
BAYESCOMM = """
set.seed({seed})
time <- seconds(fit <- BC(as.matrix(counts), scale(as.matrix(sites)), model = "full", its = 10000, burn = 1000))
min(effectiveSize(fit$trace$R)) / time
"""
CODA = "min(Reduce(`+`, lapply(split(draws[-1], draws$chain), effectiveSize)))"


def survey(name: str, cases: Path | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    size, species, covariates, intercepts = SHAPES[name]
    if cases and (cases / name).exists():
        case = load_case(cases / name)
        assert case.sites is not None
        return case.counts, case.sites.iloc[:, :covariates]
    random = np.random.default_rng(1)
    x = random.normal(size=(size, covariates))
    shared = random.normal(size=(size, 3)) @ random.normal(0, 0.4, (3, species))
    means = random.uniform(*intercepts, species) + x @ random.normal(0, 0.3, (covariates, species))
    counts = pd.DataFrame(means + shared + random.normal(size=(size, species)) > 0).astype(int)
    return counts.add_prefix("species_"), pd.DataFrame(x).add_prefix("x")


def rate(counts: pd.DataFrame, sites: pd.DataFrame, seed: int, threads: int) -> tuple[float, float | None]:
    """The worst correlation's effective draws per second of a whole default call, by our estimator and by coda's."""
    start = time.perf_counter()
    model = quadrat.joint_model(counts, sites, "~ " + " + ".join(sites), seed=seed, threads=threads)
    seconds = time.perf_counter() - start
    pairs = model.draws[:, :, *np.triu_indices(counts.shape[1], 1)]
    draws = pd.DataFrame(np.vstack(list(pairs))).dropna(axis=1)
    draws.insert(0, "chain", np.repeat(np.arange(len(pairs)), pairs.shape[1]))
    coda = run_r(CODA, ["coda"], draws=draws) if threads == 2 else None
    return model.pairs["ess_bulk"].min() / seconds, coda[0] / seconds if coda else None


def beside_peer(cases: Path | None) -> Iterator[dict[str, object]]:
    """Medians over the seeds. The ratio takes coda's estimator on both sides."""
    quadrat.joint_model(survey("frogs", cases)[0], max_draws=100)
    for name in ("frogs", "eucalypts"):
        counts, sites = survey(name, cases)
        one, two = (np.median(np.array([rate(counts, sites, s, n) for s in SEEDS], float), axis=0) for n in (1, 2))
        runs = [run_r(BAYESCOMM.format(seed=s), ["BayesComm", "coda"], counts=counts, sites=sites) for s in SEEDS]
        peer = np.median([run[0] if run else np.nan for run in runs])
        yield {
            "Effective draws per second": name,
            "One thread": one[0],
            "Two threads": two[0],
            "Two threads, by coda": two[1],
            "BayesComm, by coda": peer,
            "Ratio": two[1] / peer,
        }


def large(name: str, cases: Path | None, max_draws: int) -> dict[str, object]:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    counts, sites = survey(name, cases)
    start = time.perf_counter()
    model = quadrat.joint_model(counts, sites, "~ " + " + ".join(sites), max_draws=max_draws, threads=2)
    return {
        "Survey": f"{name}, {len(counts):,} x {counts.shape[1]}",
        "Seconds": time.perf_counter() - start,
        "CPU seconds": time.process_time(),
        "Peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6,
        "Draws": model.chains["draws"].sum(),
        "Correlations converged": f"{model.pairs['converged'].sum():,} of {model.pairs['estimate'].count():,}",
        "Least effective size": model.pairs["ess_bulk"].min(),
        "Median": model.pairs["ess_bulk"].median(),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="?", type=Path)
    parser.add_argument("--large", choices=["people", "fungi"])
    parser.add_argument("--max-draws", type=int, default=JointSettings().max_draws, help="for --large")
    arguments = parser.parse_args()
    print_table(
        [large(arguments.large, arguments.cases, arguments.max_draws)]
        if arguments.large
        else beside_peer(arguments.cases)
    )
