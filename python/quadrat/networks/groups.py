"""The network of the pairs that differ between groups."""

import numpy as np
import pandas as pd

from quadrat.networks.graph import Network, networks_of

OF_GROUPS = ["estimate", "first", "second", "first_estimate", "second_estimate"]


def difference_network(pairs: pd.DataFrame, traits: pd.DataFrame | None = None) -> Network:
    """From the `pairs` of `compare_groups`. The nodes lie as the groups' own strongest edges would place them."""
    mean = pairs[["first_estimate", "second_estimate"]].mean(axis=1).clip(-1, 1)
    # About three edges a species are enough to show which belong together.
    strongest = mean.abs().rank(ascending=False, method="first") <= 1.5 * np.sqrt(2 * len(pairs))
    tables = {
        "difference": pairs.assign(estimate=pairs["estimate"].clip(-1, 1)),
        "shared": pairs[["source", "target"]].assign(estimate=mean, selected=strongest),
    }
    network = networks_of(tables, None, traits, None, 1)["difference"]
    for row in pairs[pairs["selected"]].to_dict("records"):
        network.graph.edges[row["source"], row["target"]].update({name: row[name] for name in OF_GROUPS})
    return network
