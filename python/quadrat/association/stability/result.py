"""How far a partial network depends on the sites that happened to be sampled."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
import pandas as pd

from quadrat.association.centrality import MEASURES
from quadrat.association.pairs import pair_table
from quadrat.association.pairwise.source import Source
from quadrat.association.partial.edges import check_settings
from quadrat.association.stability.differences import difference_table, percentiles
from quadrat.association.stability.resampling import DROPPED, Bootstrap, Resamples
from quadrat.association.stability.units import Units
from quadrat.base.errors import QuadratError
from quadrat.base.inputs import checked
from quadrat.base.results import Plot, Result, Summary
from quadrat.base.seeds import key
from quadrat.config.association import CorrelationSettings, Measure, Method, PartialSettings, StabilitySettings
from quadrat.config.models import SamplingSettings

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
    edge_differences: pd.DataFrame
    """For each two edges, the `first`'s estimate less the `second`'s, with its bootstrap interval and test."""
    centrality_differences: pd.DataFrame
    """Likewise for each `measure` and each two species."""
    resamples: int
    failed: int
    units: int
    unit_name: str

    shown = ("centrality", "edges")

    @classmethod
    def tabulate(cls, species: pd.Index, bootstrap: Bootstrap, found: Resamples) -> Self:
        lower, upper, estimated = percentiles(found.estimates)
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
        # Three units cannot lose three quarters of themselves.
        reached = DROPPED.clip(max=1 - 1 / len(bootstrap.units))
        for measure, agreement in zip(MEASURES, found.agreement.T, strict=True):
            levels = [pd.Series(agreement[level :: len(DROPPED)]) for level in range(len(DROPPED))]
            defined = not np.isnan(agreement).all()
            shares = np.array([(level >= AGREEMENT).mean() if defined else np.nan for level in levels])
            coefficients.append(reached[np.minimum.accumulate(shares) >= 0.95].max(initial=0) if defined else np.nan)
            rows += [
                (measure, dropped, level.mean(), level.quantile(0.025), level.quantile(0.975), share)
                for dropped, level, share in zip(DROPPED, levels, shares, strict=True)
            ]
        centrality = pd.DataFrame({"measure": MEASURES, "coefficient": coefficients})
        dropping = pd.DataFrame(rows, columns=["measure", "dropped", "mean", "lower", "upper", "agreeing"])
        chosen, rate, units = bootstrap.whole.selected, bootstrap.settings.false_discovery_rate, bootstrap.units
        names = pd.Index(
            [f"{source} \N{EN DASH} {target}" for source, target in edges.loc[chosen, ["source", "target"]].values],
            dtype=str,
        )
        of_edges = difference_table(names, edges["estimate"].to_numpy()[chosen], found.estimates[:, chosen], rate)
        of_species = {
            measure: difference_table(species, bootstrap.centralities[row], found.centralities[:, row], rate)
            for row, measure in enumerate(MEASURES)
        }
        of_species_table = pd.concat(of_species, names=["measure"]).reset_index("measure").reset_index(drop=True)
        counted = len(found.failed), int(found.failed.sum()), len(units), units.name
        return cls(edges, centrality, dropping, of_edges, of_species_table, *counted)

    def summary(self) -> Summary:
        from quadrat.presentation.words.stability import stability_summary

        return stability_summary(self)

    def plot(self) -> Plot:
        """Bootstrap intervals of the strongest edges, and how the centralities decay as sites are dropped."""
        from quadrat.presentation.figures.correlations import stability

        return stability(self.edges, self.dropping, AGREEMENT, self.unit_name.split()[0])


def check_stability(source: Source, partial: PartialSettings, resamples: int) -> None:
    counts = source.counts
    check_settings(partial, counts.shape[1])
    pairs = counts.shape[1] * (counts.shape[1] - 1) // 2
    if resamples * pairs > MOST_ESTIMATES:
        raise QuadratError(
            f"{resamples:,} resamples of {pairs:,} pairs pass the limit of {MOST_ESTIMATES:,} estimates. Set "
            f"stability.resamples to at most {MOST_ESTIMATES // pairs:,}, or leave out rare species."
        )
    Units.of(source.sampling, len(counts), 1)


def prepare(source: Source, partial: PartialSettings, resamples: int, seed: int) -> Bootstrap:
    """Check the size, and fit the whole survey."""
    seed, _ = key(seed)
    check_stability(source, partial, resamples)
    return Bootstrap(source.observe(), partial, seed, source.threads)


def stability(
    counts: pd.DataFrame,
    sites: pd.DataFrame | None = None,
    *,
    measure: Measure = "auto",
    formula: str = "~ 1",
    offset: str | None = None,
    model: "Model | None" = None,
    method: Method = "auto",
    false_discovery_rate: float = 0.05,
    hidden: Literal["auto"] | int = "auto",
    gamma: float = 0.5,
    blocks: str | Sequence[str] | None = None,
    series: str | None = None,
    coordinates: Sequence[str] | None = None,
    weights: str | None = None,
    strata: str | None = None,
    relative: bool | None = None,
    resamples: int = 500,
    seed: int = 1,
    threads: int | None = None,
) -> Stability:
    """Repeat `correlate` and `partial_correlate`, whose keywords these are, on resampled surveys.

    Each of the `resamples` is one bootstrap survey for the edges and one subsample for the centralities. The outermost
    blocks are drawn whole, and so are patches of neighbours. A species that a resample lacks has no edges in it.
    """
    correlation = checked(CorrelationSettings, measure=measure, formula=formula)
    partial = checked(
        PartialSettings, method=method, false_discovery_rate=false_discovery_rate, hidden=hidden, gamma=gamma
    )
    resamples = checked(StabilitySettings, resamples=resamples).resamples
    drawn = {"weights": weights, "strata": strata, "relative": relative}
    stated = checked(SamplingSettings, blocks=blocks, series=series, coordinates=coordinates, **drawn)
    bootstrap = prepare(Source.of(counts, sites, correlation, offset, stated, model, threads), partial, resamples, seed)
    return Stability.tabulate(counts.columns, bootstrap, bootstrap.run(range(resamples)))
