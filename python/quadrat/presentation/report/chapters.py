"""What the report says about each stage, whatever its results, and which of its files it shows."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Chapter:
    label: str
    title: str
    guide: str
    """How to read the stage's results."""
    limit: str = ""
    """What they do not show."""
    tables: dict[str, str] = field(default_factory=dict)
    """Captions by the file's stem. The first table comes before the figures."""
    figures: dict[str, str] = field(default_factory=dict)
    folded: tuple[str, ...] = ()
    """The tables that stay closed, and off the printed page, until the reader opens them."""


UNBLOCKED = {
    stage: f"The sites are not independent, but {what} treat them so, and are too confident. "
    "The community test does not."
    for stage, what in {
        "fit": "the coefficients' intervals",
        "correlation": "the pairwise correlations' tests and intervals",
        "partial": "the partial correlations' tests and intervals",
        "joint": "the joint model's intervals",
    }.items()
}
"""Cautions for an analysis with blocks or a series."""

CHAPTERS = {
    "survey": Chapter(
        "Data",
        "How the data were read",
        "Check these figures against your own records: every result below rests on them.",
        tables={
            "notes": "Everything that was interpreted, merged or left out.",
            "sites": "The model's covariates. A factor's first level is its reference.",
            "counts": "The species.",
        },
    ),
    "fit": Chapter(
        "Model",
        "The model for each species",
        "Each species has its own regression on the covariates. A coefficient is on the scale of the link: 0.7 "
        "about doubles the mean under a log link, and the odds under a logit.",
        tables={
            "species": "Each species' fit. A status other than ok marks one to read with care.",
            "coefficients": "Coefficients with 95% intervals, not adjusted for the number of species.",
        },
        figures={
            "coefficients": "The species' responses with 95% intervals, coloured where they exclude zero. "
            "An arrow marks an interval that runs off the panel. A factor's levels are compared with its first."
        },
        folded=("species", "coefficients"),
    ),
    "diagnostics": Chapter(
        "Assumptions",
        "Whether the model's assumptions hold",
        "When the model is right, its residuals are standard normal: they have a spread near 1, follow the line in "
        "the quantile plot, and show no fan or curve against the fitted values or a covariate.",
        tables={
            "families": "The chosen family and its rivals. A lower AIC is a better fit, "
            "except that a Tweedie's and a Gaussian's cannot be compared.",
            "zeros": "Zeros observed and expected.",
            "worst_species": "The species that the model fits worst.",
            "worst_sites": "The sites that the model fits worst.",
        },
        figures={
            "residuals": "Dunn-Smyth residuals, the species' variances against their means, and their zeros.",
            "covariates": "Residuals against each covariate.",
        },
        folded=("zeros", "worst_species", "worst_sites"),
    ),
    "test": Chapter(
        "Tests",
        "Does the community respond?",
        "Each term's statistic is summed over the species, and compared with its values when the sites are "
        "resampled. To name species, use the step-down p-value, which holds the chance of any false finding, or the "
        "q-value, which holds their share.",
        "A community test does not name species: a term can matter although no single species shows it, and one "
        "species can carry a whole result. A large p-value is not evidence that a term has no effect.",
        tables={
            "terms": "The community test of each term.",
            "species": "Each species and term, the smallest p-values first.",
            "pairwise": "The community test of each pair of levels.",
            "pairwise_species": "Each species and pair of levels.",
        },
        figures={"species": "The species that contribute most to each term's statistic."},
    ),
    "calibration": Chapter(
        "Calibration",
        "How the test behaves on this design",
        "Surveys like this one were simulated with known effects. With no effect, a sound test rejects about 5% of "
        "the time; with one, its rate of rejection is its power.",
        "Calibration simulates from the fitted model, so it cannot reveal a dependence that the model leaves out.",
        tables={"rates": "Rates of rejection, with 95% intervals."},
        figures={"rates": "False positives of the test and of its shortcuts, and any power curves."},
    ),
    "correlation": Chapter(
        "Pairs",
        "Pairwise correlations",
        "The correlation of two species' underlying tendencies to occur, from -1 to 1. A pair is selected when its "
        "q-value is small enough to hold the false discovery rate.",
        "Species that go together need not interact. They may share a habitat, or both depend on a third species.",
        tables={"pairs": "Pairs of species with 95% intervals: the selected first, then by strength."},
        figures={"estimates": "The strongest pairs with their intervals, and the estimates of all pairs."},
    ),
    "partial": Chapter(
        "Direct pairs",
        "Partial correlations",
        "The correlation that is left between two species once all the others are held fixed.",
        "A missing edge is not evidence of independence. Partial correlations need many sites, and rare species "
        "seldom get an edge.",
        tables={"pairs": "Pairs of species: the selected first, then by strength."},
        figures={"estimates": "The strongest partial correlations, and the estimates of all pairs."},
    ),
    "stability": Chapter(
        "Stability",
        "Stability of the partial network",
        "How far the edges, and the order of the species by centrality, would change with other sites.",
        tables={
            "centrality": "The stability of each measure of centrality.",
            "edges": "Each edge over the bootstrap resamples.",
        },
        figures={"stability": "Edges over the resamples, and centralities as sites are dropped."},
    ),
    "joint": Chapter(
        "Joint model",
        "The joint model",
        "One Bayesian model of all the species' presences. Residual correlations are what its covariates leave; "
        "environmental correlations are what they explain. Only a converged estimate is ever selected.",
        "A residual correlation may come from a covariate that the joint model was not given.",
        tables={
            "pairs": "Residual correlations with 95% credible intervals: the selected first, then by strength.",
            "coefficients": "The species' responses to the covariates.",
            "chains": "The chains.",
        },
        figures={
            "correlations": "Environmental and residual correlations.",
            "convergence": "Whether the chains agree, and how many effective draws they hold.",
        },
        folded=("coefficients", "chains"),
    ),
    "network": Chapter(
        "Networks",
        "The networks side by side",
        "An edge joins two species whose association was selected. One that appears in the pairwise network alone "
        "may be indirect, or too weak for the others to find.",
        "Distances in a drawing of a network mean nothing, and a central species is not thereby a keystone.",
        tables={
            "graphs": "Each network as a whole.",
            "comparison": "How far the networks agree.",
            "nodes": "Each species in each network.",
        },
        figures={
            "heat_maps": "All estimates below the diagonal, and the selected ones above it. Species are clustered.",
            "agreement": "One network's estimates against another's.",
        },
        folded=("comparison",),
    ),
    "ordination": Chapter(
        "Ordination",
        "Ordination",
        "Sites that lie close together have similar communities, and a species is most abundant in the direction of "
        "its arrow.",
        "An ordination describes, and tests nothing. Its axes need not match any real gradient.",
        tables={"sites": "The sites' scores.", "species": "The species' loadings."},
        figures={"biplot": "Sites and species on the latent axes."},
        folded=("sites", "species"),
    ),
    "fourth_corner": Chapter(
        "Traits",
        "Do traits explain the species' responses?",
        "Each test is made twice, by permuting the sites and by permuting the species, and the larger p-value counts.",
        "The fourth corner treats the species as independent, although relatives may share both traits and habitats.",
        tables={
            "overall": "All traits and terms at once.",
            "pairs": "Each trait and term.",
            "coefficients": "The interactions' coefficients.",
        },
        figures={"coefficients": "How each trait changes the response to each covariate."},
        folded=("coefficients",),
    ),
}
