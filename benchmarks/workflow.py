"""What the workflow itself costs, and whether killed runs resume: python benchmarks/workflow.py [--cases DIR]

DIR holds folders `spiders` and `microbes`; without it, surveys of their shapes are simulated. Only whole processes
are timed.
"""

import argparse
import contextlib
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from harness import best_time, load_case, print_table, run_r

RUN = [sys.executable, "-m", "quadrat", "run"]
SHAPES = {"spiders": (28, 12, 3), "microbes": (56, 985, 2)}
PEER_RESAMPLES = {"spiders": 999, "microbes": 9}
Rows = Iterator[dict[str, object]]


def run(folder: Path, *words: str | Path, afresh: bool = False) -> None:
    if afresh:
        shutil.rmtree(folder / "results", ignore_errors=True)
    subprocess.run([*RUN, *words], cwd=folder, check=True, stdout=subprocess.DEVNULL)


def simulate(folder: Path, sites: int, species: int, terms: int, analyses: int = 1, **sections: object) -> Path:
    generator = np.random.default_rng(1)
    covariates = pd.DataFrame(generator.normal(size=(sites, terms)).round(3)).add_prefix("x")
    means = np.exp(
        generator.normal(0.5, 1, species) + covariates.to_numpy() @ generator.normal(0, 0.4, (terms, species))
    )
    counts = pd.DataFrame(generator.negative_binomial(1, 1 / (1 + means))).add_prefix("species")
    folder.mkdir(parents=True)
    for stem, table in (("survey", counts), ("sites", covariates)):
        table.add_prefix("s", axis=0).to_csv(folder / f"{stem}.csv", index_label="site")
    analysis = {
        "survey": "survey.csv",
        "sites": "sites.csv",
        "model": {"formula": "~ " + " + ".join(covariates)},
        "test": {"resamples": 999, "terms": "sequential"},
    } | sections
    config = {"analyses": {f"{folder.name}{number or ''}": analysis for number in range(analyses)}}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    return folder


def against_mvabund(work: Path, cases: Path | None) -> Rows:
    for name, shape in SHAPES.items():
        folder = cases / name if cases else simulate(work / name, *shape)
        ours = best_time(lambda folder=folder: run(work, folder / "config.yaml", "--stage", "test", afresh=True))
        case, resamples = load_case(folder), PEER_RESAMPLES[name]
        offset = case.settings["model"].get("offset")
        formula = f"y {case.formula}" + (f" + offset({offset})" if offset else "")
        # With few resamples, the fits that anova makes once are taken off before scaling up.
        times = run_r(
            f"y <- mvabund(counts); model <- manyglm({formula}, data = sites, family = 'negative.binomial')\n"
            f"sapply(c(1, {resamples}), function(n) seconds(anova(model, nBoot = n, show.time = 'none')))",
            ["mvabund"],
            counts=case.counts,
            sites=case.sites,
        )
        peer = times and times[0] + (times[1] - times[0]) * 998 / (resamples - 1)
        yield {
            "`quadrat run --stage test`, from no results": name,
            "Quadrat (s)": ours,
            "mvabund (s)": peer,
            "Ratio": peer and peer / ours,
        }


def snakemake_start() -> float:
    return best_time(lambda: subprocess.check_output([sys.executable, "-m", "snakemake", "--version"]))


def overhead(work: Path) -> Rows:
    version = snakemake_start()

    def row(label: str, seconds: float, analyses: int | None = None) -> dict[str, object]:
        each = analyses and 1000 * (seconds - alone) / (analyses - 1)
        return {
            "Command": label,
            "Seconds": seconds,
            "In units of the first": seconds / version,
            "Each further analysis (ms)": each,
        }

    yield row("`snakemake --version`", version)
    folder = simulate(work / "usual", 70, 35, 2)
    alone = best_time(lambda: run(folder, "--", "--dry-run"))
    yield row("Planning 1 analysis", alone)
    for analyses in (20, 200):
        many = simulate(work / f"many{analyses}", 70, 35, 2, analyses)
        yield row(
            f"Planning {analyses} analyses", best_time(lambda many=many: run(many, "--", "--dry-run"), 2), analyses
        )
    yield row("A whole analysis of 70 sites and 35 species", best_time(lambda: run(folder), 1))
    yield row("The same, with nothing to do", best_time(lambda: run(folder)))


def results(folder: Path) -> dict[Path, bytes]:
    paths = (path.relative_to(folder) for path in folder.glob("results/**/*") if path.is_file())
    return {path: (folder / path).read_bytes() for path in paths if not {".quadrat", "logs"}.intersection(path.parts)}


def kills(work: Path, runs: int) -> Rows:
    """Each run starts from nothing, and is killed with all its jobs, or alone, or as Ctrl-C would."""
    folder = simulate(work / "killed", 40, 10, 2, test={"resamples": 9999, "shards": 3})
    words = ("--stage", "test", "--stage", "partial")
    whole = best_time(lambda: run(folder, *words), 1)
    expected = results(folder)
    ways = [(os.killpg, signal.SIGKILL), (os.kill, signal.SIGKILL), (os.killpg, signal.SIGINT)]
    moments, cut, same = random.Random(1), 0, 0
    while cut < runs:
        shutil.rmtree(folder / "results")
        quiet = subprocess.DEVNULL
        process = subprocess.Popen([*RUN, *words], cwd=folder, stdout=quiet, stderr=quiet, start_new_session=True)
        time.sleep(moments.uniform(0.1, 0.9) * whole)
        send, which = ways[cut % len(ways)]
        with contextlib.suppress(ProcessLookupError):
            send(process.pid, which)
        if process.wait():
            run(folder, *words)
            cut, same = cut + 1, same + (results(folder) == expected)
    yield {"Runs cut short at a random moment": cut, "Resumed to the same bytes": same}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=lambda text: Path(text).resolve())
    parser.add_argument("--only", choices=["peer", "overhead", "kills"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        tables = {"peer": against_mvabund(work, arguments.cases), "overhead": overhead(work), "kills": kills(work, 20)}
        for key, rows in tables.items():
            if arguments.only in (None, key):
                print_table(rows)


if __name__ == "__main__":
    main()
