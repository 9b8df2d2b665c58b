"""Every stage's `check`, before any of them runs. It is a job of each run, and the heart of `quadrat check`."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any, cast

import pandas as pd

from quadrat.base.results import Result, Summary
from quadrat.stages.catalogue import STAGES
from quadrat.stages.job import Job, Record


@dataclass(frozen=True)
class Rehearsal(Job):
    """A job that writes nothing. What it would keep for later stages stays in memory."""

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    arrays: dict[str, dict[str, Any]] = field(default_factory=dict)
    made: dict[tuple[str, ...], Any] = field(default_factory=dict)
    results: dict[str, Result] = field(default_factory=dict)

    def write(self, result: Result, summary: Summary | None = None, **instead: pd.DataFrame) -> None:
        self.results[self.stage] = result

    def store(self, name: str, table: pd.DataFrame) -> None:
        self.tables[name] = table

    def load(self, name: str) -> pd.DataFrame:
        if name not in self.tables:
            self.tables[name] = super().load(name)
        return self.tables[name].copy(deep=False)

    def store_arrays(self, name: str, **arrays: Any) -> None:
        self.arrays[name] = arrays

    def load_arrays(self, name: str) -> dict[str, Any]:
        return dict(self.arrays[name])

    def once(self, make: Callable[[], Record], *given: str) -> Record:
        if given not in self.made:
            self.made[given] = make()
        return cast(Record, self.made[given])

    def of(self, stage: str) -> "Rehearsal":
        """From the one that holds every stage's settings, to that stage's own. They share what is kept."""
        return replace(self, stage=stage, settings=self.settings[stage])


def check_stages(whole: Rehearsal) -> None:
    single = whole.load("counts").shape[1] == 1
    for name, stage in STAGES.items():
        if name in whole.settings and name not in ("survey", "report") and not (single and stage.paired):
            import_module(f"quadrat.stages.{name}").check(whole.of(name))


def run(job: Job) -> None:
    check_stages(Rehearsal(job.stage, job.folder, job.settings, job.seed, job.threads))
    job.write_bytes("work/checked", b"")
