"""The speed of pairwise and partial correlations, beside psych, EGAnet, qgraph, glassoFast, ecoCopula and NCT."""

import argparse
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from harness import best_time, load_case, print_table, run_r, time_and_memory
from scipy import special

import quadrat
from quadrat import _core
from quadrat.base.runtime import Task

KERNEL = """
table <- as.matrix(counts); cells <- as.integer(table)
min(replicate({repeats}, seconds(
  .Call("r_polychoric_correlation_matrix", cells, 0L, 0, nrow(table), ncol(table), PACKAGE = "EGAnet"))))"""
PSYCH = """
suppressWarnings(suppressMessages({
  pairwise <- seconds(rho <- psych::tetrachoric(counts)$rho)
  c(pairwise, pairwise + seconds(qgraph::EBICglasso(rho, nrow(counts))))
}))"""
PATH = """
S <- cor(counts); penalties <- max(abs(S[upper.tri(S)])) * 10^seq(0, -2, length.out = 100); fit <- NULL
seconds(for (penalty in penalties) {
  rho <- penalty * (1 - diag(ncol(S)))
  fit <- if (is.null(fit)) glassoFast(S, rho) else glassoFast(S, rho, start = "warm", w.init = fit$w, wi.init = fit$wi)
})"""
COPULA = """
y <- as.matrix(counts)
seconds(cgr(mvabund::manyglm(y {formula}, data = sites), seed = 1))"""
GROUPS = """
parts <- split(ratings[-1], ratings$group)
seconds(NCT(parts[[1]], parts[[2]], it = 1000, test.edges = TRUE, progressbar = FALSE, verbose = FALSE))"""


def presences(sites: int, species: int, prevalence: tuple[float, float], dtype: type = np.int64) -> pd.DataFrame:
    """Species that share two weak gradients, with prevalences spread evenly on a log scale."""
    random = np.random.default_rng(1)
    gradients = random.standard_normal((2, sites), np.float32)
    columns = {}
    for number, share in enumerate(random.permutation(np.geomspace(*prevalence, species))):
        loadings = random.uniform(-0.45, 0.45, 2).astype(np.float32)
        latent = loadings @ gradients + np.sqrt(1 - loadings @ loadings) * random.standard_normal(sites, np.float32)
        columns[f"s{number}"] = (latent < special.ndtri(share)).astype(dtype)
    table = pd.DataFrame(columns)
    return table.loc[:, table.any()]


def abundances() -> tuple[pd.DataFrame, pd.DataFrame, str]:
    random = np.random.default_rng(1)
    sites = pd.DataFrame(random.standard_normal((30, 3)), columns=["a", "b", "c"])
    means = np.exp(random.normal(0.7, 1, 41) + sites.to_numpy() @ random.normal(0, 0.3, (3, 41)))
    return pd.DataFrame(random.negative_binomial(1, 1 / (1 + means))).add_prefix("s"), sites, "~ a + b + c"


def questionnaire() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Five scales of five items, answered from 1 to 6 by 800 and 1,600 people."""
    random = np.random.default_rng(1)
    latent = 0.6 * random.standard_normal((2400, 5)).repeat(5, axis=1) + 0.8 * random.standard_normal((2400, 25))
    ratings = pd.DataFrame(np.digitize(latent, [-1.3, -0.6, 0, 0.5, 1.2]) + 1).add_prefix("item")
    return ratings, pd.DataFrame({"group": np.where(np.arange(2400) < 800, "a", "b")})


def row(work: str, ours: Callable[[int], object], peer: str, seconds: float | None) -> dict[str, object]:
    one, two = (best_time(lambda threads=threads: ours(threads), 5) for threads in (1, 2))
    ratios = {"Ratio, 1 thread": seconds and seconds / one, "Ratio, 2 threads": seconds and seconds / two}
    return {"Work": work, "1 thread (s)": one, "2 threads (s)": two, "Peer": peer, "Peer (s)": seconds, **ratios}


def first(answer: list[float] | None) -> float | None:
    return answer[0] if answer else None


def comparisons(cases: Path | None, eganet: Path | None) -> Iterator[dict[str, object]]:
    def kernel(counts: pd.DataFrame, repeats: int) -> float | None:
        load = f'dyn.load("{eganet.resolve().as_posix()}")' if eganet else ""
        return first(run_r(load + KERNEL.format(repeats=repeats), [] if eganet else ["EGAnet"], counts=counts))

    if cases:
        fungi, ants = load_case(cases / "fungi").counts, load_case(cases / "ants")
        counts, sites, formula = ants.counts, ants.sites, ants.formula
    else:
        fungi, (counts, sites, formula) = presences(1666, 215, (0.003, 0.2)), abundances()
    size = "{:,} x {}".format(*fungi.shape)
    psych = run_r(PSYCH, ["psych", "qgraph"], counts=fungi)
    for peer, seconds in (("psych", first(psych)), ("EGAnet's kernel", kernel(fungi, 3))):
        yield row(
            f"Tetrachoric, {size}", lambda threads: quadrat.correlate(fungi, threads=threads).pairs, peer, seconds
        )

    large = presences(100_000, 200, (0.01, 0.5))
    yield row(
        "Tetrachoric, 100,000 x 200",
        lambda threads: quadrat.correlate(large, threads=threads).pairs,
        "EGAnet's kernel",
        kernel(large, 1),
    )
    yield row(
        f"Tetrachoric and default partial network, {size}",
        lambda threads: quadrat.partial_correlate(quadrat.correlate(fungi, threads=threads), threads=threads),
        "psych, qgraph",
        psych[1] if psych else None,
    )

    pearson = np.ascontiguousarray(fungi.corr())
    penalties = np.abs(np.triu(pearson, 1)).max() * np.geomspace(1, 0.01, 100)
    yield row(
        f"Graphical lasso, 100 penalties, {len(pearson)} nodes",
        lambda threads: _core.latent.glasso_path(pearson, penalties, len(fungi), 1.0, Task("Path", threads)),
        "glassoFast, warm",
        first(run_r(PATH, ["glassoFast"], counts=fungi)),
    )

    def copula(threads: int) -> object:
        pairwise = quadrat.correlate(counts, sites, measure="copula", formula=formula, threads=threads)
        return quadrat.partial_correlate(pairwise, threads=threads)

    yield row(
        "Fit, copula and partial network, {} x {}".format(*counts.shape),
        copula,
        "mvabund, ecoCopula",
        first(run_r(COPULA.format(formula=formula), ["mvabund", "ecoCopula"], counts=counts, sites=sites)),
    )

    ratings, people = questionnaire()
    yield row(
        "Two groups compared, 2,400 x 25, 1,000 resamples",
        lambda threads: quadrat.compare_groups(ratings, people, "group", resamples=1000, threads=threads),
        "NetworkComparisonTest",
        first(run_r(GROUPS, ["NetworkComparisonTest"], ratings=people.join(ratings))),
    )


def sampling(cases: Path | None) -> Iterator[dict[str, object]]:
    """What allowing for the sampling costs the tetrachoric."""
    random = np.random.default_rng(1)
    counts = load_case(cases / "fungi").counts if cases else presences(1666, 215, (0.003, 0.2))
    sites = pd.DataFrame(random.random((len(counts), 4)) + 0.2, counts.index, ["dbh_cm", "averdp", "east", "north"])
    sites = sites.assign(reserve=np.arange(len(counts)) // 32, effort=random.lognormal(0, 0.5, len(counts)))
    if cases and (real := load_case(cases / "fungi").sites) is not None:
        sites = sites.assign(**real[["dbh_cm", "averdp", "reserve"]])
    work = {
        "Nothing": ([], {}),
        "Blocks": (["reserve"], {"blocks": "reserve"}),
        "Coordinates": (["east", "north"], {"coordinates": ["east", "north"]}),
        "Two covariates": (["dbh_cm", "averdp"], {"formula": "~ dbh_cm + averdp"}),
        "An offset": (["effort"], {"offset": "log(effort)"}),
        "Weights": (["effort"], {"weights": "effort"}),
    }
    times = {
        name: best_time(lambda own=own, how=how: quadrat.correlate(counts, sites[own], **how, threads=2).pairs, 5)
        for name, (own, how) in work.items()
    }
    return ({"Allowing for": name, "Seconds": own, "Ratio": own / times["Nothing"]} for name, own in times.items())


def census() -> pd.DataFrame:
    random = np.random.default_rng(1)
    return pd.DataFrame({"age": random.integers(18, 91, 1_000_000), "sex": random.integers(0, 2, 1_000_000)})


LARGE = {
    "1,000,000 x 500": lambda: (presences(1_000_000, 500, (0.001, 0.3), np.uint8), None, "~ 1"),
    "1,000,000 x 200, with age and sex": lambda: (
        presences(1_000_000, 200, (0.001, 0.3), np.uint8),
        census(),
        "~ age + sex",
    ),
    "200 x 5,000": lambda: (presences(200, 5000, (0.03, 0.5)), None, "~ 1"),
}


def time_large(name: str) -> None:
    """The default partial network from the table on, in a process whose time and memory the caller measures."""
    counts, sites, formula = LARGE[name]()
    seconds = best_time(
        lambda: quadrat.partial_correlate(quadrat.correlate(counts, sites, formula=formula, threads=2), threads=2), 1
    )
    print(f"{name}: {seconds:.1f} s on two threads", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path, help="a folder with the cases `fungi` and `ants`; else simulated")
    parser.add_argument("--eganet", type=Path, help="EGAnet.so, where the package is not installed")
    parser.add_argument("--large", choices=LARGE, help="time only this table")
    arguments = parser.parse_args()
    if arguments.large:
        return time_large(arguments.large)
    print_table(comparisons(arguments.cases, arguments.eganet))
    print_table(sampling(arguments.cases))
    for name in LARGE:
        _, megabytes = time_and_memory([sys.executable, __file__, "--large", name])
        print(f"Its peak memory, the table included: {megabytes:,.0f} MB", flush=True)


if __name__ == "__main__":
    main()
