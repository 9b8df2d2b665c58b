"""All that Quadrat knows of Snakemake's internals. pyproject.toml holds Snakemake to the version that was tested."""

import contextlib
import logging
import re
import shlex
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from snakemake import cli
from snakemake.logging import logger
from snakemake.shell import shell
from snakemake_interface_executor_plugins import utils
from snakemake_interface_logger_plugins.common import LogEvent

from quadrat.base.errors import QuadratError
from quadrat.base.runtime import available_threads
from quadrat.pipeline.provenance import WORKFLOW

DEFAULTS = (
    *("--nolock", "--rerun-incomplete", "--keep-going", "--scheduler", "greedy"),
    # In effect no limits: every input is checksummed, and local jobs start at once.
    *("--max-checksum-file-size", str(10**15), "--max-jobs-per-timespan", "1000/1s"),
)
INSPECTIONS = re.compile(
    r"lint|report|dag|rulegraph|filegraph|d3dag|summary|detailed_summary|list_.*|unlock|cleanup_metadata|archive"
    r"|delete_.*_output|print_compilation"
)
"""Snakemake's options that run no job. Their output is left as it is."""
_format = utils.format_cli_value


class Command:
    """Snakemake's command line, carried out in this process. Its Python API would ignore profiles."""

    def __init__(self, directory: Path, cores: int | None, options: list[str]) -> None:
        where = ["--snakefile", str(WORKFLOW / "Snakefile"), "--directory", str(directory)]
        self._parser, given = cli.parse_args([*where, *DEFAULTS, *options])
        if given.config or given.configfile or Path(given.directory) != directory:
            raise QuadratError(
                "Snakemake's --config, --configfile and --directory have no effect here. "
                "Put the settings in a config, and use `quadrat run CONFIG --out DIR`."
            )
        limit = "cores" if given.executor in (None, "local") else "local_cores"
        setattr(given, limit, cores or getattr(given, limit) or available_threads())
        given.report = given.report and Path(given.report).absolute()
        self._arguments, self._targets = given, given.targets
        inspecting = any(value and INSPECTIONS.fullmatch(key) for key, value in vars(given).items())
        self.inspecting = inspecting and not given.report_after_run
        self.dry_run = bool(given.dryrun)
        self.verbose = bool(given.verbose or given.printshellcmds)
        self.chooses_jobs = bool(given.forceall or given.forcerun or given.targets)

    def run(self, config: Path, target: str | None) -> bool:
        """Make the target, or else the user's own, and say whether that succeeded."""
        self._arguments.configfile, self._arguments.targets = [config], {target} if target else self._targets
        with contextlib.chdir("."):  # Snakemake may stay in its own directory.
            return bool(cli.args_to_api(self._arguments, self._parser))


@dataclass(frozen=True)
class Pending:
    """A job that is about to run, and why."""

    settings: Path
    wildcards: dict[str, str]
    outputs: list[Any]
    forced: bool
    follows: bool
    """It rests on another job that will run."""
    missing: bool


class Workflow:
    """What the Snakefile calls `workflow`. Make this while the Snakefile is being read."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self.is_module = not workflow.modifier.is_main_snakefile()
        self.results = Path(workflow.pathvars.apply("<results>"))

    def config_source(self) -> tuple[Path, dict[str, Any]]:
        """The config's file, and what `--config` overrides in it."""
        return Path(self._workflow.configfiles[-1]), dict(self._workflow.config_settings.config)

    def deploys_conda(self) -> bool:
        return "conda" in map(str, self._workflow.deployment_settings.deployment_method)

    def makes(self, path: str) -> bool:
        return any(rule.is_producer(path) for rule in self._workflow.rules)

    def remembers(self, output: Any) -> bool:
        """Whether Snakemake has a record of making the file."""
        return bool(self._workflow.persistence.metadata(output))

    def pending(self) -> Iterator[Pending]:
        """The jobs to run, of those that have a file of settings."""
        for job in self._workflow.dag.needrun_jobs():
            if settings := job.input.get("settings"):
                why = self._workflow.dag.reason(job)
                reasons = map(bool, (why.forced, why.updated_input_run, why.missing_output))
                yield Pending(Path(settings), dict(job.wildcards.items()), list(job.output), *reasons)

    def forget_params(self) -> None:
        """Snakemake would record the params that it planned with, from before the jobs' inputs were made again.
        The next run would find them changed, and repeat the work."""
        self._workflow.persistence._params.cache_clear()

    def secure_submission(self) -> None:
        """Keep the name of the results folder from being read as code by the shells that start a cluster's jobs."""
        if not self._workflow.non_local_exec:
            return
        for path in (sys.executable, str(WORKFLOW)):
            if not re.fullmatch(r"[\w@+=:,./-]+", path):
                raise QuadratError(
                    f"Snakemake cannot start a cluster's jobs from {path}. Install Quadrat in a folder whose path has "
                    "no spaces or symbols; your project can stay where it is."
                )
        if re.search(r"[%\\]", folder := str(Path.cwd())):
            raise QuadratError(f"SLURM cannot keep its logs in {folder}. Choose a folder without % or \\ in its path.")
        utils.format_cli_value = _quoted
        if hasattr(settings := self._workflow.executor_settings, "pass_command_as_script"):
            settings.pass_command_as_script = True  # Otherwise the command goes inside double quotes.


def _quoted(value: Any, quote: bool = False, base64_encode: bool = False) -> str:
    """Snakemake quotes with Python's `repr`, which a shell misreads when the text holds an apostrophe."""
    if isinstance(value, str) and "'" in value and quote and not base64_encode and not utils.is_quoted(value):
        return shlex.quote(value)
    return str(_format(value, quote, base64_encode))


def inputs_of(rule: Any, wildcards: Any) -> list[Path]:
    """The files that a job of one of the Snakefile's `rules` reads."""
    return [Path(file) for file in rule.rule.expand_input(dict(wildcards))[0]]


def end_local_jobs() -> None:
    """Snakemake would wait for them to finish."""
    for process in list(shell._processes.values()):
        process.terminate()


class Listener(Protocol):
    def planned(self) -> None: ...
    def started(self, job: int, rule: str, wildcards: dict[str, str], log: Path) -> None: ...
    def finished(self, job: int) -> None: ...
    def failed(self, job: int, from_cluster: str | None) -> None: ...
    def erred(self, message: str) -> None: ...


@contextlib.contextmanager
def listening(listener: Listener, verbose: bool) -> Iterator[None]:
    """Pass on the events of the logger plugins' interface, and keep Snakemake silent unless `verbose`.

    A plugin would get them later, on another thread and without their exception. By then jobs have replaced the
    settings that explain the plan, and no signal handler can be set. Plain handlers Snakemake removes. Hence a filter.
    """

    def heard(record: logging.LogRecord) -> bool:
        event = vars(record)
        match event.get("event"):
            case LogEvent.RUN_INFO:
                listener.planned()
            case LogEvent.JOB_INFO:
                log = Path(next(iter(event["log"]), "")).resolve()
                listener.started(event["jobid"], event["rule_name"], event["wildcards"], log)
            case LogEvent.JOB_FINISHED:
                listener.finished(event["job_id"])
            case LogEvent.JOB_ERROR:
                listener.failed(event["jobid"], event.get("rule_msg"))
            case _ if record.levelno >= logging.ERROR:
                cause = sys.exception()
                listener.erred(str(cause) if isinstance(cause, QuadratError | OSError) else record.getMessage())
        return verbose

    logger.addFilter(heard)
    try:
        yield
    finally:
        logger.removeFilter(heard)
