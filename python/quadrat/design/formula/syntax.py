"""Wilkinson and Rogers's formula notation, parsed into terms.

A formula can name columns and the functions listed here. It is never handed to Python to run.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import NoReturn

from quadrat.base.errors import QuadratError, suggestion

ARITHMETIC = ("abs", "cos", "exp", "I", "log", "log10", "log1p", "log2", "sin", "sqrt")
FACTORS = ("factor", "as.factor", "C")
CURVES = {"poly": ("degree", 1, 10), "ns": ("df", 1, 20), "bs": ("df", 3, 20)}
"""The functions that give several columns: R's name for how many, and its least and greatest value."""
FUNCTIONS = (*ARITHMETIC, *FACTORS, *CURVES, "scale")
MAX_TERMS, MAX_DEPTH, MAX_LENGTH = 500, 40, 20_000
"""Far beyond any real formula, and within Python's limit on recursion."""

_TOKEN = re.compile(
    r"\s*(?:`(?P<quoted>[^`]+)`|(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?![\w.])"
    r"|(?P<name>\w[\w.]*)|(?P<symbol>\*\*|\S))"
)


@dataclass(frozen=True)
class Call:
    """A function or arithmetic operator, with its arguments."""

    function: str
    arguments: tuple["Expression", ...]


Expression = Call | str | float
"""A call, a column's name or a number."""


@dataclass(frozen=True)
class Term:
    """A product of variables, named as the formula spells it."""

    variables: tuple[Expression, ...]
    labels: tuple[str, ...]

    @property
    def name(self) -> str:
        return ":".join(self.labels)

    @property
    def key(self) -> frozenset[Expression]:
        return frozenset(self.variables)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for part in self.variables for name in columns_of(part)))


@dataclass(frozen=True)
class RandomTerm:
    """Such as `(1 + day | plot)`."""

    group: Term
    terms: tuple[Term, ...]
    intercept: bool
    correlated: bool


@dataclass(frozen=True)
class Formula:
    text: str
    terms: tuple[Term, ...]
    random: tuple[RandomTerm, ...] = ()

    @property
    def columns(self) -> list[str]:
        """The columns of the fixed terms, in order of appearance."""
        return list(dict.fromkeys(name for term in self.terms for name in term.columns))

    @property
    def all_columns(self) -> list[str]:
        random = (name for own in self.random for term in (own.group, *own.terms) for name in term.columns)
        return list(dict.fromkeys([*self.columns, *random]))

    @property
    def groups(self) -> list[str]:
        """Of the random effects, as a formula spells them."""
        return list(dict.fromkeys(own.group.name for own in self.random))

    def refuse_random(self, method: str, remedy: str = "Take them out of its formula.") -> None:
        if self.random:
            raise QuadratError(f"{method} takes no random effects, but its formula is '{self.text}'. {remedy}")


def columns_of(expression: Expression) -> list[str]:
    if isinstance(expression, Call):
        return [name for argument in expression.arguments for name in columns_of(argument)]
    return [expression] if isinstance(expression, str) else []


@lru_cache(maxsize=256)
def parse_formula(text: str) -> Formula:
    """Expand a formula such as `~ a * b + log(x)` into its terms, in the order written."""
    parser = _Parser(text, "formula")
    if not parser.take("~") and any(token[:2] == ("symbol", "~") for token in parser.tokens):
        parser.fail("nothing goes before the ~, as every species is a response")
    terms = parser.sum()
    parser.finish()
    return Formula(text, tuple(terms), tuple(parser.random))


def parse_expression(text: str, what: str = "offset") -> Expression:
    """Parse arithmetic on columns, such as `log(area * days)`."""
    parser = _Parser(text, what)
    expression = parser.arithmetic()
    parser.finish()
    return expression


def expression_columns(text: str) -> list[str]:
    return list(dict.fromkeys(columns_of(parse_expression(text))))


class _Parser:
    """Recursive descent, with R's precedence: `^`, then `:`, then `*` and `/`, then `+` and `-`."""

    def __init__(self, text: str, what: str) -> None:
        if not isinstance(text, str):
            raise QuadratError(f"The {what} must be text that names columns of sites, not {type(text).__name__}.")
        if len(text) > MAX_LENGTH:
            raise QuadratError(f"The {what} is longer than the limit of {MAX_LENGTH:,} characters.")
        self.text, self.what, self.position, self.depth = text, what, 0, 0
        self.random: list[RandomTerm] = []
        self.intercept: bool | None = None
        """Inside a random term: whether it still has one."""
        self.tokens = [(m.lastgroup, m[m.lastgroup or 0], m.start(), m.end()) for m in _TOKEN.finditer(text)]
        self.tokens.append(("end", "", len(text), len(text)))

    def fail(self, cause: str, remedy: str = "") -> NoReturn:
        raise QuadratError(f"Cannot read the {self.what} '{self.text}': {cause}. {remedy}".rstrip())

    def unexpected(self) -> NoReturn:
        kind, value, *_ = self.tokens[self.position]
        if kind == "end":
            self.fail("it ends too early; look for a missing name or bracket")
        if value == "|":
            self.fail("a random effect goes in brackets of its own, as in ~ treatment + (1 | plot)")
        self.fail(f"'{value}' is out of place. Join terms with +, and put a name with spaces or symbols in `backticks`")

    def take(self, *symbols: str) -> str | None:
        kind, value, *_ = self.tokens[self.position]
        if kind != "symbol" or value not in symbols:
            return None
        self.position += 1
        return value

    def finish(self) -> None:
        if self.tokens[self.position][0] != "end":
            self.unexpected()

    def close(self) -> None:
        self.depth -= 1
        if not self.take(")"):
            self.unexpected()

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            self.fail(f"it nests more than {MAX_DEPTH} operations")

    def distinct(self, terms: list[Term]) -> list[Term]:
        first: dict[frozenset[Expression], Term] = {}
        for term in terms:
            first.setdefault(term.key, term)
        if len(first) > MAX_TERMS:
            self.fail(f"it has more than the limit of {MAX_TERMS} terms")
        return list(first.values())

    def crossed(self, left: list[Term], right: list[Term]) -> list[Term]:
        if not (left and right):
            self.fail("neither the intercept nor a random effect can be part of an interaction")
        return self.distinct([_joined([a, b]) for b, a in product(right, left)])

    def sum(self) -> list[Term]:
        terms: list[Term] = []
        sign = self.take("+", "-") or "+"
        while sign:
            operand = self.product()
            if sign == "+":
                terms = self.distinct(terms + operand)
            elif not operand:
                self.drop_intercept()
            else:
                terms = [term for term in terms if all(term.key != gone.key for gone in operand)]
            sign = self.take("+", "-") or ""
        return terms

    def drop_intercept(self) -> None:
        if self.intercept is None:
            self.fail("the intercept cannot be removed, as the tests compare with it")
        self.intercept = False

    def product(self) -> list[Term]:
        terms = self.interaction()
        while operator := self.take("*", "/"):
            right = self.interaction()
            added = (
                right + self.crossed(terms, right)
                if operator == "*"
                else self.crossed(terms and [_joined(terms)], right)
            )
            terms = sorted(self.distinct(terms + added), key=lambda term: len(term.variables))
        return terms

    def interaction(self) -> list[Term]:
        terms = self.power()
        while self.take(":"):
            terms = self.crossed(terms, self.power())
        return terms

    def power(self) -> list[Term]:
        terms = base = self.operand()
        if self.take("^", "**"):
            degree = self.atom()
            if not isinstance(degree, float) or not degree.is_integer() or degree < 1:
                self.fail("^ takes a whole number, as in (a + b + c)^2")
            if len(base) == 1:
                self.fail(f"for a power of a covariate write I({base[0].name}^{degree:g}) or poly({base[0].name}, 2)")
            for _ in range(min(int(degree), len(base)) - 1):
                terms = self.distinct(terms + [_joined([a, b]) for a, b in product(terms, base)])
        return terms

    def operand(self) -> list[Term]:
        if self.take("("):
            self.descend()
            terms = self.random_term() if self.bar_follows() else self.sum()
            self.close()
            return terms
        start = self.tokens[self.position][2]
        variable = self.atom()
        if variable == 0.0:
            self.drop_intercept()
        if variable in (0.0, 1.0):
            return []
        if isinstance(variable, float):
            self.fail("a number is not a term; put arithmetic inside I()")
        return [Term((variable,), (self.text[start : self.tokens[self.position - 1][3]].strip(),))]

    def bar_follows(self) -> bool:
        """Whether the bracket that has just opened holds a `|` of its own."""
        depth = 0
        for kind, value, *_ in self.tokens[self.position :]:
            depth += {"(": 1, ")": -1}.get(value, 0) if kind == "symbol" else 0
            if depth < 0 or (depth == 0 and (kind, value) == ("symbol", "|")):
                return depth == 0
        return False

    def random_term(self) -> list[Term]:
        """It adds no fixed term."""
        if self.intercept is not None:
            self.fail("one random effect cannot hold another; for plots in sites write (1 | site/plot)")
        self.intercept = True
        terms, intercept = self.sum(), self.intercept
        self.take("|") or self.unexpected()
        correlated, groups = not self.take("|"), self.product()
        self.intercept = None
        if not (groups and (terms or intercept)):
            self.fail("a random effect needs an intercept or a slope, and a group, as in (1 | plot)")
        for group in groups:
            earlier = [own for own in self.random if own.group.key == group.key]
            if any((own.intercept and intercept) or {*own.terms} & {*terms} for own in earlier):
                self.fail(f"'{group.name}' has the same effect twice; a slope alone is (0 + x | {group.name})")
            self.random.append(RandomTerm(group, tuple(terms), intercept, correlated))
        return []

    def arithmetic(self, operators: tuple[str, ...] = ("+", "-")) -> Expression:
        def side() -> Expression:
            return self.arithmetic(("*", "/")) if "+" in operators else self.signed()

        depth, value = self.depth, side()
        while operator := self.take(*operators):
            self.descend()
            value = Call(operator, (value, side()))
        self.depth = depth
        return value

    def signed(self) -> Expression:
        self.descend()
        value: Expression = Call("-", (0.0, self.signed())) if self.take("-") else self.atom()
        if self.take("^", "**"):
            value = Call("^", (value, self.signed()))
        self.depth -= 1
        return value

    def atom(self) -> Expression:
        if self.take("("):
            self.descend()
            inner = self.arithmetic()
            self.close()
            return inner
        kind, value, *_ = self.tokens[self.position]
        if kind in ("symbol", "end"):
            self.unexpected()
        self.position += 1
        if kind == "number":
            return float(value)
        return self.call(value) if kind == "name" and self.take("(") else value

    def call(self, function: str) -> Call:
        if function == "offset":
            self.fail("give the offset in `model.offset`, such as `offset: log(effort)`")
        if function == "s":
            self.fail("for a smooth curve write a natural spline with its number of columns, as in ns(depth, 3)")
        if function not in FUNCTIONS:
            self.fail(f"there is no function '{function}'", suggestion(function, FUNCTIONS))
        self.descend()
        arguments = [self.arithmetic()]
        if function in CURVES:
            keyword, least, most = CURVES[function]
            comma = self.take(",")
            if [token[1] for token in self.tokens[self.position : self.position + 2]] == [keyword, "="]:
                self.position += 2
            if not comma or (number := self.atom()) not in range(least, most + 1):
                self.fail(
                    f"{function} takes a column and a {keyword} from {least} to {most}, as in {function}(depth, 3)"
                )
            arguments.append(number)
        self.close()
        return Call("factor" if function in FACTORS else function, tuple(arguments))


def _joined(terms: list[Term]) -> Term:
    parts = {variable: label for term in terms for variable, label in zip(term.variables, term.labels, strict=True)}
    return Term(tuple(parts), tuple(parts.values()))
