"""The data by treatment or along a gradient, with the fitted means."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from quadrat.base.arrays import Floats
from quadrat.base.errors import QuadratError, suggestion
from quadrat.design.formula.syntax import Term
from quadrat.design.formula.variables import as_factor
from quadrat.models.effects.means import typical_offset
from quadrat.models.effects.questions import distinct_terms
from quadrat.presentation.figures.style import GREY, INK, PAGE_WIDTH, PALETTE, Picture, notice, shortened, styled

if TYPE_CHECKING:
    from quadrat.models.effects.result import Effects

MOST_TERMS, COLUMNS, MOST_POINTS, MOST_LEVELS = 3, 3, 1500, 30
GOLDEN = (5**0.5 - 1) / 2
"""Its multiples spread points evenly, with no random numbers."""


@styled
def means_plot(result: "Effects", term: str | None, species: Sequence[str] | None) -> Picture:
    """A row of species for each term. The second covariate of an interaction gives the colours."""
    known, terms = result.model.counts.columns, _terms(result, term)
    for name in (name for name in species or () if name not in known):
        raise QuadratError(f"There is no species '{name}'. {suggestion(name, known)}")
    most = COLUMNS * (2 if len(terms) == 1 else 1)
    chosen = [(own, list(species or _clarity(result, own).nlargest(most).index)) for own in terms]
    if not (chosen := [(own, names) for own, names in chosen if names]):
        return notice("No term has means to show.")
    rows = [-(-len(names) // COLUMNS) for _, names in chosen]
    figure = Picture(figsize=(PAGE_WIDTH, 2.1 * sum(rows)))
    parts = figure.subfigures(len(chosen), 1, squeeze=False, height_ratios=rows)[:, 0]
    for part, count, (own, names) in zip(parts, rows, chosen, strict=True):
        axes = [part.add_subplot(count, min(COLUMNS, len(names)), place + 1) for place in range(len(names))]
        for panel, name in zip(axes, names, strict=True):
            _panel(panel, result, own, name)
        for panel in axes[::COLUMNS]:
            panel.set_ylabel(_measure(result))
        if len(own.columns) > 1:
            title = shortened(_ordered(result, own)[1], 16)
            part.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", title=title)
    return figure


def _ordered(result: "Effects", term: Term) -> list[str]:
    """The covariate along the axis comes first: a number, or else the factor with more levels."""
    own = result.grid.covariates
    return sorted(term.columns, key=lambda name: (own[name].is_factor, -len(own[name].levels.labels)))


def _terms(result: "Effects", name: str | None) -> list[Term]:
    def fits(term: Term) -> bool:
        sizes = [len(result.grid.covariates[own].levels.labels) for own in _ordered(result, term)]
        return len(sizes) <= 2 and sizes[0] <= MOST_LEVELS and all(size <= len(PALETTE) for size in sizes[1:])

    drawn = {term.name: term for _, term in distinct_terms(result.grid).values() if fits(term)}
    if name is not None:
        if name not in result.model.design.terms or result.name_of(name) not in drawn:
            raise QuadratError(f"There is no term '{name}' of one or two covariates to draw. {suggestion(name, drawn)}")
        return [drawn[result.name_of(name)]]
    widest = [one for one in drawn.values() if not any({*one.columns} < {*other.columns} for other in drawn.values())]
    clearest = sorted(widest, key=lambda one: -_clarity(result, one).sum())[:MOST_TERMS]
    return [one for one in widest if one in clearest]


def _clarity(result: "Effects", term: Term) -> "pd.Series[float]":
    """For each species, the squared clarity of the term and of those that it contains."""
    inner = [own.name for columns, (_, own) in distinct_terms(result.grid).items() if columns <= {*term.columns}]
    rows = result.clearest[result.clearest["term"].isin(inner)].dropna(subset="clarity")
    return (rows["clarity"] ** 2).groupby(rows["species"], sort=False).sum()


def _measure(result: "Effects") -> str:
    model = result.model
    name = (
        "Value at a typical total"
        if model.depths
        else "Value at a typical effort"
        if model.settings.offset
        else "Value"
    )
    name = "Proportion" if model.family.name == "binomial" else name
    return f"{name}\n(means of a typical group)" if model.random else name


def _values(result: "Effects", name: str) -> Floats:
    """As they would be at the offset and the one trial of the means, where the link lets that be said."""
    model, species = result.model, result.model.counts.columns.get_indexer(pd.Index([name]))
    own = model.responses.of(species)
    values, surplus = model.family.decoded(own.values[0]) / np.ravel(own.trials), own.offset[0] - typical_offset(model)
    return np.asarray({"log": values * np.exp(-surplus), "identity": values - surplus}.get(model.family.link, values))


def _panel(panel: Axes, result: "Effects", term: Term, name: str) -> None:
    first, *rest = (result.grid.covariates[own] for own in _ordered(result, term))
    table = result.means if first.is_factor else result.curves
    rows = table[(table["term"] == term.name) & (table["species"] == name)]
    labels = rest[0].levels.labels if rest else [""]
    flat = rows[["estimate", "lower", "upper"]].to_numpy().T
    # The table has the factors in the formula's order, and a curve last.
    turned = first.is_factor and _ordered(result, term) == term.columns
    ends = flat.reshape(3, -1, len(labels)).mT if turned else flat.reshape(3, len(labels), -1)
    sites, values = result.model.sites, _values(result, name)
    shown = np.flatnonzero(~np.isnan(values))
    shown = shown[:: -(-len(shown) // MOST_POINTS) or 1]

    def positions(covariate: Any) -> Floats:
        own = sites[covariate.values.name].iloc[shown]
        if not covariate.is_factor:
            return np.asarray(own, dtype=float)
        factor = as_factor(own)
        return np.array([covariate.levels.labels.index(level) for level in factor.levels], dtype=float)[factor.codes]

    colours, width = PALETTE[: len(labels)] if rest else [INK], 0.8 / len(labels)
    group = positions(rest[0]).astype(int) if rest and rest[0].is_factor else None
    places, shifts = positions(first), (np.arange(len(labels)) - (len(labels) - 1) / 2) * width
    if first.is_factor:
        places += (0 if group is None else shifts[group]) + 0.6 * width * (np.arange(len(shown)) * GOLDEN % 1 - 0.5)
    tint = GREY if group is None else [colours[own] for own in group]
    panel.scatter(
        places, values[shown], s=7, c=tint, alpha=0.6 if len(shown) < 200 else 0.25, lw=0, rasterized=len(shown) > 300
    )
    low, high = _scale(
        panel, values[shown], ends[0], result.model.family.name not in ("binomial", "ordinal", "gaussian")
    )
    for label, colour, shift, (mean, lower, upper) in zip(
        labels, colours, shifts, ends.clip(low, high).swapaxes(0, 1), strict=True
    ):
        if first.is_factor:
            at = np.arange(len(mean)) + shift
            panel.vlines(at, lower, upper, colors=colour, linewidth=1.4)
            panel.plot(at, mean, "o", color=colour, mec="white", mew=0.6, ms=5.5, label=shortened(label, 16))
        else:
            at = first.curve.points.to_numpy()
            panel.fill_between(at, lower, upper, color=colour, alpha=0.15, linewidth=0)
            panel.plot(at, mean, color=colour, linewidth=1.4, label=shortened(label, 16))
    if first.is_factor:
        ticks = [shortened(own, 14) for own in first.levels.labels]
        slanted = max(map(len, ticks)) * len(ticks) > 26
        panel.set_xticks(
            range(len(ticks)), ticks, rotation=40 * slanted, ha="right" if slanted else "center", fontsize=7
        )
        panel.set_xlim(-0.6, len(ticks) - 0.4)
    else:
        panel.locator_params(axis="x", nbins=4)
    panel.set(title=shortened(name, 24), xlabel=shortened(first.values.name))


def _scale(panel: Axes, values: Floats, means: Floats, amounts: bool) -> tuple[float, float]:
    """Sets and returns the panel's limits, off which an interval may run. Skewed amounts get a root scale."""
    low, high = float(values.min()), float(values.max())
    span = high - low or 1.0
    known = means[np.isfinite(means)].clip(low - span, high + span)
    low, high = float(known.min(initial=low)), float(known.max(initial=high))
    if amounts and high > 5 * values.mean():
        panel.set_yscale("function", functions=(lambda y: np.sign(y) * np.sqrt(np.abs(y)), lambda y: y * np.abs(y)))
        steps = np.outer(10.0 ** (np.floor(np.log10(high)) - np.arange(3)[::-1]), [1, 2, 5]).ravel()
        panel.set_yticks([0, *steps[(steps <= high) & (steps > high / 30)]])
        panel.yaxis.set_major_formatter(FuncFormatter(lambda y, _: f"{y:g}"))
        limits = -0.002 * high, 1.1 * high
    else:
        limits = low - 0.05 * span, high + 0.05 * span
    panel.set_ylim(*limits)
    return limits
