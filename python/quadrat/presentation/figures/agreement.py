"""Two estimates of every pair, one against the other."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from quadrat.presentation.figures.style import GREEN, INK, ORANGE, PURPLE, Picture

MOST_VECTOR_MARKS = 1500
"""Beyond this many, marks are stored as an image inside the vector file."""


def canvas(width: float, height: float) -> Picture:
    """A figure whose panels are placed by hand."""
    figure = Picture(figsize=(width, height))
    # Saving forgets a `layout="none"` given to the constructor.
    figure.set_layout_engine("none")
    return figure


def panel(figure: Picture, left: float, top: float, width: float, height: float) -> Axes:
    """Axes at a place given in inches from the figure's top left corner."""
    across, down = figure.get_size_inches()
    return figure.add_axes((left / across, 1 - (top + height) / down, width / across, height / down))


def dots(axes: Axes, x: np.ndarray, y: np.ndarray, colour: str, label: str, among: int) -> None:
    """A scatter whose marks shrink as the panel's total, `among`, grows."""
    size = float(np.clip(24 / max(among, 1) ** 0.3, 0.7, 4))
    rasterized = among > MOST_VECTOR_MARKS
    axes.plot(x, y, "o", color=colour, label=label, markersize=size, markeredgewidth=0, rasterized=rasterized)


def legend_above(axes: Axes) -> None:
    """A key of full-sized marks, between the panel and its title."""
    legend = axes.legend(
        loc="lower right",
        bbox_to_anchor=(1.03, 1),
        ncols=2,
        fontsize=6,
        borderpad=0,
        handlelength=0.8,
        handletextpad=0.3,
        columnspacing=0.7,
    )
    for mark in legend.get_lines():
        mark.set_markersize(4)


def against(axes: Axes, across: tuple[str, pd.DataFrame], up: tuple[str, pd.DataFrame], title: str) -> None:
    """Plot two named tables of the same pairs, coloured by which of them select a pair."""
    (x_name, first), (y_name, second) = across, up
    x, y = first["estimate"].to_numpy(), second["estimate"].to_numpy()
    in_first, in_second = first["selected"].to_numpy(), second["selected"].to_numpy()
    known = ~np.isnan(x + y)
    selected = (known & (in_first | in_second)).sum()
    groups = {
        "Not selected": (~in_first & ~in_second, "#C4C4C4", known.sum()),
        f"Only {x_name}": (in_first & ~in_second, ORANGE, selected),
        f"Only {y_name}": (~in_first & in_second, PURPLE, selected),
        "In both": (in_first & in_second, GREEN, selected),
    }
    for name, (members, colour, among) in groups.items():
        shown = members & known
        # One mark to a cell of a fine grid looks the same, and bounds the time.
        cells = np.round(x[shown] * 200) * 1000 + np.round(y[shown] * 200)
        distinct = np.flatnonzero(shown)[np.unique(cells, return_index=True)[1]]
        dots(axes, x[distinct], y[distinct], colour, f"{name} ({shown.sum():,})", among)
    for line in (axes.axhline, axes.axvline):
        line(0, color=INK, linewidth=0.4)
    ticks = [-1, -0.5, 0, 0.5, 1]
    axes.set(xlim=(-1.04, 1.04), ylim=(-1.04, 1.04), xticks=ticks, yticks=ticks, box_aspect=1)
    axes.set(xlabel=f"{x_name.capitalize()} correlation", ylabel=f"{y_name.capitalize()} correlation")
    axes.set_title(title, y=1, pad=27)
    legend_above(axes)
