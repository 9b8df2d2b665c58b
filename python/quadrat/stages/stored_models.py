"""Models and shards, as the workflow keeps them between jobs."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from quadrat.config.models import ModelSettings
from quadrat.models.model import Model, specify
from quadrat.models.solver import Fits

if TYPE_CHECKING:
    import pandas as pd

    from quadrat.stages.job import Job


def specified_model(job: "Job", sites: str) -> Model:
    """The model of the job's settings, on one of the survey stage's slices of the site table."""
    return specify(job.load("counts"), job.load(sites), ModelSettings(**job.settings["model"]), job.threads)


def given_permutations(job: "Job") -> "pd.DataFrame | None":
    table = job.load("permutations")
    return None if table.empty else table


def store_model(job: "Job", model: Model) -> None:
    job.store_arrays("model", settings=model.settings.model_dump_json(), **model.fits._asdict())


def load_model(job: "Job") -> Model:
    """The fit stage's model. It needs `counts`, `sites_model` and `model`, and no settings."""
    arrays = job.load_arrays("model")
    settings = ModelSettings.model_validate_json(str(arrays.pop("settings")))
    return replace(specify(job.load("counts"), job.load("sites_model"), settings, job.threads), known=Fits(**arrays))


def store_shard(job: "Job", stage: str, parts: list[NDArray[Any]]) -> None:
    job.store_arrays(f"{stage}_shard_{job.shard}", **{str(position): part for position, part in enumerate(parts)})


def load_shards(job: "Job", stage: str, shards: int) -> list[list[NDArray[Any]]]:
    """For each part of the work, what each shard made of it."""
    stored = [job.load_arrays(f"{stage}_shard_{shard}") for shard in range(shards)]
    return [[arrays[str(position)] for arrays in stored] for position in range(len(stored[0]))]
