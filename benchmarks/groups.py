"""False findings and power of the comparison of groups, on presences from a chain of partial correlations of 0.3."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
from harness import print_table
from scipy import special

import quadrat

SPECIES = 12
DESIGNS = {
    "The same, 300 and 300": ([300, 300], 1, 0),
    "The same, 150 and 450": ([150, 450], 1, 0),
    "The same, 60 and 600": ([60, 600], 1, 0),
    "The same, three of 200": ([200, 200, 200], 1, 0),
    "The same, 30 plots of 10 in each": ([300, 300], 10, 0),
    "Two edges lower by 0.4, 600 and 600": ([600, 600], 1, 0.4),
}


def presences(random, sites, plot, change):
    edges = np.diag(0.3 - change * np.isin(np.arange(SPECIES - 1), [0, 4]), 1)
    covariance = np.linalg.inv(np.eye(SPECIES) - edges - edges.T)
    own, shared = (random.multivariate_normal(np.zeros(SPECIES), covariance, size) for size in (sites, sites // plot))
    latent = (own + shared.repeat(plot, axis=0)) / np.sqrt(2 * covariance.diagonal())
    return latent < special.ndtri(random.uniform(0.1, 0.5, SPECIES))


def findings(sizes, plot, change, seed):
    random = np.random.default_rng(seed)
    counts = pd.DataFrame(np.vstack([presences(random, size, plot, change * k) for k, size in enumerate(sizes)]))
    sites = pd.DataFrame({"group": np.repeat(np.arange(len(sizes)), sizes), "plot": counts.index // plot})
    blocks = "plot" if plot > 1 else "none"
    result = quadrat.compare_groups(counts, sites, "group", resamples=99, blocks=blocks, seed=seed, threads=1)
    strength = result.overall.query("test == 'strength'")["p_adjusted"].min()
    nodes = result.centralities.query("measure == 'strength'")["selected"].any()
    return [result.p_value <= 0.05, strength <= 0.05, result.pairs["selected"].any(), nodes]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--surveys", type=int, default=200)
    seeds, columns = range(parser.parse_args().surveys), ["Overall", "Strength", "Any edge", "Any species' strength"]
    with ProcessPoolExecutor() as pool:
        rates = (
            np.mean(list(pool.map(partial(findings, *own), seeds, chunksize=20)), axis=0) for own in DESIGNS.values()
        )
        print_table(
            {"Networks": name} | dict(zip(columns, map("{:.3f}".format, own), strict=True))
            for name, own in zip(DESIGNS, rates, strict=True)
        )
