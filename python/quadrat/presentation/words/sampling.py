"""The sampling, and what counts as a replicate, in plain sentences."""

from typing import TYPE_CHECKING

import numpy as np

from quadrat.base.algebra import count
from quadrat.base.errors import listing
from quadrat.design.replicates import Replicates
from quadrat.design.sampling import Draw, Sampling
from quadrat.reading.notes import as_yaml, counted

if TYPE_CHECKING:
    from quadrat.inference.resampling import TermTest


def as_settings(sampling: Sampling) -> dict[str, str | list[str]]:
    """The `sampling` section that says the same."""
    columns = {"blocks": list(sampling.blocks)}
    columns |= {"series" if axis.is_series else "coordinates": axis.names for axis in sampling.axes}
    if sampling.draw:
        columns |= {key: [name] for key, name in sampling.draw.columns.items()}
    return {key: names[0] if len(names) == 1 else names for key, names in columns.items() if names}


def sampling_text(sampling: Sampling) -> str:
    """What follows "allowing for"."""
    if sampling.draw:
        named = [*sampling.draw.columns.items(), *(("primary units", name) for name in list(sampling.blocks)[:1])]
        *others, last = (f"{key} ({name})" for key, name in named)
        return f"sampling {', '.join(others)} and {last}" if others else f"sampling {last}"
    parts = [f"blocks ({' within '.join(reversed(sampling.blocks))})"] if sampling.blocks else []
    parts += [f"what sites of one {name} share" for name in sampling.crossed]
    parts += [
        f"{'serial' if axis.is_series else 'spatial'} correlation ({', '.join(axis.names)})" for axis in sampling.axes
    ]
    return " and ".join(parts)


def draw_text(draw: Draw) -> str:
    """Such as "30 primary units in 15 strata give 15 degrees of freedom"."""
    strata = f" in {count(draw.stratum):,} strata" if count(draw.stratum) > 1 else ""
    return f"{len(draw.stratum):,} primary units{strata} give {counted(draw.freedom, 'degree')} of freedom"


def sampling_cautions(sampling: Sampling) -> list[str]:
    cautions = []
    if sampling.found:
        settings = ", ".join(f"{key}: {as_yaml(value)}" for key, value in as_settings(sampling).items())
        cautions.append(
            f"The residuals suggest that sites are not independent, so the tests and intervals allow for "
            f"{sampling_text(sampling)}. To confirm that, write `sampling: {{{settings}}}`."
        )
    if sampling.doubtful:
        cautions.append(
            f"Sites that share a value of {listing(sampling.doubtful)} are alike, and that is not allowed for. If it "
            "is a unit of sampling, name it in `blocks`; if it is a covariate, consider it for the formula."
        )
    if sampling.draw and (alone := int((np.bincount(sampling.draw.stratum) == 1).sum())):
        cautions.append(
            f"Strata with only one primary unit: {alone:,}. Each is compared with the whole sample, which tends to "
            "widen the intervals. Consider merging it with a similar stratum."
        )
    return cautions


def replicates_text(test: "TermTest") -> str:
    """Such as "12 replicates: each plot, compared with the others"."""
    replicates = test.pieces.replicates
    return f"{counted(test.replicates, 'replicate')}: {_each(replicates)}"


def _each(replicates: Replicates) -> str:
    names = replicates.names or ["site"]
    text = f"each {' by '.join(names)}"
    if replicates.compared_inside:
        text += ", by the differences inside it"
    elif replicates.names:
        text += " as a whole"
    if replicates.stratum_name and replicates.stratum_name not in names:
        text += f", within its {replicates.stratum_name}"
    if replicates.axes:
        along = ", ".join(replicates.along)
        text += f", though neighbours along {along} count for less"
    return text


def untestable_text(test: "TermTest") -> str:
    """Why, for a term whose floor is above 0.05."""
    floor = f"its p-value cannot be below {test.floor:.2g}" if test.floor < 1 else "there is nothing to compare"
    return f"with {replicates_text(test)}, {floor}"
