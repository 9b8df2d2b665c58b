"""The surveys that calibration simulates: the user's null model, at their own or another number of sites."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from quadrat.base.arrays import Floats, Integers
from quadrat.base.errors import QuadratError
from quadrat.config.models import CalibrationSettings, TestSettings
from quadrat.design.exchange import Test, random_levels
from quadrat.design.hypotheses import Hypothesis, split, term_hypotheses
from quadrat.design.sampling import Sampling, numbered
from quadrat.families.family import Family
from quadrat.inference.resampling import plan
from quadrat.models.copula import Copula, estimate_copula
from quadrat.models.model import Model
from quadrat.models.solver import Cells, fit_species


class Study(NamedTuple):
    cells: Cells
    copula: Copula
    effect: Floats
    offset: Floats
    test: Test
    resamples: int
    shortcuts: list[Family]


@dataclass(frozen=True, eq=False)
class Scenario:
    hypothesis: Hypothesis
    effect: float
    study: Study

    @property
    def sites(self) -> int:
        return len(self.hypothesis.null)


def scenarios(
    model: Model, test: TestSettings, settings: CalibrationSettings, permutations: ArrayLike | None, threads: int | None
) -> Iterator[Scenario]:
    if test.composition:
        raise QuadratError("Calibration simulates tests of abundance. Run it in an analysis without `composition`.")
    if permutations is not None and settings.sites:
        raise QuadratError("Your `permutations` fit only your own sites, so calibration cannot try other `sites`.")
    if not model.informative.any():
        raise QuadratError("No species varies between the sites, so there is nothing to simulate.")
    test = test.model_copy(update={"resamples": settings.resamples, "pairwise": None})
    task, family = model.task("Fitting the null model", threads), model.responses.family
    responses = model.responses.of(model.informative)
    sampling = Sampling.of(model.sites, test.blocks, test.series)
    for hypothesis in (each for each in term_hypotheses(model.design, test.terms) if each.tested.size):
        cells = fit_species(task, responses, hypothesis.null).cells(responses, hypothesis.null)
        eta = np.where(np.isnan(responses.values), np.nan, cells.eta)
        levels = random_levels(hypothesis, sampling)
        copula = estimate_copula(task, responses, cells, list(levels.values()))
        own = replace(sampling, blocks=levels)
        # Whole blocks can round two sizes to one, and then the user's own sites stand.
        designs = (_resized(own, hypothesis, size) for size in [*settings.sites, len(model.sites)])
        for size, (rows, resampled) in sorted({len(design[0]): design for design in designs}.items()):
            null, tested = split(len(rows), [hypothesis.null[rows, 1:]], hypothesis.tested[rows])
            if not tested.size or null.shape[1] + tested.shape[1] >= len(rows):
                raise QuadratError(
                    f"{size} sites are too few to test '{hypothesis.term.name}'. Raise it in `calibration.sites`."
                )
            resized = replace(hypothesis, null=null, tested=tested)
            there = responses._replace(offset=responses.offset.take(rows, axis=1), trials=responses.trials[rows])
            planned = plan(there, resampled, resized, test, permutations)
            groups = [*resampled.blocks.values(), np.arange(len(rows))]
            # Uncorrelated columns that together have variance one, so an effect means the same for every term.
            unit = np.linalg.qr(tested - tested.mean(axis=0)).Q * np.sqrt(len(rows) / tested.shape[1])
            at_sites = cells._replace(eta=eta.take(rows, axis=1), trials=there.trials)
            for effect in sorted({0.0, *settings.effects}):
                study = Study(
                    at_sites,
                    copula._replace(groups=groups),
                    effect * unit,
                    there.offset,
                    planned.test,
                    planned.resamples,
                    family.shortcuts(),
                )
                yield Scenario(resized, effect, study)


def _resized(sampling: Sampling, hypothesis: Hypothesis, size: int) -> tuple[Integers, Sampling]:
    """About `size` sites, in whole outer blocks taken evenly along the term. A repeated block counts as a new one."""
    sites, levels = len(hypothesis.null), sampling.blocks
    if size == sites:
        return np.arange(size), sampling
    outer = next(iter(levels.values()), np.arange(sites))
    members = np.split(np.argsort(outer, kind="stable"), np.cumsum(np.bincount(outer))[:-1])
    order = np.lexsort(np.hstack([hypothesis.null, hypothesis.tested])[[block[0] for block in members]].T)
    wanted = max(round(size * len(members) / sites), 1)
    taken = [members[order[int((k + 0.5) * len(members) / wanted)]] for k in range(wanted)]
    rows, copies = np.concatenate(taken), np.arange(wanted).repeat([len(block) for block in taken])
    blocks = {name: numbered(copies, level[rows]) for name, level in levels.items()}
    along = None if sampling.order is None else numbered(sampling.order[rows], copies)
    return rows, replace(sampling, blocks=blocks, order=along)
