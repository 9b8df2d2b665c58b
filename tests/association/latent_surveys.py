"""Surveys with known answers, and slow reference likelihoods."""

import numpy as np
import pandas as pd
from scipy import integrate, special


def from_table(table):
    """Two species whose classes, from zero, have this table of counts."""
    table = np.asarray(table)
    return pd.DataFrame(np.repeat(list(np.ndindex(table.shape)), table.ravel(), axis=0), columns=["a", "b"])


def chain(sites, species, strength, seed):
    """Latent values in which only neighbours have a partial correlation, and their correlation matrix."""
    covariance = np.linalg.inv(np.eye(species) - strength * (np.eye(species, k=1) + np.eye(species, k=-1)))
    correlation = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    latent = np.random.default_rng(seed).standard_normal((sites, species)) @ np.linalg.cholesky(correlation).T
    return pd.DataFrame(latent), correlation


def neighbours(pairs):
    return pairs["target"] - pairs["source"] == 1


def joint(first, second, rho):
    """The probability or density of two (lower, upper) intervals, by integrating one's conditional distribution."""
    if second[0] == second[1]:
        first, second = second, first
    scale = np.sqrt(1 - rho**2)

    def integrand(x):
        low, high = (second[0] - rho * x) / scale, (second[1] - rho * x) / scale
        given = np.exp(-(low**2) / 2) / scale if low == high else special.ndtr(high) - special.ndtr(low)
        return np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi) * given

    if first[0] == first[1]:
        return integrand(first[0])
    return integrate.quad(integrand, max(first[0], -9), min(first[1], 9), epsabs=1e-14, epsrel=1e-10)[0]
