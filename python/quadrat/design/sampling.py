"""How the sites were collected. Every method asks this one value which of them are independent."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from quadrat.base.arrays import Flags, Integers
from quadrat.base.errors import QuadratError
from quadrat.config.models import block_names
from quadrat.design.formula.variables import as_factor, site_column

Blocks = str | Sequence[str] | None


def numbered(*labels: Integers | Flags) -> Integers:
    """Number the combinations of these labels from zero, in sorted order."""
    combined = np.zeros(len(labels[0]), dtype=np.int64)
    for label in labels:
        combined = np.unique(combined * (int(label.max()) + 1) + label, return_inverse=True)[1]
    return combined


@dataclass(frozen=True, eq=False)
class Sampling:
    blocks: dict[str, Integers]
    """Each site's block at each level, outermost first."""
    series: str | None = None
    order: Integers | None = None
    """Each site's rank along the series."""

    @classmethod
    def of(cls, sites: pd.DataFrame, blocks: Blocks = None, series: str | None = None) -> Self:
        """Inner blocks' labels may repeat between outer blocks."""
        levels: dict[str, Integers] = {}
        outer = np.zeros(len(sites), dtype=np.int64)
        for name in block_names(blocks):
            inner = numbered(outer, as_factor(site_column(sites, name)).codes)
            if levels and inner.max() == outer.max():
                raise QuadratError(
                    f"'{name}' does not divide the blocks before it. List `blocks` from the outermost to the innermost."
                )
            outer = levels[name] = inner
        return cls(levels, series, None if series is None else _order(sites, series))


def _order(sites: pd.DataFrame, series: str) -> Integers:
    column = site_column(sites, series)
    if column.dtype.kind not in "iufM" and not getattr(column.dtype, "ordered", False):
        try:
            column = pd.to_datetime(column.astype(str), format="ISO8601")
        except ValueError:
            raise QuadratError(
                f"The series '{series}' has no clear order. Give it numbers, or dates such as 2024-03-31."
            ) from None
    return as_factor(column).codes
