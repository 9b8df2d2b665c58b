"""Figures of pairwise and partial correlations."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from quadrat.association.pairs import strongest_first
from quadrat.presentation.figures.style import GREY, INK, NEGATIVE, PAGE_WIDTH, POSITIVE, Picture, shortened, styled

MOST_PAIRS = 25


@styled
def estimates(pairs: pd.DataFrame, kind: str, path: pd.DataFrame | None = None) -> Picture:
    """The strongest pairs, the distribution of all estimates and, if there is one, the graphical lasso's path."""
    figure = Picture(figsize=(PAGE_WIDTH, 4.6))
    pairs, label = pairs.dropna(subset="estimate"), f"{kind.capitalize()} correlation"
    walked = path is not None and len(path) > 0
    grid = figure.add_gridspec(2 if walked else 1, 2, width_ratios=(1.15, 1))
    forest(figure.add_subplot(grid[:, 0]), pairs, label)
    _distribution(figure.add_subplot(grid[0, 1]), pairs, label)
    if path is not None and walked:
        _path(figure.add_subplot(grid[1, 1]), path)
    return figure


@styled
def stability(edges: pd.DataFrame, dropping: pd.DataFrame, agreement: float, units: str) -> Picture:
    """The strongest edges in the bootstrap, and each centrality's agreement with the whole survey's."""
    figure = Picture(figsize=(PAGE_WIDTH, 4.6))
    edges = edges.dropna(subset="estimate")
    grid = figure.add_gridspec(2, 2, width_ratios=(1.15, 1))
    forest(figure.add_subplot(grid[:, 0]), edges, "Partial correlation (bootstrap)")

    axes = figure.add_subplot(grid[0, 1])
    shares = edges.loc[edges["selected"], "selected_share"]
    axes.stairs(*np.histogram(100 * shares, np.linspace(0, 100, 21)), fill=True, color=POSITIVE)
    axes.locator_params(axis="y", integer=True)
    axes.set(xlabel="Resamples that select it (%)", ylabel="Edges", xlim=(0, 100), title="The network's edges")

    axes = figure.add_subplot(grid[1, 1])
    for measure, rows in dropping.groupby("measure", sort=False):
        (line,) = axes.plot(100 * rows["dropped"], rows["mean"], linewidth=1, label=str(measure).replace("_", " "))
        axes.fill_between(100 * rows["dropped"], rows["lower"], rows["upper"], color=line.get_color(), alpha=0.12, lw=0)
    axes.axhline(agreement, color=INK, linewidth=0.5, linestyle=":")
    axes.legend(loc="lower left", fontsize=7)
    axes.set(xlabel=f"{units.capitalize()} dropped (%)", ylabel="Correlation with the whole", title="Centralities")
    axes.set(xlim=(0, 78), ylim=(-0.5, 1.02))
    return figure


def forest(axes: Axes, pairs: pd.DataFrame, label: str) -> None:
    """The strongest pairs, with their intervals. Selected pairs are preferred, and coloured by sign."""
    pairs = strongest_first(pairs).head(MOST_PAIRS).sort_values("estimate", kind="stable")
    rows = np.arange(len(pairs))
    colours = np.where(pairs["selected"], np.where(pairs["estimate"] > 0, POSITIVE, NEGATIVE), GREY).tolist()
    axes.axvline(0, color=INK, linewidth=0.5)
    if len(pairs):
        axes.hlines(rows, pairs["lower"], pairs["upper"], colors=colours, linewidth=1)
        axes.scatter(pairs["estimate"], rows, c=colours, s=12, zorder=3)
    names = [" \N{EN DASH} ".join(shortened(name, 24) for name in pair) for pair in pairs[["source", "target"]].values]
    axes.set_yticks(rows, names, fontsize=6.5)
    axes.tick_params(axis="y", length=0)
    title = "Strongest pairs" + (", with 95% intervals" if pairs["lower"].count() else "")
    axes.set(xlabel=label, ylim=(-1, max(len(pairs), 1)), title=title if len(pairs) else "No pair has an estimate")


def _distribution(axes: Axes, pairs: pd.DataFrame, label: str) -> None:
    bins = np.linspace(-1, 1, 41)
    selected, estimate = pairs["selected"], pairs["estimate"]
    groups = {
        "Selected, positive": (selected & (estimate > 0), POSITIVE),
        "Selected, negative": (selected & (estimate < 0), NEGATIVE),
        "Not selected": (~selected, "#CCCCCC"),
    }
    below = np.zeros(len(bins) - 1)
    for name, (members, colour) in groups.items():
        top = below + np.histogram(estimate[members], bins)[0]
        axes.stairs(top, bins, baseline=below, fill=True, color=colour, label=f"{name} ({members.sum():,})")
        below = top
    # Selected pairs are often a few among thousands, which only a logarithmic axis shows.
    if below.max() > 200:
        axes.set_yscale("log")
        axes.set_ylim(0.7, below.max() ** 1.3)
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.minorticks_off()
    else:
        axes.set_ylim(0, max(below.max(), 1) * 1.6)
        axes.locator_params(axis="y", integer=True)
    axes.legend(loc="upper left", fontsize=7)
    axes.set(xlabel=label, ylabel="Pairs", xlim=(-1, 1), title="All pairs")


def _path(axes: Axes, path: pd.DataFrame) -> None:
    chosen = path[path["chosen"]].iloc[0]
    axes.plot(path["edges"], path["ebic"], color=INK, linewidth=1)
    axes.plot(chosen["edges"], chosen["ebic"], "o", color=POSITIVE, markersize=5)
    axes.ticklabel_format(axis="y", style="plain", useOffset=False)
    axes.set(xlabel="Edges", ylabel="Extended BIC", title=f"Path; chosen penalty {chosen['penalty']:.3g}")
