"""Which columns of numbers may not be species. The evidence only ever prompts a question; it decides nothing."""

import re
from collections.abc import Sequence
from string import digits

import numpy as np

from quadrat.base.arrays import Flags
from quadrat.reading import names
from quadrat.reading.formats.words import CODE
from quadrat.reading.layouts.table import Table

_IDENTIFIER = re.compile(r"[ _.](?:id|ID)$|[a-z]ID$|^taxid$")


def suspects(table: Table, columns: Sequence[int], wary: bool) -> Flags:
    """The columns whose name or numbers set them apart. `wary` is for a table that may be all that there is."""
    labels = [table.columns[column] for column in columns]
    named = np.array([names.is_covariate(label) or bool(_IDENTIFIER.search(label)) for label in labels], dtype=bool)
    factors = np.array([table.variable(column).type == "categorical" for column in columns], dtype=bool)
    named |= factors & (not factors.all())
    if len(columns) < 3:  # Too few for any to stand out.
        return named
    values, middle = np.nan_to_num(table.sampled_values(columns)), labels[len(labels) // 2]
    codes = table.words.kind[table.sample[:, columns]] == CODE
    present = (values != 0) | codes
    # Among longer names, these letters are coordinates and indices.
    odd = np.isin(labels, ("x", "y", "X", "Y", "S", "N", "H")) & (len(middle) > 2)
    for trait in (np.floor(values) < values, values < 0, codes, (values != 0) & (values != 1)):
        # A column full of fractions, say, beside well-filled ones that have none. A few might lack them by chance.
        without = ~trait.any(axis=0)
        if without.sum() >= max(2, 0.3 * len(labels)) and present[:, without].sum() >= 3 * without.sum():
            odd |= trait.mean(axis=0) > 0.5
    steps, everywhere = np.diff(values, axis=0), present.mean(axis=0) > 0.95
    if len(values) >= 5:
        # Eight values rise by chance once in 40,000 times; fewer must rise by ones.
        odd |= (steps > 0 if len(values) >= 8 else steps == 1).all(axis=0)
    if len(values) >= 5 and 0 < everywhere.mean() <= 0.5:
        odd |= values.min(axis=0) > values[:, ~everywhere].max()
        # Where the others are patchy, a species' SD is seldom well below its mean.
        if wary and len(values) >= 10 and present[:, ~everywhere].mean() < 0.7:
            odd |= everywhere & (values.std(axis=0) < 0.7 * np.abs(values.mean(axis=0)))
    odd[1:-1] |= (named | odd)[:-2] & (named | odd)[2:]
    # A name like those of its neighbours vouches for a column.
    if names.share_like(names.TAXON, labels) > 0.8:
        odd &= [names.TAXON.fullmatch(label) is None for label in labels]
    if (stem := middle.rstrip(digits)) not in ("column_", "V", "X"):
        odd &= [not (label[-1:].isdigit() and label.rstrip(digits) == stem) for label in labels]
    return np.asarray(named | odd)
