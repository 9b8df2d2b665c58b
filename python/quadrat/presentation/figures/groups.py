"""The network of differences between groups."""

from dataclasses import replace

import pandas as pd
from matplotlib.lines import Line2D

from quadrat.networks.groups import difference_network
from quadrat.presentation.figures.correlations import forest
from quadrat.presentation.figures.networks import draw
from quadrat.presentation.figures.style import NEGATIVE, PAGE_WIDTH, POSITIVE, Picture, shortened, styled

HEIGHT = 4.4


@styled
def differences(pairs: pd.DataFrame, by: str) -> Picture:
    figure, network = Picture(figsize=(PAGE_WIDTH, HEIGHT)), difference_network(pairs)
    left, right = figure.subplots(1, 2, width_ratios=(1.6, 1))
    # The layout is of both groups' networks, so its communities are not those of the differences.
    draw(left, replace(network, nodes=network.nodes.assign(community=0)), 72 * PAGE_WIDTH / 2)
    left.set_aspect("equal")
    pairs = pairs.dropna(subset="estimate")
    first, second = (
        shortened(pairs[end].iloc[0], 20) if pairs[end].nunique() == 1 else f"the {end} group"
        for end in ("first", "second")
    )
    marks = [
        Line2D([], [], color=colour, label=f"Higher in {name}")
        for name, colour in ((second, POSITIVE), (first, NEGATIVE))
    ]
    left.legend(
        handles=marks,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        ncols=2,
        fontsize=7,
        title=shortened(by, 30),
        title_fontsize=7,
    )
    forest(right, pairs, "Difference in partial correlation")
    right.set_title("Largest, with 95% intervals")
    return figure
