"""A verdict on the chosen family and on the others that could describe the same values."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from quadrat.base.arrays import Floats
from quadrat.families.choice import CONTINUOUS
from quadrat.models.model import Model, specify


def rival_models(model: Model, threads: int | None) -> Iterator[tuple[str, Model]]:
    """The rivals by name. One that differs only in its link is named for that too."""
    values, link = model.survey.values, model.survey.family.link
    families = {
        "negative_binomial": ["poisson"],
        "poisson": ["negative_binomial"],
        "tweedie": ["gaussian"],
        "gamma": ["gaussian"],
        "gaussian": ["gamma"] if np.nanmin(values) > 0 and not model.settings.offset else [],
        "ordinal": ["negative_binomial"]
        if all(0 <= value < 1e6 and value.is_integer() for value in model.classes)
        else [],
    }.get(model.family, [])
    for family in families:
        # An offset on the log scale means nothing on the identity scale.
        if not (family == "gaussian" and model.settings.offset):
            settings = model.settings.model_copy(update={"family": family, "link": None, "dispersion": "ml"})
            yield family, specify(model.counts, model.sites, settings, threads)
    if model.family == "binomial":
        other = "logit" if link == "cloglog" else "cloglog"
        settings = model.settings.model_copy(update={"link": other})
        yield f"binomial_{other}", specify(model.counts, model.sites, settings, threads)


def verdict(model: Model, residuals: Floats) -> tuple[float, str]:
    """The residuals' standard deviation, and what is wrong with them, if anything.

    Each rule allows for chance and then for a small margin, as a large table shows up harmless departures.
    """
    from scipy.special import ndtr

    values = np.sort(residuals[np.isfinite(residuals)])
    count, spread = len(values), float(values.std(ddof=1))
    margin = 0.1 + 3 / np.sqrt(2 * count)
    if spread > 1 + margin:
        return spread, "the values vary more than it allows"
    if spread < np.sqrt(1 - len(model.design.columns) / len(model.sites)) - margin:
        return spread, "the values vary less than it expects"
    if (np.abs(values) > 4).sum() > 3 + 5e-4 * count:
        return spread, "it leaves many outliers"
    if np.abs(ndtr(values / spread) - (np.arange(count) + 0.5) / count).max() > 0.03 + 1.63 / np.sqrt(count):
        return spread, "its residuals are not normal"
    return spread, ""


def family_table(judged: dict[str, tuple[Model, float, str]]) -> pd.DataFrame:
    """The first family is the chosen one. AIC compares only families that agree on which values have mass."""
    criteria = pd.DataFrame({name: model.species["aic"] for name, (model, *_) in judged.items()}).dropna()
    totals = criteria.sum()
    kinds = {
        name: "density" if model.family in CONTINUOUS else model.family == "tweedie"
        for name, (model, *_) in judged.items()
    }
    rows = []
    for name, (model, spread, fault) in judged.items():
        best = min((other for other in judged if kinds[other] == kinds[name]), key=lambda other: totals[other])
        # A family may lose two points per species for a parameter that it did not need.
        if (
            not fault
            and totals[name] - totals[best] > 2 * len(criteria) + 10
            and judged[best][0].family != model.family
        ):
            fault = f"{best} fits much better"
        rows.append((name, totals[name], spread, not fault, name == next(iter(judged)), fault or "adequate"))
    return pd.DataFrame(rows, columns=["family", "aic", "residual_sd", "adequate", "chosen", "verdict"])
