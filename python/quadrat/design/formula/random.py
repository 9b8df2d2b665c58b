"""A formula's random effects at a set of sites: which group each is in, and the columns that its effects multiply."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from quadrat.base.algebra import count, numbered
from quadrat.base.arrays import Floats, Integers
from quadrat.base.errors import QuadratError
from quadrat.design.formula.matrix import Design, coded_terms, with_intercept
from quadrat.design.formula.syntax import RandomTerm, Term
from quadrat.design.formula.variables import Variables

MOST_VARIANCES = 60
"""With their correlations. No survey estimates so many for one species."""


class Random(NamedTuple):
    """Each group has a vector of correlated normal effects, one for each column."""

    name: str
    labels: list[str]
    group: Integers
    columns: Floats
    """Uncorrelated over the fitted sites and of mean square one, so that no origin or unit matters."""
    recipe: Floats
    """The formula's own columns times this make `columns`."""

    @property
    def entries(self) -> int:
        """Of the triangular root of the effects' covariance."""
        return len(self.labels) * (len(self.labels) + 1) // 2


def groups_of(term: Term, sites: pd.DataFrame) -> Integers:
    """Numbers are labels here."""
    variables = Variables(sites, sites)
    return numbered(*(variables.labels(*own).codes for own in zip(term.variables, term.labels, strict=True)))


def random_effects(design: Design, others: pd.DataFrame | None = None) -> list[Random]:
    """At the design's sites, and then at any `others`. One whose group is not among the design's has no effect."""
    found = [part for term in design.formula.random for part in _parts(term, design, others)]
    if (entries := sum(part.entries for part in found)) > MOST_VARIANCES:
        raise QuadratError(
            f"The random effects have {entries} variances and correlations, past the limit of {MOST_VARIANCES}. For a "
            "factor that varies inside the groups, write `(1 | group) + (1 | group:factor)`."
        )
    return found


def _parts(term: RandomTerm, design: Design, others: pd.DataFrame | None) -> list[Random]:
    sites, name = design.sites, term.group.name
    group = groups_of(term.group, sites)
    if count(group) < 2:
        raise QuadratError(f"All sites have the same '{name}', so it cannot be a random effect. Take it out.")
    columns, labels = _columns(term, design, sites)
    if others is not None:
        known = _known_groups(term.group, sites, group, others)
        added = np.zeros((len(others), len(labels)))
        if (known >= 0).any():
            added[known >= 0] = _columns(term, design, others[known >= 0])[0]
        group, columns = np.r_[group, known.clip(0)], np.vstack([columns, added])
    parts = []
    for own in [slice(None)] if term.correlated else [slice(k, k + 1) for k in range(len(labels))]:
        triangle = np.linalg.qr(fitted := columns[: len(sites), own]).R
        if len(triangle) < fitted.shape[1] or (abs(triangle.diagonal()) <= 1e-9 * np.linalg.norm(fitted, axis=0)).any():
            raise QuadratError(f"The random slopes of '{name}' repeat each other or its intercept. Take one out.")
        recipe = np.linalg.inv(triangle) * np.sqrt(len(sites))
        parts.append(Random(name, labels[own], group, np.einsum("ia,ab->ib", columns[:, own], recipe), recipe))
    return parts


def _columns(term: RandomTerm, design: Design, sites: pd.DataFrame) -> tuple[Floats, list[str]]:
    formula = replace(design.formula, terms=term.terms)
    coded, names = coded_terms(formula, Variables(design.sites, sites), term.intercept)
    first = int(not term.intercept)
    return with_intercept(len(sites), coded)[:, first:], ["Intercept", *names][first:]


def _known_groups(term: Term, sites: pd.DataFrame, group: Integers, others: pd.DataFrame) -> Integers:
    """Each other site's group, or -1 if it is new or not given."""
    found = np.full(len(others), -1)
    if not {*term.columns} <= {*others.columns}:
        return found

    def keys(table: pd.DataFrame) -> list[tuple[str, ...]]:
        factors = (Variables(table, table).labels(*own) for own in zip(term.variables, term.labels, strict=True))
        return list(zip(*(np.array(one.levels, dtype=object)[one.codes] for one in factors), strict=True))

    given, numbers = others[term.columns].notna().all(axis=1).to_numpy(), dict(zip(keys(sites), group, strict=True))
    found[given] = [numbers.get(key, -1) for key in keys(others[given])]
    return found
