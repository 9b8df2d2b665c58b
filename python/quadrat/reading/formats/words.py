"""What each distinct entry of a file can mean. Cells point to these, so that nothing is parsed twice."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from quadrat.base.arrays import Flags, Floats

EMPTY, DASH, MISSING, NUMBER, CODE, TEXT = range(6)

STORED = "\x1f"
"""A space that ends what a file stores as a number or as a label: `1.234` is then no thousand, and `NA` is a name."""
DASHES = (".", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "\N{MIDDLE DOT}")
MISSING_WORDS = ("na", "n/a", "n.a.", "<na>", "nan", "null", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?")
PRESENT = ("x", "\N{MULTIPLICATION SIGN}", "\N{CHECK MARK}", "*", "+", "y", "yes", "t", "true", "present", "ja", "oui")
ABSENT = ("n", "no", "f", "false", "absent", "nein", "non")
COVER_SCALES = (
    ("r", "+", "1", "2", "3", "4", "5"),
    ("r", "+", "1", "2m", "2a", "2b", "3", "4", "5"),
)
"""Braun-Blanquet's scale, and Barkman's division of its class 2, each in rising order."""
_CODES = (*PRESENT, *ABSENT, "r", "2m", "2a", "2b")

_MEANINGS = ("kind", "by_point", "by_comma")
_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_NUMERAL = r"^[-+\x{2212}\x{2013}]?[.,]?\p{Nd}[\p{Nd}\p{Zs}.,'\x{2019}\x{ff0e}]*([eE][-+]?\d+)?%?$"
_SPACED = r"^[-+]?\d{1,3}([ '\x{2019}]\d{3})+([.,]\d+)?$"
_GROUPED = r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$"
_THREE_DECIMALS = r"^[-+]?[1-9]\d{0,2}\.\d{3}$"


@dataclass(frozen=True)
class Words:
    text: pa.Array
    kind: NDArray[np.uint8]
    by_point: Floats
    """The value if the decimal mark is a point; NaN where that makes no number."""
    by_comma: Floats
    stated: int = sys.maxsize
    """The words from here on are the user's `codes`, which raise no question."""

    @staticmethod
    def joined(parts: list["Words"]) -> "Words":
        arrays: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _MEANINGS}
        return Words(pa.concat_arrays([part.text for part in parts]), **arrays)

    def spelt(self, positions: NDArray[np.integer]) -> list[str]:
        spellings: list[str] = self.text.take(positions).to_pylist()
        return spellings

    def __getitem__(self, position: int | np.integer) -> str:
        return str(self.text[int(position)])


def classify(entries: pa.Array) -> Words:
    text = pc.utf8_trim_whitespace(entries)
    by_point, by_comma = _numbers(text)
    np.copyto(by_comma, by_point, where=(stored := _flags(pc.ends_with(entries, STORED))))
    kind = np.where(np.isnan(by_point) & np.isnan(by_comma), np.uint8(TEXT), np.uint8(NUMBER))
    # No code or word for a missing value is longer.
    short = np.flatnonzero((kind == TEXT) & (pc.binary_length(text).to_numpy() <= 8))
    lowered = pc.utf8_lower(text.take(short))
    for meaning, spellings in ((EMPTY, ("",)), (DASH, DASHES), (MISSING, MISSING_WORDS), (CODE, _CODES)):
        kind[short[_flags(pc.is_in(lowered, pa.array(spellings, text.type)))]] = meaning
    kind[stored & (kind == MISSING)] = TEXT
    return Words(text, kind, by_point, by_comma)


def _numbers(text: pa.Array) -> tuple[Floats, Floats]:
    by_point = _plain(text)
    plain = np.isfinite(by_point)
    by_comma = np.where(_flags(pc.match_substring(text, ".")), np.nan, by_point)
    # A number that may be thousands, such as -123.456, is no longer.
    dotted = np.flatnonzero(plain & np.isnan(by_comma) & (pc.binary_length(text).to_numpy() <= 8))
    others = np.flatnonzero(~plain)
    rest = np.r_[dotted[_match(text.take(dotted), _THREE_DECIMALS)], others[_match(text.take(others), _NUMERAL)]]
    if len(rest):
        tidy = pc.utf8_rtrim(pc.utf8_normalize(text.take(rest), "NFKC"), "% ")
        tidy = pc.replace_substring_regex(tidy, r"^[\x{2212}\x{2013}]", "-")
        tidy = pc.if_else(_match(tidy, _SPACED), pc.replace_substring_regex(tidy, r"[ '\x{2019}]", ""), tidy)
        swapped = tidy
        for old, new in ((",", "_"), (".", ","), ("_", ".")):
            swapped = pc.replace_substring(swapped, old, new)
        for values, spelling in ((by_point, tidy), (by_comma, swapped)):
            values[rest] = _plain(
                pc.if_else(_match(spelling, _GROUPED), pc.replace_substring(spelling, ",", ""), spelling)
            )
    return by_point, by_comma


def unrounded(entries: pa.Array) -> Words | None:
    """Entries of many digits, far sooner than by `classify`. None if any is not a plain number."""
    try:
        entries[:100].cast(pa.float64())  # Arrow tries every entry before it fails, and long names are common.
        values = entries.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    by_comma = np.where(np.floor(values) < values, np.nan, values)
    words = Words(entries, np.full(len(values), NUMBER, np.uint8), values, by_comma)
    return words if np.isfinite(values).all() else None


def _plain(text: pa.Array) -> Floats:
    plain = _match(text, _PLAIN)
    values = np.full(len(text), np.nan)
    values[plain] = text.filter(plain).cast(pa.float64()).to_numpy()
    values[np.isinf(values)] = np.nan
    return values


def _match(text: pa.Array, pattern: str) -> Flags:
    return _flags(pc.match_substring_regex(text, pattern))


def _flags(array: pa.Array) -> Flags:
    return np.asarray(array, dtype=bool)
