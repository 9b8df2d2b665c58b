"""Merges the chains into tables of estimates, each with the evidence that it has converged."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from quadrat import _core
from quadrat.association.joint.chains import Chain, Presences, Traces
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
    presences: Presences
    chains: list[Chain]
    task: Task

    @property
    def size(self) -> int:
        return int(self.presences.signs.shape[1])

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
        covariates = self.presences.design[:, 1:]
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
        presences, standard = self.presences, self._standard_coefficients()
        own = standard / presences.scales[:, None, None]
        own[:, 0] -= np.einsum("k,jkcd->jcd", presences.centres, own)
        rows = np.repeat(presences.modelled, len(presences.terms))
        columns = self._summaries([own.reshape(-1, *own.shape[2:]).astype(np.float32)], rows)
        columns["standardised"] = np.full(len(rows), np.nan)
        columns["standardised"][rows] = standard.mean(axis=(2, 3), dtype=float).ravel()
        labels = {"species": presences.species.repeat(len(presences.terms))}
        return pd.DataFrame({**labels, "term": presences.terms * len(presences.species), **columns})

    def matrices(self) -> Traces:
        """The draws of the residual correlation matrix, as chains by draws by species by species."""
        size, places = len(self.presences.species), np.flatnonzero(self.presences.modelled)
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
        modelled = self.presences.modelled
        rows = np.outer(modelled, modelled)[above_diagonal(len(modelled))]
        return pair_table(self.presences.species, **self._summaries(batches, rows))

    def _summaries(self, batches: Iterable[Traces], rows: Flags) -> dict[str, np.ndarray]:
        """The columns of a table whose `rows` have these draws. The other rows are empty, and never selected."""
        values = np.full((len(rows), 6), np.nan)
        values[rows] = np.vstack([_core.joint.summarise(np.ascontiguousarray(batch), self.task) for batch in batches])
        estimate, lower, upper, r_hat, bulk, tail = values.T
        converged = (r_hat <= MAX_R_HAT) & (np.minimum(bulk, tail) >= MIN_EFFECTIVE)
        return {
            "estimate": estimate,
            "lower": lower,
            "upper": upper,
            "selected": converged & ((lower > 0) | (upper < 0)),
            "converged": converged,
            "r_hat": r_hat,
            "ess_bulk": bulk,
            "ess_tail": tail,
        }
