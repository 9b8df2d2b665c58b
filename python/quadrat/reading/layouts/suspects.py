"""Which columns of numbers may not be species. The evidence only ever prompts a question; it decides nothing."""

from collections.abc import Sequence
from string import digits

import numpy as np

from quadrat.base.arrays import Flags, Floats
from quadrat.reading import names
from quadrat.reading.formats.words import CODE
from quadrat.reading.layouts.table import Table


def suspects(table: Table, columns: Sequence[int], wary: bool) -> Flags:
    """The columns whose name or numbers set them apart. `wary` is for a table that may be all that there is."""
    labels = [table.columns[column] for column in columns]
    named = np.array([names.is_covariate(label) for label in labels], dtype=bool)
    if len(columns) < 3:  # Too few for any to stand out.
        return named
    middle = labels[len(labels) // 2]
    if len(middle) > 2:  # Among longer names, these letters are coordinates and indices.
        named |= np.isin(labels, ("x", "y", "X", "Y", "S", "N", "H"))
    cells = table.sample[:, columns]
    by_point, by_comma = table.words.by_point[cells], table.words.by_comma[cells]
    values, codes = np.nan_to_num(np.fmin(by_point, by_comma)), table.words.kind[cells] == CODE
    present = (values != 0) | codes
    unlike = np.zeros(len(columns), bool)
    for trait in (np.floor(values) < values, values < 0, codes, (values != 0) & (values != 1)):
        unlike |= _beside_a_run_without(trait, present)

    # Other covariates stand at either end, and are not named like their neighbours.
    odd = _unlike_abundances(values, present, wary)
    if names.share_like(names.TAXON, labels) > 0.8:  # Nearly all are named as taxa, which vouches for them.
        odd &= [names.TAXON.fullmatch(label) is None for label in labels]
    marked = odd | named | unlike
    unlike |= odd & (np.logical_and.accumulate(marked) | np.logical_and.accumulate(marked[::-1])[::-1])
    stem = middle.rstrip(digits)
    in_series = np.array([label[-1:].isdigit() and label.rstrip(digits) == stem for label in labels])
    in_series &= stem not in ("column_", "V", "X")
    result: Flags = named | (unlike & ~in_series)
    return result


def _beside_a_run_without(trait: Flags, present: Flags) -> Flags:
    """Columns full of fractions, say, at one side of a long run of well-filled columns that have none."""
    edges = np.flatnonzero(np.r_[True, trait.any(axis=0), True])
    longest = np.diff(edges).argmax()
    start, stop = edges[longest], edges[longest + 1] - 1
    result = np.zeros(trait.shape[1], bool)
    # A run that is short or nearly empty may lack the trait by chance.
    if stop - start >= max(2, 0.3 * len(result)) and present[:, start:stop].sum() >= 3 * (stop - start):
        full = trait.mean(axis=0) > 0.5
        for side in (slice(0, start), slice(stop, None)):
            result[side] = 2 * full[side].sum() >= len(full[side])
    return result


def _unlike_abundances(values: Floats, present: Flags, wary: bool) -> Flags:
    """Running numbers, and columns that are never zero and either dwarf the others or hardly vary."""
    sites, steps = len(values), np.diff(values, axis=0)
    odd = np.zeros(values.shape[1], bool)
    if sites >= 5:
        # Eight values rise by chance once in 40,000 times; fewer must rise by ones.
        odd |= (steps > 0 if sites >= 8 else steps == 1).all(axis=0)
    everywhere = present.mean(axis=0) > 0.95  # Allows for a gap or two.
    if sites >= 5 and 0 < everywhere.mean() <= 0.5:
        odd |= values.min(axis=0) > values[:, ~everywhere].max()
        # Where the others are patchy, a species' SD is seldom well below its mean.
        if wary and sites >= 10 and present[:, ~everywhere].mean() < 0.7:
            odd |= everywhere & (values.std(axis=0) < 0.7 * np.abs(values.mean(axis=0)))
    return odd
