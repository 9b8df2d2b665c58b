"""Drawings of networks, and of how far they agree. Panels are placed by hand, in inches, so that labels can be."""

from collections.abc import Mapping
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from quadrat.base.arrays import Floats
from quadrat.networks.graph import Network
from quadrat.presentation.figures import style
from quadrat.presentation.figures.agreement import against, canvas, dots, panel
from quadrat.presentation.figures.style import GREY, INK, NEGATIVE, PAGE_WIDTH, POSITIVE, Picture, shortened, styled
from quadrat.presentation.words.networks import counted_edges, title

MOST_EDGES = 1200
MOST_LABELS = 40
COMMUNITIES = ["white", style.GREEN, style.ORANGE, style.PURPLE, style.SKY, "#F0E442", GREY]
"""For no community, the five largest, and the rest."""
REACH = 1.1
"""Half the width of a panel, in the layout's units."""


@styled
def drawings(networks: list[Network]) -> Picture:
    columns = min(len(networks), 2)
    rows, side = -(-len(networks) // columns), 6 if columns == 1 else PAGE_WIDTH / 2
    spare_cell = rows * columns > len(networks)
    top, key = 0.35, 0 if spare_cell else 0.65
    figure = canvas(columns * side, rows * (side + top) + key)
    for place, network in enumerate(networks):
        row, column = divmod(place, columns)
        draw(panel(figure, column * side, row * (side + top) + top, side, side), network, 72 * side)
    marks = [
        Line2D([], [], color=colour, label=name) for name, colour in (("Positive", POSITIVE), ("Negative", NEGATIVE))
    ]
    names = ["No community", *(f"Community {number}" for number in range(1, 6)), "Smaller ones"]
    most = int(max(network.measures["communities"] for network in networks))
    for name, colour in list(zip(names, COMMUNITIES, strict=True))[: most + 1]:
        marks.append(Line2D([], [], marker="o", ls="", color=colour, mec=INK, mew=0.4, ms=5, label=name))
    note = "Stronger edges are wider, and stronger nodes larger."
    if spare_cell:
        figure.legend(handles=marks, loc="center", bbox_to_anchor=(0.75, 0.5 / rows), title=note.replace(", ", ",\n"))
    else:
        figure.legend(handles=marks, loc="lower center", ncols=5, title=note, fontsize=7, title_fontsize=7)
    return figure


def draw(axes: Axes, network: Network, side: float) -> None:
    """Draw in a square panel whose side is given in points."""
    nodes, count = network.nodes, len(network.edges)
    places = (nodes[["x", "y"]].to_numpy() / REACH + 1) * side / 2
    edges = network.edges.sort_values("weight", kind="stable")[-MOST_EDGES:]
    species = pd.Index(nodes["species"])
    ends = np.stack([places[species.get_indexer(pd.Index(edges[end]))] for end in ("source", "target")], 1)
    weight, thinning = edges["weight"].to_numpy(), min(1, (60 / max(len(edges), 1)) ** 0.4)
    colours = to_rgba_array([NEGATIVE, POSITIVE])[(edges["sign"] > 0).to_numpy(int)]
    colours[:, 3] = (0.35 + 0.6 * weight) * thinning**0.4
    axes.add_collection(LineCollection(list(ends), colors=colours, linewidths=(0.3 + 2 * weight) * thinning), False)

    strength = nodes["strength"].to_numpy()
    diameters = min(0.3 * side / np.sqrt(len(nodes)), 11) * np.sqrt(0.15 + 0.85 * strength / (strength.max() or 1))
    fills = np.take(COMMUNITIES, nodes["community"], mode="clip").tolist()
    outline = min(0.4, diameters.max() / 12)
    axes.scatter(places[:, 0], places[:, 1], s=diameters**2, c=fills, edgecolors=INK, linewidths=outline, zorder=3)
    _label(axes, nodes, places, diameters / 2, side)
    shown = f", the {MOST_EDGES:,} strongest drawn" if count > MOST_EDGES else ""
    if unconverged := network.pairs["unconverged"].sum():
        shown += f"; {unconverged:,} unconverged"
    axes.set(xlim=(0, side), ylim=(0, side))
    axes.set_axis_off()
    axes.set_title(f"{title(network).capitalize()}\n{counted_edges(count)}{shown}", x=0.03, y=1, pad=0)


def _label(axes: Axes, nodes: pd.DataFrame, places: Floats, radii: Floats, side: float) -> None:
    """Name the strongest nodes, each where it covers no other name and the fewest nodes."""
    font = FontProperties(size=5.5 if side < 300 else 7)
    height, taken = 1.25 * font.get_size_in_points(), np.empty((0, 4))
    strength, crowded = nodes["strength"].to_numpy(), len(nodes) > 2 * MOST_LABELS
    named = np.argsort(-strength, kind="stable")[: int(MOST_LABELS * side / (700 if crowded else 250))]
    named = named[strength[named] > 0] if crowded else named
    directions = np.array([(0, 1), (0, -1), (1, 0), (-1, 0), *product((0.8, -0.8), repeat=2)])
    for node in named:
        text = shortened(nodes["species"].iloc[node], 24)
        half = np.array([text_to_path.get_text_width_height_descent(text, font, False)[0] * 1.05 + 1, height]) / 2
        centres = places[node] + directions * (half + radii[node])
        free = (np.abs(centres - side / 2) + half <= side / 2).all(axis=1)
        free &= ~(np.abs(centres[:, None] - taken[:, :2]) < half + taken[:, 2:]).all(axis=2).any(axis=1)
        if free.any():
            covered = (np.abs(centres[:, None] - places) < half + 0.7 * radii[:, None]).all(axis=2) @ radii
            centre = centres[np.where(free, covered, np.inf).argmin()]
            taken = np.vstack([taken, [*centre, *half]])
            backing = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.4}
            axes.text(centre[0], centre[1], text, font=font, ha="center", va="center", bbox=backing, zorder=4)


@styled
def agreement(networks: Mapping[str, Network], comparison: pd.DataFrame) -> Picture:
    """A column of two panels for each two networks, or a row if there are only two."""
    columns = 2 if len(comparison) == 1 else 3
    cell = PAGE_WIDTH / columns
    side, upper, lower = cell - 0.7, cell + 0.45, cell + 0.1 if columns == 3 else 0
    figure = canvas(PAGE_WIDTH, -(-len(comparison) // 3) * (upper + lower))
    for place, row in enumerate(comparison.to_dict("records")):
        first, second = networks[row["first"]], networks[row["second"]]
        left, top = place % 3 * cell + 0.58, place // 3 * (upper + lower) + 0.65
        axes = panel(figure, left, top, side, side)
        against(axes, (title(first), first.pairs), (title(second), second.pairs), _titled("Pairs", "r", row["pearson"]))
        left, top = (left, top + upper - 0.35) if lower else (left + cell, top)
        axes = panel(figure, left, top, side, side)
        x, y = first.nodes["strength"].to_numpy(), second.nodes["strength"].to_numpy()
        dots(axes, x, y, INK, "", 4 * len(x))
        most = x.max() or 1, y.max() or 1
        axes.set(xlabel=f"Strength, {title(first)}", ylabel=f"Strength, {title(second)}")
        axes.set(xlim=(-0.04 * most[0], 1.04 * most[0]), ylim=(-0.04 * most[1], 1.04 * most[1]))
        axes.set_title(_titled("Species", "rank r", row["strength_spearman"]), y=1)
        axes.locator_params(nbins=4)
    return figure


def _titled(subject: str, measure: str, value: float) -> str:
    return subject if np.isnan(value) else f"{subject}: {measure} = {value:.2f}"
