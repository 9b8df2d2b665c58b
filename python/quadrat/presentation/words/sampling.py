"""The sampling, and what counts as a replicate, in plain sentences."""

from typing import TYPE_CHECKING

from quadrat.base.errors import listing
from quadrat.design.replicates import Replicates
from quadrat.design.sampling import Sampling
from quadrat.reading.notes import as_yaml, counted

if TYPE_CHECKING:
    from quadrat.inference.resampling import TermTest


def as_settings(sampling: Sampling) -> dict[str, str | list[str]]:
    """The `sampling` section that says the same."""
    columns = {"blocks": list(sampling.blocks)}
    columns |= {"series" if axis.is_series else "coordinates": axis.names for axis in sampling.axes}
    return {key: names[0] if len(names) == 1 else names for key, names in columns.items() if names}


def sampling_text(sampling: Sampling) -> str:
    """What follows "allowing for"."""
    parts = [f"blocks ({' within '.join(reversed(sampling.blocks))})"] if sampling.blocks else []
    parts += [f"what sites of one {name} share" for name in sampling.crossed]
    parts += [
        f"{'serial' if axis.is_series else 'spatial'} correlation ({', '.join(axis.names)})" for axis in sampling.axes
    ]
    return " and ".join(parts)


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
