"""The surveys that calibration simulates: the user's null model, with all the dependence that their residuals show."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from quadrat.base.algebra import count, first_of, numbered
from quadrat.base.arrays import Floats, Integers
from quadrat.base.errors import QuadratError
from quadrat.config.models import CalibrationSettings, column_names
from quadrat.design.components import components, estimate_shares
from quadrat.design.hypotheses import Hypothesis, term_hypotheses
from quadrat.design.sampling import Sampling
from quadrat.inference.community import Layout
from quadrat.inference.resampling import TermTest
from quadrat.models.copula import Copula, latent_scores, species_loadings
from quadrat.models.model import Model
from quadrat.models.solver import Cells, Responses


@dataclass(frozen=True, eq=False)
class Scenario:
    test: TermTest
    responses: Responses
    """All but the values."""
    cells: Cells
    copula: Copula
    effect: float
    relative: bool

    @property
    def sites(self) -> int:
        return len(self.test.hypothesis.null)


def scenarios(layout: Layout, settings: CalibrationSettings, permutations: ArrayLike | None) -> Iterator[Scenario]:
    model, task = layout.model, layout.submodels.task
    if permutations is not None and settings.sites:
        raise QuadratError("Your `permutations` fit only your own sites, so calibration cannot try other `sites`.")
    if not (used := model.informative).any():
        raise QuadratError("No species varies between the sites, so there is nothing to simulate.")
    responses, shown = model.responses.of(used), _as_shown(model)
    scores = latent_scores(task, model.responses, model.cells())[used]
    shares, loadings = estimate_shares(shown, model.design.basis, scores), species_loadings(scores)
    for position, hypothesis in enumerate(layout.hypotheses):
        if not hypothesis.tested.size:
            continue
        cells = layout.submodels.fits(hypothesis.null).cells(model.responses, hypothesis.null)
        eta = np.where(np.isnan(responses.values), np.nan, cells.eta[used])
        # Whole blocks can round two sizes to one, and then the user's own sites stand.
        sizes = (_resized(shown, hypothesis, size) for size in [*settings.sites, len(model.sites)])
        for size, (rows, copies) in sorted({len(own[0]): own for own in sizes}.items()):
            design, there = model.design.of(rows), responses.at(rows)
            resized = term_hypotheses(design, layout.settings.terms)[position]
            if not resized.tested.size or design.basis.shape[1] >= size:
                raise QuadratError(
                    f"{size} sites are too few to test '{hypothesis.term.name}'. Raise it in `calibration.sites`."
                )
            test = TermTest.of(resized, _repeated(model.sampling, rows, copies), there, layout.settings, permutations)
            copula = Copula(loadings, components(_repeated(shown, rows, copies), design.basis, shares))
            at_sites = Cells(model.family, eta.take(rows, axis=1), there.trials, cells.shapes.of(used))
            for effect in sorted({0.0, *settings.effects}):
                yield Scenario(test, there, at_sites, copula, effect, bool(model.stated.relative))


def _as_shown(model: Model) -> Sampling:
    """The test's sampling, but with what the guard finds where the test was told not to look."""
    silenced = {
        name: None
        for name, own in model.stated
        if name not in ("relative", "random") and own is not None and not column_names(own)
    }
    if not silenced:
        return model.sampling
    stated = model.stated.model_copy(update=silenced)
    try:
        return replace(model, stated=stated, known=model.fits).sampling
    except QuadratError:
        return model.sampling


def _resized(sampling: Sampling, hypothesis: Hypothesis, size: int) -> tuple[Integers, Integers]:
    """About `size` sites, in whole outer blocks taken evenly along the term; and which copy of its block each is in."""
    sites = np.arange(len(hypothesis.null))
    if size == len(sites):
        return sites, np.zeros_like(sites)
    outer = next(iter(sampling.blocks.values()), sites)
    members = np.split(np.argsort(outer, kind="stable"), np.bincount(outer).cumsum()[:-1])
    order = np.lexsort(np.hstack([hypothesis.null, hypothesis.tested])[first_of(outer)].T)
    wanted = max(round(size * count(outer) / len(sites)), 1)
    places = ((np.arange(wanted) + 0.5) * count(outer) / wanted).astype(int)
    taken = [members[block] for block in order[places]]
    copies = np.arange(wanted) - np.searchsorted(places, places)
    return np.concatenate(taken), copies.repeat([len(block) for block in taken])


def _repeated(sampling: Sampling, rows: Integers, copies: Integers) -> Sampling:
    """A repeated block counts as a new one. Its copies lie in areas like the first, beside it."""

    def beside(points: Floats) -> Floats:
        moved = points[rows]
        moved[:, 0] += copies * np.ptp(points, axis=0).max() * (1 + 1 / len(points))
        return moved

    blocks = {name: numbered(copies, level[rows]) for name, level in sampling.blocks.items()}
    axes = [
        replace(axis, points=axis.points[rows] if axis.is_series and blocks else beside(axis.points))
        for axis in sampling.axes
    ]
    crossed = {name: numbered(level[rows]) for name, level in sampling.crossed.items()}
    return replace(sampling, blocks=blocks, axes=axes, crossed=crossed)
