"""Merges the chains into tables of estimates, each with the evidence that it has converged."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from quadrat import _core
from quadrat.association.joint.chains import Chain, Occurrences, Traces
from quadrat.association.pairs import above_diagonal, pair_table
from quadrat.base.arrays import Flags
from quadrat.base.runtime import Task

# The limits of Vehtari and others (2021).
MAX_R_HAT = 1.01
MIN_EFFECTIVE = 400
BATCH = 256
"""Parameters whose draws are copied at a time."""


@dataclass(frozen=True, eq=False)
class Posterior:
    occurrences: Occurrences
    chains: list[Chain]
    task: Task

    @property
    def size(self) -> int:
        return int(self.occurrences.signs.shape[1])

    @property
    def pair_count(self) -> int:
        return self.size * (self.size - 1) // 2

    @property
    def kept(self) -> int:
        """The draws used from each chain: as many as the shortest kept, made even so that chains split in half."""
        return int(min(chain.traces.shape[1] for chain in self.chains)) // 2 * 2

    def traces(self, start: int, stop: int) -> Traces:
        """Parameters by chains by draws, with longer chains thinned evenly."""
        merged = np.empty((stop - start, len(self.chains), self.kept), dtype=np.float32)
        for number, chain in enumerate(self.chains):
            picks = np.arange(self.kept) * chain.traces.shape[1] // self.kept
            merged[:, number] = chain.traces[start:stop].take(picks, axis=1)
        return merged

    def residual(self) -> pd.DataFrame:
        return self._pairs(self._batches(0))

    def partial(self) -> pd.DataFrame:
        return self._pairs(self._batches(self.pair_count))

    def environmental(self) -> pd.DataFrame | None:
        """The correlation across sites of two species' linear predictors."""
        covariates = self.occurrences.design[:, 1:]
        if not covariates.size:
            return None
        # einsum, because the rounding of BLAS depends on its threads.
        products = np.einsum("ik,il->kl", covariates, covariates)
        slopes = self._standard_coefficients()[:, 1:].astype(float)
        weighted = np.einsum("kl,jlcd->jkcd", products, slopes)
        norms = np.sqrt(np.einsum("jkcd,jkcd->jcd", slopes, weighted))[:, None]
        slopes /= norms
        weighted /= norms
        return self._pairs(
            np.einsum("kcd,jkcd->jcd", slopes[j], weighted[j + 1 :]).astype(np.float32) for j in range(self.size - 1)
        )

    def coefficients(self) -> pd.DataFrame:
        """In the covariates' own units, with the estimate for standardised covariates beside them."""
        occurrences, standard = self.occurrences, self._standard_coefficients()
        own = np.einsum("ak,jkcd->jacd", occurrences.recipe, standard)
        rows = np.repeat(occurrences.modelled, len(occurrences.columns))
        table = self._summaries([own.reshape(-1, *own.shape[2:]).astype(np.float32)], rows)
        table.loc[rows, "standardised"] = standard.mean(axis=(2, 3), dtype=float).ravel()
        labels = pd.MultiIndex.from_product([occurrences.species, occurrences.columns], names=["species", "term"])
        return labels.to_frame(index=False).join(table)

    def matrices(self) -> Traces:
        """The draws of the residual correlation matrix, as chains by draws by species by species."""
        size, places = len(self.occurrences.species), np.flatnonzero(self.occurrences.modelled)
        draws = np.full((len(self.chains), self.kept, size, size), np.nan, dtype=np.float32)
        draws[:, :, range(size), range(size)] = 1
        rows, columns = places[np.array(np.triu_indices(self.size, 1))]
        draws[:, :, rows, columns] = draws[:, :, columns, rows] = self.traces(0, self.pair_count).transpose(1, 2, 0)
        return draws

    def _standard_coefficients(self) -> Traces:
        traces = self.traces(2 * self.pair_count, len(self.chains[0].traces))
        return traces.reshape(self.size, -1, *traces.shape[1:])

    def _batches(self, first: int) -> Iterator[Traces]:
        end = first + self.pair_count
        return (self.traces(start, min(start + BATCH, end)) for start in range(first, end, BATCH))

    def _pairs(self, batches: Iterable[Traces]) -> pd.DataFrame:
        modelled = self.occurrences.modelled
        rows = np.outer(modelled, modelled)[above_diagonal(len(modelled))]
        return pair_table(self.occurrences.species).join(self._summaries(batches, rows))

    def _summaries(self, batches: Iterable[Traces], rows: Flags) -> pd.DataFrame:
        """A table whose `rows` have these draws. The other rows are empty, and never selected."""
        parts = (_core.joint.summarise(np.ascontiguousarray(batch), self.task) for batch in batches)
        table = pd.concat(map(pd.DataFrame, parts)).set_axis(np.flatnonzero(rows)).reindex(range(len(rows)))
        converged = (table["r_hat"] <= MAX_R_HAT) & (table[["ess_bulk", "ess_tail"]] >= MIN_EFFECTIVE).all(axis=1)
        table.insert(3, "selected", converged & ((table["lower"] > 0) | (table["upper"] < 0)))
        table.insert(4, "converged", converged)
        return table
