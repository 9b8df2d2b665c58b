"""`quadrat run`: Snakemake in this process, in two passes.

Within one pass, a job that runs makes all later ones run, even if it rewrites the same bytes. So the tables are read
in a pass of their own, and an edit that changes nothing for a stage stops there.
"""

import gc
import os
import re
import uuid
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path

from quadrat.base.errors import QuadratError
from quadrat.base.runtime import available_threads
from quadrat.launcher import folder
from quadrat.pipeline.plan import STATE, Plan, alias
from quadrat.pipeline.provenance import WORKFLOW

DEFAULTS = (
    *("--nolock", "--rerun-incomplete", "--keep-going", "--scheduler", "greedy"),
    *("--max-checksum-file-size", str(10**15), "--max-jobs-per-timespan", "1000/1s"),
)
INSPECTIONS = re.compile(
    r"lint|report|dag|rulegraph|filegraph|d3dag|summary|detailed_summary|list_.*|unlock|cleanup_metadata|archive"
    r"|delete_.*_output|print_compilation"
)
"""Snakemake's options that run no job. Their output is left as it is."""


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
        gc.disable()  # Imports make no garbage, and collecting it takes a fifth of their time.
        from snakemake import cli

        self.results = results.resolve()
        self.state = self.results / STATE
        where = ["--snakefile", str(WORKFLOW / "Snakefile"), "--directory", str(self.state)]
        profile = ["--profile", str(WORKFLOW / "config/slurm")] * slurm
        self.parser, self.arguments = cli.parse_args([*where, *DEFAULTS, *profile, *options])
        gc.freeze()
        gc.enable()

        arguments = self.arguments
        if arguments.config or arguments.configfile or Path(arguments.directory) != self.state:
            raise QuadratError(
                "Snakemake's --config, --configfile and --directory have no effect here. "
                "Put the settings in a config, and use `quadrat run CONFIG --out DIR`."
            )
        limit = "cores" if arguments.executor in (None, "local") else "local_cores"
        setattr(arguments, limit, cores or getattr(arguments, limit) or available_threads())
        arguments.report = arguments.report and Path(arguments.report).absolute()
        self.inspecting = any(value and INSPECTIONS.fullmatch(key) for key, value in vars(arguments).items())
        self.inspecting &= not arguments.report_after_run

    def _snakemake(self, plan: Plan) -> bool:
        from snakemake import cli

        # A job that an earlier run left in a cluster's queue finds its plan gone, and does nothing.
        for earlier in self.state.glob("plan-*.json"):
            earlier.unlink()
        config = self.state / f"plan-{uuid.uuid4().hex}.json"
        config.write_text(plan.frozen())
        self.arguments.configfile = [config]
        start = Path.cwd()
        try:
            return bool(cli.args_to_api(self.arguments, self.parser))
        finally:
            os.chdir(start)

    def _pass(self, outcome: Outcome, targets: set[str]) -> None:
        from quadrat.launcher.watcher import Watcher

        failed = tuple(sorted({name for name, _ in outcome.failures}))
        self.arguments.targets = targets
        with Watcher(self.arguments.verbose or self.arguments.printshellcmds) as watcher:
            succeeded = self._snakemake(replace(outcome.plan, failed=failed))
        if watcher.interrupted:
            raise KeyboardInterrupt
        if not succeeded and not watcher.failures:
            raise QuadratError("\n".join(watcher.errors) or "Snakemake stopped without a reason.")
        outcome.failures |= watcher.failures
        outcome.worked |= watcher.worked

    def run(self, plan: Plan) -> Outcome:
        outcome = Outcome(plan, _missing_tables(plan), planned_only=self.inspecting or self.arguments.dryrun)
        names = plan.config.analyses
        if len(outcome.failures) == len(names) and not self.state.exists():
            return outcome
        with folder.lock(self.results):
            folder.prepare(self.results, {name: alias(name) for name in names})
            if self.inspecting:
                if not self._snakemake(plan):
                    raise QuadratError("Snakemake reported the problem above.")
                return outcome
            begun = any((self.results / name / "work/settings").exists() for name in names)
            targets = self.arguments.targets
            forced = self.arguments.forceall or self.arguments.forcerun or targets
            if begun and not forced and not outcome.planned_only:
                self._pass(outcome, {"tables"})
            known = len(outcome.failures)
            self._pass(outcome, targets)
            if len(outcome.failures) > known and plan.reporting and not forced:
                self._pass(outcome, targets)  # Only the index is left, which names the failures.
        return outcome
