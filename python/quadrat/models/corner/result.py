"""The fourth corner: whether species' traits explain how they respond to the environment."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from quadrat.base.arrays import Floats
from quadrat.base.errors import QuadratError, listing
from quadrat.base.inputs import aligned, checked
from quadrat.base.multiplicity import q_values
from quadrat.base.results import Result, Summary
from quadrat.config.models import Dispersion, Family, FourthCornerSettings, Link, ModelSettings
from quadrat.design.exchange import Blocks, movement
from quadrat.design.formula.matrix import Design
from quadrat.design.hypotheses import term_hypotheses
from quadrat.families.choice import in_words
from quadrat.models.corner.interactions import Interactions
from quadrat.models.corner.tests import Tester
from quadrat.models.corner.traits import trait_design
from quadrat.models.model import Model, specify
from quadrat.presentation.words.models import BENJAMINI, LEVEL, p_text

if TYPE_CHECKING:
    from quadrat.presentation.figures.style import Picture

MAX_COEFFICIENTS = 1000
_BRAAK = (
    "ter Braak CJF, Peres-Neto P, Dray S (2017). A critical issue in model-based inference for studying "
    "trait-based community assembly and a solution. PeerJ 5, e2885."
)


@dataclass(frozen=True, repr=False, eq=False)
class FourthCorner(Result):
    pairs: pd.DataFrame
    """A test of each trait and term. With several coefficients, `estimate` is the largest and `contrast` names it."""
    coefficients: pd.DataFrame
    """Per standard deviation of a numeric trait or covariate, and against the reference level of a factor."""
    overall: pd.DataFrame
    """The test of all traits and terms at once."""
    family: str
    unused: list[str]
    """Trait columns that are names, or the same for every species."""
    left_out: list[str]
    """Species that do not vary, or whose fit failed."""

    shown = ("pairs",)

    @property
    def p_value(self) -> float:
        return float(self.overall["p_value"].iloc[0])

    def summary(self) -> Summary:
        def clear(column: str) -> str:
            found = self.pairs[self.pairs[column] <= LEVEL].sort_values(column, kind="stable")
            named = listing(f"{trait} with {term}" for trait, term in zip(found["trait"], found["term"], strict=True))
            return f"{len(found)} of {len(self.pairs)}" + f" ({named})" * bool(named)

        verdict = "Traits help to" if self.p_value <= LEVEL else "No clear evidence that traits"
        alone = f"; with each trait on its own, {clear('q_alone')}" * (self.pairs["trait"].nunique() > 1)
        findings = [
            f"{verdict} explain how species respond to the environment ({p_text(self.p_value)}). Clear pairs of trait "
            f"and term: {clear('q_value')}{' once the other traits are allowed for' * bool(alone)}{alone}."
        ]
        cautions = [f"Not used as traits, being names or constants: {listing(self.unused)}."] if self.unused else []
        if self.left_out:
            cautions.append(f"Left out, as they do not vary or could not be fitted: {listing(self.left_out)}.")
        resamples = int(self.overall["resamples"].iloc[0])
        if self.pairs["q_value"].min() > LEVEL and self.pairs["p_value"].min() <= 2 / (1 + resamples):
            cautions.append(
                "A pair has about the smallest p-value that these resamples allow. "
                "More `resamples` might make it clear."
            )
        methods = (
            f"Trait-by-environment interactions were fitted in one {in_words(self.family)} model, "
            "with an intercept for "
            "each species. Each was tested after all others that do not contain it, by its score statistic, "
            f"with {resamples:,} permutations of "
            "the sites and as many of the species, taking the larger p-value (ter Braak et al. 2017), "
            "and then adjusted "
            "for the false discovery rate (Benjamini and Hochberg 1995)."
        )
        return Summary(findings, cautions, methods, [_BRAAK, BENJAMINI])

    def plot(self) -> "Picture":
        """A heat map of the coefficients."""
        from quadrat.presentation.figures.fourth_corner import heat_map

        return heat_map(self.coefficients, self.pairs)


def fourth_corner(
    counts: pd.DataFrame,
    sites: pd.DataFrame,
    traits: pd.DataFrame,
    formula: str,
    *,
    resamples: int = 999,
    blocks: str | Sequence[str] | None = None,
    series: str | None = None,
    family: Family = "auto",
    link: Link | None = None,
    offset: str | None = None,
    trials: int | str | None = None,
    dispersion: Dispersion = "ml",
    seed: int = 1,
    threads: int | None = None,
) -> FourthCorner:
    """Test each column of `traits`, which is indexed by species, against each term of `formula`.

    Permuting sites alone takes any difference between species for an effect of their traits. So sites and species
    are permuted in turn, and the larger p-value counts.
    """
    given = {"family": family, "link": link, "offset": offset, "trials": trials, "dispersion": dispersion}
    model = specify(counts, sites, checked(ModelSettings, formula=formula, **given), threads)
    return fourth_corner_of(model, traits, checked(FourthCornerSettings, resamples=resamples), blocks, series, seed)


def fourth_corner_of(
    model: Model, traits: pd.DataFrame, settings: FourthCornerSettings, blocks: Blocks, series: str | None, seed: int
) -> FourthCorner:
    hypotheses, used, task = term_hypotheses(model.design, "marginal"), model.informative, model.task("Fourth corner")
    design, names, unused = trait_design(aligned(traits, model.counts.columns[used], "traits"), settings.traits)
    x, t = _standardised(model.design)[:, 1:], _standardised(design)
    if x.shape[1] * t.shape[1] > MAX_COEFFICIENTS:
        raise QuadratError(
            f"The traits and terms make {x.shape[1] * t.shape[1]:,} coefficients, "
            f"past the limit of {MAX_COEFFICIENTS:,}. Choose fewer in `fourth_corner.traits`."
        )
    joint = Interactions(task, model.survey._replace(values=model.survey.values[used]), x, t)
    everything = np.ones((t.shape[1], x.shape[1]), dtype=bool)
    plain = joint.maximise(np.zeros(everything.shape), everything & (design.assignment < 0)[:, None], None)
    full = joint.maximise(plain.slopes, everything, None)
    exchanges = [movement(hypothesis, model.sites, blocks, series).exchange for hypothesis in hypotheses]
    test = Tester(joint, model.design, exchanges, plain, full, settings.resamples, seed)
    coefficients, rows = _coefficients(model, design, names, full.slopes), []
    for (trait, name), (term, label) in product(enumerate(names), enumerate(model.design.terms)):
        own = coefficients[(coefficients["trait"] == name) & (coefficients["term"] == label)]
        largest = own.iloc[int(own["estimate"].abs().argmax())]
        found = {"trait": name, "term": label, "estimate": largest["estimate"]} | test(
            design.assignment == trait, [term]
        )
        found["p_alone"] = (
            test(design.assignment == trait, [term], alone=True)["p_value"] if len(names) > 1 else found["p_value"]
        )
        rows.append(found | {"contrast": f"{largest['trait_column']}:{largest['term_column']}"})
        task.report(len(rows), len(names) * len(hypotheses) + 1)
    pairs = pd.DataFrame(rows)
    pairs.insert(4, "q_value", q_values(pairs["p_value"].to_numpy()))
    pairs.insert(len(pairs.columns) - 1, "q_alone", q_values(pairs["p_alone"].to_numpy()))
    overall = test(design.assignment >= 0, list(range(len(hypotheses)))) | {"resamples": settings.resamples}
    return FourthCorner(
        pairs, coefficients, pd.DataFrame([overall]), model.family, unused, list(model.counts.columns[~used])
    )


def _coefficients(model: Model, traits: Design, names: list[str], slopes: Floats) -> pd.DataFrame:
    # A coefficient this large is on its way to infinity: some level of a trait never meets some level of a term.
    slopes = np.where((np.abs(slopes) > 12) & (model.family != "gaussian"), np.copysign(np.inf, slopes), slopes)
    rows = [(names[k], column.replace("`", "")) for k, column in zip(traits.assignment, traits.columns, strict=True)]
    columns = [
        (model.design.terms[k], column) for k, column in zip(model.design.assignment, model.design.columns, strict=True)
    ]
    labels = [(trait, term, row, column) for (trait, row), (term, column) in product(rows[1:], columns[1:])]
    return pd.DataFrame(labels, columns=["trait", "term", "trait_column", "term_column"]).assign(
        estimate=slopes[1:].ravel()
    )


def _standardised(design: Design) -> Floats:
    """Centred columns after the intercept, of unit variance unless they are a factor's dummies."""
    matrix = design.matrix.copy()
    for column, name in zip(matrix.T[1:], design.columns[1:], strict=True):
        dummy = name.endswith("]") and np.isin(column, (0, 1)).all()
        column[:] = (column - column.mean()) / (1 if dummy else column.std(ddof=1))
    return matrix
