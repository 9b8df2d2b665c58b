"""The fourth corner: whether species' traits explain how they respond to the environment."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from quadrat.base.arrays import Floats
from quadrat.base.errors import QuadratError, listing
from quadrat.base.inputs import aligned, checked
from quadrat.base.multiplicity import q_values
from quadrat.base.results import Plot, Result, Summary
from quadrat.config.models import Dispersion, FamilyName, FourthCornerSettings, Link, SamplingSettings
from quadrat.design.formula.matrix import Design, build_design, standardised
from quadrat.design.hypotheses import Hypothesis, term_hypotheses
from quadrat.design.pieces import Pieces, split_term
from quadrat.design.sampling import Sampling
from quadrat.families.family import Family
from quadrat.models.corner.interactions import Interactions
from quadrat.models.corner.tests import Side, Tester
from quadrat.models.corner.traits import trait_design
from quadrat.models.model import Model, model_settings, specify

MAX_COEFFICIENTS = 1000
"""Each test solves for all of them."""


@dataclass(frozen=True, repr=False, eq=False)
class FourthCorner(Result):
    pairs: pd.DataFrame
    """A test of each trait and term. With several coefficients, `estimate` is the largest and `contrast` names it."""
    coefficients: pd.DataFrame
    """Per standard deviation of a numeric trait or covariate, and against the reference level of a factor.

    A term that is part of an interaction is taken at the other variables' means and reference levels.
    """
    overall: pd.DataFrame
    """The test of all traits and terms at once."""
    family: Family
    unused: list[str]
    """Trait columns that are names, or the same for every species."""
    left_out: list[str]
    """Species that do not vary, or whose fit failed."""
    converged: bool
    sampling: Sampling
    untestable: list[str]
    """The terms with too few replicates to reach 0.05."""

    shown = ("pairs",)

    @property
    def p_value(self) -> float:
        return float(self.overall["p_value"].iloc[0])

    def summary(self) -> Summary:
        from quadrat.presentation.words.gradients import corner_summary

        return corner_summary(self)

    def plot(self) -> Plot:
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
    coordinates: Sequence[str] | None = None,
    weights: str | None = None,
    strata: str | None = None,
    relative: bool | None = None,
    permutations: ArrayLike | None = None,
    family: FamilyName = "auto",
    link: Link | None = None,
    offset: str | None = None,
    trials: int | str | pd.DataFrame | None = None,
    dispersion: Dispersion = "ml",
    seed: int = 1,
    threads: int | None = None,
) -> FourthCorner:
    """Test each column of `traits`, which is indexed by species, against each term of `formula`.

    Permuting sites alone takes any difference between species for an effect of their traits. So sites and species
    are permuted in turn, and the larger p-value counts. It cannot allow for `weights` or `strata`, and refuses them.
    """
    given = {"family": family, "link": link, "offset": offset, "dispersion": dispersion}
    placed = {"blocks": blocks, "series": series, "coordinates": coordinates}
    sampling = checked(SamplingSettings, weights=weights, strata=strata, relative=relative, **placed)
    sampling.refuse_draw("The fourth corner", "Without them, its results describe the sample and not the population.")
    settings, table = model_settings(trials, formula=formula, **given)
    model = specify(counts, sites, settings, threads, sampling, table)
    return fourth_corner_of(model, traits, checked(FourthCornerSettings, resamples=resamples), seed, permutations)


class Sides(NamedTuple):
    """The terms and the traits, each checked and with its hypotheses."""

    model: Model
    environment: Design
    hypotheses: list[Hypothesis]
    pieces: list[Pieces]
    traits: Design
    of_traits: list[Hypothesis]
    names: list[str]
    unused: list[str]


def sides_of(
    model: Model, traits: pd.DataFrame, settings: FourthCornerSettings, permutations: ArrayLike | None
) -> Sides:
    model = model.as_tested(permutations is not None)
    # Built again, so that levels and scales are those of the sites that have values.
    environment = build_design(model.formula, model.sites)
    hypotheses, used = term_hypotheses(environment, "marginal"), model.informative
    design, names, unused = trait_design(aligned(traits, model.counts.columns[used], "traits"), settings.traits)
    x, t = _basis(environment)[:, 1:], _basis(design)
    if x.shape[1] * t.shape[1] > MAX_COEFFICIENTS:
        raise QuadratError(
            f"The traits and terms make {x.shape[1] * t.shape[1]:,} coefficients, "
            f"past the limit of {MAX_COEFFICIENTS:,}. Choose fewer in `fourth_corner.traits`."
        )
    if determined := [each.term.name for each in hypotheses if not each.tested.size]:
        raise QuadratError(f"The other terms determine {listing(determined)}. Take it out of the formula.")
    of_traits = term_hypotheses(design, "marginal")
    if determined := [name for name, each in zip(names, of_traits, strict=True) if not each.tested.size]:
        raise QuadratError(f"The other traits determine {listing(determined)}. Choose fewer in `fourth_corner.traits`.")
    pieces = [
        split_term(each, model.sampling, model.responses.known, settings.resamples, permutations) for each in hypotheses
    ]
    return Sides(model, environment, hypotheses, pieces, design, of_traits, names, unused)


def fourth_corner_of(
    model: Model, traits: pd.DataFrame, settings: FourthCornerSettings, seed: int, permutations: ArrayLike | None
) -> FourthCorner:
    sides = sides_of(model, traits, settings, permutations)
    model, environment, hypotheses, pieces, design, of_traits, names, unused = sides
    used, task, x, t = model.informative, model.task("Fourth corner"), _basis(environment)[:, 1:], _basis(design)
    joint = Interactions(task, model.responses.of(used), x, t)
    everything = np.ones((t.shape[1], x.shape[1]), dtype=bool)
    plain = joint.maximise([np.zeros(everything.shape)], everything & (design.assignment < 0)[:, None], None)
    full = joint.maximise([plain.slopes], everything, None)
    resamples = settings.resamples if permutations is None else pieces[0].moves.resamples
    tester, converged = Tester(joint, plain, full, resamples, seed), [plain.converged, full.converged]

    def test(traits: Side, terms: Side, sites: list[Pieces]) -> dict[str, float]:
        found, settled = tester(traits, terms, sites)
        converged.append(settled)
        return found

    coefficients, rows = _coefficients(environment, design, names, full.slopes, model.family), []
    for (trait, name), (term, label) in product(enumerate(names), enumerate(environment.terms)):
        own = coefficients[(coefficients["trait"] == name) & (coefficients["term"] == label)]
        largest = own.iloc[int(own["estimate"].abs().argmax())]
        against = Side.of(environment, *hypotheses[term].bases), [pieces[term]]
        found = {"trait": name, "term": label, "estimate": largest["estimate"]} | test(
            Side.of(design, *of_traits[trait].bases), *against
        )
        alone = test(Side.alone(design, design.coded[trait]), *against) if len(names) > 1 else found
        contrast = f"{largest['trait_column']}:{largest['term_column']}"
        rows.append(found | {"p_alone": alone["p_value"], "contrast": contrast})
        task.report(len(rows), len(names) * len(hypotheses) + 1)
    pairs = pd.DataFrame(rows)
    pairs.insert(4, "q_value", q_values(pairs["p_value"].to_numpy()))
    pairs.insert(len(pairs.columns) - 1, "q_alone", q_values(pairs["p_alone"].to_numpy()))
    overall = test(Side.alone(design, t[:, 1:]), Side.alone(environment, x), pieces) | {"resamples": resamples}
    return FourthCorner(
        pairs,
        coefficients,
        pd.DataFrame([overall]),
        model.family,
        unused,
        list(model.counts.columns[~used]),
        all(converged),
        model.sampling,
        [name for name, own in zip(environment.terms, pieces, strict=True) if not own.testable],
    )


def _basis(design: Design) -> Floats:
    """What the model is fitted on: a constant, then uncorrelated columns of unit variance."""
    return np.asarray(design.basis * np.sqrt(len(design.basis)))


def _coefficients(
    environment: Design, traits: Design, names: list[str], slopes: Floats, family: Family
) -> pd.DataFrame:
    """The slopes on the two bases, as those of the standardised columns."""
    of_traits, of_terms = (np.linalg.lstsq(standardised(own), _basis(own))[0][1:] for own in (traits, environment))
    slopes = of_traits @ slopes @ of_terms[:, 1:].T
    # A coefficient this large is on its way to infinity: some level of a trait never meets some level of a term.
    slopes = np.where((np.abs(slopes) > 12) & (family.link != "identity"), np.copysign(np.inf, slopes), slopes)
    rows = [(names[k], column.replace("`", "")) for k, column in zip(traits.assignment, traits.columns, strict=True)]
    columns = [
        (environment.terms[k], column) for k, column in zip(environment.assignment, environment.columns, strict=True)
    ]
    labels = [(trait, term, row, column) for (trait, row), (term, column) in product(rows[1:], columns[1:])]
    return pd.DataFrame(labels, columns=["trait", "term", "trait_column", "term_column"]).assign(
        estimate=slopes.ravel()
    )
