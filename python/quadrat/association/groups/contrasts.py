"""Two groups' differences: in each edge, in the network as a whole, and in each centrality."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from quadrat import _core
from quadrat.association.centrality import centralities
from quadrat.association.groups.linearised import Linearised, Parts
from quadrat.association.pairs import square
from quadrat.base.arrays import Floats
from quadrat.base.multiplicity import LEVEL, either_tail, q_values
from quadrat.base.runtime import Task
from quadrat.families.family import TINY

BATCH = 4_000_000
"""The numbers in one batch of resamples."""
PATH_RESAMPLES = 1999
"""Each needs all the shortest paths of every group."""


@dataclass(frozen=True, eq=False)
class Contrasts:
    """Each two groups in turn. A difference is the second's less the first's."""

    groups: Linearised
    twos: list[tuple[int, int]]

    def edges(self, first: int, second: int) -> dict[str, Floats]:
        groups = self.groups
        found = self._compared(
            groups.estimates[first], groups.estimates[second], groups.parts[second] - groups.parts[first]
        )
        return {name: np.where(groups.known, own, np.nan) for name, own in found.items()}

    def overall(self, resamples: int, random: np.random.Generator, task: Task) -> Floats:
        """The p-value of each two groups, and last of all together.

        The statistic adds exp(z^2 / 4) over the edges. That is the likelihood ratio for one of them, whichever, having
        a difference of about its own error, and it also grows with many slight ones. A resample multiplies each unit's
        parts by a normal value.
        """
        groups, observed, standardised = self.groups, [], []
        for first, second in self.twos:
            parts = (groups.parts[second] - groups.parts[first])[groups.known]
            errors = np.linalg.norm(parts, axis=1) + np.float32(1e-20)
            z = groups.normal((groups.estimates[second] - groups.estimates[first])[groups.known] / errors)
            observed.append(np.exp(z**2 / 4).sum())
            standardised.append(parts / errors[:, None])
        pairs, units = standardised[0].shape
        reached, step = np.zeros(len(self.twos) + 1), max(BATCH // max(pairs, units), 1)
        for start in range(0, resamples, step):
            draws = random.standard_normal((min(step, resamples - start), units), dtype=np.float32)
            sums = np.array([np.exp((draws @ own.T) ** 2 / 4).sum(axis=1) for own in standardised])
            reached += (np.vstack([sums, sums.sum(axis=0)]) >= np.append(observed, sum(observed))[:, None]).sum(axis=1)
            task.report(start + step, resamples)
        return (1 + reached) / (1 + resamples)

    @cached_property
    def signs(self) -> Floats:
        """Groups by pairs: the sign of each edge of the pooled network, and zero for any other pair.

        Noise makes a sum of sizes larger, the more so in a smaller group. A sum under signs that the groups share does
        not grow with it. A group has its own sign only where that is clear.
        """
        groups = self.groups
        pooled = groups.shares @ groups.estimates
        parts = sum(np.float32(share) * own for share, own in zip(groups.shares, groups.parts, strict=True))
        z = [
            own / (np.linalg.norm(by, axis=1) + 1e-20)
            for own, by in zip([pooled, *groups.estimates], [parts, *groups.parts], strict=True)
        ]
        edge, *clear = (groups.known & (q_values(_core.latent.two_sided_p(groups.normal(own))) <= LEVEL) for own in z)
        return np.asarray(edge * np.sign(np.where(clear, groups.estimates, pooled)))

    def strength(self, first: int, second: int) -> dict[str, Floats]:
        """Of the whole network."""
        return self._summed(first, second, np.ones((1, self.signs.shape[1])), self.signs)

    def centralities(self, resamples: int, random: np.random.Generator) -> list[pd.DataFrame]:
        """For each two groups, a row for each measure and species. The edges are those of the pooled network."""
        groups, size, edge = self.groups, len(self.groups.species), np.abs(self.signs)
        ends = np.array(
            [np.any(np.array(np.triu_indices(size, 1)) == own, axis=0) for own in range(size)], dtype=np.float32
        )
        draws = random.standard_normal((min(resamples, PATH_RESAMPLES), groups.parts[0].shape[1]), dtype=np.float32)

        def paths(weights: Floats) -> Floats:
            measures = centralities(square(edge[0] * weights, size, 0))[0]
            return np.array([measures["betweenness"], measures["closeness"]])

        observed = [paths(own) for own in groups.estimates]
        # These two are not sums, so they are compared with groups that differ from the pooled network by noise alone.
        pooled = groups.shares @ groups.estimates
        null = [np.array([paths(pooled + own @ draw) for draw in draws]) for own in groups.parts]
        tables = []
        for first, second in self.twos:
            found = {
                "strength": self._summed(first, second, ends, self.signs),
                "expected_influence": self._summed(first, second, ends, edge),
            }
            difference, noise = observed[second] - observed[first], null[second] - null[first]
            p_values = either_tail(noise <= difference + 1e-12, noise >= difference - 1e-12, len(draws))
            for row, name in enumerate(("betweenness", "closeness")):
                found[name] = {
                    "first_estimate": observed[first][row],
                    "second_estimate": observed[second][row],
                    "estimate": difference[row],
                    "p_value": p_values[row],
                }
            tables.append(
                pd.concat({name: pd.DataFrame(own) for name, own in found.items()}, names=["measure", "species"])
            )
        return tables

    def _summed(self, first: int, second: int, members: Floats | Parts, signs: Floats) -> dict[str, Floats]:
        values, parts = self.groups.estimates, self.groups.parts
        one, other = (members * signs[group].astype(members.dtype) for group in (first, second))
        return self._compared(one @ values[first], other @ values[second], other @ parts[second] - one @ parts[first])

    def _compared(self, first: Floats, second: Floats, parts: Floats | Parts) -> dict[str, Floats]:
        from scipy.special import stdtr, stdtrit

        errors = np.linalg.norm(parts, axis=1).astype(float)
        errors[errors < TINY] = np.nan
        difference, reach = second - first, stdtrit(self.groups.freedom, 0.975) * errors
        return {
            "first_estimate": first,
            "second_estimate": second,
            "estimate": difference,
            "lower": difference - reach,
            "upper": difference + reach,
            "p_value": 2 * stdtr(self.groups.freedom, -np.abs(difference / errors)),
        }
