"""When two names are the same, and what a name suggests about its column."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff\xad"))


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


_SITES = _words(
    "event site sample plot releve relevé quadrat station person patient participant subject respondent "
    "trap core location locality transect"
)
PEOPLE = re.compile(r"person|patient|participant|subject|diagnos|condition|disease|icd", re.IGNORECASE)
_SPECIES = _words(
    "otu asv feature scientific taxon species spp sp diagnosis condition disease icd icd10 art especie espèce taxa"
)
_SUFFIXES = ("", "id", "ids", "name", "names", "code", "no", "nr", "num", "number")
AMOUNTS = _words(
    "individualcount count counts abundance abund organismquantity cover cov biomass density individuals reads anzahl"
)
COUNTS = AMOUNTS + _words("value quantity number n total presence present")
TIMES = _words("year date eventdate visit season survey sampling occasion time month")
BOOKKEEPING = _words("id no nr number order rep replicate block x y lat latitude lon long longitude observer")
REMARKS = _words("note notes comment comments remark remarks")
_COVARIATES = frozenset(
    _words(
        "age alt altitude area aspect block conductivity confidence constancy date day days depth distance diversity "
        "dose duration easting effort elev elevation evenness exposure freq frequency group habitat height hour "
        "humidity id lat latitude layer length lon long longitude mass moisture month no northing nr number observer "
        "oxygen ph precip precipitation rainfall rep replicate richness salinity season sex shannon simpson size "
        "slope stratum temp temperatur temperature time total treatment visit volume week weight width year zone coord"
    )
    + _SITES
    + REMARKS
)
_QUALIFIERS = frozenset(_words("air annual avg max mean min of sampling soil survey water"))
_TOTALS = frozenset(
    _words("total totals totale totaal totalt subtotal sum sums summe somme suma soma gesamt richness rowsums colsums")
)
_MEANS = ("mean", "average", "\N{GREEK SMALL LETTER SIGMA}")
_TOTAL_HINTS = ("tot", "sum", "som", "gesamt", "richness", *_MEANS)
_BESIDE_TOTALS = frozenset(
    _words(
        "abundance all col column count counts cover general grand individuals no number of overall per plot "
        "reads row sample site species sub taxa"
    )
)
UNITS = (
    "site locality hospital clinic school farm village",
    "block transect station household paddock",
    "plot subject participant patient person individual animal mouse cage tank id "
    "aquarium mesocosm microcosm enclosure exclosure chamber pen pot nest colony hive",
    "subplot quadrat quad trap core replicate rep",
)
"""Words for units of sampling, from the largest to the smallest."""
_OUTERMOST = "location field lake pond stream river wetland island reef"
PLACES = dict.fromkeys(_OUTERMOST.split(), 0) | {"area": 1, "stand": 1, "tree": 2}
"""Likewise, with their ranks, but only for labels: numbers of such a name may be measurements."""
_FILLERS = {"id", "no", "nr", "num", "number", "name", "code"}
TAXON = re.compile(r"[A-Z][a-z]{2,}[ _.](?:[a-z]{3,}|spp?\b).*|(?i:z?otu|asv|spp?|species|taxon)[ _.-]?\d+|[kd]__.*")
SITE_LABEL = re.compile(rf"(?:{'|'.join(_SITES)}|[spr])?[ _.-]?\d+", re.IGNORECASE)


def tidy(name: str) -> str:
    """Without stray spaces and invisible marks."""
    return " ".join((name if name.isascii() else unicodedata.normalize("NFC", name.translate(_INVISIBLE))).split())


def folded(name: str) -> str:
    """Equal for tidy names that differ in letter case."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFKC", name).casefold()


def all_tidy(names: list[str]) -> list[str]:
    """`tidy` for names already trimmed, quick for the usual long column that needs nothing."""
    text = "|".join(names)
    return names if text.isascii() and text.isprintable() and "  " not in text else list(map(tidy, names))


def all_folded(names: list[str]) -> list[str]:
    """`folded` for many tidy names at once."""
    return folded("\n".join(names)).split("\n") if names else []


def loose(name: str) -> str:
    """Equal for a name and what R or a spreadsheet makes of it: `Abies alba` and `Abies.alba`, `007` and `7`."""
    text = re.sub(r"^x(?=\d)|^#|(?<=\d)\.0$", "", folded(name))
    return re.sub(r"^0+(?=\d+$)", "", re.sub(r"[\s_./()-]+", "_", text).rstrip("_"))


def near_twins(labels: Sequence[str]) -> dict[str, str]:
    """Each label that differs from an earlier one only in a final stop or in what parts its words, and that one."""
    text = re.sub(r"(?<=[^\W\d])[ _.-]+(?=[^\W\d])", " ", re.sub(r"(?m)(?<=\w)[.,;]$", "", "\n".join(labels)))
    first: dict[str, str] = {}
    twins = {label: first.setdefault(form, label) for label, form in zip(labels, text.split("\n"), strict=False)}
    return {label: twin for label, twin in twins.items() if label != twin}


def find(name: str, names: Sequence[str]) -> int | None:
    """The one position that a name means: spelt exactly, or else nearly so."""
    for form in (str, folded, loose):
        wanted = form(tidy(name))
        if len(hits := [position for position, known in enumerate(names) if form(tidy(known)) == wanted]) == 1:
            return hits[0]
    return None


def distinct(names: Iterable[str]) -> list[str]:
    """The names, with ` (2)` after the second use of one, and so on."""
    result = list(names)
    taken = set(result)
    if len(taken) < len(result):
        uses: Counter[str] = Counter()
        for position, name in enumerate(result):
            uses[name] += 1
            if uses[name] > 1:
                while f"{name} ({uses[name]})" in taken:
                    uses[name] += 1
                result[position] = f"{name} ({uses[name]})"
    return result


def _bare(name: str) -> str:
    return re.sub(r"[\W_]+", "", folded(name))


def ranked(names: Sequence[str], known: Sequence[str]) -> list[int]:
    """The positions of the names that are among `known`, in its order."""
    rank = {word: position for position, word in enumerate(known)}
    hits = [(rank[bare], position) for position, bare in enumerate(map(_bare, names)) if bare in rank]
    return [position for _, position in sorted(hits)]


def site_columns(names: Sequence[str]) -> list[int]:
    return ranked(names, [word + suffix for word in _SITES for suffix in _SUFFIXES])


def species_columns(names: Sequence[str]) -> list[int]:
    return ranked(names, [word + suffix for word in _SPECIES for suffix in _SUFFIXES])


def tokens(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", folded(re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|ID)", " ", name)))


def unit_rank(name: str, numeric: bool) -> int | None:
    """The place in `UNITS` of a column that is named as a unit of sampling."""
    words = tokens(name)
    words = [word for word in words if word not in _FILLERS] or words[:1]
    ranks = {word: rank for rank, line in enumerate(UNITS) for word in line.split()} | ({} if numeric else PLACES)
    return ranks.get(words[0]) if len(words) == 1 else None


def are_totals(names: list[str]) -> list[bool]:
    text = folded("\n".join(names))
    return list(map(is_total, names)) if any(hint in text for hint in _TOTAL_HINTS) else [False] * len(names)


def is_total(name: str) -> bool:
    if folded(name) in _MEANS:
        return True
    parts = tokens(name)
    only_totals = not _TOTALS.isdisjoint(parts) and set(parts) <= _TOTALS | _BESIDE_TOTALS
    return not re.search(r"\d\W*$", name) and (only_totals or parts[-1:] in (["total"], ["subtotal"]))


def is_covariate(name: str) -> bool:
    """Whether a name is that of a usual covariate, or carries a unit."""
    if re.search(r"[%°]|[(\[](?:[cmk]?m|m[23²³]|[mk]?g|ha|m?l|min|h)[)\]]", name):
        return True
    parts = tokens(name)
    rest = [token for token in parts if token not in _COVARIATES]
    if rest and not any(len(token) > 2 or token == "ph" for token in parts if token in _COVARIATES):
        return False
    numbered = len(parts) == 1 and name[-1].isdigit()
    return len(rest) < len(parts) and not numbered and all(len(t) < 3 or t in _QUALIFIERS for t in rest)


def are_missing(labels: list[str]) -> list[bool]:
    """Blanks, and R's `NA` unless it is one of many two-letter codes."""
    if {"", "NA"}.isdisjoint(labels):
        return [False] * len(labels)
    coded = 2 * sum(len(label) == 2 and label.isupper() for label in labels) > len(labels) + 1
    return [not label or (label == "NA" and not coded) for label in labels]


def share_like(pattern: re.Pattern[str], names: Sequence[str]) -> float:
    sample = names[:: max(1, len(names) // 200)]  # 200 names are enough to tell most from few.
    return sum(pattern.fullmatch(name) is not None for name in sample) / max(1, len(sample))
