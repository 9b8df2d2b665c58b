"""How far a partial network depends on the sites that happened to be sampled."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from quadrat.association.centrality import MEASURES
from quadrat.association.pairs import pair_table
from quadrat.association.pairwise.observations import observe
from quadrat.association.partial.precision import check_size
from quadrat.association.stability.resampling import DROPPED, Bootstrap, Resamples, block_numbers
from quadrat.base.arrays import Floats
from quadrat.base.errors import QuadratError
from quadrat.base.inputs import aligned, check_counts, checked
from quadrat.base.results import Plot, Result, Summary
from quadrat.base.seeds import key
from quadrat.config.association import CorrelationSettings, Measure, Method, PartialSettings, StabilitySettings

if TYPE_CHECKING:
    from quadrat.models.model import Model

MOST_ESTIMATES = 500_000_000
"""A limit on memory, at five bytes each."""
AGREEMENT = 0.7
"""A subsample agrees with the whole survey when their centralities correlate at least this well (Epskamp 2018)."""


@dataclass(frozen=True, repr=False, eq=False)
class Stability(Result):
    """Bootstrap stability of the partial network's edges, and case-dropping stability of its centralities."""

    edges: pd.DataFrame
    """`source, target, estimate, selected` in the whole survey; the bootstrap's `lower, upper, selected_share`; and
    the number of `resamples` in which the pair had an estimate."""
    centrality: pd.DataFrame
    """For each `measure`, the `coefficient`: the largest share that can be dropped with 95% of subsamples agreeing."""
    dropping: pd.DataFrame
    """For each `measure` and share `dropped`: the `mean, lower, upper` correlation, and the share `agreeing`."""
    resamples: int
    failed: int
    blocks: str | None
    units: int

    shown = ("centrality", "edges")

    @classmethod
    def tabulate(cls, species: pd.Index, blocks: str | None, bootstrap: Bootstrap, found: Resamples) -> Self:
        lower, upper, estimated = _percentiles(found.estimates)
        edges = pair_table(
            species,
            estimate=bootstrap.whole.columns["estimate"],
            selected=bootstrap.whole.selected,
            lower=lower,
            upper=upper,
            selected_share=found.selected.mean(axis=0),
            resamples=estimated.astype(np.int64),
        )
        rows, coefficients = [], []
        for measure, agreement in zip(MEASURES, found.agreement.T, strict=True):
            levels = [pd.Series(agreement[level :: len(DROPPED)]) for level in range(len(DROPPED))]
            defined = not np.isnan(agreement).all()
            shares = np.array([(level >= AGREEMENT).mean() if defined else np.nan for level in levels])
            coefficients.append(DROPPED[np.minimum.accumulate(shares) >= 0.95].max(initial=0) if defined else np.nan)
            rows += [
                (measure, dropped, level.mean(), level.quantile(0.025), level.quantile(0.975), share)
                for dropped, level, share in zip(DROPPED, levels, shares, strict=True)
            ]
        centrality = pd.DataFrame({"measure": MEASURES, "coefficient": coefficients})
        dropping = pd.DataFrame(rows, columns=["measure", "dropped", "mean", "lower", "upper", "agreeing"])
        return cls(edges, centrality, dropping, len(found.failed), int(found.failed.sum()), blocks, bootstrap.units)

    def summary(self) -> Summary:
        from quadrat.presentation.words.stability import stability_summary

        return stability_summary(self)

    def plot(self) -> Plot:
        """Bootstrap intervals of the strongest edges, and how the centralities decay as sites are dropped."""
        from quadrat.presentation.figures.correlations import stability

        return stability(self.edges, self.dropping, AGREEMENT, "blocks" if self.blocks else "sites")


def _percentiles(estimates: NDArray[np.float32]) -> Floats:
    """For each column, the 2.5% and 97.5% points of the values that it has, and their number."""
    parts = []
    for part in np.array_split(estimates, 1 + estimates.size // 2**22, axis=1):
        ordered, number = np.sort(part, axis=0), (~np.isnan(part)).sum(axis=0)
        ranks = np.maximum(number - 1, 0) * np.array([[0.025], [0.975]])
        below, above = (np.take_along_axis(ordered, end(ranks).astype(int), axis=0) for end in (np.floor, np.ceil))
        parts.append(np.vstack([below + (ranks % 1) * (above - below), number]))
    return np.hstack(parts)


def prepare(
    counts: pd.DataFrame,
    sites: pd.DataFrame | None,
    correlation: CorrelationSettings,
    model: "Model | None",
    partial: PartialSettings,
    blocks: str | list[str] | None,
    resamples: int,
    seed: int,
    threads: int | None,
) -> tuple[str | None, Bootstrap]:
    """Check the arguments of `stability`, and fit the whole survey. Returns the column of blocks too."""
    check_counts(counts)
    check_size(partial, counts.shape[1])
    seed, _ = key(seed)
    pairs = counts.shape[1] * (counts.shape[1] - 1) // 2
    if resamples * pairs > MOST_ESTIMATES:
        raise QuadratError(
            f"{resamples:,} resamples of {pairs:,} pairs pass the limit of {MOST_ESTIMATES:,} estimates. Set "
            f"stability.resamples to at most {MOST_ESTIMATES // pairs:,}, or leave out rare species."
        )
    column, numbers = block_numbers(aligned(sites, counts.index), blocks)
    return column, Bootstrap(observe(counts, sites, correlation, model, threads), numbers, partial, seed, threads)


def stability(
    counts: pd.DataFrame,
    sites: pd.DataFrame | None = None,
    *,
    measure: Measure = "tetrachoric",
    formula: str = "~ 1",
    model: "Model | None" = None,
    method: Method = "auto",
    false_discovery_rate: float = 0.05,
    gamma: float = 0.5,
    blocks: str | list[str] | None = None,
    resamples: int = 500,
    seed: int = 1,
    threads: int | None = None,
) -> Stability:
    """Repeat `correlate` and `partial_correlate`, whose keywords these are, on resampled surveys.

    Each of the `resamples` is one bootstrap survey for the edges and one subsample for the centralities. `blocks`
    names a column of `sites` whose groups are drawn whole; of several, the first. A species that vanishes from a
    resample has no edges in it.
    """
    correlation = checked(CorrelationSettings, measure=measure, formula=formula)
    partial = checked(PartialSettings, method=method, false_discovery_rate=false_discovery_rate, gamma=gamma)
    resamples = checked(StabilitySettings, resamples=resamples).resamples
    column, bootstrap = prepare(counts, sites, correlation, model, partial, blocks, resamples, seed, threads)
    return Stability.tabulate(counts.columns, column, bootstrap, bootstrap.run(range(resamples)))
