"""What a node has besides its measures: the values that results bring, its prevalence and its traits."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from quadrat.base.errors import QuadratError, listing
from quadrat.base.inputs import check_counts
from quadrat.networks.associations import Associations

RESERVED = {"id", "name", "label", "network", "order", "prevalence", "predictability"}
"""Beside the measures, the names that a trait cannot take."""


def brought(name: str, result: Associations, column: str) -> "pd.Series[float] | None":
    """A column of the result's `species` table, by species, if it has both."""
    table = getattr(result, "species", None)
    if not isinstance(table, pd.DataFrame) or column not in table:
        return None
    if "species" not in table or table["species"].duplicated().any() or table[column].dtype.kind not in "fiu":
        raise QuadratError(
            f"In the network '{name}', the table of species needs a column 'species' that lists each once, "
            f"and {column} must be numbers."
        )
    return table.set_index("species")[column].astype(float)


def prevalence(
    results: Mapping[str, Associations], counts: pd.DataFrame | None, species: pd.Index
) -> "pd.Series[float] | None":
    """From the first result that lists the species, since a result knows the sampling weights; or else from counts."""
    sources = [own for name, result in results.items() if (own := brought(name, result, "prevalence")) is not None]
    if counts is not None:
        sources.append(_share_above_zero(counts, species))
    if not sources:
        return None
    values = pd.concat(sources)
    return values[~values.index.duplicated()]


def _share_above_zero(counts: pd.DataFrame, species: pd.Index) -> "pd.Series[float]":
    check_counts(counts)
    if len(unknown := species.difference(counts.columns, sort=False)):
        raise QuadratError(f"counts has no column for {listing(unknown)}. Give the table that the pairs came from.")
    # A table with negative values holds measurements, in which no value is an absence.
    if (counts < 0).any(axis=None):
        return pd.Series(np.nan, species)
    return pd.Series([(counts[name].dropna() > 0).mean() for name in species], species, dtype=float)


def traits_of(species: pd.Index, traits: pd.DataFrame | None) -> pd.DataFrame:
    """A row for each species, which is empty for one that `traits` lacks."""
    if traits is None or (isinstance(traits, pd.DataFrame) and traits.columns.empty):
        return pd.DataFrame()
    if not isinstance(traits, pd.DataFrame) or not traits.index.is_unique or not species.isin(traits.index).any():
        raise QuadratError("traits must be a pandas DataFrame with the species as its index, each once.")
    return traits.reindex(species).reset_index(drop=True)


def with_traits(nodes: pd.DataFrame, traits: pd.DataFrame) -> pd.DataFrame:
    """A trait named like a measure gains the prefix `trait_`."""
    columns = dict(nodes.items())
    for trait, values in traits.items():
        name = str(trait)
        while name in columns or name in RESERVED:
            name = f"trait_{name}"
        columns[name] = values
    return pd.DataFrame(columns)
