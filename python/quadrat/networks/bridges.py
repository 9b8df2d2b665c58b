"""Bridge centrality (Jones, Ma and McNally 2021): the part of a node's edges that leads to other communities."""

import numpy as np
import pandas as pd

from quadrat.base.arrays import Floats, Integers
from quadrat.base.errors import QuadratError, suggestion

NO_GROUP = -1
"""As `pandas.factorize` marks a missing value."""


def named_groups(traits: pd.DataFrame, column: str) -> Integers:
    """A number for each row's value of the trait."""
    if traits.columns.empty:
        raise QuadratError(f"communities names the trait '{column}', but there are no traits. Give them in `traits`.")
    names = [str(name) for name in traits.columns]
    if not pd.api.types.is_scalar(column):
        raise QuadratError("communities must be the name of one column of traits. Put each species' community there.")
    if str(column) not in names:
        raise QuadratError(f"communities names '{column}', which is not a trait. {suggestion(column, names)}")
    groups, values = pd.factorize(traits.iloc[:, names.index(str(column))])
    if len(values) < 2:
        raise QuadratError(
            f"communities names '{column}', which does not divide the species into two or more groups. "
            "Name another trait, or leave communities out."
        )
    return groups.astype(np.int64)


def found_groups(community: Integers) -> Integers:
    """Louvain's communities, in which a node without a positive edge stands alone: those with 0 share nothing."""
    return np.where(community > 0, community, community.max() + 1 + np.arange(len(community)))


def bridges(weights: Floats, groups: Integers) -> dict[str, Floats]:
    """Nobody knows whether the edges of a node without a group are bridges, so it is left out of the network."""
    known = groups != NO_GROUP
    across = np.where((groups[:, None] != groups) & known, weights, 0)
    return {
        "bridge_strength": np.where(known, np.abs(across).sum(axis=1), np.nan),
        "bridge_expected_influence": np.where(known, across.sum(axis=1), np.nan),
    }
