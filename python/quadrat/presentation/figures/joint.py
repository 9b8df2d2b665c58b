"""Figures of the joint model."""

import numpy as np
from matplotlib.ticker import LogLocator

from quadrat.association.joint.posterior import MAX_R_HAT, MIN_EFFECTIVE
from quadrat.association.joint.result import JointModel
from quadrat.presentation.figures.agreement import against, dots, legend_above
from quadrat.presentation.figures.correlations import forest
from quadrat.presentation.figures.style import BLUE, INK, ORANGE, PAGE_WIDTH, SKY, Picture, shortened, styled


@styled
def correlations(model: JointModel) -> Picture:
    """Only estimates that converged are drawn."""
    figure = Picture(figsize=(PAGE_WIDTH, 4.2))
    left, right = figure.subplots(1, 2, width_ratios=(1, 1.3))
    pairs, environmental = model.pairs, model.environmental
    forest(left, pairs[pairs["converged"]], "Residual correlation")
    if not pairs["converged"].any():
        left.set_title("No pair converged")
    name, other = ("partial", model.partial) if environmental is None else ("environmental", environmental)
    both = pairs["converged"] & other["converged"]
    hidden = pairs["estimate"].count() - both.sum()
    title = "Converged pairs only" if hidden else "All pairs"
    against(right, (name, other[both]), ("residual", pairs[both]), title)
    return figure


@styled
def convergence(model: JointModel) -> Picture:
    tables = {"Partial": model.partial, "Residual": model.pairs, "Coefficient": model.coefficients}
    figure = Picture(figsize=(PAGE_WIDTH, 3.2))
    left, right = figure.subplots(1, 2, width_ratios=(1, 1.4))
    for (name, table), colour in zip(tables.items(), (SKY, BLUE, ORANGE), strict=True):
        sizes = np.minimum(table["ess_bulk"].to_numpy(), table["ess_tail"].to_numpy())
        dots(left, sizes, table["r_hat"].to_numpy(), colour, name, sum(map(len, tables.values())))
    left.axhline(MAX_R_HAT, color=INK, linewidth=0.6, linestyle=":")
    left.axvline(MIN_EFFECTIVE, color=INK, linewidth=0.6, linestyle=":")
    left.set(xscale="log", xlabel="Effective draws, the lesser of bulk and tail", ylabel="R-hat")
    least, most = left.get_xlim()
    left.xaxis.set_major_locator(LogLocator(subs=(1, 3) if most < 300 * least else (1,)))
    left.xaxis.set_major_formatter("{x:,.0f}")
    left.minorticks_off()
    left.set_title("Converged: below and right of the lines", y=1, pad=27)
    legend_above(left)

    pairs = model.pairs.dropna(subset="estimate")
    worst = int(pairs["ess_bulk"].argmin())
    chains = model.posterior.traces(worst, worst + 1)[0]
    step = -(-chains.shape[1] // 400)
    right.plot(np.arange(0, chains.shape[1], step), chains[:, ::step].T, linewidth=0.4, alpha=0.8)
    names = " \N{EN DASH} ".join(shortened(pairs[end].iloc[worst]) for end in ("source", "target"))
    right.set(xlabel="Used draw", ylabel="Residual correlation", title=f"The chains of the slowest pair\n{names}")
    return figure
