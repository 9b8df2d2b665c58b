"""How often 95% intervals hold the truth: of mixed models, and of effects that are pooled across species.

python benchmarks/mixed_coverage.py [--surveys N] [mixed] [pooled] [held_out] [level]
"""

import argparse
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from harness import print_table
from scipy.special import expit

import quadrat


def values(family, eta, random):
    mean = np.exp(eta)
    match family:
        case "gaussian":
            return eta + random.standard_normal(eta.shape)
        case "binomial":
            return (random.random(eta.shape) < expit(eta - 1)).astype(int)
        case "poisson":
            return random.poisson(mean)
        case "negative_binomial":
            return random.poisson(random.gamma(2, mean / 2))
        case "zero_inflated":
            return random.poisson(random.gamma(3, mean)) * (random.random(eta.shape) > 0.3)
        case "gamma":
            return random.gamma(2, mean / 2)
        case "tweedie":
            return random.gamma(random.poisson(np.sqrt(mean)), np.sqrt(mean))
        case "ordinal":
            return np.digitize(eta + random.logistic(size=eta.shape), [0, 1, 2.5])
        case "ordered_beta":
            share, latent = expit(eta - 2), eta + random.logistic(size=eta.shape)
            inside = random.beta(8 * share, 8 * (1 - share)).clip(1e-12, 1 - 1e-9)
            return 100 * np.select([latent < 0, latent > 6], [0, 1], inside)


@dataclass(frozen=True)
class Plots:
    """Half of the plots are treated, and `x` varies inside them. Each species has its own two effects."""

    family: str
    plots: int
    each: int
    species: int = 24
    sd: float = 0.7
    """Of the plots' intercepts."""
    slopes: float = 0.0
    years: float = 0.0
    """The deviation of the effects of years, which cross the plots."""
    shared: float = 0.0
    """The deviation of what all species share in a plot."""
    level: tuple[float, float] = (1.0, 0.3)
    """The mean and deviation of the species' intercepts."""
    effects: tuple[float, float] = (0.4, 0.5)
    blooms: int = 0
    """The species whose effect is 3, whatever the others'."""
    formula: str = "(1 | plot)"
    blocks: str | None = None

    def draw(self, random):
        plot, year = np.divmod(np.arange(self.plots * self.each), self.each)
        x, arm = random.standard_normal(len(plot)), plot % 2
        sites = pd.DataFrame({"plot": plot, "year": year, "x": x, "arm": np.array(["a", "b"])[arm]})
        truth = random.normal(*self.effects, (2, self.species)) * [[1], [0.5]]
        truth[0, : self.blooms] = 3

        def of(groups, sd, species=self.species):
            return random.normal(0, sd, (groups.max() + 1, species))[groups]

        eta = random.normal(*self.level, self.species) + (arm[:, None] - 0.5) * truth[0] + x[:, None] * truth[1]
        eta += of(plot, self.sd) + x[:, None] * of(plot, self.slopes) + of(year, self.years) + of(plot, self.shared, 1)
        counts = pd.DataFrame(values(self.family, eta, random)).add_prefix("s")
        return counts, sites, pd.DataFrame(truth.T, counts.columns, ["arm", "x"])

    def fit(self, random):
        counts, sites, truth = self.draw(random)
        formula = " + ".join(filter(None, ["~ arm + x", self.formula]))
        return quadrat.fit(counts, sites, formula, self.family, blocks=self.blocks), truth


FAMILIES = [
    "gaussian",
    "gamma",
    "poisson",
    "negative_binomial",
    "zero_inflated",
    "binomial",
    "ordinal",
    "tweedie",
    "ordered_beta",
]
COUNTS = Plots("negative_binomial", 12, 8)
MIXED = {
    **{f"{family}, {plots} plots": Plots(family, plots, 8) for family in FAMILIES for plots in (8, 30)},
    "Counts, no variance": replace(COUNTS, sd=0),
    "Counts, a large variance": replace(COUNTS, sd=1.5),
    "Counts, random slopes": replace(COUNTS, slopes=0.4, formula="(1 + x | plot)"),
    "Counts, slopes left out": replace(COUNTS, slopes=0.4),
    "Counts, crossed years": replace(COUNTS, years=0.5, formula="(1 | plot) + (1 | year)"),
}
RARE = Plots("negative_binomial", 40, 1, 60, 0, level=(-1.5, 1.5), formula="", blocks="none")
IN_PLOTS = replace(RARE, plots=12, each=5, sd=0.7, formula="(1 | plot)", blocks=None)
POOLED = {
    "Counts": RARE,
    "Presences": replace(RARE, family="binomial", level=(-1, 1.2)),
    "Cover": replace(RARE, family="ordered_beta"),
    "Counts, no effects": replace(RARE, effects=(0, 0)),
    "Counts, strong effects": replace(RARE, effects=(1, 1.2)),
    "Counts, three blooms": replace(RARE, effects=(0, 0.1), blooms=3),
    "Counts, 10 species": replace(RARE, species=10),
    "Counts, a shared total": replace(RARE, shared=0.6),
    "Counts, random plots": IN_PLOTS,
    "Counts, plots as blocks": replace(IN_PLOTS, formula="", blocks="plot"),
    "Presences, random plots": replace(IN_PLOTS, family="binomial", level=(-1, 1.2)),
}
HELD_OUT = {
    "Biomass, 8 random plots": replace(IN_PLOTS, family="tweedie", plots=8, each=6, level=(-4, 2.5), species=35),
    "Cover, 24 random plots, shared": replace(IN_PLOTS, family="ordered_beta", plots=24, each=3, sd=0.4, shared=0.4),
    "Classes, 90 sites": replace(RARE, family="ordinal", plots=90, level=(-2.5, 1.2), effects=(-0.6, 0.3)),
    "Excess zeros, 20 sites": replace(RARE, family="zero_inflated", plots=20, species=120, effects=(0.2, 0.8)),
    "Poisson, random slopes": replace(IN_PLOTS, family="poisson", plots=16, slopes=0.3, formula="(1 + x | plot)"),
}


def covers(table, truth):
    return ((table["lower"] <= truth) & (truth <= table["upper"])).where(table["lower"].notna())


def mixed(design, surveys):
    rows = []
    for seed in range(surveys):
        model, truth = design.fit(np.random.default_rng([seed, 1]))
        table = model.coefficients.set_index("species")
        found = {term: covers(table[table["term"].str.startswith(term)], truth[term]) for term in truth}
        rows.append(pd.DataFrame(found).assign(none=found["arm"].isna()))
    rates = pd.concat(rows).astype(float).mean()
    return {"Between plots": rates["arm"], "Within plots": rates["x"], "No interval": rates["none"]}


def pooled(design, surveys):
    """A species is rare if it is at five sites or fewer. The errors are medians, where the unpooled one is finite."""
    rows, community = [], []
    for seed in range(surveys):
        model, truth = design.fit(np.random.default_rng([seed, 2]))
        result, present = quadrat.effects(model), (model.counts > 0).sum()
        for term, scale in (("arm", 1), ("x", 0.5)):
            table = result.contrasts[result.contrasts["term"] == term].set_index("species")
            errors = {name: (table[name] - truth[term]).abs() for name in ("estimate", "unpooled")}
            rows.append(
                pd.DataFrame({"covered": covers(table, truth[term]), "rare": present <= 5, **errors})[present > 0]
            )
            centre = design.effects[0] * scale + (term == "arm") * 3 * design.blooms / design.species
            community.append(covers(result.community[result.community["term"] == term], centre))
    rows = pd.concat(rows).astype(float)
    finite = rows.dropna()
    return {
        "Rare": rows["rare"].mean(),
        "Coverage, rare": rows["covered"][rows["rare"] == 1].mean(),
        "Coverage, others": rows["covered"][rows["rare"] == 0].mean(),
        "Coverage, mean": pd.concat(community).astype(float).mean(),
        "Error, pooled": finite["estimate"].median(),
        "Error, unpooled": finite["unpooled"].median(),
    }


def level(design, surveys):
    """The community test of two terms without effects."""
    models = (design.fit(np.random.default_rng([seed, 3]))[0] for seed in range(10 * surveys))
    p_values = np.array([quadrat.community_test(model, 199).terms["p_value"] for model in models])
    return dict(zip(["Between plots", "Within plots"], (p_values <= 0.05).mean(axis=0), strict=True))


NULLS = {
    f"{family}, {name}": replace(design, family=family, species=12, effects=(0, 0), level=(0, 1))
    for family in ("ordered_beta", "zero_inflated")
    for name, design in (("40 sites", RARE), ("12 plots", replace(IN_PLOTS, formula="", blocks="plot")))
}
STUDIES = {"mixed": (mixed, MIXED), "pooled": (pooled, POOLED), "held_out": (pooled, HELD_OUT), "level": (level, NULLS)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--surveys", type=int, default=60)
    parser.add_argument("--only", default="", help="the designs whose names hold this")
    parser.add_argument("studies", nargs="*", default=list(STUDIES))
    given = parser.parse_args()
    for study, designs in map(STUDIES.get, given.studies):
        print_table({"Design": name} | study(one, given.surveys) for name, one in designs.items() if given.only in name)
