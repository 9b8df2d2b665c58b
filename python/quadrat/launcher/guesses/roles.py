"""What a column of covariates is likely to be, by its name and its pattern. A role only ever prompts a question."""

import re
from enum import Enum, auto
from typing import Any

import numpy as np
import pandas as pd

from quadrat.design.replicates import FEWEST
from quadrat.design.sampling import LATITUDE, LONGITUDE
from quadrat.design.suspects import MANY, TIMES
from quadrat.reading import names

MOST_LEVELS, ROWS_PER_LEVEL = 20, 3
"""A column with more levels, or with fewer rows to each, is likelier to be a label than a treatment."""


class Role(Enum):
    WEIGHTS = auto()
    STRATA = auto()
    PRIMARY_UNITS = auto()
    UNIT = auto()
    """Of sampling: a plot or a person, with several rows."""
    QUESTION = auto()
    """A factor that is named as what studies compare."""
    FACTOR = auto()
    AMOUNT = auto()
    CODES = auto()
    """A few whole numbers, which may stand for categories."""
    OTHER = auto()
    """Identifiers, bookkeeping, and numbers that show no sign of being amounts."""


# The usual words, and the names in NHANES, NHIS, BRFSS, MEPS, IPUMS, the DHS and the European Social Survey.
_DESIGN = {
    Role.WEIGHTS: re.compile(
        r"(samp|sample|sampling|survey|svy|design|final|fin|base|case|person|per|hh|household|interview|exam|pop"
        r"|population|post|poststrat|raked|analysis|an|p|d|psp|llcp)(weights?|wgh?t|wt)\d*f?|wt(int|mec|s[a-z]+|dr|fa)\w*"
        r"|h?v005"
    ),
    Role.STRATA: re.compile(r"\w*strat(um|a)?(id)?|sdmvstra|ststr|varstr|h?v02[23]"),
    Role.PRIMARY_UNITS: re.compile(r"\w*psu(id)?|(primary)?samplingunit|primaryunit|cluster(id|no)?|h?v021"),
}
_WEIGHT = {"weight", "weights", "wt", "wgt", "wght"}
_QUESTIONS = {
    *("treatment", "treat", "trt", "arm", "group", "condition", "diagnosis", "disease", "status", "exposure", "diet"),
    *("dose", "habitat", "management", "landuse", "use", "type", "genotype", "strain", "variety", "species", "host"),
}
_OF_ROWS = {
    *("gender", "sex", "female", "male", "age", "education", "educ", "race", "ethnicity", "income", "marital"),
    *("country", "region", "treatment", "trt", "arm", "wave", "id", "pid", "subj", "seqn"),
}
_NUMBERINGS = {"id", "pid", "subj", "seqn", "no", "nr", "num", "index", "idx", "row", "record", "serial", "code"}
_CODE = re.compile(r"[^\W\d]+[ _.-]?\d[\w.-]*|\d+[a-z]?")


def design_role(name: str) -> Role | None:
    bare = re.sub(r"[\W_]+", "", names.folded(name))
    return next((role for role, pattern in _DESIGN.items() if pattern.fullmatch(bare)), None)


def is_plain_weight(name: str) -> bool:
    """It could as well be of a body as of a sample."""
    return len(words := names.tokens(name)) == 1 and words[0] in _WEIGHT


def describes_the_row(name: str) -> bool:
    """Whether a column with this name says who a row is or how it was drawn, and so is no species or item."""
    # Numbered names, such as `age1` and `age2`, are a scale's items.
    words = [] if name[-1:].isdigit() else names.tokens(name)
    plain = set(words) - {"level", "status", "group", "years", "code"}
    known = len(plain) == 1 and plain <= _OF_ROWS
    return (
        known or bool(design_role(name)) or is_plain_weight(name) or names.unit_rank(" ".join(words), True) is not None
    )


def role_of(name: str, column: "pd.Series[Any]") -> Role:
    words, values = {*names.tokens(name)}, column.dropna()
    numeric, levels = column.dtype.kind in "iuf", values.nunique()
    fractions = numeric and bool((values % 1 != 0).any())
    if levels < 2:
        return Role.OTHER
    if (role := design_role(name)) and (numeric and values.min() >= 0 if role is Role.WEIGHTS else not fractions):
        return role
    # With fewer than a fifth of the rows repeating another's label, it identifies the rows.
    repeats, few = levels <= 0.8 * len(values), levels <= min(MOST_LEVELS, len(values) // ROWS_PER_LEVEL)
    timed, compared = not words.isdisjoint(TIMES | {"yr"}), not words.isdisjoint(_QUESTIONS)
    by_ones = numeric and not fractions and np.median(np.diff(np.unique(values))) == 1
    numbering = levels >= FEWEST and not (fractions or timed or name[-1:].isdigit() or words.isdisjoint(_NUMBERINGS))
    if numbering or names.unit_rank(name, numeric) is not None:
        # Measurements repeat by chance, and some are named like units.
        labels = by_ones or not numeric or 2 * levels <= len(values)
        return Role.UNIT if labels and levels < len(values) else Role.OTHER
    if not words.isdisjoint({*names.BOOKKEEPING, *names.REMARKS, *_WEIGHT, *LATITUDE, *LONGITUDE}):
        return Role.OTHER
    if not numeric or (levels == 2 and not (timed or fractions)):
        coded = not numeric and names.share_like(_CODE, list(map(str, values.unique()))) > 0.8
        if coded and repeats and levels >= MANY and not (timed or compared):
            return Role.UNIT
        return Role.OTHER if not few else Role.QUESTION if compared else Role.FACTOR
    if fractions or timed or "dose" in words or (names.is_covariate(name) and not compared and "sex" not in words):
        return Role.AMOUNT
    if by_ones and repeats and levels >= MANY and not compared and _in_even_lots(values):
        return Role.UNIT
    return Role.CODES if few and (by_ones or compared or _ends_in_nines(values)) else Role.OTHER


def _in_even_lots(values: "pd.Series[Any]") -> bool:
    """Each value has its rows together, or as many rows as any other."""
    sizes = values.value_counts()
    return bool(np.count_nonzero(np.diff(values)) == len(sizes) - 1 or sizes.nunique() == 1)


def _ends_in_nines(values: "pd.Series[Any]") -> bool:
    """As in 1 yes, 2 no, 9 unknown."""
    return bool(values.min() in (0, 1) and values.max() in (7, 8, 9, 77, 88, 99))


def roles_of(table: pd.DataFrame) -> dict[str, Role]:
    return {str(name): role_of(str(name), column) for name, column in table.items()}


def having(roles: dict[str, Role], *wanted: Role) -> list[str]:
    """The columns with these roles, in the roles' order."""
    return [name for role in wanted for name, own in roles.items() if own is role]
