"""One declaration for each stage, in the order of the report. Each comes after those that it needs.

This is read whenever the Snakefile is, so it imports neither the library nor the stages' own modules.
"""

from typing import TYPE_CHECKING

from quadrat.design.formula.syntax import parse_formula
from quadrat.presentation.report.chapters import Chapter
from quadrat.stages.cost import Cost, Problem
from quadrat.stages.declaration import Stage

if TYPE_CHECKING:
    from quadrat.config.analysis import Analysis


def _lacks_a_term(analysis: "Analysis") -> str | None:
    terms = parse_formula(analysis.model.formula).terms
    return None if terms else "a covariate to test, as in `model: {formula: ~ treatment}`"


def _lacks_traits_or_a_term(analysis: "Analysis") -> str | None:
    # Traits that are given for the networks' communities do not ask for a stage that would be refused.
    if analysis.sampling.drawn and analysis.network.communities and "fourth_corner" not in analysis.model_fields_set:
        return "neither `weights` nor `strata`"
    return _lacks_a_term(analysis) if analysis.traits else "a table of traits, as in `traits: traits.csv`"


def _copula_model(analysis: "Analysis") -> list[str]:
    return ["fit"] if analysis.correlation.measure == "copula" else []


def _resample(problem: Problem) -> float:
    """The PIT-trap refits every species. A moved term needs only a few sums over the cells."""
    return problem.refit if problem.analysis.test.scheme == "pit_trap" else problem.refit / 10


def _test_cost(problem: Problem) -> Cost:
    each = 60 * problem.refit * problem.mixing + _resample(problem) * problem.analysis.test.resamples
    return Cost(problem.terms * each, 200 * problem.cells)


def _calibration_cost(problem: Problem) -> Cost:
    own = problem.analysis.calibration
    scenarios = problem.terms * (1 + len(own.effects)) * (1 + len(own.sites))
    return Cost(
        scenarios * own.surveys * (20 * problem.refit + _resample(problem) * own.resamples), 200 * problem.cells
    )


def _joint_cost(problem: Problem) -> Cost:
    own, species = problem.analysis.joint, problem.species
    draw = 1.5e-9 * (problem.cells * (species + 40) + 4 * species**3)
    chain = 50 * problem.cells + min(32_000 * problem.pairs, 1e9)
    return Cost(own.chains * own.max_draws * draw, own.chains * chain + 2000 * problem.pairs)


_CORRELATING = ("correlation", "sampling", "model.offset")
_ANALYSING = [
    Stage(
        "survey",
        settings=("survey", "sites", "traits"),
        facts=("tables", "columns"),
        tables={
            "notes": "Everything that was interpreted, merged or left out.",
            "sites": "The model's covariates. A factor's first level is its reference.",
            "counts": "The species.",
            "species": "Each species' name in the survey's file, and its taxonomy or label.",
        },
        files=(
            "work/counts.parquet",
            "work/traits.parquet",
            "work/species.parquet",
            "work/permutations.parquet",
            "work/trials.parquet",
        ),
        chapter=Chapter(
            "Data",
            "How the data were read",
            "Check these figures against your own records: every result below rests on them.",
            topic="models",
        ),
        closing=None,
        headline=True,
    ),
    Stage(
        "fit",
        settings=("sampling", "model"),
        guard="model.formula",
        skipped_with="models",
        cost=lambda problem: Cost(20 * problem.refit * problem.mixing, 100 * problem.cells),
        tables={
            "species": "Each species' fit. A status other than ok marks one to read with care.",
            "coefficients": "Coefficients with 95% intervals, not adjusted for the number of species.",
            "variances": "The standard deviations of the random effects. Zero is an ordinary result.",
        },
        figures={
            "coefficients": "The species' responses with 95% intervals, coloured where they exclude zero. An arrow "
            "marks an interval that runs off the panel. A factor's levels are compared with its first."
        },
        drawn_apart=True,
        kept=("coefficients",),
        files=("work/model.npz",),
        chapter=Chapter(
            "Model",
            "The model for each species",
            "Each species has its own regression on the covariates. A coefficient is on the scale of the link: 0.7 "
            "about doubles the mean under a log link, and the odds under a logit.",
            topic="models",
            folded=("species", "coefficients", "variances"),
        ),
    ),
    Stage(
        "diagnostics",
        facts=("seed",),
        skipped_with="models",
        needs=lambda _: ["fit"],
        cost=lambda problem: Cost((100 + 40 * problem.mixing) * problem.refit, 400 * problem.cells),
        tables={
            "families": "The chosen family and its rivals. A lower AIC is a better fit, except that a Tweedie's and a "
            "Gaussian's cannot be compared. With sampling weights there is no AIC.",
            "zeros": "Zeros observed and expected.",
            "worst_species": "The species that the model fits worst.",
            "worst_sites": "The sites that the model fits worst.",
            "correlogram": "The residuals' correlation between pairs of sites, and its range for independent sites.",
            "residuals": None,
            "envelope": None,
        },
        figures={
            "residuals": "Dunn-Smyth residuals, the species' variances against their means, and their zeros.",
            "covariates": "Residuals against each covariate.",
            "correlogram": "How alike the residuals of two sites are. Red points lie outside the band that independent "
            "sites would give.",
        },
        chapter=Chapter(
            "Assumptions",
            "Whether the model's assumptions hold",
            "When the model is right, its residuals are standard normal: they have a spread near 1, follow the line in "
            "the quantile plot, and show no fan or curve against the fitted values or a covariate.",
            topic="models",
            folded=("zeros", "worst_species", "worst_sites", "correlogram"),
        ),
    ),
    Stage(
        "test",
        settings=("sampling", "model", "test"),
        facts=("seed",),
        guard="model.formula",
        skipped_with="models",
        lacks=_lacks_a_term,
        cost=_test_cost,
        tables={
            "terms": "The community test of each term.",
            "changes": "Whether each term changes the total, the composition, or how patchy the species are.",
            "species": "Each species and term, the smallest p-values first.",
            "pairwise": "The community test of each pair of levels.",
            "pairwise_species": "Each species and pair of levels.",
        },
        figures={"species": "The species that contribute most to each term's statistic."},
        drawn_apart=True,
        kept=("terms", "species"),
        chapter=Chapter(
            "Tests",
            "Does the community respond?",
            "Each term's evidence is summed over the species, and compared with its values when the term's replicates "
            "are resampled. To name species, use the step-down p-value, which holds the chance of any false finding, "
            "or the q-value, which holds their share.",
            "A community test does not name species: a term can matter although no single species shows it, and one "
            "species can carry a whole result. A large p-value is not evidence that a term has no effect.",
            topic="models",
        ),
        closing=None,
        headline=True,
    ),
    Stage(
        "effects",
        skipped_with="models",
        lacks=_lacks_a_term,
        needs=lambda _: ["fit"],
        cost=lambda problem: Cost(
            60 * problem.refit * problem.mixing, 200 * problem.cells + 30_000 * problem.species * problem.terms
        ),
        tables={
            "community": "The mean of the species' effects, their spread, and how many clearly rise or fall.",
            "contrasts": "Each species' effects with 95% intervals: pooled, as a ratio, and from its own data alone.",
            "means": "Marginal means with 95% intervals, on the data's scale.",
            "curves": None,
        },
        figures={
            "data": "The species with the clearest effects: their values, and their fitted means with 95% intervals. "
            "The other covariates are averaged over in the means, and not in the values.",
            "contrasts": "Pooled effects, coloured where they exclude zero. The band is the community's mean.",
        },
        chapter=Chapter(
            "Effects",
            "How large are the effects?",
            "An effect is averaged over the other terms. Each species borrows from the others as far as their effects "
            "are alike, so a rare species' effect lies near the community's mean.",
            "A rare species' pooled interval can exclude zero on the strength of the others alone. To name species "
            "by their own evidence, use the test.",
            topic="models",
            folded=("contrasts", "means"),
        ),
        closing=0,
    ),
    Stage(
        "calibration",
        settings=(
            *("sampling", "model", "calibration", "test.terms", "test.scheme", "test.statistic"),
            *("test.blocks", "test.series", "test.permutations", "test.composition"),
        ),
        facts=("seed",),
        guard="model.formula",
        lacks=_lacks_a_term,
        unweighted="calibration",
        cost=_calibration_cost,
        tables={"rates": "Rates of rejection, with 95% intervals."},
        figures={"rates": "False positives of the test and of its shortcuts, and any power curves."},
        chapter=Chapter(
            "Calibration",
            "How the test behaves on this design",
            "Surveys like this one were simulated with known effects. With no effect, a sound test rejects about 5% of "
            "the time; with one, its rate of rejection is its power.",
            "Calibration simulates the dependence that the residuals show in blocks, space and time. It cannot "
            "reveal one that no column of the site table describes.",
            topic="models",
        ),
    ),
    Stage(
        "correlation",
        settings=_CORRELATING,
        guard="correlation.formula",
        skipped_with="networks",
        paired=True,
        needs=_copula_model,
        cost=lambda problem: problem.correlation,
        tables={
            "pairs": "Pairs of species with 95% intervals: the selected first, then by strength.",
            "species": "Each species' prevalence.",
            "matrix": None,
        },
        figures={"estimates": "The strongest pairs with their intervals, and the estimates of all pairs."},
        kept=("pairs", "species"),
        files=("work/correlation.npz",),
        chapter=Chapter(
            "Pairs",
            "Pairwise correlations",
            "The correlation of two species' underlying tendencies to occur, from -1 to 1. A pair is selected when its "
            "q-value is small enough to hold the false discovery rate.",
            "Species that go together need not interact. They may share a habitat, or both depend on a third species.",
            topic="correlations",
            folded=("species",),
        ),
    ),
    Stage(
        "partial",
        settings=("partial",),
        skipped_with="networks",
        paired=True,
        needs=lambda _: ["correlation"],
        cost=lambda problem: Cost(problem.inversion, 16 * problem.cells + 2000 * problem.pairs),
        tables={
            "pairs": "Pairs of species: the selected first, then by strength.",
            "species": "The share of each species' variance that its neighbours explain, and any loadings.",
            "matrix": None,
            "path": None,
        },
        figures={"estimates": "The strongest partial correlations, and the estimates of all pairs."},
        kept=("pairs", "species"),
        chapter=Chapter(
            "Direct pairs",
            "Partial correlations",
            "The correlation that is left between two species once all the others, and any gradient that most of "
            "them share, are held fixed.",
            "A missing edge is not evidence of independence. Partial correlations need many sites, and rare species "
            "seldom get an edge.",
            topic="correlations",
            folded=("species",),
        ),
    ),
    Stage(
        "stability",
        settings=(*_CORRELATING, "partial", "stability"),
        guard="correlation.formula",
        facts=("seed",),
        paired=True,
        needs=lambda _: ["partial"],
        cost=lambda problem: Cost(
            2 * problem.analysis.stability.resamples * (problem.correlation.seconds + problem.inversion),
            50 * problem.cells + 20_000 * problem.pairs,
        ),
        tables={
            "centrality": "The stability of each measure of centrality.",
            "edges": "Each edge over the bootstrap resamples.",
            "dropping": None,
            "edge_differences": None,
            "centrality_differences": None,
        },
        figures={"stability": "Edges over the resamples, and centralities as sites are dropped."},
        chapter=Chapter(
            "Stability",
            "Stability of the partial network",
            "How far the edges, and the order of the species by centrality, would change with other sites.",
            topic="correlations",
        ),
    ),
    Stage(
        "groups",
        settings=(*_CORRELATING, "groups"),
        facts=("seed",),
        guard="correlation.formula",
        lacks=lambda analysis: None if analysis.groups.by else "a column of groups, as in `groups: {by: sex}`",
        paired=True,
        needs=_copula_model,
        cost=lambda problem: Cost(
            3 * problem.correlation.seconds
            + 2e-7 * problem.pairs * problem.analysis.groups.resamples
            + 1e-5 * problem.species**3,
            problem.correlation.memory + 50_000 * problem.pairs,
        ),
        tables={
            "overall": "The tests of the whole network's structure and strength.",
            "pairs": "Each pair of species: the second group's partial correlation less the first's.",
            "centralities": "Each species' centralities in each two groups.",
            "contrasts": None,
        },
        figures={"differences": "The pairs that differ, and the largest differences with their intervals."},
        files=("groups/difference.graphml",),
        chapter=Chapter(
            "Groups",
            "Do the groups' networks differ?",
            "Each group keeps its own size and prevalences, so only a difference in the partial correlations counts.",
            "An edge that is selected in one group and not in another need not differ. A large p-value is not "
            "evidence that the networks are the same.",
            topic="correlations",
            folded=("centralities",),
        ),
        headline=True,
    ),
    Stage(
        "joint",
        settings=("joint",),
        facts=("seed",),
        unweighted="joint",
        paired=True,
        cost=_joint_cost,
        tables={
            "pairs": "Residual correlations with 95% credible intervals: the selected first, then by strength.",
            "coefficients": "The species' responses to the covariates.",
            "chains": "The chains.",
            "matrix": None,
            "partial": None,
            "environmental": None,
        },
        figures={
            "correlations": "Environmental and residual correlations.",
            "convergence": "Whether the chains agree, and how many effective draws they hold.",
        },
        kept=("pairs",),
        chapter=Chapter(
            "Joint model",
            "The joint model",
            "One Bayesian model of all the species' presences. Residual correlations are what its covariates leave; "
            "environmental correlations are what they explain. Only a converged estimate is ever selected.",
            "A residual correlation may come from a covariate that the joint model was not given.",
            folded=("coefficients", "chains"),
            unblocked="the joint model's intervals",
        ),
    ),
    Stage(
        "network",
        settings=("network",),
        facts=("stages",),
        skipped_with="networks",
        paired=True,
        needs=lambda _: ["correlation", "partial"],
        gathers=("correlation", "partial", "joint"),
        cost=lambda problem: Cost(1e-8 * problem.species**3, 16 * problem.cells + 5000 * problem.pairs),
        tables={
            "graphs": "Each network as a whole.",
            "comparison": "How far the networks agree.",
            "nodes": "Each species in each network.",
        },
        figures={
            "networks": None,
            "heat_maps": "All estimates below the diagonal, and the selected ones above it. Species are clustered.",
            "agreement": "One network's estimates against another's.",
        },
        file_for_each="network/{}.graphml",
        chapter=Chapter(
            "Networks",
            "The networks side by side",
            "An edge joins two species whose association was selected. One that appears in the pairwise network alone "
            "may be indirect, or too weak for the others to find.",
            "Distances in a drawing of a network mean nothing, and a central species is not thereby a keystone.",
            folded=("comparison",),
            draws_networks=True,
        ),
        closing=0,
        headline=True,
    ),
    Stage(
        "ordination",
        settings=("model", "ordination"),
        facts=("seed",),
        unweighted="ordination",
        paired=True,
        cost=lambda problem: Cost(1e-4 * problem.cells * problem.analysis.ordination.axes, 500 * problem.cells),
        tables={"sites": "The sites' scores.", "species": "The species' loadings."},
        figures={"biplot": "Sites and species on the latent axes."},
        chapter=Chapter(
            "Ordination",
            "Ordination",
            "Sites that lie close together have similar communities, and a species is most abundant in the direction "
            "of its arrow.",
            "An ordination describes, and tests nothing. Its axes need not match any real gradient.",
            folded=("sites", "species"),
        ),
    ),
    Stage(
        "fourth_corner",
        settings=("sampling", "model", "fourth_corner", "test.blocks", "test.series", "test.permutations"),
        facts=("seed",),
        guard="model.formula",
        lacks=_lacks_traits_or_a_term,
        unweighted="traits",
        paired=True,
        cost=lambda problem: Cost(10 * problem.refit * problem.analysis.fourth_corner.resamples, 300 * problem.cells),
        tables={
            "overall": "All traits and terms at once.",
            "pairs": "Each trait and term.",
            "coefficients": "The interactions' coefficients.",
        },
        figures={"coefficients": "How each trait changes the response to each covariate."},
        chapter=Chapter(
            "Traits",
            "Do traits explain the species' responses?",
            "Each test is made twice, by resampling the replicates and by permuting the species, and the larger "
            "p-value counts.",
            "The fourth corner treats the species as independent, although relatives may share both traits and "
            "habitats.",
            folded=("coefficients",),
        ),
    ),
]
_REPORT = Stage(
    "report",
    facts=("page", "stages", "seed"),
    gathers=tuple(stage.name for stage in _ANALYSING),
    files=("report.html",),
)
STAGES = {stage.name: stage for stage in (*_ANALYSING, _REPORT)}
HANDED_SITES = [stage for stage in _ANALYSING if stage.columns]
"""The stages for which `survey` also stores a slice of the site table."""
