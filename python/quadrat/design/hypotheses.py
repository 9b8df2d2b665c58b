"""What a test compares: a null model's columns, and the columns that it lacks."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from quadrat.base.algebra import alike_rows, count, in_order
from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.base.errors import QuadratError, suggestion
from quadrat.design.formula.matrix import Design, independent, with_intercept
from quadrat.design.formula.syntax import Term
from quadrat.design.formula.variables import Factor, Variables

MAX_PAIRWISE_LEVELS = 30
"""They make 435 pairs, which already need 9,000 resamples each to pass Holm's adjustment."""


@dataclass(frozen=True, eq=False)
class Hypothesis:
    design: Design
    term: Term
    null: Floats
    tested: Floats
    """It has no columns when the null model already holds the term."""
    involved: Flags
    """The sites that it is about: all, or those at the two levels of a pair."""
    pair: tuple[str, str] | None = None

    @property
    def purpose(self) -> tuple[str, ...]:
        """What its random numbers depend on."""
        return (*sorted(self.term.labels), *(self.pair or ()))

    @cached_property
    def bases(self) -> tuple[Floats, Floats]:
        """Orthonormal columns for the null model, and for what the term adds."""
        both = in_order(np.hstack([self.null, self.tested]))
        return both[:, : self.null.shape[1]], both[:, self.null.shape[1] :]

    def margins(self) -> Floats:
        """Orthonormal columns for the intercept and the terms that this one contains."""
        return in_order(split(len(self.null), contained(self.design, self.term), self.tested[:, :0])[0])

    @cached_property
    def _variables(self) -> dict[str, Floats]:
        variables, found = Variables(self.design.sites, self.design.sites), {}
        for variable, label in zip(self.term.variables, self.term.labels, strict=True):
            value = variables.evaluate(variable, label)
            found[label] = np.eye(len(value.levels))[value.codes, 1:] if isinstance(value, Factor) else value
        return found

    @cached_property
    def factors(self) -> dict[str, Integers]:
        """The term's variables that are categories, as one with two values is however it is coded."""
        levels = {label: alike_rows(columns) for label, columns in self._variables.items()}
        return {label: own for label, own in levels.items() if count(own) == self._variables[label].shape[1] + 1}

    def interacting(self) -> list[tuple[Floats, Floats]]:
        """For each variable of an interaction, the `bases` that it would have as the only term."""
        each = (in_order(split(len(own), [own], own[:, :0])[0]) for own in self._variables.values())
        return [(basis[:, :1], basis[:, 1:]) for basis in each] if len(self._variables) > 1 else []


def contained(design: Design, term: Term) -> list[Floats]:
    return [block for other, block in zip(design.formula.terms, design.coded, strict=True) if other.key < term.key]


def term_blocks(design: Design) -> list[Floats]:
    """Orthonormal columns for the intercept, and for each term apart from those that it contains. Their spans depend on
    no origin or reference level."""
    blocks, kept = [design.basis[:, :1]], independent(design.matrix)
    matrix, assignment = design.matrix[:, kept], design.assignment[kept]
    for position, term in enumerate(design.formula.terms):
        margins, own = split(len(matrix), contained(design, term), matrix[:, assignment == position])
        blocks.append(in_order(np.hstack([margins, own]))[:, margins.shape[1] :])
    return blocks


def _without(design: Design, term: Term, terms: str) -> list[Floats]:
    """The columns of the terms that `term` is tested after."""
    position = design.formula.terms.index(term)
    if terms == "sequential":
        return design.coded[:position]
    return [block for other, block in zip(design.formula.terms, design.coded, strict=True) if not term.key <= other.key]


def split(sites: int, null: list[Floats], tested: Floats) -> tuple[Floats, Floats]:
    """The null model with an intercept, and the tested columns, both without redundant ones."""
    both = with_intercept(sites, [*null, tested])
    kept, added = independent(both), np.arange(both.shape[1]) >= both.shape[1] - tested.shape[1]
    return both[:, kept & ~added], both[:, kept & added]


def term_hypotheses(design: Design, terms: str) -> list[Hypothesis]:
    if not design.terms:
        raise QuadratError("The formula has no term to test. Name a covariate in it, as in `formula: ~ treatment`.")
    for earlier, later in combinations(design.formula.terms, 2) if terms == "sequential" else ():
        if later.key < earlier.key:
            raise QuadratError(f"Sequential tests need '{later.name}' before '{earlier.name}' in the formula.")
    return [
        Hypothesis(design, term, *split(len(block), _without(design, term, terms), block), np.ones(len(block), bool))
        for term, block in zip(design.formula.terms, design.coded, strict=True)
    ]


def pairwise_hypotheses(design: Design, name: str, terms: str) -> list[Hypothesis]:
    """For each two levels of a factor: the model in which they are one level, against that in which they differ."""
    factors: dict[str, tuple[Term, Factor]] = {}
    for term in (term for term in design.formula.terms if len(term.variables) == 1):
        if isinstance(value := Variables(design.sites, design.sites).evaluate(term.variables[0], term.name), Factor):
            factors |= dict.fromkeys([term.name, *term.columns], (term, value))
    if name not in factors:
        raise QuadratError(
            f"`pairwise` names '{name}', which is not a factor with its own term in the formula. "
            + (
                f"If its numbers are categories, write factor({name})."
                if name in design.formula.columns
                else suggestion(name, factors)
            )
        )
    term, factor = factors[name]
    if len(factor.levels) > MAX_PAIRWISE_LEVELS:
        raise QuadratError(
            f"'{name}' has {len(factor.levels)} levels, but `pairwise` compares at most {MAX_PAIRWISE_LEVELS}."
        )
    dummies = (factor.codes[:, None] == np.arange(len(factor.levels))).astype(float)
    others = _without(design, term, terms)
    return [
        Hypothesis(
            design,
            term,
            *split(len(dummies), [*others, np.delete(dummies, [a, b], axis=1)], dummies[:, [b]]),
            np.isin(factor.codes, [a, b]),
            (factor.levels[a], factor.levels[b]),
        )
        for a, b in combinations(range(len(factor.levels)), 2)
    ]
