"""Simulation-based calibration of the joint model's sampler, and the coverage of its intervals.

python benchmarks/joint_calibration.py [--scale 0.1]
"""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd
from harness import print_table
from scipy import stats

from quadrat.association.joint.chains import Occurrences
from quadrat.association.joint.result import joint_model
from quadrat.base.arrays import Floats
from quadrat.config.association import JointSettings

BINS = 10


def standardised(covariance: Floats) -> Floats:
    scale = np.sqrt(np.diag(covariance))
    return covariance / np.outer(scale, scale)


def from_prior(size: int, species: int, covariates: int, surveys: int) -> Floats:
    """Draw parameters from the prior and a survey from them, and find the truth's place in the posterior.

    If the sampler is right, those places are uniform (Talts and others 2018). A tenth of the cells are missing.
    """
    random, above, places = np.random.default_rng([size, species]), np.triu_indices(species, 1), []
    sites = pd.DataFrame(stats.zscore(random.normal(size=(size, covariates)).cumsum(axis=1))).add_prefix("x")
    design, formula = np.column_stack([np.ones(size), sites]), " + ".join(["~ 1", *sites])
    while len(places) < surveys:
        precision = stats.wishart(species + 1, np.eye(species)).rvs(random_state=random)
        correlation = standardised(np.linalg.inv(precision))
        means, spreads = random.normal(0, 2.5, covariates + 1), abs(random.normal(size=covariates + 1))
        coefficients = random.normal(means, spreads, (species, covariates + 1))
        latent = design @ coefficients.T + random.multivariate_normal(np.zeros(species), correlation, size)
        counts = pd.DataFrame(latent > 0, dtype=float).mask(random.random(latent.shape) < 0.1)
        # Choosing surveys by their data leaves the places uniform.
        if (counts.nunique() == 2).all():
            (chain,) = Occurrences.of(counts, sites, formula).sample(
                JointSettings(effective_draws=200, max_draws=3000), len(places), [0], 1
            )
            truth = np.concatenate([correlation[above], -standardised(precision)[above], coefficients.ravel()])
            ranks = (chain.traces < truth[:, None]).sum(axis=1)
            places.append((ranks + random.random(len(ranks))) / (chain.traces.shape[1] + 1))
    return np.array(places)


def calibration(scale: float) -> Iterator[dict[str, object]]:
    for size, species, covariates, surveys in ((8, 3, 0, 2000), (30, 4, 2, 1000), (100, 10, 1, 200), (12, 20, 1, 100)):
        places = from_prior(size, species, covariates, int(scale * surveys))
        pairs = species * (species - 1) // 2
        row: dict[str, object] = {"Sites x species": f"{size} x {species}", "Covariates": covariates}
        row["Surveys"] = len(places)
        for name, part in zip(
            ("Residual", "Partial", "Coefficient"), np.split(places, [pairs, 2 * pairs], axis=1), strict=True
        ):
            # One parameter from each survey, so that the places are independent.
            chosen = part[np.arange(len(part)), np.arange(len(part)) % part.shape[1]]
            p_value = stats.chisquare(np.histogram(chosen, BINS, (0, 1))[0]).pvalue
            row[f"{name}: uniform (p), covered"] = f"{p_value:.2f}, {np.mean(abs(part - 0.5) < 0.475):.3f}"
        yield row


def truths() -> Iterator[tuple[str, int, Floats, int]]:
    """Names, sites, correlation matrices and numbers of surveys."""

    def chain(species: int, partial: float) -> Floats:
        return standardised(np.linalg.inv(np.eye(species) - partial * (np.eye(species, k=1) + np.eye(species, k=-1))))

    hubs = np.eye(20)
    for hub in range(0, 20, 5):
        hubs[hub, hub + 1 : hub + 5] = hubs[hub + 1 : hub + 5, hub] = -0.35
    loadings = np.resize([0.7, -0.5, 0.6, 0.4], 10)
    yield "Chain of 0.3", 200, chain(10, 0.3), 100
    yield "Chain of 0.45", 200, chain(10, 0.45), 100
    yield "One factor", 200, np.outer(loadings, loadings) + np.diag(1 - loadings**2), 100
    yield "Chain of 0.3", 400, chain(20, 0.3), 30
    yield "Hubs of 0.35", 400, standardised(np.linalg.inv(hubs)), 30
    yield "Chain of 0.3", 2000, chain(20, 0.3), 15


def coverage(scale: float) -> Iterator[dict[str, object]]:
    """Prevalences run from 0.1 to 0.5. True edges are the pairs with a partial correlation."""
    for name, size, correlation, surveys in truths():
        species, random = len(correlation), np.random.default_rng(size)
        above = np.triu_indices(species, 1)
        partial = -standardised(np.linalg.inv(correlation))[above]
        hits = []
        for seed in range(max(int(scale * surveys), 1)):
            thresholds = stats.norm.isf(random.uniform(0.1, 0.5, species))
            counts = pd.DataFrame(random.multivariate_normal(np.zeros(species), correlation, size) > thresholds)
            model = joint_model(counts, chains=2, effective_draws=300, seed=seed)
            tables = ((model.pairs, correlation[above]), (model.partial, partial))
            hits.append([(table["lower"] <= truth) & (truth <= table["upper"]) for table, truth in tables])
        shares, edges = np.mean(hits, axis=0), abs(partial) > 1e-9
        row: dict[str, object] = {"Truth": name, "Sites x species": f"{size:,} x {species}", "Surveys": len(hits)}
        for kind, share in zip(("Residual", "Partial"), shares, strict=True):
            row |= {f"{kind}: all pairs": f"{share.mean():.3f}", f"{kind}: true edges": f"{share[edges].mean():.3f}"}
        yield row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of surveys")
    scale = parser.parse_args().scale
    print_table(calibration(scale))
    print_table(coverage(scale))
