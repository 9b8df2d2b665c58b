"""The biplot."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection

from quadrat.base.arrays import Floats
from quadrat.models.ordination import Ordination
from quadrat.presentation.figures import style
from quadrat.presentation.figures.style import GREY, Picture, shortened, styled

MOST_LABELS, MOST_ELLIPSES, MOST_LEVELS = 24, 150, 16
HEIGHT, FONT = 5.0, 6.5
ARROW = {"arrowstyle": "->", "color": style.INK, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 0}


@styled
def biplot(result: Ordination, colour: "pd.Series[Any] | None") -> Picture:
    """Sites on the first two axes, and the strongest species as arrows whose names stand in the margins."""
    scores, loadings = (table.filter(like="axis_").to_numpy()[:, :2] for table in (result.sites, result.species))
    figure = Picture(figsize=(style.PAGE_WIDTH, HEIGHT))
    panel = figure.add_subplot()
    panel.set_xlabel("Axis 1")
    if scores.shape[1] == 1:
        ranks = scores[:, 0].argsort().argsort() + 1.0
        panel.errorbar(scores[:, 0], ranks, xerr=result.sites["std_error_1"], fmt="none", color=GREY, linewidth=0.5)
        panel.set_ylabel("Sites in order, with one standard error")
        _sites(figure, panel, np.column_stack([scores, ranks]), colour)
        return figure
    panel.set_ylabel("Axis 2")
    if len(scores) <= MOST_ELLIPSES:
        values, vectors = np.linalg.eigh(result.covariance[:, :2, :2])
        angles = np.degrees(np.arctan2(vectors[:, 1, 0], vectors[:, 0, 0]))
        widths, heights = 2 * np.sqrt(values.T)
        ellipses = EllipseCollection(widths, heights, angles, units="xy", offsets=scores)
        ellipses.set(offset_transform=panel.transData, facecolor=GREY, alpha=0.12, linewidth=0)
        panel.add_collection(ellipses)
        panel.set_title("Shading: one standard error")
    _sites(figure, panel, scores, colour)
    reach = 1.1 * float(np.abs(scores).max()) + 0.1
    _species(panel, loadings, result.species["species"], reach, (result.model.responses.values > 0).mean(axis=1))
    panel.set(xlim=(-1.75 * reach, 1.75 * reach), ylim=(-reach, reach), aspect="equal")
    return figure


def _sites(figure: Picture, panel: Axes, points: Floats, colour: "pd.Series[Any] | None") -> None:
    scatter = partial(panel.scatter, s=20 if len(points) < 300 else 6, lw=0, zorder=3, rasterized=len(points) > 2000)
    if colour is None or (colour.dtype.kind not in "iuf" and colour.nunique() > MOST_LEVELS):
        scatter(*points.T, color=style.BLUE)
        return
    scatter(*points[colour.isna().to_numpy()].T, color=GREY)
    title = shortened(colour.name)
    if colour.dtype.kind in "iuf":
        dots = scatter(*points.T, c=colour.to_numpy(dtype=float, na_value=np.nan), cmap=style.SEQUENTIAL)
        figure.colorbar(dots, label=title, location="bottom", shrink=0.4, aspect=30)
        return
    codes, levels = pd.factorize(colour, sort=True)
    names = [shortened(level, 20) for level in levels]
    marks = [
        scatter(*points[codes == k].T, color=style.PALETTE[k % 7], marker="o^sDv"[k % 5]) for k in range(len(levels))
    ]
    figure.legend(marks, names, title=title, loc="outside lower center", ncols=min(len(levels), 4))


def _species(panel: Axes, loadings: Floats, names: "pd.Series[Any]", reach: float, prevalence: Floats) -> None:
    """A rare species' loadings are large but say little, so prevalence counts in choosing which to show."""
    strength = np.nan_to_num(np.hypot(*loadings.T)) * np.sqrt(prevalence + 1e-9)
    shown = np.argsort(-strength, kind="stable")[: min(MOST_LABELS, int((strength > 0).sum()))]
    tips = loadings[shown] * 0.9 * reach / np.abs(loadings[shown]).max(initial=1e-9)
    gap = 2 * reach / (MOST_LABELS + 1)
    for side in (-1, 1):
        own = np.flatnonzero((tips[:, 0] >= 0) == (side > 0))
        own = own[np.argsort(tips[own, 1])]
        # Each name goes as near its arrow's height as the one below allows, and the column is then kept inside.
        steps = gap * np.arange(len(own))
        heights = np.minimum(np.maximum.accumulate(tips[own, 1] - steps), reach - gap * len(own)) + steps
        for position, height in zip(own, heights, strict=True):
            x, y = tips[position]
            panel.annotate("", (x, y), (0, 0), arrowprops=ARROW)
            panel.plot([x, side * 0.98 * reach], [y, height], color=GREY, linewidth=0.4, linestyle=":")
            name, anchor = shortened(names.iloc[shown[position]], 24), "left" if side > 0 else "right"
            panel.text(side * reach, height, name, fontsize=FONT, va="center", ha=anchor, clip_on=True)
