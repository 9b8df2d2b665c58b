"""The fourth corner: whether species' traits explain how they respond to the environment."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from quadrat._core import glm
from quadrat.arrays import Floats
from quadrat.config.glm import Dispersion, Family, FourthCornerSettings, Link, ModelSettings
from quadrat.errors import QuadratError, listing, suggestion
from quadrat.formula.design import Design, build_design
from quadrat.glm import core
from quadrat.glm.corner_scores import Scorer, scorers
from quadrat.glm.exchange import Blocks, movement
from quadrat.glm.families import in_words
from quadrat.glm.hypotheses import Hypothesis, term_hypotheses
from quadrat.glm.interactions import Interactions
from quadrat.glm.model import Model, specify
from quadrat.glm.wording import BENJAMINI, LEVEL, p_text
from quadrat.inputs import aligned, checked
from quadrat.multiplicity import q_values
from quadrat.results import Result, Summary
from quadrat.runtime import Task

if TYPE_CHECKING:
    from quadrat.figures.style import Picture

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

    shown = ("pairs",)

    @property
    def p_value(self) -> float:
        return float(self.overall["p_value"].iloc[0])

    def summary(self) -> Summary:
        found = self.pairs[self.pairs["q_value"] <= LEVEL].sort_values("p_value", kind="stable")
        named = "; ".join(
            f"{trait} with {term}" for trait, term in zip(found["trait"][:5], found["term"], strict=False)
        )
        findings = [
            f"{'Traits help to' if self.p_value <= LEVEL else 'No clear evidence that traits'} explain how "
            f"species respond to the environment ({p_text(self.p_value)}).",
            f"{len(found)} of {len(self.pairs)} pairs of trait and term are clear after "
            f"adjustment{f': {named}' * bool(named)}.",
        ]
        cautions = [f"Not used as traits, being names or constants: {listing(self.unused)}."] if self.unused else []
        resamples = int(self.overall["resamples"].iloc[0])
        if found.empty and self.pairs["p_value"].min() <= 2 / (1 + resamples):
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
        from quadrat.figures.fourth_corner import heat_map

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
    by_term, used, task = term_hypotheses(model.design, "marginal"), model.informative, model.task("Fourth corner")
    trait_design, names, unused = _trait_design(aligned(traits, model.counts.columns[used], "traits"), settings.traits)
    x, t = _standardised(model.design)[:, 1:], _standardised(trait_design)
    if x.shape[1] * t.shape[1] > MAX_COEFFICIENTS:
        raise QuadratError(
            f"The traits and terms make {x.shape[1] * t.shape[1]:,} coefficients, "
            f"past the limit of {MAX_COEFFICIENTS:,}. Choose fewer in `fourth_corner.traits`."
        )
    joint = Interactions(task, model.survey._replace(values=model.survey.values[used]), x, t)
    everything = np.ones((t.shape[1], x.shape[1]), dtype=bool)
    plain = joint.maximise(np.zeros(everything.shape), everything & (trait_design.assignment < 0)[:, None], None)
    full = joint.maximise(plain.slopes, everything, None)

    def test(trait: int | None, term: int | None) -> dict[str, float]:
        """None stands for all of them."""
        rows = trait_design.assignment >= 0 if trait is None else trait_design.assignment == trait
        chosen = range(len(by_term)) if term is None else [term]
        of_term = model.design.assignment[1:]
        columns = np.isin(of_term, chosen)
        # As in the community test, a term is tested without the terms that contain it.
        containing = [
            k for k, other in enumerate(by_term) if any(by_term[own].term.key <= other.term.key for own in chosen)
        ]
        left_out = np.isin(of_term, containing)
        nuisance = ~np.outer(rows, left_out)
        null = plain if trait is None else joint.maximise(full.slopes, nuisance, plain.fits.shapes)
        others = np.column_stack([np.ones(len(x)), x[:, ~left_out]])
        hypotheses = [replace(by_term[k], null=others, tested=x[:, of_term == k]) for k in chosen]
        by_site, by_species = scorers(joint, null, nuisance.ravel(), rows, columns)
        site_tests = [_permuting(each, movement(each, model.sites, blocks, series).exchange) for each in hypotheses]
        free = core.Exchange(np.arange(len(t)), np.zeros(len(t), dtype=np.int64))
        species_test = _permuting(replace(by_term[0], null=t[:, ~rows], tested=t[:, rows]), free)
        statistic = float(by_species(t[None][..., rows])[0])
        p_sites = _p_value(task, by_site, site_tests, core.key(seed, "corner sites"), settings.resamples)
        p_species = _p_value(task, by_species, [species_test], core.key(seed, "corner species"), settings.resamples)
        return {
            "p_value": max(p_sites, p_species),
            "p_sites": p_sites,
            "p_species": p_species,
            "statistic": statistic,
            "df": int(rows.sum() * columns.sum()),
        }

    # A coefficient this large is on its way to infinity: some level of a trait never meets some level of a term.
    slopes = np.where(
        (np.abs(full.slopes) > 12) & (model.family != "gaussian"), np.copysign(np.inf, full.slopes), full.slopes
    )
    coefficients = pd.DataFrame(
        [
            (
                names[a],
                model.design.terms[b],
                trait_column.replace(f"`{names[a]}`", names[a]),
                column,
                slopes[row + 1, place],
            )
            for row, (a, trait_column) in enumerate(
                zip(trait_design.assignment[1:], trait_design.columns[1:], strict=True)
            )
            for place, (b, column) in enumerate(zip(model.design.assignment[1:], model.design.columns[1:], strict=True))
        ],
        columns=["trait", "term", "trait_column", "term_column", "estimate"],
    )
    rows = []
    for done, ((a, name), (b, term)) in enumerate(product(enumerate(names), enumerate(model.design.terms))):
        own = coefficients[(coefficients["trait"] == name) & (coefficients["term"] == term)]
        largest = own.iloc[int(own["estimate"].abs().argmax())]
        contrast = f"{largest['trait_column']}:{largest['term_column']}"
        rows.append({"trait": name, "term": term, "estimate": largest["estimate"], **test(a, b), "contrast": contrast})
        task.report(done + 1, len(names) * len(by_term) + 1)
    pairs = pd.DataFrame(rows)
    pairs.insert(4, "q_value", q_values(pairs["p_value"].to_numpy()))
    return FourthCorner(
        pairs, coefficients, pd.DataFrame([test(None, None) | {"resamples": settings.resamples}]), model.family, unused
    )


def _trait_design(traits: pd.DataFrame, chosen: list[str] | None) -> tuple[Design, list[str], list[str]]:
    """The design, the traits in it, and the columns that are no traits."""
    traits = traits.rename(columns=lambda name: str(name).replace("`", "'"))
    for name in (name for name in chosen or [] if name not in traits.columns):
        raise QuadratError(f"The trait table has no column '{name}'. {suggestion(name, traits.columns)}")
    most = {
        name: len(traits) if column.dtype.kind in "iuf" else max(len(traits) // 2, 2) for name, column in traits.items()
    }
    names = chosen or [name for name in traits.columns if 1 < traits[name].nunique() <= most[name]]
    if not names:
        raise QuadratError("The fourth corner needs a table of `traits` with a column that differs between species.")
    for name in (name for name in names if traits[name].hasnans):
        missing = listing(traits.index[traits[name].isna()])
        raise QuadratError(
            f"The trait '{name}' has no value for {missing}. Fill it in, or choose others in `fourth_corner.traits`."
        )
    try:
        design = build_design(" + ".join(f"`{name}`" for name in names), traits)
    except QuadratError as error:
        cause = str(error).replace("site", "species").replace("speciess", "species").split(". ")[0]
        raise QuadratError(
            f"The traits cannot all be used. {cause}. Choose among them in `fourth_corner.traits`."
        ) from None
    return design, names, [] if chosen else [name for name in traits.columns if name not in names]


def _standardised(design: Design) -> Floats:
    """Centred columns after the intercept, of unit variance unless they are a factor's dummies."""
    matrix = design.matrix.copy()
    for column, name in zip(matrix.T[1:], design.columns[1:], strict=True):
        dummy = name.endswith("]") and np.isin(column, (0, 1)).all()
        column[:] = (column - column.mean()) / (1 if dummy else column.std(ddof=1))
    return matrix


def _permuting(hypothesis: Hypothesis, exchange: core.Exchange) -> core.Test:
    return core.Test(hypothesis.null, hypothesis.tested, exchange, "permutation", "score")


def _p_value(task: Task, scorer: Scorer, tests: list[core.Test], key: tuple[int, int], resamples: int) -> float:
    """Tests with the same exchange get the same permutations, and so move together."""

    def statistics(moving: list[core.Test], start: int, stop: int) -> Floats:
        parts = [
            glm.permuted(task, test, key, (start, stop)).reshape(stop - start, len(test.null), -1) for test in moving
        ]
        return scorer(np.concatenate(parts, axis=2))

    still = [
        test._replace(exchange=test.exchange._replace(listed=np.arange(len(test.exchange.stratum))[None]))
        for test in tests
    ]
    target = statistics(still, 0, 1)[0] * (1 - 1e-7) - 1e-9
    width = sum(test.tested.shape[1] for test in tests)
    items = max(len(scorer.score), len(scorer.intercepts[1]) if scorer.intercepts else 0, scorer.shared[0].size)
    step = min(max(2_000_000 // (items * width**2), 8), 1024)
    reached = sum(
        int((statistics(tests, start, min(start + step, resamples)) >= target).sum())
        for start in range(0, resamples, step)
    )
    return (1 + reached) / (1 + resamples)
