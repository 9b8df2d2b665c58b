"""The networks' matrices, in one clustered order."""

import matplotlib
import numpy as np

from quadrat.association.pairs import square
from quadrat.base.arrays import Integers
from quadrat.networks.graph import Network
from quadrat.presentation.figures.agreement import canvas, panel
from quadrat.presentation.figures.style import DIVERGING, PAGE_WIDTH, Picture, shortened, styled
from quadrat.presentation.words.networks import title

MOST_NAMES = 40
MOST_EXACT = 400
"""Up to this many species the image has a pixel for each pair; beyond it, neighbours are averaged."""


@styled
def heat_maps(networks: list[Network], order: Integers) -> Picture:
    size, step = len(order), -(-len(order) // MOST_NAMES)
    names = [shortened(name, 22) for name in networks[0].nodes["species"].iloc[order[::step]]]
    margin, gap, top, key = 0.25 + 0.045 * max(map(len, names)), 0.15, 0.3, 0.85
    side, rows = (PAGE_WIDTH - margin) / 2 - gap, -(-len(networks) // 2)
    height = rows * (side + top) + key
    figure = canvas(PAGE_WIDTH, height)
    colours = matplotlib.colormaps[DIVERGING].with_extremes(bad="#BBBBBB")
    for place, network in enumerate(networks):
        row, column = divmod(place, 2)
        axes = panel(figure, margin + column * (side + gap), row * (side + top) + top, side, side)
        estimates = square(network.pairs["estimate"].to_numpy(), size, 1)[np.ix_(order, order)]
        selected = square(network.pairs["selected"].to_numpy(), size, 1)[np.ix_(order, order)]
        estimates[np.triu(selected == 0)] = 0
        interpolation = "none" if size <= MOST_EXACT else "auto"
        image = axes.imshow(estimates, cmap=colours, vmin=-1, vmax=1, interpolation=interpolation)
        axes.set(xticks=[], yticks=[], frame_on=False)
        axes.set_title(title(network).capitalize(), y=1)
        if column == 0:
            # Plain text costs far less than ticks.
            for position, name in zip(range(0, size, step), names, strict=True):
                font = min(7, 0.95 * 72 * side / len(names))
                axes.text(-0.5 - size / 100, position, name, size=font, ha="right", va="center")
    bar = panel(figure, margin, height - key + 0.2, side, 0.1)
    figure.colorbar(image, bar, orientation="horizontal", label="Correlation", ticks=[-1, -0.5, 0, 0.5, 1])
    notes = "Below the diagonal: all pairs. Above it: those selected.\n"
    notes += "Grey: no estimate. Columns are in the rows' order."
    if step > 1:
        notes += f"\nOne species in {step} is named."
    figure.text((margin + side + gap) / PAGE_WIDTH, (key - 0.2) / height, notes, size=7, va="top")
    return figure
