"""Result tables as the page shows them."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from quadrat.association.pairs import strongest_first
from quadrat.base.errors import listing

MOST_ROWS, MOST_COLUMNS = 3000, 16
"""So that the page stays quick to open and sort, and a table fits its width. The file has them all."""
WIDE, SHORT = 12, 3
"""A table with more columns and no more rows than these is turned on its side."""


@dataclass(frozen=True)
class Table:
    caption: str
    file: str
    columns: list[str]
    numeric: list[bool]
    rows: list[tuple[str, ...]]
    total: int
    """The rows in the file, of which the page may hold only the first."""


def number(value: float) -> str:
    """Three significant digits, or all the whole ones."""
    if math.isnan(value):
        return ""
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if 99.95 <= abs(value) < 1e9 or (value == round(value) and abs(value) < 100):
        return f"{value + 0.0:.0f}"
    return f"{value:#.3g}" if 0.01 <= abs(value) < 100 else f"{value:.3g}"


def _cells(column: "pd.Series[float]") -> list[str]:
    if column.dtype.kind == "b":
        return ["yes" if value else "no" for value in column]
    if column.dtype.kind in "iuf":
        return [number(value) for value in column.to_numpy(dtype=float, na_value=np.nan).tolist()]
    return column.astype(object).fillna("").map(str).tolist()


def shown(table: pd.DataFrame, caption: str, file: str) -> Table:
    """Format a table, with what most needs reading at the top."""
    if {"selected", "estimate"} <= set(table):
        table = strongest_first(table)
    elif {"p_value", "statistic", "species"} <= set(table):
        table = table.sort_values(["p_value", "statistic"], ascending=[True, False], kind="stable")
        table = table.drop(columns=[*table.filter(regex="^(failed_fits|contribution|ratio_|unpooled)")])
    table = table.drop(columns=["x", "y"] if "network" in table else [], errors="ignore")
    if {"p_adjusted", "scheme"} <= set(table):
        table = table.drop(columns=["resamples", "scheme"])
    turned = table.shape[1] > WIDE and len(table) <= SHORT
    kept = table if turned else table.iloc[:MOST_ROWS, :MOST_COLUMNS]
    columns = [column for _, column in kept.items()]
    names = [str(name).replace("_", " ") for name in kept]
    if turned:
        head, *rows = ((name, *_cells(column)) for name, column in zip(names, columns, strict=True))
        return Table(caption, file, list(head), [False] + [True] * len(table), rows, len(rows))
    rows = list(zip(*map(_cells, columns), strict=True))
    return Table(caption, file, names, [column.dtype.kind in "iuf" for column in columns], rows, len(table))


def species_read(counts: pd.DataFrame) -> pd.DataFrame:
    figures = {"sites occupied": counts.gt(0).sum(), "total": counts.sum(), "missing cells": counts.isna().sum()}
    return pd.DataFrame(figures).rename_axis("species").reset_index()


def covariates_read(sites: pd.DataFrame) -> pd.DataFrame:
    def described(column: "pd.Series[float]") -> tuple[str, str]:
        if not isinstance(column.dtype, pd.CategoricalDtype):
            return "numbers", f"{number(float(column.min()))} to {number(float(column.max()))}"
        return "categories", listing(column.cat.categories, MOST_COLUMNS)

    rows = [(name, *described(column)) for name, column in sites.items()]
    return pd.DataFrame(rows, columns=["column", "read as", "values"])
