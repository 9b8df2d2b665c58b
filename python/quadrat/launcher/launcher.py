"""`quadrat run`: Snakemake in this process, in two passes.

Within one pass, a job that runs makes all later ones run, even if it rewrites the same bytes. So the tables are read
in a pass of their own, and an edit that changes nothing for a stage stops there. That pass also checks every stage, so
an analysis that one of them would refuse goes no further.
"""

import uuid
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path

from quadrat.base.errors import QuadratError
from quadrat.launcher import folder
from quadrat.launcher.engine import Command
from quadrat.launcher.watcher import Watcher
from quadrat.pipeline.plan import STATE, Plan, alias
from quadrat.pipeline.provenance import WORKFLOW
from quadrat.pipeline.resources import survey_size


@dataclass
class Outcome:
    plan: Plan
    failures: dict[tuple[str, str], str] = field(default_factory=dict)
    """The cause, by analysis and job."""
    worked: bool = False
    planned_only: bool = False


def _missing_tables(plan: Plan) -> dict[tuple[str, str], str]:
    failures = {}
    for name, analysis in plan.config.analyses.items():
        try:
            for key in analysis.files():
                plan.checksum(name, key)
        except QuadratError as error:
            failures[name, "survey"] = str(error)
    return failures


class Launcher:
    def __init__(self, results: Path, cores: int | None, slurm: bool, options: list[str]) -> None:
        if slurm and not find_spec("snakemake_executor_plugin_slurm"):
            raise QuadratError("--slurm needs Snakemake's SLURM plugin: pip install snakemake-executor-plugin-slurm")
        self.results = results.resolve()
        self.state = self.results / STATE
        profile = ["--profile", str(WORKFLOW / "config/slurm")] if slurm else []
        self.command = Command(self.state, cores, [*profile, *options])

    def _snakemake(self, plan: Plan, target: str | None = None) -> bool:
        # A job that an earlier run left in a cluster's queue finds its plan gone, and does nothing.
        for earlier in self.state.glob("plan-*.json"):
            earlier.unlink()
        config = self.state / f"plan-{uuid.uuid4().hex}.json"
        config.write_text(plan.frozen())
        return self.command.run(config, target)

    def _pass(self, outcome: Outcome, target: str | None = None) -> None:
        failed = tuple(sorted({name for name, _ in outcome.failures}))
        watcher = Watcher(self.command)
        with watcher.watching():
            succeeded = self._snakemake(replace(outcome.plan, failed=failed), target)
        if watcher.interrupted:
            raise KeyboardInterrupt
        if not succeeded and not watcher.failures:
            raise QuadratError("\n".join(watcher.errors) or "Snakemake stopped without a reason.")
        outcome.failures |= watcher.failures
        outcome.worked |= watcher.worked

    def run(self, plan: Plan) -> Outcome:
        outcome = Outcome(plan, _missing_tables(plan), planned_only=self.command.inspecting or self.command.dry_run)
        names = plan.config.analyses
        if len(outcome.failures) == len(names) and not self.state.exists():
            return outcome
        with folder.lock(self.results):
            folder.prepare(self.results, {name: alias(name) for name in names})
            if not self.command.chooses_jobs and not outcome.planned_only:
                folder.refuse_strangers(plan, self.results)
                self._pass(outcome, "tables")
            single = (name for name in names if survey_size(self.results / name / "survey/counts.csv").species == 1)
            outcome.plan = plan = replace(plan, single=tuple(single))
            if self.command.inspecting:
                if not self._snakemake(plan):
                    raise QuadratError("Snakemake reported the problem above.")
                return outcome
            known = len(outcome.failures)
            self._pass(outcome)
            if len(outcome.failures) > known and plan.reporting and not self.command.chooses_jobs:
                self._pass(outcome)  # Only the index is left, which names the failures.
        return outcome
