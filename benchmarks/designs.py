"""Simulated surveys in which the last term of the formula has no effect, unless it is given one."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit

from quadrat.design.formula.matrix import build_design


def draw(family, eta, random):
    """Values with this linear predictor. The negative binomial has theta 2, and the Tweedie power 1.5."""
    mean = np.exp(eta.clip(max=7))
    return {
        "negative_binomial": lambda: random.poisson(random.gamma(2, mean / 2)),
        "poisson": lambda: random.poisson(mean),
        "binomial": lambda: random.binomial(1, expit(eta)),
        "ordinal": lambda: np.digitize(eta + random.logistic(size=eta.shape), [0, 1, 2, 3, 4]),
        "tweedie": lambda: random.gamma(random.poisson(np.sqrt(mean)), np.sqrt(mean)),
        "gamma": lambda: random.gamma(2, mean / 2),
        "gaussian": lambda: random.normal(eta),
    }[family]()


def smooth(points, columns, random):
    """Standard normal columns, whose correlation falls to 1/e over a fifth of the points' extent."""
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    root = np.linalg.cholesky(np.exp(-5 * distances / np.ptp(points, axis=0).max()))
    return root @ random.normal(size=(len(points), columns))


@dataclass(frozen=True)
class Design:
    sites: int
    formula: str
    species: int = 30
    mean: float = 0.0
    """Of the species' intercepts."""
    family: str = "negative_binomial"
    shared: float = 0.7
    """The spread of a site effect that correlates the species."""
    offset: str | None = None
    sampling: dict = field(default_factory=dict)
    """The keywords of `fit`. Each species gets the dependence that they describe."""
    drift: str | None = None
    """A column to which each block responds in a way of its own."""

    @property
    def axis(self):
        """The columns along which neighbours are alike."""
        return [self.sampling["series"]] if "series" in self.sampling else self.sampling.get("coordinates", [])

    def site_table(self, random):
        """Every column that any design uses. `z1` to `z4` are nuisance covariates, and `x` overlaps the first."""
        row, z = np.arange(self.sites), random.normal(size=(4, self.sites))
        plot = np.repeat(row, random.integers(2, 7, self.sites))[: self.sites]
        factors = {
            "two": row % 2,
            "other_two": row // 2 % 2,
            "three": row % 3,
            "other_three": row // 3 % 3,
            "four": row % 4,
            "other_four": row // 4 % 4,
            "quarter": row < self.sites // 4,
            "chosen": (z[0] + random.logistic(0, 0.5, self.sites)).argsort().argsort() > 0.6 * self.sites,
            "plot": plot,
            "plot_type": plot % 2,
            "triple": row // 3,
            "triple_type": row // 3 % 2,
            "six": row // 6,
            "six_type": row // 6 % 2,
        }
        numbers = {f"z{k + 1}": column for k, column in enumerate(z)} | {
            "x": 0.6 * z[0] + random.normal(size=self.sites),
            "skewed": np.exp(0.4 * z[0] + 0.8 * random.normal(size=self.sites)),
            "effort": np.exp(1.5 * factors["quarter"] + random.normal(0, 0.5, self.sites)),
        }
        numbers |= {"visit": row % 6, "day": row, "after": 1.0 * (row >= self.sites // 2)}
        # A stream of their own leaves the other columns and the counts independent of these.
        places = random.spawn(1)[0]
        numbers |= dict(zip(("east", "north"), places.random((2, self.sites)), strict=True))
        if axis := self.axis:
            numbers["patchy"] = smooth(np.column_stack([numbers[name] for name in axis]), 1, places)[:, 0]
        return pd.DataFrame({name: pd.Categorical(codes) for name, codes in factors.items()} | numbers)

    def survey(self, seed, effect=0.0, affected=None):
        """The counts and the site table. `affected` limits the effect to that many species, all in one direction."""
        random = np.random.default_rng(seed)
        sites = self.site_table(random)
        design = build_design(self.formula, sites)
        last = design.assignment == design.assignment.max()
        nuisance, tested = design.matrix[:, ~last][:, 1:], design.matrix[:, last][:, -1]
        eta = random.normal(self.mean, 1.2, self.species) + nuisance @ random.normal(
            0, 0.8, (nuisance.shape[1], self.species)
        )
        eta += np.outer(random.normal(0, self.shared, self.sites), random.uniform(0.5, 1.2, self.species))
        slopes = random.normal(size=self.species) if affected is None else np.arange(self.species) < affected
        eta += np.outer((tested - tested.mean()) / tested.std(), effect * slopes)
        if self.sampling.get("relative"):
            eta += tested[:, None]
        if self.offset:
            eta += np.log(sites[["effort"]].to_numpy())
        if blocks := self.sampling.get("blocks"):
            eta += random.normal(0, 0.8, (self.sites, self.species))[sites[blocks].cat.codes]
        if self.drift:
            columns = build_design(f"~ {self.drift}", sites).matrix[:, 1:]
            slopes = random.normal(0, 0.4, (self.sites, columns.shape[1], self.species))[sites[blocks].cat.codes]
            eta += np.einsum("ik,ikj->ij", (columns - columns.mean(axis=0)) / columns.std(axis=0), slopes)
        if self.axis:
            eta += 0.8 * smooth(sites[self.axis].to_numpy(), self.species, random)
        return pd.DataFrame(draw(self.family, eta, random)), sites


MANY = "z1 + z2 + z3 + z4 + x"
DESIGNS = {
    "Two groups": Design(20, "two"),
    "Unequal groups": Design(24, "quarter"),
    "Unequal effort": Design(24, "quarter", mean=-1, offset="log(effort)"),
    "Self-selected groups": Design(40, "z1 + chosen", 20, -0.5),
    "Two nuisance covariates": Design(28, "z1 + z2 + x", 12, 1),
    "Four nuisance covariates": Design(30, MANY, 40),
    "The same, independent species": Design(30, MANY, 40, shared=0),
    "Skewed covariate": Design(40, "z1 + skewed", mean=-0.5),
    "Quadratic term": Design(40, "z1 + I(z1^2)", mean=-0.5),
    "Slope by group": Design(36, "two * z1"),
    "2 x 2 interaction": Design(16, "two * other_two", mean=0.5),
    "3 x 3 interaction": Design(27, "three * other_three", 40),
    "4 x 4 interaction, two replicates": Design(32, "four * other_four", 20),
    "Blocks as a term": Design(16, "other_four + two", 12, 1),
    "Treatment of whole plots": Design(56, "plot_type", sampling={"blocks": "plot"}),
    "Covariate inside plots": Design(40, "x", sampling={"blocks": "plot"}),
    "Split plot": Design(48, "triple_type * three", 20, 0.5, sampling={"blocks": "triple"}),
    "Plots by year": Design(72, "six_type * three", 20, 0.5, sampling={"blocks": "six"}, drift="three"),
    "Subjects that drift": Design(96, "six_type * visit", 20, 0.5, sampling={"blocks": "six"}, drift="visit"),
    "Patchy covariate": Design(80, "patchy", 20, 0.5, sampling={"coordinates": ["east", "north"]}),
    "Trend in space": Design(80, "east", 20, 0.5, sampling={"coordinates": ["east", "north"]}),
    "Covariate in a series": Design(60, "patchy", 20, 0.5, sampling={"series": "day"}),
    "Step in a series": Design(60, "after", 20, 0.5, sampling={"series": "day"}),
    "Composition": Design(30, "z1 + two", 20, 0.5, sampling={"relative": True}),
    "Rare presences": Design(50, MANY, 60, -2, "binomial"),
} | {
    f"Family {name}": Design(36, "z1 + x", 5 if name == "tweedie" else 15, 0.5, name)
    for name in ("poisson", "binomial", "ordinal", "tweedie", "gamma", "gaussian")
}
