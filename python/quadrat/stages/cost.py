"""The units in which a stage states what it costs.

The figures here and in the declarations only size a request to a cluster, so they are generous and not predictions.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from quadrat.design.formula.syntax import parse_formula

if TYPE_CHECKING:
    from quadrat.config.analysis import Analysis


class Cost(NamedTuple):
    seconds: float
    """Of one processor, for all shards together."""
    memory: float
    """Bytes, for each job."""


@dataclass(frozen=True)
class Problem:
    """An analysis and the size of its survey."""

    analysis: "Analysis"
    sites: int
    species: int

    @property
    def cells(self) -> int:
        return self.sites * self.species

    @property
    def pairs(self) -> float:
        return self.species**2 / 2

    @property
    def terms(self) -> int:
        """The model's, with its intercept."""
        return 1 + len(parse_formula(self.analysis.model.formula).terms)

    @property
    def refit(self) -> float:
        """Seconds to fit every species once more, from a good start."""
        return 3e-7 * self.cells * self.terms

    @property
    def mixing(self) -> int:
        """How many times as long a fit takes for its random effects."""
        return 1 + 3 * len(parse_formula(self.analysis.model.formula).random)

    @property
    def inversion(self) -> float:
        """Seconds to find the partial correlations from the pairwise ones."""
        return 2e-7 * self.species**3

    @property
    def correlation(self) -> Cost:
        """The plain tetrachoric only counts presences; any other measure has a likelihood for each site."""
        settings = self.analysis.correlation
        adjusted = (
            parse_formula(settings.formula).terms or self.analysis.model.offset or self.analysis.sampling.relative
        )
        plain = settings.measure == "tetrachoric" and not (adjusted or self.analysis.sampling.drawn)
        seconds, memory = (1e-10, 16) if plain else (1e-6, 100)
        return Cost(self.pairs * (1e-4 + self.sites * seconds), memory * self.cells + 2000 * self.pairs)
