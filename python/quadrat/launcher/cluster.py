"""Keeps the name of the results folder from being read as code by the shells that start a cluster's jobs."""

import re
import shlex
import sys
from pathlib import Path
from typing import Any

from snakemake_interface_executor_plugins import utils

from quadrat.base.errors import QuadratError
from quadrat.pipeline.provenance import WORKFLOW

_format = utils.format_cli_value


def _quoted(value: Any, quote: bool = False, base64_encode: bool = False) -> str:
    """Snakemake quotes with Python's `repr`, which a shell misreads when the text holds an apostrophe."""
    if isinstance(value, str) and "'" in value and quote and not base64_encode and not utils.is_quoted(value):
        return shlex.quote(value)
    return str(_format(value, quote, base64_encode))


def secure_submission(workflow: Any) -> None:
    for path in (sys.executable, str(WORKFLOW)):
        if not re.fullmatch(r"[\w@+=:,./-]+", path):
            raise QuadratError(
                f"Snakemake cannot start a cluster's jobs from {path}. Install Quadrat in a folder whose path has no "
                "spaces or symbols; your project can stay where it is."
            )
    if re.search(r"[%\\]", str(Path.cwd())):
        raise QuadratError(f"SLURM cannot keep its logs in {Path.cwd()}. Choose a folder without % or \\ in its path.")
    utils.format_cli_value = _quoted
    if hasattr(workflow.executor_settings, "pass_command_as_script"):
        workflow.executor_settings.pass_command_as_script = True  # Otherwise the command goes inside double quotes.
