"""Which species respond to which terms."""

import re
from textwrap import wrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from quadrat.base.multiplicity import LEVEL, NORMAL_975
from quadrat.presentation.figures import style
from quadrat.presentation.figures.style import BLUE, GREY, Picture, notice, panels, shortened, styled
from quadrat.presentation.words.models import p_text

MOST_SPECIES, MOST_CONTRIBUTORS, MOST_PANELS = 40, 15, 8


@styled
def coefficient_plot(coefficients: pd.DataFrame) -> Picture:
    slopes = coefficients[coefficients["term"] != "Intercept"]
    return _forest(slopes if len(slopes) else coefficients, "coefficient", "Coefficient", {})


@styled
def contrast_plot(contrasts: pd.DataFrame, community: pd.DataFrame, in_data_units: bool) -> Picture:
    """Over the interval of the community's mean, unless each species has units of its own."""
    species, whole = (
        table.assign(term=table["term"] + "\n" + table["contrast"])[table["within"] == ""]
        for table in (contrasts, community)
    )
    bands = {} if in_data_units else {row["term"]: (row["lower"], row["upper"]) for row in whole.to_dict("records")}
    species["std_error"] = (species["upper"] - species["lower"]) / (2 * NORMAL_975)
    return _forest(species, "contrast", "Pooled effect on the link's scale,", bands)


def _forest(table: pd.DataFrame, kind: str, title: str, bands: dict[str, tuple[float, float]]) -> Picture:
    """A panel for each term. An interval without an end runs off the panel, with an arrow."""
    table = table[np.isfinite(table["lower"]) | np.isfinite(table["upper"])]
    if table.empty:
        return notice(f"No {kind} has an interval.")
    # When there is too much, show what lies most standard errors from zero. A bound alone counts as just clear.
    bounded = 2.0 * ((table["lower"] > 0) | (table["upper"] < 0))
    table = table.assign(clear=(table["estimate"] / table["std_error"]).fillna(bounded) ** 2)
    strongest = {name: table.groupby(name, sort=False)["clear"].sum() for name in ("term", "species")}
    terms = [term for term in strongest["term"].index if term in strongest["term"].nlargest(MOST_PANELS)]
    species = strongest["species"].nlargest(MOST_SPECIES).index
    first = table[table["term"] == terms[0]].set_index("species")["estimate"]
    species = first.reindex(species).sort_values().index
    figure, axes = panels(len(terms), 4, 1.2 + 0.125 * len(species))
    for position, (term, panel) in enumerate(zip(terms, axes, strict=True)):
        _intervals(
            panel, table[table["term"] == term].set_index("species").reindex(species), 0.05 * (kind == "coefficient")
        )
        if np.isfinite(ends := bands.get(term, (np.nan, np.nan))).all():
            panel.axvspan(*ends, color=GREY, alpha=0.2, linewidth=0, zorder=0)
        parts = (
            [own for own in re.split(r"\n|(?<=:) ?|(?=\[)", str(term)) if own] if len(term) > 18 else term.split("\n")
        )
        panel.set_title("\n".join([line for part in parts for line in wrap(shortened(part, 40), 20)][:7]), fontsize=7.5)
        labelled = position % 4 == 0
        panel.set_yticks(
            range(len(species)) if labelled else [], map(shortened, species) if labelled else [], fontsize=7
        )
    shown = [
        f"{len(kept)} of {len(strongest[name])} {noun}"
        for name, noun, kept in (("species", "species", species), ("term", f"{kind}s", terms))
        if len(kept) < len(strongest[name])
    ]
    chosen = f" (the clearest {' and '.join(shown)})" if shown else ""
    band = ".\nThe grey band is the interval of the community's mean." if bands else ""
    figure.supxlabel(f"{title} with 95% interval{chosen}{band}", fontsize=8)
    return figure


def _intervals(panel: Axes, rows: pd.DataFrame, cut: float) -> None:
    """The share `cut` of the ends may run off each side."""
    estimate, lower, upper = (rows[name].to_numpy() for name in ("estimate", "lower", "upper"))
    # Profile bounds can be very far out, so the ordinary intervals set the scale.
    ordinary = rows["std_error"].notna().to_numpy() | rows["std_error"].isna().all()
    ends = np.concatenate([lower[ordinary], upper[ordinary], [0.0]])
    low, high = np.quantile(ends[np.isfinite(ends)], [cut, 1 - cut])
    low, high = min(low, 0), max(high, 0)
    low, high = low - 0.15 * (high - low) - 1e-9, high + 0.15 * (high - low) + 1e-9
    places, colours = np.arange(len(rows)), np.select([lower > 0, upper < 0], [style.POSITIVE, style.NEGATIVE], GREY)
    panel.hlines(places, lower.clip(low, high), upper.clip(low, high), colors=list(colours), linewidth=1)
    inside = (low <= estimate) & (estimate <= high)
    for values, shown, marker in ((estimate, inside, "o"), (lower, lower < low, "<"), (upper, upper > high, ">")):
        panel.scatter(values[shown].clip(low, high), places[shown], s=10, c=list(colours[shown]), marker=marker, lw=0)
    panel.axvline(0, color=style.INK, linewidth=0.5, zorder=0)
    panel.set_ylim(-0.7, len(rows) - 0.3)
    panel.locator_params(axis="x", nbins=3)


@styled
def contribution_plot(terms: pd.DataFrame, species: pd.DataFrame) -> Picture:
    """For each term, the species with the largest shares of its statistic."""
    terms = terms[terms["statistic"] > 0].nsmallest(MOST_PANELS, "p_value").sort_index()
    if terms.empty:
        return notice("No species responds to any term at all.")
    count = min(MOST_CONTRIBUTORS, species["species"].nunique())
    figure, axes = panels(len(terms), 2, 1 + 0.125 * count)
    for term, p_value, panel in zip(terms["term"], terms["p_value"], axes, strict=True):
        rows = species[species["term"] == term].nlargest(count, "statistic")[::-1]
        colours = np.where(rows["p_stepdown"] <= LEVEL, BLUE, GREY)
        panel.barh(range(len(rows)), 100 * rows["contribution"], color=list(colours))
        panel.set_yticks(range(len(rows)), map(shortened, rows["species"]), fontsize=7)
        panel.set(title=f"{shortened(term, 22)} ({p_text(p_value)})", xlabel="Share of the statistic (%)")
        panel.margins(y=0.01)
    handles = [Patch(color=BLUE, label="Step-down p ≤ 0.05"), Patch(color=GREY, label="Not clear on its own")]
    figure.legend(handles=handles, loc="outside lower center", ncols=2)
    return figure
