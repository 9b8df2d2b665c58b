"""Checks on the labelled tables and the keywords that the library takes."""

from typing import TYPE_CHECKING, TypeVar

import numpy as np
import pandas as pd

from quadrat.base.arrays import Flags, Floats
from quadrat.base.errors import QuadratError, listing

if TYPE_CHECKING:
    from pydantic import BaseModel

S = TypeVar("S", bound="BaseModel")


def checked(section: type[S], **keywords: object) -> S:
    """A function's keywords, validated as the config's section of the same names is."""
    from pydantic import ValidationError

    try:
        return section.model_validate(keywords)
    except ValidationError as failure:
        first = failure.errors()[0]
        name, given = str(first["loc"][0]) if first["loc"] else "A setting", first["input"]
        shown = repr(given) if isinstance(given, str | int | float) else "that"
        raise QuadratError(f"{name} cannot be {shown}. {first['msg'].replace('Input', 'It')}.") from None


def check_counts(counts: pd.DataFrame) -> None:
    """Refuse anything but a numeric table of sites by uniquely named species."""
    if not isinstance(counts, pd.DataFrame):
        raise QuadratError(f"counts must be a pandas DataFrame of sites by species, not {type(counts).__name__}.")
    if counts.empty:
        raise QuadratError(f"counts has {len(counts)} sites and {counts.shape[1]} species, so nothing to analyse.")
    if counts.columns.has_duplicates:
        raise QuadratError(f"counts names a species twice: {listing(counts.columns[counts.columns.duplicated()])}.")
    if text := [name for name, dtype in counts.dtypes.items() if dtype.kind not in "biuf"]:
        raise QuadratError(f"counts has columns that are not numbers: {listing(text)}. Covariates belong in sites.")


def refuse_cells(counts: pd.DataFrame, wrong: Flags, reason: str) -> None:
    """If any cell is `wrong`, stop and name the first."""
    if wrong.any():
        row, column = divmod(int(wrong.argmax()), wrong.shape[1])
        others = f" (and {wrong.sum() - 1} more cells)" if wrong.sum() > 1 else ""
        place = f"Species '{counts.columns[column]}' at site '{counts.index[row]}'"
        raise QuadratError(f"{place} is {counts.iat[row, column]!s}{others}, but {reason}")


def count_values(counts: pd.DataFrame) -> Floats:
    """The checked table as floats, with NaN for a missing cell."""
    check_counts(counts)
    values = counts.to_numpy(dtype=float, na_value=np.nan)
    refuse_cells(counts, np.isinf(values), "values must be finite.")
    return values


def aligned(table: pd.DataFrame | None, labels: pd.Index, name: str = "sites") -> pd.DataFrame:
    """The rows of `table` for these labels, in their order; no table is one without columns."""
    if table is None:
        return pd.DataFrame(index=labels)
    if not isinstance(table, pd.DataFrame):
        raise QuadratError(f"{name} must be a pandas DataFrame, not {type(table).__name__}.")
    if table.columns.has_duplicates:
        raise QuadratError(f"{name} names a column twice: {listing(table.columns[table.columns.duplicated()])}.")
    if table.index.equals(labels):
        return table.copy(deep=False)
    if table.index.has_duplicates:
        raise QuadratError(f"{name} has several rows for {listing(table.index[table.index.duplicated()].unique())}.")
    if len(unmatched := labels.difference(table.index, sort=False)):
        raise QuadratError(f"{name} has no row for {listing(unmatched)}. Its index must hold the labels in counts.")
    return table.loc[labels]
