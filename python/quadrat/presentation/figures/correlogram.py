"""How alike sites are, by block and by distance."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from quadrat.presentation.figures.diagnostics import plain_log_ticks
from quadrat.presentation.figures.style import BLUE, INK, SKY, VERMILION, Picture, notice, panels, shortened, styled

BAND = "Independent sites, 95%"
TITLES = {"blocks": "Sites in the same block", "coordinates": "Sites by distance", "series": "Sites by time apart"}


@styled
def correlogram_plot(table: pd.DataFrame) -> Picture:
    if (table := table.dropna(subset="correlation")).empty:
        return notice("There are no blocks, series or coordinates to compare the residuals by.")
    kinds = table.groupby("kind", sort=False)
    figure, axes = panels(len(kinds), 3, 2.7)
    for panel, (kind, rows) in zip(axes, kinds, strict=True):
        x = _blocks(panel, rows) if kind == "blocks" else _distances(panel, rows)
        colours = np.where(rows["correlation"].between(rows["lower"], rows["upper"]), BLUE, VERMILION)
        panel.scatter(x, rows["correlation"], s=18, c=list(colours), linewidths=0, zorder=3)
        panel.axhline(0, color=INK, linewidth=0.6, linestyle=":")
        panel.set_title(TITLES[str(kind)])
    for panel in axes[1:]:
        panel.sharey(axes[0])
    axes[0].autoscale(axis="y")
    axes[0].set_ylabel("Mean correlation of residuals")
    axes[-1].legend(loc="best")
    return figure


def _blocks(panel: Axes, rows: pd.DataFrame) -> list[float]:
    places = list(map(float, range(len(rows))))
    panel.vlines(places, rows["lower"], rows["upper"], color=SKY, alpha=0.4, linewidth=10, label=BAND)
    panel.set_xticks(places, [shortened(name, 16) for name in rows["along"]])
    panel.set_xlim(-0.5, len(rows) - 0.5)
    return places


def _distances(panel: Axes, rows: pd.DataFrame) -> list[float]:
    x = rows["distance"]
    if len(rows) > 1:
        panel.fill_between(x, rows["lower"], rows["upper"], color=SKY, alpha=0.4, linewidth=0, label=BAND)
    else:
        panel.vlines(x, rows["lower"], rows["upper"], color=SKY, alpha=0.4, linewidth=10, label=BAND)
    panel.plot(x, rows["correlation"], color=BLUE, linewidth=0.8)
    panel.set_xlabel(f"Distance along {shortened(rows['along'].iloc[0])}")
    if x.max() > 10 * x.min() > 0:
        panel.set_xscale("log")
        plain_log_ticks(panel)
    return x.tolist()
