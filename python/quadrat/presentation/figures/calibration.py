"""False-positive rates and power curves."""

import pandas as pd
from matplotlib.ticker import PercentFormatter

from quadrat.base.multiplicity import LEVEL
from quadrat.inference.calibration import SHORTCUT
from quadrat.presentation.figures.style import BLUE, GREY, INK, Picture, notice, panels, shortened, styled
from quadrat.presentation.words.calibration import procedure_title

MOST_TERMS = 8


@styled
def calibration_plot(rates: pd.DataFrame, sites: int) -> Picture:
    """For each term, the procedures' false-positive rates, and beside them the test's power."""
    own = rates[~rates["procedure"].str.endswith(SHORTCUT)].dropna(subset="rejection_rate")
    rates = rates[rates["term"].isin(own["term"])]
    if rates.empty:
        return notice("No term can be tested.")
    terms, width = rates["term"].unique()[:MOST_TERMS], 2 if (rates["effect"] > 0).any() else 1
    figure, axes = panels(width * len(terms), 2, 2.2 if width == 2 else 1.6)
    for position, term in enumerate(terms):
        rows, level = rates[rates["term"] == term], axes[width * position]
        null = rows[(rows["effect"] == 0) & (rows["sites"] == sites)][::-1]
        colours = [GREY] * (len(null) - 1) + [BLUE]
        level.hlines(range(len(null)), null["lower"], null["upper"], colors=colours)
        level.scatter(null["rejection_rate"], range(len(null)), c=colours, s=14)
        level.axvline(LEVEL, color=INK, linewidth=0.6, linestyle=":")
        names = [
            f"{procedure_title(name)},\nchi-square" if name.endswith(SHORTCUT) else procedure_title(name)
            for name in null["procedure"]
        ]
        level.set_yticks(range(len(null)), names)
        level.set(
            title=shortened(term), xlabel="False positives (5% intended)", xlim=(0, None), ylim=(-0.5, len(null) - 0.5)
        )
        level.xaxis.set_major_formatter(PercentFormatter(1))
        if width == 2:
            power = axes[2 * position + 1]
            for size, curve in rows[~rows["procedure"].str.endswith(SHORTCUT)].groupby("sites"):
                power.plot(curve["effect"], curve["rejection_rate"], "o-", markersize=3, label=f"{size} sites")
                power.fill_between(curve["effect"], curve["lower"], curve["upper"], alpha=0.2, linewidth=0)
            power.set(xlabel="Effect (SD of the species' slopes)", ylabel="Power", ylim=(0, 1.02))
            power.yaxis.set_major_formatter(PercentFormatter(1))
            power.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure
