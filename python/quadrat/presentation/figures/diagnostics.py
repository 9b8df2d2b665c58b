"""Pictures of a model's residuals."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from quadrat.base.arrays import Floats, Integers
from quadrat.design.formula.variables import as_factor
from quadrat.presentation.figures.style import (
    BLUE,
    GREY,
    INK,
    SKY,
    VERMILION,
    Picture,
    notice,
    panels,
    shortened,
    styled,
)

if TYPE_CHECKING:
    from quadrat.models.diagnostics.result import Diagnostics

MOST_POINTS, MOST_COVARIATES, MOST_LABELS = 20_000, 9, 10


def _sample(residuals: Floats) -> Integers:
    """The cells to draw: all, or a fixed sample together with the most extreme."""
    cells = np.flatnonzero(np.isfinite(residuals))
    if len(cells) <= MOST_POINTS:
        return cells
    extreme = np.argpartition(-np.abs(residuals[cells]), 20)[:20]
    return np.asarray(cells[np.union1d(np.random.default_rng(0).choice(len(cells), MOST_POINTS), extreme)])


def _cloud(panel: Axes, x: Floats, residuals: Floats, groups: Integers | None = None) -> None:
    """The points, and the 10%, 50% and 90% points of each group or bin, which should lie on the dotted lines."""
    panel.plot(
        x,
        residuals,
        ".",
        color=BLUE,
        markersize=4,
        markeredgewidth=0,
        alpha=min(max(600 / len(x), 0.1), 0.7),
        rasterized=True,
    )
    for level in (-1.2816, 0, 1.2816):
        panel.axhline(level, color=INK, linewidth=0.6, linestyle=":")
    style = "_" if groups is not None else "-"
    if groups is None:
        groups = np.searchsorted(
            np.unique(np.quantile(x, np.linspace(0, 1, min(max(len(x) // 100, 2), 12) + 1)[1:-1])), x
        )
    bins = [groups == group for group in np.unique(groups)]
    quantiles = [np.quantile(residuals[members], [0.1, 0.5, 0.9]) for members in bins]
    panel.plot(
        [np.median(x[members]) for members in bins],
        quantiles,
        style,
        color=VERMILION,
        linewidth=1.2,
        markersize=12,
        markeredgewidth=1.5,
    )
    panel.set_ylabel("Dunn-Smyth residual")


@styled
def overview_plot(result: "Diagnostics") -> Picture:
    zeros, link = result.zeros, result.model.responses.family.link
    figure, (fit, normal, spread, *rest) = panels(4 if len(zeros) else 3, 2, 2.7)
    fitted, residuals = (result.residuals[name].to_numpy() for name in ("fitted", "residual"))
    cells = _sample(residuals)
    # Where a species is absent from a whole group, its fitted mean is as good as zero.
    floor = 1e-4 * min(float(np.mean(fitted[cells])), 1) if link == "log" else -np.inf
    _cloud(fit, fitted[cells].clip(floor), residuals[cells])
    fit.set(
        title="Residuals against fit, with 10%, 50% and 90% lines",
        xlabel="Fitted mean",
        xscale="log" if link == "log" else "linear",
    )

    band = result.envelope
    normal.fill_between(
        band["normal"], band["lower"], band["upper"], color=SKY, alpha=0.4, linewidth=0, label="Simulated, 95%"
    )
    normal.plot(band["normal"], band["residual"], ".", color=BLUE, markersize=3, label="Observed")
    normal.set(title="Normal quantiles", xlabel="Standard normal", ylabel="Dunn-Smyth residual")
    normal.legend(loc="upper left")

    moments = result.mean_variance
    spread.plot(moments["mean"], moments["variance"], "o", color=BLUE, markersize=3, alpha=0.7, label="Observed")
    spread.plot(moments["mean"], moments["expected"], "+", color=VERMILION, markersize=4, label="Expected")
    spread.set(title="Mean and variance, by species", xlabel="Mean", ylabel="Variance about the fit")
    if link == "log":
        ends = moments["mean"].agg(["min", "max"])
        spread.plot(ends, ends, color=GREY, linewidth=0.8, label="Variance = mean")
        spread.set(xscale="log", yscale="log")
        spread.set_ylim(bottom=max(spread.get_ylim()[0], 1e-3 * min(ends["min"], ends["min"] ** 2)))
    spread.legend(loc="best")

    for panel in rest:
        panel.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
        panel.scatter(
            zeros["expected"],
            zeros["observed"],
            s=10,
            c=list(np.where(zeros["q_value"] <= 0.05, VERMILION, BLUE)),
            linewidths=0,
        )
        panel.set(title="Zeros, by species", xlabel="Expected", ylabel="Observed")
    for panel in (fit, spread):
        plain_log_ticks(panel)
    return figure


def plain_log_ticks(panel: Axes) -> None:
    """Label logarithmic axes without the mathematical markup that the style turns off."""
    for axis in (panel.xaxis, panel.yaxis):
        if axis.get_scale() == "log":
            low, high = axis.get_view_interval()
            if high < 30 * low:
                axis.set_major_locator(LogLocator(subs=(1, 2, 5)) if high > 5 * low else MaxNLocator(4))
            axis.set_major_formatter("{x:g}")
            axis.set_minor_locator(NullLocator())


@styled
def covariate_plot(result: "Diagnostics") -> Picture:
    model, residuals = result.model, result.residuals["residual"].to_numpy()
    if not (names := model.design.formula.columns[:MOST_COVARIATES]):
        return notice("The model has no covariates.")
    cells = _sample(residuals)
    sites = cells // model.counts.shape[1]
    figure, axes = panels(len(names), 2 if len(names) in (2, 4) else 3, 2.6)
    for name, panel in zip(names, axes, strict=True):
        column = model.sites[name]
        if column.dtype.kind in "iuf":
            _cloud(panel, column.to_numpy(dtype=float)[sites], residuals[cells])
        else:
            factor = as_factor(column)
            _cloud(
                panel,
                factor.codes[sites] + np.random.default_rng(0).uniform(-0.3, 0.3, len(sites)),
                residuals[cells],
                factor.codes[sites],
            )
            step = -(-len(factor.levels) // MOST_LABELS)
            labels = [shortened(level, 16) for level in factor.levels[::step]]
            panel.set_xticks(
                range(0, len(factor.levels), step), labels, rotation=90 if len("".join(labels)) > 24 else 0
            )
        panel.set_xlabel(shortened(name))
    return figure
