"""Tables of pairs, checked and brought onto one list of species."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from quadrat.association.pairs import pair_table, places, square
from quadrat.base.arrays import Floats
from quadrat.base.errors import QuadratError, listing

NUMBERS = ["estimate", "lower", "upper", "p_value", "q_value"]


class HasPairs(Protocol):
    @property
    def pairs(self) -> pd.DataFrame: ...


@dataclass(frozen=True, eq=False)
class Tables:
    """As much of a result as a network uses."""

    pairs: pd.DataFrame
    species: pd.DataFrame | None = None
    """A column `species`, with any `prevalence` and `predictability`."""


Associations = HasPairs | pd.DataFrame
"""A result of `correlate`, `partial_correlate` or `joint_model`, or a table like its `pairs`."""


def on_common_species(results: Mapping[str, Associations]) -> tuple[pd.Index, dict[str, pd.DataFrame]]:
    """All the species, and for each result a row for every pair of them. An unconverged estimate is left empty."""
    tables = {name: _checked(name, result) for name, result in results.items()}
    ends = [table[end].drop_duplicates() for table in tables.values() for end in ("source", "target")]
    species = pd.Index(pd.concat(ends).unique())
    return species, {name: _completed(name, table, species) for name, table in tables.items()}


def _checked(name: str, result: Associations) -> pd.DataFrame:
    pairs = result if isinstance(result, pd.DataFrame) else getattr(result, "pairs", None)
    needed = ["source", "target", "estimate", "selected"]
    if not isinstance(pairs, pd.DataFrame) or not set(needed) <= set(pairs):
        raise QuadratError(
            f"The network '{name}' needs a result of correlate, partial_correlate or joint_model, or a table with "
            f"the columns {listing(needed)}."
        )
    if pairs.empty:
        raise QuadratError(f"The network '{name}' has no pairs. It needs at least two species.")
    if (
        pairs["selected"].dtype.kind != "b"
        or pairs["estimate"].dtype.kind not in "fi"
        or pairs["estimate"].abs().max() > 1
    ):
        raise QuadratError(f"In the network '{name}', estimate must be a correlation and selected true or false.")
    for column, values in pairs.filter(["source", "target", "selected", "converged"]).items():
        if values.isna().any():
            raise QuadratError(f"In the network '{name}', {column} is empty in some rows. Fill or drop them.")
    for column, values in pairs.filter([*NUMBERS, "converged"]).items():
        kinds, wanted = ("b", "true or false") if column == "converged" else ("fiu", "numbers")
        if values.dtype.kind not in kinds:
            raise QuadratError(f"In the network '{name}', {column} must be {wanted}. Convert or drop that column.")
    return pairs


def _completed(name: str, pairs: pd.DataFrame, species: pd.Index) -> pd.DataFrame:
    first, second = np.sort([species.get_indexer(pd.Index(pairs[end])) for end in ("source", "target")], axis=0)
    rows = places(first, second, len(species))
    if (wrong := (first == second) | pd.Index(rows).duplicated()).any():
        pair = pairs.iloc[wrong.argmax()][["source", "target"]]
        raise QuadratError(f"The network '{name}' must list each pair of different species once: see {listing(pair)}.")
    numbers = pairs.filter(NUMBERS).astype(float)
    unconverged = numbers["estimate"].notna().to_numpy() & ~np.asarray(pairs.get("converged", True), dtype=bool)
    numbers.loc[unconverged] = np.nan
    selected = pairs["selected"].to_numpy(bool) & (numbers["estimate"].abs() > 0).to_numpy()
    table = pair_table(species).join(numbers.set_axis(pd.Index(rows)))
    table["selected"] = np.isin(table.index, rows[selected])
    table["unconverged"] = np.isin(table.index, rows[unconverged])
    return table


def weight_matrix(pairs: pd.DataFrame, size: int) -> Floats:
    """The estimates of the selected pairs, and zero elsewhere."""
    return square(np.where(pairs["selected"], pairs["estimate"], 0), size, 0)
