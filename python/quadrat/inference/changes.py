"""What it is that changes with a term: the total, the composition, or only how patchy the species are."""

import numpy as np
import pandas as pd

from quadrat._core import glm
from quadrat.base.algebra import serial_algebra
from quadrat.base.arrays import Floats
from quadrat.base.runtime import Task
from quadrat.base.seeds import key
from quadrat.config.models import TestSettings
from quadrat.design.hypotheses import term_hypotheses
from quadrat.families.amounts import Gaussian
from quadrat.inference.resampling import TermTest
from quadrat.models.composition import Depths, under_null, with_depths
from quadrat.models.copula import latent_scores
from quadrat.models.model import Model
from quadrat.models.solver import Cells, Responses, fit_species

RESAMPLES = 999
"""These tests only sort a finding into kinds, at 0.05."""
SURVEYS = 8
"""Their mean has an eighth of the variance of a site's own patchiness, which costs the test little."""


@serial_algebra()
def change_table(model: Model, settings: TestSettings, seed: int, task: Task) -> pd.DataFrame:
    """Each is the community test of another table, under the same design and sampling."""
    responses = model.responses
    tables: dict[str, tuple[Responses, Depths | None]] = {}
    if model.family.link == "log" and not model.stated.relative and model.informative.sum() > 1:
        # A site's total is known only if all its species are.
        recorded = responses.values[~np.isnan(responses.values).all(axis=1)]
        tables["p_total"] = responses._replace(values=recorded.sum(axis=0, keepdims=True)), None
        tables["p_composition"] = with_depths(task, responses, model.design)
    if model.informative.any() and not model.family.is_saturated(responses.trials):
        zeros = np.zeros((1, len(model.sites)))
        squares = _patchiness(model, seed, task)[None]
        tables["p_dispersion"] = Responses(Gaussian(), squares, zeros, zeros[0] + 1, responses.weights), None
    settings = TestSettings(resamples=min(settings.resamples, RESAMPLES), terms=settings.terms)
    hypotheses = term_hypotheses(model.design, settings.terms)
    table = pd.DataFrame(
        {"term": model.design.terms, "p_total": np.nan, "p_composition": np.nan, "p_dispersion": np.nan}
    )
    for name, (values, depths) in tables.items():
        for row, hypothesis in enumerate(hypotheses):
            if hypothesis.tested.size:
                own = under_null(task, values, depths, hypothesis) if depths else values
                test = TermTest.of(hypothesis, model.sampling, own, settings)
                fits, stream = fit_species(task, own, hypothesis.null), key(seed, name, *hypothesis.purpose)
                tally = test.tally(task, own, fits, stream, range(test.resamples))
                table.loc[row, name] = test.p_values(tally.community) if np.nansum(tally.observed) > 0 else np.nan
    return table


def _patchiness(model: Model, seed: int, task: Task) -> Floats:
    """Each site's mean squared residual, less what surveys from the model give when they are fitted in turn.

    That takes out what a site's leverage and its species' rarity do to a residual.
    """
    used, design = model.informative, model.design.matrix
    responses = model.responses.of(used)
    cells, missing = model.cells().of(used).where_known(responses.values), np.isnan(responses.values)

    def squares(own: Responses, fitted: Cells) -> Floats:
        return np.asarray((latent_scores(task, own, fitted) ** 2).sum(axis=0))

    random, expected = np.random.default_rng(key(seed, "patchiness")), np.zeros(len(design))
    for _ in range(SURVEYS):
        drawn = responses._replace(values=glm.quantiles(task, cells, random.standard_normal(missing.shape)))
        fits = fit_species(task, drawn, design, cells.shapes if model.family.holds_shapes else None)
        expected += squares(drawn, fits.cells(drawn, design)) / SURVEYS
    seen = (~missing).sum(axis=0)
    return np.asarray((squares(responses, cells) - expected) / np.where(seen, seen, np.nan))
