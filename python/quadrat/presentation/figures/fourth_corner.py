"""The heat map of trait-by-environment coefficients."""

import numpy as np
import pandas as pd

from quadrat.base.multiplicity import LEVEL
from quadrat.presentation.figures.style import DIVERGING, INK, PAGE_WIDTH, Picture, shortened, styled


@styled
def heat_map(coefficients: pd.DataFrame, pairs: pd.DataFrame) -> Picture:
    """Traits in rows and terms in columns, with a dot where the pair is clear."""
    table = coefficients.merge(pairs[["trait", "term", "q_value"]], on=["trait", "term"])
    traits, terms = table["trait_column"].unique(), table["term_column"].unique()
    estimates, clear = (table[name].to_numpy().reshape(len(traits), len(terms)) for name in ("estimate", "q_value"))
    reach = max(float(np.abs(estimates[np.isfinite(estimates)]).max(initial=0)), 1e-6)
    figure = Picture(figsize=(min(3.6 + 0.4 * len(terms), PAGE_WIDTH), min(max(1.6 + 0.25 * len(traits), 2.6), 9.5)))
    panel = figure.add_subplot()
    image = panel.pcolormesh(
        estimates.clip(-reach, reach), cmap=DIVERGING, vmin=-reach, vmax=reach, edgecolors="white", linewidth=0.5
    )
    rows, columns = np.nonzero(clear <= LEVEL)
    panel.scatter(columns + 0.5, rows + 0.5, s=18, color=INK, edgecolors="white", linewidths=0.7)
    for names, place, most in ((terms, panel.set_xticks, 36), (traits, panel.set_yticks, 56)):
        step = -(-len(names) // most)
        place(np.arange(0, len(names), step) + 0.5, [shortened(name, 24) for name in names[::step]])
    panel.tick_params(length=0)
    panel.tick_params(axis="x", rotation=90)
    panel.invert_yaxis()
    panel.spines[:].set_visible(False)
    panel.set(xlabel="Environment", ylabel="Trait", title="A dot marks q ≤ 0.05")
    figure.colorbar(image, label="Standardised coefficient")
    return figure
