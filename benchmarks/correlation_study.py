"""False edges, power and coverage of the pairwise and partial networks, on surveys simulated from known ones.

Where R has psych and qgraph, their network is estimated from the first few surveys of each design with presences.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from harness import print_table, run_r
from scipy import special, stats

import quadrat
from quadrat.base.arrays import Flags, Floats

Random = np.random.Generator


def independent(size: int, _: Random) -> Floats:
    return np.zeros((size, size))


def chain(strength: float) -> Callable[[int, Random], Floats]:
    return lambda size, _: strength * np.eye(size, k=1)


def hubs(size: int, _: Random) -> Floats:
    """Every tenth species has a partial correlation of 0.28 with each of the next nine."""
    partial = np.zeros((size, size))
    for hub in range(0, size, 10):
        partial[hub, hub + 1 : hub + 10] = 0.28
    return partial


def gradient(size: int, _: Random) -> Floats:
    """One species stands for a gradient, and has a correlation of 0.7 with each of the others."""
    odds = 0.7**2 / (1 - 0.7**2)
    partial = np.zeros((size, size))
    partial[0, 1:] = np.sqrt(odds / (1 + (size - 1) * odds))
    return partial


def unmeasured(size: int, _: Random) -> Floats:
    """All species follow a gradient that is not in the table, so every pair has a small partial correlation."""
    loadings = np.linspace(0.4, 0.8, size) * np.resize([1, 1, -1], size)
    precision = np.linalg.inv(np.outer(loadings, loadings) + np.diag(1 - loadings**2))
    return np.triu(-precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal())), 1)


def scattered(size: int, random: Random) -> Floats:
    """About four edges a species, a third of them negative, scaled to a smallest eigenvalue of 0.2."""
    signs = random.choice([1, 1, -1], (size, size))
    edges = np.triu(random.random((size, size)) < 4 / size, 1) * signs * random.uniform(0.7, 1.3, (size, size))
    return _scaled(edges)


def _scaled(edges: Floats) -> Floats:
    return np.asarray(edges * 0.8 / np.linalg.eigvalsh(edges + edges.T)[-1])


def lattice(size: int, _: Random) -> Floats:
    """Rows of five, each species tied to those beside, above and below it."""
    return _scaled(np.eye(size, k=1) * (np.arange(size) % 5 > 0) + np.eye(size, k=5))


def tree(size: int, random: Random) -> Floats:
    """Each species joins an earlier one, with a chance in proportion to that one's edges, and either sign."""
    edges, ends = np.zeros((size, size)), [0]
    for species in range(1, size):
        ends += [random.choice(ends), species]
        edges[ends[-2], species] = random.choice([1, -1])
    return _scaled(edges)


def guilds(size: int, _: Random) -> Floats:
    """Groups of four, in which all are tied."""
    return _scaled(np.triu(np.kron(np.eye(size // 4), np.ones((4, 4))), 1))


@dataclass(frozen=True)
class Design:
    name: str
    sites: int
    species: int
    graph: Callable[[int, Random], Floats]
    """The true partial correlations, above the diagonal."""
    prevalence: tuple[float, float] = (0.1, 0.5)
    values: str = "presences"
    missing: float = 0.0
    slope: float = 0.0
    """Of every species on a shared covariate."""
    formula: str = "~ 1"
    method: str = "auto"
    gradients: int = 0
    """Unmeasured ones beside the graph, which together hold about 30% of a species' variance."""

    def simulate(self, run: int) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Floats]]:
        random = np.random.default_rng([self.sites, self.species, run])
        partial = self.graph(self.species, random)
        covariance = np.linalg.inv(np.eye(self.species) - partial - partial.T)
        correlation = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
        latent = random.standard_normal((self.sites, self.species)) @ np.linalg.cholesky(correlation).T
        sites = pd.DataFrame({"x": random.standard_normal(self.sites)})
        if self.gradients:
            loadings = random.normal(0, np.sqrt(0.5 / self.gradients), (self.gradients, self.species))
            scale = np.sqrt(1 + (loadings**2).sum(axis=0))
            latent = (latent + random.standard_normal((self.sites, self.gradients)) @ loadings) / scale
            correlation = (correlation + loadings.T @ loadings) / np.outer(scale, scale)
        effect, prevalence = self.slope * sites[["x"]].to_numpy(), random.uniform(*self.prevalence, self.species)
        shifted = (latent + effect) / np.hypot(1, self.slope) + special.ndtri(prevalence)
        margins: dict[str, Callable[[], Any]] = {
            "presences": lambda: shifted > 0,
            "classes": lambda: np.digitize(shifted, [-1, -0.4, 0.2, 0.9]),
            "counts": lambda: stats.nbinom.ppf(special.ndtr(latent), 1.5, 1 / (1 + 8 * prevalence * np.exp(effect))),
            "measurements": lambda: latent + effect,
        }
        values = np.where(random.random(latent.shape) < self.missing, np.nan, margins[self.values]())
        above = np.triu_indices(self.species, 1)
        return pd.DataFrame(values), sites, {"pairwise": correlation[above], "partial": partial[above]}


SHARED: dict[str, Any] = {"slope": 0.7, "formula": "~ x"}
DESIGNS = [
    Design("Independent", 500, 20, independent, (0.05, 0.4)),
    Design("Independent", 60, 100, independent),
    Design("Chain of 0.3", 2000, 20, chain(0.3)),
    Design("Chain of 0.3", 400, 20, chain(0.3)),
    Design("Chain of 0.45", 2000, 20, chain(0.45)),
    Design("Chain of 0.45", 400, 20, chain(0.45)),
    Design("Chain of 0.45", 60, 100, chain(0.45)),
    Design("Hubs", 2000, 20, hubs),
    Design("Hubs", 400, 20, hubs),
    Design("One strong gradient", 30, 12, gradient),
    Design("One strong gradient", 70, 35, gradient),
    Design("One strong gradient", 700, 35, gradient),
    Design("An unmeasured gradient", 100, 30, unmeasured),
    Design("Scattered", 1000, 50, scattered),
    Design("Scattered, prevalence 0.005-0.15", 1666, 100, scattered, (0.005, 0.15)),
    Design("Chain of 0.3, prevalence 0.01-0.05", 2000, 20, chain(0.3), (0.01, 0.05)),
    Design("Independent, 20% missing", 500, 20, independent, (0.05, 0.4), missing=0.2),
    Design("Chain of 0.3, 20% missing", 2000, 20, chain(0.3), missing=0.2),
    Design("Independent, `full`", 500, 20, independent, (0.05, 0.4), method="full"),
    Design("Chain of 0.3, `full`", 2000, 20, chain(0.3), method="full"),
    Design("Shared covariate, ignored", 500, 20, independent, slope=0.7),
    Design("Shared covariate, controlled", 500, 20, independent, **SHARED),
    Design("Chain of 0.3, controlled", 1000, 20, chain(0.3), **SHARED),
    Design("Classes: independent", 500, 20, independent, values="classes"),
    Design("Classes: chain of 0.45, 20% missing", 500, 20, chain(0.45), values="classes", missing=0.2),
    Design("Classes: shared covariate, controlled", 400, 20, independent, values="classes", **SHARED),
    Design("Classes: chain of 0.3, controlled", 400, 20, chain(0.3), values="classes", **SHARED),
    Design("Counts: shared covariate, controlled", 400, 20, independent, values="counts", **SHARED),
    Design("Counts: shared covariate, controlled", 30, 40, independent, values="counts", **SHARED),
    Design("Counts: chain of 0.3, 20% missing", 400, 20, chain(0.3), values="counts", missing=0.2, **SHARED),
    Design("Measurements: shared covariate, controlled", 400, 20, independent, values="measurements", **SHARED),
    Design("Measurements: chain of 0.45", 400, 20, chain(0.45), values="measurements", **SHARED),
]
HELD_OUT = [
    Design("Lattice", 800, 30, lattice),
    Design("Lattice, classes", 300, 40, lattice, values="classes"),
    Design("Tree with hubs", 600, 60, tree),
    Design("Tree with hubs, counts", 150, 80, tree, values="counts"),
    Design("Guilds", 500, 32, guilds),
    Design("Guilds, measurements", 120, 60, guilds, values="measurements"),
    Design("Guilds and one gradient", 900, 40, guilds, gradients=1),
    Design("Tree and two gradients", 1500, 50, tree, gradients=2),
    Design("Lattice and three gradients, counts", 400, 75, lattice, values="counts", gradients=3),
    Design("Four gradients alone", 250, 120, independent, gradients=4),
]
PEER = """
lapply(split(surveys[-1], surveys$run), function(survey) suppressWarnings(suppressMessages({
  survey <- survey[sapply(survey, function(column) length(unique(na.omit(column))) > 1)]
  weights <- qgraph::EBICglasso(psych::tetrachoric(survey)$rho, nrow(survey))
  all <- matrix(0, ncol(surveys) - 1, ncol(surveys) - 1, dimnames = list(names(surveys)[-1], names(surveys)[-1]))
  all[names(survey), names(survey)] <- weights
  all[lower.tri(all)]
})))"""


def selection(selected: Flags, true: Flags) -> dict[str, str]:
    """From surveys by pairs: the share of empty networks, or else of edges that are false and of true ones found."""
    if not true.any():
        return {"Empty": f"{np.mean(~selected.any(axis=1)):.2f}", "False": "", "Found": ""}
    false = (selected & ~true).sum(axis=1) / np.maximum(selected.sum(axis=1), 1)
    return {"Empty": "", "False": f"{false.mean():.2f}", "Found": f"{selected[true].mean():.2f}"}


def coverage(pairs: pd.DataFrame, truth: Floats, true: Flags) -> str:
    covered = ((pairs["lower"] <= truth) & (truth <= pairs["upper"])).where(pairs["estimate"].notna())
    return ", ".join(f"{part.mean():.3f}" for part in (covered, covered[true]) if len(part))


def study(design: Design, runs: int, peer_runs: int) -> dict[str, object]:
    measure: Any = {"presences": "tetrachoric", "classes": "polychoric"}.get(design.values, "copula")
    method: Any = design.method
    found: dict[str, list[pd.DataFrame]] = {"pairwise": [], "partial": []}
    surveys = []
    for run in range(runs):
        counts, sites, truths = design.simulate(run)
        pairwise = quadrat.correlate(counts, sites, measure=measure, formula=design.formula, threads=1)
        partial = quadrat.partial_correlate(pairwise, method=method, threads=1)
        for name, result in (("pairwise", pairwise.pairs), ("partial", partial.pairs)):
            found[name].append(result.assign(truth=truths[name]))
        if run < peer_runs:
            surveys.append(counts.add_prefix("s").assign(run=run).set_index("run").reset_index())
    pairs = {name: pd.concat(tables, ignore_index=True) for name, tables in found.items()}
    true = pairs["partial"]["truth"].to_numpy().reshape(runs, -1) != 0
    selected = {name: table["selected"].to_numpy().reshape(runs, -1) for name, table in pairs.items()}
    peer = ""
    if surveys and (measure, design.formula, method) == ("tetrachoric", "~ 1", "auto"):
        # R's cost grows with the number of pairs, so large designs get fewer surveys.
        surveys = surveys[: max(2, peer_runs * 20**2 // design.species**2)]
        if weights := run_r(PEER, ["psych", "qgraph"], surveys=pd.concat(surveys)):
            scores = selection(np.reshape(weights, (len(surveys), -1)) != 0, true[: len(surveys)])
            peer = ", ".join(f"{value} {name.lower()}" for name, value in scores.items() if value)
    return {
        "Truth": design.name,
        "Size": f"{design.sites:,} x {design.species}",
        "Pairwise: empty": selection(selected["pairwise"], true)["Empty"],
        "Pairwise: coverage": coverage(pairs["pairwise"], pairs["pairwise"]["truth"].to_numpy(), true.ravel()),
        **{f"Partial: {name.lower()}": value for name, value in selection(selected["partial"], true).items()},
        "Partial: coverage": coverage(pairs["partial"], pairs["partial"]["truth"].to_numpy(), true.ravel()),
        "psych with qgraph": peer,
    }


def rows() -> Iterator[dict[str, object]]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200, help="surveys of each design")
    parser.add_argument("--peer-runs", type=int, default=20, help="of which R is given this many, at 20 species")
    parser.add_argument("--only", default="", help="run the designs whose names hold this text")
    parser.add_argument("--held-out", action="store_true", help="run the designs on which nothing was chosen")
    arguments = parser.parse_args()
    for design in HELD_OUT if arguments.held_out else DESIGNS:
        if arguments.only in design.name:
            yield study(design, arguments.runs, arguments.peer_runs)


if __name__ == "__main__":
    print_table(rows())
