"""The effects in plain sentences."""

from collections.abc import Mapping
from math import exp, floor, isnan, log10
from typing import TYPE_CHECKING, Any

from quadrat.base.errors import listing
from quadrat.base.results import Summary
from quadrat.presentation.words.references import CHUNG, GELMAN, SEARLE

if TYPE_CHECKING:
    from quadrat.models.effects.result import Effects

Row = Mapping[Any, Any]
NAMED = 3
"""Species in one sentence."""
LARGEST = 13.8
"""The logarithm of a million. A larger ratio is given by its logarithm."""


def _number(value: float) -> str:
    """Two digits of its distance from zero, and at least one of that from one."""
    if 100 <= abs(value) < 1e6:
        return f"{value:,.0f}"
    near = [digits for digits in range(2, 9) if abs(value - 1) < 5 * 10.0 ** (1 - digits) * (1 if value > 1 else 0.1)]
    return f"{value:.{max(near, default=1) + 1}g}"


def _step(result: "Effects", term: str) -> tuple[float, str] | None:
    """For a slope: the power of ten within its variable's standard deviation, and that variable."""
    first, *others = (result.grid.covariates[name] for name in result.term(term).columns)
    if others or first.straight is None:
        return None
    return 10.0 ** floor(log10(first.straight[1].std())), first.straight[0]


def contrast_text(result: "Effects", row: Row) -> str:
    """A slope is told for a step that suits its variable, since one unit may change nothing or everything."""
    step = _step(result, row["term"])
    return str(row["contrast"]) if step is None or step[0] == 1 else f"per {step[0]:g} of {step[1]}"


def size_text(result: "Effects", row: Row, unit: str = "", pooled: bool = True) -> str:
    """Such as "fold change 2.3, 95% interval 1.4 to 3.9"."""
    step = (_step(result, row["term"]) or (1.0,))[0]
    ends = [
        step * row[name]
        for name in (("estimate", "lower", "upper") if pooled else ("unpooled", "unpooled_lower", "unpooled_upper"))
    ]
    family = result.model.family
    name = f"difference on the {family.link} scale" if family.link != "identity" else "difference"
    if family.ratio_name and max(map(abs, ends)) < LARGEST:
        ends, name = [exp(end) for end in ends], family.ratio_name
        name = f"ratio of {name}s" if len(result.term(row["term"]).columns) > 1 else name
    estimate, lower, upper = map(_number, ends)
    return f"{name} {estimate}{unit}, 95% interval {lower} to {upper}"


def species_text(result: "Effects", rows: list[Row], sole: bool, own: bool = False) -> str:
    """The first few, each with its direction and size: its `own`, where that is finite, or else pooled. Unless there is
    a `sole` contrast, each names its."""

    def one(row: Row) -> str:
        pooled = not own or isnan(row["unpooled_lower"])
        if isnan(estimate := row["estimate" if pooled else "unpooled"]):
            return f"'{row['species']}'"
        direction = ("higher" if estimate > 0 else "lower") + ("" if sole else f" for {contrast_text(result, row)}")
        size = ("pooled " if own and pooled else "") + size_text(result, row, pooled=pooled)
        return f"'{row['species']}' ({direction}: {size})"

    rest = f", and {len(rows) - NAMED:,} more" if len(rows) > NAMED else ""
    return ", ".join(map(one, rows[:NAMED])) + rest


def _finding(result: "Effects", term: str) -> str | None:
    """Of the term's contrast that most species show."""
    family, table = result.model.family, result.community
    own = table[(table["term"] == term) & (table["within"] == "")]
    rows = result.contrasts[(result.contrasts["term"] == term) & (result.contrasts["within"] == "")].dropna(
        subset="estimate"
    )
    if rows.empty:
        return None
    own = own[own["contrast"].isin(rows["contrast"])]
    row = own.iloc[int((own["rising"] + own["falling"]).argmax())].to_dict()
    rows = rows[rows["contrast"] == row["contrast"]]
    clear = rows[(rows["lower"] > 0) | (rows["upper"] < 0)]
    largest = clear.loc[clear["estimate"].abs().sort_values(ascending=False, kind="stable").index]
    among = f" (the clearest of {len(own)} contrasts)" if len(own) > 1 else ""
    sentences = [
        f"{term}, {contrast_text(result, row)}{among}: higher for {row['rising']:,} of {len(rows):,} species and "
        f"lower for {row['falling']:,}, by pooled intervals that are not adjusted for their number."
    ]
    if not isnan(row["estimate"]):
        unit = " residual standard deviations" if family.link == "identity" else ""
        sentences.append(f"The average species: {size_text(result, row, unit)}.")
    if len(largest):
        sentences.append(f"The largest: {species_text(result, list(largest.to_dict('records')), True)}.")
    return " ".join(sentences)


def effects_summary(result: "Effects") -> Summary:
    model, contrasts = result.model, result.contrasts
    terms = list(dict.fromkeys(map(result.name_of, model.design.terms)))
    found = {term: _finding(result, term) for term in terms}
    cautions = []
    if lacking := [term for term, text in found.items() if text is None]:
        cautions.append(
            f"No effect is given for {listing(lacking)}: it has no replicates, would average over a combination of "
            "levels that the survey lacks, or has too many contrasts."
        )
    inner = [own.name for own in model.design.formula.terms if len(own.columns) > 1]
    shown = contrasts[contrasts["term"].isin(inner) & (contrasts["within"] == "")]
    if len(crossed := shown["term"][(shown["lower"] > 0) | (shown["upper"] < 0)].unique()):
        cautions.append(
            f"Some species show the interaction {listing(crossed)}, so their main effects average unlike things."
        )
    sentences = [
        "Effects are contrasts of marginal means (Searle et al. 1980), with the other factors' levels weighted "
        "equally and the other covariates at their means.",
        "Each contrast was pooled across species in a hierarchical model with Student's t effects, from normal "
        "approximations to the species' likelihoods, with weak priors on the spread (Gelman 2006; Chung et al. 2013).",
    ]
    if model.random:
        sentences.append("Effects and means are those of a typical group, whose random effects are zero.")
    if model.stated.relative:
        sentences.append("Effects compare a species with the typical one, and means are at a typical total.")
    return Summary([text for text in found.values() if text], cautions, " ".join(sentences), [SEARLE, GELMAN, CHUNG])
