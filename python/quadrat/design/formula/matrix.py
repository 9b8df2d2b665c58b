"""Design matrices: treatment coding, with an intercept and without redundant columns."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np
import pandas as pd

from quadrat.base.algebra import in_order
from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.base.errors import QuadratError, listing
from quadrat.design.formula.syntax import Expression, Formula, Term, parse_formula
from quadrat.design.formula.variables import Factor, Variables

MAX_COLUMNS = 1000
MAX_CELLS = 200_000_000
"""A fit grows with the cube of the columns, and this many cells take 1.6 GB."""


@dataclass(frozen=True, eq=False)
class Design:
    """A formula evaluated at the sites."""

    formula: Formula
    sites: pd.DataFrame
    coded: list[Floats]
    """Every column of each term, including any that repeat earlier ones."""
    kept: Flags
    """Which of the intercept and those columns are in `matrix`."""
    matrix: Floats
    columns: list[str]
    assignment: Integers
    """Each column's position in `terms`, and -1 for the intercept."""

    @property
    def terms(self) -> list[str]:
        return [term.name for term in self.formula.terms]

    @property
    def fixed(self) -> "Design":
        """Without the random effects."""
        return replace(self, formula=replace(self.formula, random=()))

    def of(self, rows: Flags | Integers) -> "Design":
        """The same columns at some of the sites, where they may repeat each other."""
        return replace(
            self, sites=self.sites.iloc[rows], coded=[block[rows] for block in self.coded], matrix=self.matrix[rows]
        )

    @cached_property
    def basis(self) -> Floats:
        """Orthonormal columns with the same span, from the intercept on."""
        return in_order(self.matrix[:, independent(self.matrix)])

    def at(self, sites: pd.DataFrame) -> Floats:
        """The same columns at other sites."""
        coded, _ = coded_terms(self.formula, Variables(self.sites, sites))
        return with_intercept(len(sites), coded)[:, self.kept]


class Wording(NamedTuple):
    """How messages speak of a design's rows, and of the way to a smaller one."""

    row: str = "site"
    rows: str = "sites"
    remedy: str = (
        "Take a term out of the formula. A column of plots is a random effect, `(1 | plot)`, or belongs in `blocks`."
    )


OF_SITES = Wording()


def build_design(formula: str, sites: pd.DataFrame, wording: Wording = OF_SITES) -> Design:
    parsed = parse_formula(formula)
    coded, names = coded_terms(parsed, Variables(sites, sites))
    full = with_intercept(len(sites), coded)
    kept = independent(full)
    assignment = np.repeat(np.arange(-1, len(coded)), [1, *(block.shape[1] for block in coded)])[kept]
    for position in range(len(coded)):
        if position not in assignment:
            raise QuadratError(f"{_redundant(parsed, coded, position, wording.row)} {wording.remedy}")
    if parsed.terms and kept.sum() >= len(sites):
        raise QuadratError(
            f"The formula '{formula}' needs {kept.sum()} coefficients, but there are only {len(sites)} {wording.rows}. "
            f"Check that no column of numbers was read as categories. {wording.remedy}"
        )
    columns = [name for name, keep in zip(["Intercept", *names], kept, strict=True) if keep]
    return Design(parsed, sites, coded, kept, full[:, kept], columns, assignment)


def standardised(design: Design) -> Floats:
    """The matrix of a design as built, with numeric variables at unit variance before they are multiplied.

    They are centred too, unless that would change the model, as it does for `x` in `~ x + x:soil`.
    """
    terms, values = design.formula.terms, _values(design.formula, Variables(design.sites, design.sites))
    present = {frozenset(), *(term.key for term in terms)}
    for part, value in values.items():
        if not isinstance(value, Factor) and np.ptp(value, axis=0).all():
            free = all(term.key - {part} in present for term in terms)
            values[part] = (value - value.mean(axis=0) if free else value) / value.std(axis=0, ddof=1)
    coded, _ = _code(design.formula, values, len(design.sites))
    return with_intercept(len(design.sites), coded)[:, design.kept]


def _redundant(formula: Formula, coded: list[Floats], position: int, row: str) -> str:
    """Why a term adds nothing, naming the one earlier term that determines it, if one does."""
    name, own = formula.terms[position].name, coded[position]
    if not np.ptp(own, axis=0).any():
        return f"The term '{name}' is the same at every {row}, so its effect cannot be estimated."
    alone = (
        k for k in range(position) if not independent(with_intercept(len(own), [coded[k], own]))[-own.shape[1] :].any()
    )
    earlier = listing(formula.terms[k].name for k in list(alone)[:1] or range(position))
    return f"The term '{name}' is fully determined by {earlier}, so its effect cannot be estimated."


def with_intercept(sites: int, coded: list[Floats]) -> Floats:
    return np.hstack([np.ones((sites, 1)), *coded])


def independent(matrix: Floats) -> Flags:
    """Which columns add something to those before them. The first must be the intercept."""
    basis = np.empty((min(matrix.shape), len(matrix)))
    kept, rank = np.zeros(matrix.shape[1], dtype=bool), 0
    for position, column in enumerate(matrix.T):
        # Centring first keeps a covariate such as a date, whose spread is small beside its size.
        rest = column - column.mean() if position else column
        size = np.linalg.norm(rest)
        if rank == len(basis) or size <= 1e-13 * np.linalg.norm(column):
            continue
        for _ in range(2):
            rest = rest - (basis[:rank] @ rest) @ basis[:rank]
        if (left := np.linalg.norm(rest)) > 1e-9 * size:
            basis[rank], kept[position], rank = rest / left, True, rank + 1
    return kept


def _values(formula: Formula, variables: Variables) -> dict[Expression, Factor | Floats]:
    labels = {part: label for term in formula.terms for part, label in zip(term.variables, term.labels, strict=True)}
    return {part: variables.evaluate(part, label) for part, label in labels.items()}


def coded_terms(formula: Formula, variables: Variables, intercept: bool = True) -> tuple[list[Floats], list[str]]:
    """Each term's columns, and the names of them all."""
    return _code(formula, _values(formula, variables), len(variables.sites), intercept)


def _code(
    formula: Formula, values: dict[Expression, Factor | Floats], sites: int, intercept: bool = True
) -> tuple[list[Floats], list[str]]:
    present = {term.key for term in formula.terms}
    if intercept:
        present.add(frozenset())
    limit = min(MAX_COLUMNS, MAX_CELLS // max(sites, 1))
    coded: list[Floats] = []
    names: list[str] = []
    for term in formula.terms:
        # A factor drops its reference level when the rest of the term is in the model to stand for it.
        parts = [(values[part], int(term.key - {part} in present)) for part in term.variables]
        width = prod(len(value.levels) - skip if isinstance(value, Factor) else value.shape[1] for value, skip in parts)
        if 1 + len(names) + width > limit:
            raise QuadratError(
                f"The term '{term.name}' has {width:,} columns, which takes the model past the limit of {limit:,}. "
                "Check that it is not an identifier or a number read as text; a grouping belongs in `sampling.blocks`."
            )
        block, block_names = _product(term, parts, sites)
        coded.append(block)
        names += block_names
        # All the levels of a factor stand for the intercept from here on.
        if len(parts) == 1 and isinstance(parts[0][0], Factor):
            present.add(frozenset())
    return coded, names


def _product(term: Term, parts: list[tuple[Factor | Floats, int]], sites: int) -> tuple[Floats, list[str]]:
    block, names = np.ones((sites, 1)), [""]
    for label, (value, skip) in zip(term.labels, parts, strict=True):
        if isinstance(value, Factor):
            columns = (value.codes[:, None] == np.arange(skip, len(value.levels))).astype(float)
            own = [f"{label}[{level}]" for level in value.levels[skip:]]
        else:
            columns = value
            own = [label] if value.shape[1] == 1 else [f"{label}[{k + 1}]" for k in range(value.shape[1])]
        names = [f"{first}:{last}" if first else last for last in own for first in names]
        block = (columns[:, :, None] * block[:, None, :]).reshape(sites, len(names))
    return block, names
