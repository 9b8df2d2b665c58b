"""The surveys that calibration simulates: the user's null model, at their own or another number of sites."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from quadrat.base.arrays import Integers
from quadrat.base.errors import QuadratError
from quadrat.config.models import CalibrationSettings, TestSettings
from quadrat.design.exchange import block_levels, numbered, random_levels, series_order
from quadrat.design.hypotheses import Hypothesis, split, term_hypotheses
from quadrat.families.choice import COUNTS
from quadrat.inference.resampling import plan
from quadrat.models import solver as core
from quadrat.models.copula import estimate_copula
from quadrat.models.model import Model


@dataclass(frozen=True, eq=False)
class Scenario:
    hypothesis: Hypothesis
    effect: float
    study: core.Study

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
    task, family = model.task("Fitting the null model", threads), model.survey.family
    survey = model.survey._replace(values=model.survey.values[model.informative])
    shortcuts = [family._replace(name=name) for name in COUNTS] if family.name in COUNTS else [family]
    for hypothesis in (each for each in term_hypotheses(model.design, test.terms) if each.tested.size):
        cells = core.fit_species(task, survey, hypothesis.null).cells(survey, hypothesis.null)
        eta = np.where(np.isnan(survey.values), np.nan, cells.eta)
        levels = random_levels(hypothesis, model.sites, test.blocks)
        copula = estimate_copula(task, survey, cells, list(levels.values()))
        own = test.model_copy(update={"blocks": list(levels)})
        # Whole blocks can round two sizes to one, and then the user's own sites stand.
        designs = (_resized(model.sites, hypothesis, own, size) for size in [*settings.sites, len(model.sites)])
        for size, (rows, sites) in sorted({len(design[0]): design for design in designs}.items()):
            null, tested = split(len(rows), [hypothesis.null[rows, 1:]], hypothesis.tested[rows])
            if not tested.size or null.shape[1] + tested.shape[1] >= len(rows):
                raise QuadratError(
                    f"{size} sites are too few to test '{hypothesis.term.name}'. Raise it in `calibration.sites`."
                )
            resized = replace(hypothesis, null=null, tested=tested)
            there = survey._replace(offset=survey.offset.take(rows, axis=1), trials=survey.trials[rows])
            planned = plan(there, sites, resized, own, permutations)
            groups = [*block_levels(sites, own.blocks).values(), np.arange(len(rows))]
            # Uncorrelated columns that together have variance one, so an effect means the same for every term.
            unit = np.linalg.qr(tested - tested.mean(axis=0)).Q * np.sqrt(len(rows) / tested.shape[1])
            at_sites = cells._replace(eta=eta.take(rows, axis=1), trials=there.trials)
            for effect in sorted({0.0, *settings.effects}):
                study = core.Study(
                    at_sites,
                    copula._replace(groups=groups),
                    effect * unit,
                    there.offset,
                    planned.test,
                    planned.resamples,
                    shortcuts,
                )
                yield Scenario(resized, effect, study)


def _resized(
    sites: pd.DataFrame, hypothesis: Hypothesis, test: TestSettings, size: int
) -> tuple[Integers, pd.DataFrame]:
    """About `size` sites, in whole outer blocks taken evenly along the term. A repeated block counts as a new one."""
    if size == len(sites):
        return np.arange(size), sites
    levels = block_levels(sites, test.blocks)
    outer = next(iter(levels.values()), np.arange(len(sites)))
    members = np.split(np.argsort(outer, kind="stable"), np.cumsum(np.bincount(outer))[:-1])
    order = np.lexsort(np.hstack([hypothesis.null, hypothesis.tested])[[block[0] for block in members]].T)
    wanted = max(round(size * len(members) / len(sites)), 1)
    taken = [members[order[int((k + 0.5) * len(members) / wanted)]] for k in range(wanted)]
    rows, copies = np.concatenate(taken), np.arange(wanted).repeat([len(block) for block in taken])
    columns = {name: numbered(copies, level[rows]) for name, level in levels.items()}
    if test.series is not None:
        along = series_order(sites, test.series)[rows]
        columns[test.series] = numbered(along, copies)
    return rows, pd.DataFrame(columns, index=pd.RangeIndex(len(rows)))
