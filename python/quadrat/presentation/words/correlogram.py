"""What the correlogram shows, in plain sentences."""

from typing import TYPE_CHECKING

from quadrat.base.results import Summary
from quadrat.models.diagnostics.correlogram import FLIPS

if TYPE_CHECKING:
    from quadrat.models.diagnostics.result import Diagnostics


def correlogram_summary(result: "Diagnostics") -> Summary:
    """Of the blocks, and of the nearest sites on each axis."""
    if (table := result.correlogram.dropna(subset="correlation")).empty:
        return Summary()
    nearest, findings, cautions = table.drop_duplicates(["kind", "along"]), [], []
    for row in nearest[nearest["correlation"] > nearest["upper"]].to_dict("records"):
        along = row["along"]
        who = f"Sites in the same '{along}'" if row["kind"] == "blocks" else f"Neighbours along {along}"
        alike = (
            f"{who} are alike: their residuals have a mean correlation of {row['correlation']:.2f}, where independent "
            f"sites would give at most {row['upper']:.2f}."
        )
        if row["allowed_for"]:
            findings.append(f"{alike} The test and the intervals allow for that.")
        elif result.model.sampling.draw:
            findings.append(f"{alike} The test and the intervals hold if the primary units were drawn at random.")
        elif result.model.sampling.blocks:
            findings.append(
                f"{alike} The test and the intervals allow for that as far as the blocks explain it. To allow for "
                f"distance too, write `coordinates: [{along}]` under `sampling`."
            )
        else:
            cautions.append(f"{alike} To allow for that, write `coordinates: [{along}]` under `sampling`.")
    methods = f"The residuals' correlation between sites was compared with that in {FLIPS} random flips of their signs."
    return Summary(findings, cautions, methods)
