"""What the benchmarks share: timing, peak memory, peers in R, cases and tables."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
WATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def best_time(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of several runs, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def time_and_memory(command: Sequence[str | Path], cwd: Path | None = None) -> tuple[float, float]:
    """A command's seconds, and the peak resident megabytes of its largest process."""
    # A child's peak counts its parent's memory at the fork, so a bare interpreter starts the command.
    run = subprocess.run([sys.executable, "-S", "-c", WATCH, *command], cwd=cwd, stdout=subprocess.PIPE, check=True)
    seconds, peak = map(float, run.stdout.split())
    return seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6


def run_r(code: str, packages: Sequence[str] = (), **tables: pd.DataFrame) -> list[float] | None:
    """The numbers that the last expression of `code` gives, or None where R or one of the packages is absent.

    Each table becomes a data frame of that name, with text as factors. `seconds(expression)` times an expression.
    """
    if not shutil.which("Rscript"):
        return None
    absent = 77
    lines = [
        *(f"if (!suppressMessages(require({name}, quietly = TRUE))) quit(status = {absent})" for name in packages),
        *(f'{name} <- read.csv("{name}.csv", check.names = FALSE, stringsAsFactors = TRUE)' for name in tables),
        "seconds <- function(work) { start <- Sys.time(); work; as.numeric(Sys.time() - start, units = 'secs') }",
        f"answer <- {{\n{code}\n}}",
        'writeLines(sub("NA", "NaN", sprintf("%.17g", as.numeric(unlist(answer)))), "answer.txt")',
    ]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for stem, table in tables.items():
            table.to_csv(folder / f"{stem}.csv", index=False)
        (folder / "peer.R").write_text("\n".join(lines))
        run = subprocess.run(
            ["Rscript", "peer.R"], cwd=folder, env=os.environ | ONE_THREAD, capture_output=True, text=True
        )
        if run.returncode == absent:
            return None
        if run.returncode:
            raise RuntimeError(f"R failed:\n{run.stderr}")
        return [float(word) for word in (folder / "answer.txt").read_text().split()]


@dataclass(frozen=True)
class Case:
    """A survey, its site and trait tables where it has them, and its analysis's section of the config."""

    name: str
    counts: pd.DataFrame
    sites: pd.DataFrame | None
    traits: pd.DataFrame | None
    settings: dict[str, Any]

    @property
    def formula(self) -> str:
        return str(self.settings.get("model", {}).get("formula", "~ 1"))


def load_case(folder: Path) -> Case:
    """Read a folder with `config.yaml`, `survey.csv`, and perhaps `sites.csv` and `traits.csv`."""

    def table(stem: str) -> pd.DataFrame:
        return pd.read_csv(folder / f"{stem}.csv", index_col=0)

    sites, traits = (table(stem) if (folder / f"{stem}.csv").exists() else None for stem in ("sites", "traits"))
    name, settings = yaml.safe_load((folder / "config.yaml").read_text())["analyses"].popitem()
    return Case(name, table("survey"), sites, traits, settings)


def _cell(value: object) -> str:
    if isinstance(value, float) and np.isfinite(value):
        return f"{value:,.0f}" if abs(value) >= 100 else np.format_float_positional(value, 3, True, False, "-")
    return "" if value is None else str(value)


def print_table(rows: Iterable[Mapping[str, object]]) -> None:
    """Print a Markdown table, each row as it arrives. Floats keep three digits; None is an empty cell."""
    for number, row in enumerate(rows):
        if number == 0:
            print("| " + " | ".join(row) + " |\n" + "|---" * len(row) + "|")
        print("| " + " | ".join(map(_cell, row.values())) + " |", flush=True)
    print()
