"""A verdict on the chosen family and on the others that could describe the same values."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum

import numpy as np
import pandas as pd

from quadrat.base.arrays import Floats
from quadrat.families.choice import clearly_worse
from quadrat.models.diagnostics.residuals import ranked
from quadrat.models.model import Model


class Fault(Enum):
    WIDE = "the values vary more than it allows"
    NARROW = "the values vary less than it expects"
    OUTLIERS = "it leaves many outliers"
    NOT_NORMAL = "its residuals are not normal"
    BEATEN = "{} fits much better"


@dataclass(frozen=True)
class Judgement:
    model: Model
    spread: float
    """The residuals' standard deviation."""
    fault: Fault | None
    aic: float = np.nan
    best: str = ""
    """The comparable family with the least AIC."""

    @property
    def verdict(self) -> str:
        return self.fault.value.format(self.best) if self.fault else "adequate"


def rival_models(model: Model, threads: int | None) -> Iterator[tuple[str, Model]]:
    for name, changes in model.family.rivals(model.settings, model.responses.values).items():
        settings = model.settings.model_copy(update={"link": None, "dispersion": "ml"} | changes)
        yield name, replace(model, threads=threads).respecified(settings)


def judge(model: Model, residuals: Floats) -> Judgement:
    """Each rule allows for chance and then for a small margin, as a large table shows up harmless departures."""
    from scipy.special import ndtr

    values, shares = ranked(residuals, model.responses.weights)
    # Kish's effective number, which is the number of residuals if they have no weights.
    count, spread = 1 / (shares**2).sum(), float(np.sqrt(np.cov(values, aweights=shares)))
    margin = 0.1 + 3 / np.sqrt(2 * count)
    distance = np.abs(ndtr(values / spread) - (shares.cumsum() - shares / 2)).max()
    found = {
        Fault.WIDE: spread > 1 + margin,
        Fault.NARROW: spread < np.sqrt(1 - len(model.design.columns) / len(model.sites)) - margin,
        # Eight times the normal's share beyond four.
        Fault.OUTLIERS: shares[np.abs(values) > 4].sum() > 3 / count + 5e-4,
        # 1.63 is Kolmogorov's 1% point.
        Fault.NOT_NORMAL: distance > 0.03 + 1.63 / np.sqrt(count),
    }
    return Judgement(model, spread, next(filter(found.get, Fault), None))


def compared(judged: dict[str, Judgement]) -> dict[str, Judgement]:
    """With each family's AIC, which compares only families that agree on which values have mass."""
    criteria = pd.DataFrame({name: one.model.comparable_aic for name, one in judged.items()}).dropna()
    totals, result = criteria.sum(min_count=1), {}
    for name, one in judged.items():
        family = one.model.family
        best = min(
            (other for other in judged if judged[other].model.family.values == family.values), key=totals.__getitem__
        )
        beaten = clearly_worse(criteria[name], criteria[best]) and judged[best].model.family.name != family.name
        result[name] = replace(one, aic=totals[name], best=best, fault=one.fault or (Fault.BEATEN if beaten else None))
    return result
