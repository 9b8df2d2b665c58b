"""Each stage's time and peak memory, at a usual size and at ten times it: python benchmarks/stages.py

Every job is a whole process on two threads, as the workflow starts it, so its time includes imports and drawing.
The resamples and draws are few and the same at every size: the table shows how each stage grows.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import ONE_THREAD, print_table, time_and_memory
from workflow import run, simulate, snakemake_start

from quadrat.stages.catalogue import STAGES

SIZES = [(100, 25), (1000, 25), (100, 250)]
SECTIONS = {
    "traits": "traits.csv",
    "calibration": {"surveys": 20},
    "stability": {"resamples": 20},
    "joint": {"chains": 2, "max_draws": 200},
    "ordination": {},
}
# Runs a job, and adds to a file the seconds that it spent importing Matplotlib, building figures and saving them.
DRAWING = """
import sys, time
from functools import wraps
import pandas
from quadrat.stages.__main__ import main
start = time.perf_counter()
from quadrat.presentation.figures import style
spent, depth = time.perf_counter() - start, 0
def timed(draw):
    @wraps(draw)
    def wrapper(*args, **kwargs):
        global spent, depth
        depth, start = depth + 1, time.perf_counter()
        result = draw(*args, **kwargs)
        depth -= 1
        if depth == 0:
            spent += time.perf_counter() - start
        return result
    return wrapper
styled = style.styled
style.styled, style.rendered = (lambda draw: timed(styled(draw))), timed(style.rendered)
status = main()
print(spent, file=open("drawing.txt", "a"), flush=True)
sys.exit(status)
"""


def measure(folder: Path, sites: int, species: int) -> tuple[dict[str, tuple[float, float]], float]:
    """Seconds and megabytes by job, and the seconds of drawing in all."""
    simulate(folder, sites, species, 2, **SECTIONS)
    traits = {"species": [f"species{n}" for n in range(species)], "size": np.random.default_rng(2).random(species)}
    pd.DataFrame(traits).to_csv(folder / "traits.csv", index=False)
    run(folder, "--", "--until", "settings")
    work = folder / "results" / folder.name / "work"
    costs = {}
    for stage, declared in STAGES.items():
        settings = next(work.glob(f"settings/{stage}/*.json"))
        for function in ["run", "draw"] if declared.drawn_apart else ["run"]:
            draws = function == "draw" or (declared.figures and not declared.drawn_apart)
            program = ["-c", DRAWING] if draws else ["-m", "quadrat.stages"]
            job = [sys.executable, *program, function, settings, "--threads", "2"]
            costs[f"{stage} figures" if function == "draw" else stage] = time_and_memory(job, folder)
    return costs, sum(map(float, (folder / "drawing.txt").read_text().split()))


def main() -> None:
    os.environ.update(ONE_THREAD)
    with tempfile.TemporaryDirectory() as name:
        measured = {f"{n:,} x {m}": measure(Path(name, f"size{n}x{m}"), n, m) for n, m in SIZES}
    jobs = next(iter(measured.values()))[0]
    print_table(
        {"Stage": job}
        | {
            f"{size} ({unit})": costs[job][k]
            for size, (costs, _) in measured.items()
            for k, unit in enumerate(["s", "MB"])
        }
        for job in jobs
    )
    start = snakemake_start()
    print_table(
        {
            "Sites x species": size,
            "Drawing every stage's figures (s)": seconds,
            "In units of `snakemake --version`": seconds / start,
        }
        for size, (_, seconds) in measured.items()
    )


if __name__ == "__main__":
    main()
