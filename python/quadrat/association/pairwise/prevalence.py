"""Each species' prevalence, with its design-based error in a probability sample."""

import numpy as np
import pandas as pd

from quadrat.association.pairwise.latent import Presences
from quadrat.design.sampling import Draw


def prevalence_table(species: pd.Index, recorded: Presences | None, draw: Draw | None) -> pd.DataFrame:
    """Measurements that may be negative have no prevalence. An interval is Wald's on the logit scale."""
    table = pd.DataFrame({"species": species, "occupied": np.nan, "prevalence": np.nan})
    if recorded is None:
        return table
    occupied, seen = recorded.tallies()
    if draw is None:
        return table.assign(occupied=occupied, prevalence=occupied / np.where(seen, seen, np.nan))
    from scipy.special import expit, logit, stdtrit

    found = []
    for codes in recorded.as_codes():
        weights = np.where(codes >= 0, draw.weights, 0)
        share = np.average(codes > 0, weights=weights) if weights.any() else np.nan
        totals = np.bincount(draw.unit, weights * (codes - share), len(draw.stratum)) / (weights.sum() or 1)
        found.append([share, np.linalg.norm(draw.deviations(totals[:, None]))])
    share, error = np.array(found, dtype=float).T
    # A prevalence of 0 or 1 has no scatter to take an error from.
    error = np.where((share > 0) & (share < 1), error, np.nan)
    reach = stdtrit(draw.freedom, 0.975) * error / (share * (1 - share))
    ends = {"lower": expit(logit(share) - reach), "upper": expit(logit(share) + reach)}
    return table.assign(occupied=occupied, prevalence=share, std_error=error, **ends)
