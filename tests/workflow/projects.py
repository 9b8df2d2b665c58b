"""A small project on disk, and `quadrat` run on it as a user would."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from quadrat.launcher.commands.check import check

ROOT = Path(__file__).parents[2]
QUADRAT = [sys.executable, "-m", "quadrat"]
SNAKEMAKE = [sys.executable, "-m", "snakemake"]
# Were either run by a shell, it would leave a file called `broken`.
ODD_FOLDER = 'l\'été "2020" $(touch broken) {a} `touch broken`'
ODD_NAME = '-pré "A" it\'s $(touch broken) {analysis} <results> #1 100%'
ODD_SPECIES = ["<script>alert(1)</script>", "=1+1", "$x_1$", "A & B", "007", "Ünï 'x' \"y\""]


def survey(sites=60, species=ODD_SPECIES, seed=1):
    """Counts that follow water and a hidden gradient, with the sites' covariates and the species' traits."""
    random = np.random.default_rng(seed)
    index = pd.Index([f"s{number}" for number in range(sites)], name="site")
    water, hidden, depth, unused = random.normal(size=(4, sites)).round(3)
    slopes = np.linspace(-0.6, 0.6, len(species))
    means = np.exp(np.outer(water, slopes) + 1.5 * np.outer(hidden, np.resize([1, 1, -1], len(species))))
    counts = pd.DataFrame(random.poisson(means), index, species)
    covariates = pd.DataFrame({"water": water, "depth": depth, "unused": unused}, index)
    return counts, covariates, pd.DataFrame({"size": slopes.round(2)}, pd.Index(species, name="species"))


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.results = folder / "results"
        self.config = folder / "config.yaml"

    @classmethod
    def create(cls, folder, analyses, **size):
        folder.mkdir(parents=True, exist_ok=True)
        for name, table in zip(("counts", "sites", "traits"), survey(**size), strict=True):
            table.to_csv(folder / f"{name}.csv")
        project = cls(folder)
        project.config.write_text(yaml.safe_dump({"seed": 1, "analyses": analyses}, sort_keys=False))
        return project

    def copy(self, folder):
        return Project(shutil.copytree(self.folder, folder, symlinks=True))

    def set(self, name, section, **settings):
        config = yaml.safe_load(self.config.read_text())
        config["analyses"][name].setdefault(section, {}).update(settings)
        self.config.write_text(yaml.safe_dump(config, sort_keys=False))

    def start(self, *words, command=(*QUADRAT, "run"), env=None, **options):
        return subprocess.Popen(
            [*command, *map(str, words)],
            cwd=self.folder,
            env=os.environ | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )

    def _logs(self):
        return {log: log.stat().st_mtime_ns for log in self.results.glob("[!.]*/logs/*.log")}

    def run(self, *words, status=0, **options):
        """Run to the end. The result's `jobs` and `stages` say what ran, by the logs that were written."""
        before = self._logs()
        process = self.start(*words, **options)
        process.out, process.err = process.communicate(timeout=600)
        assert process.returncode == status, process.out + process.err
        process.jobs, process.stages = {}, {}
        for log, date in self._logs().items():
            if before.get(log) != date and log.stem != "provenance":
                name, stage = log.parents[1].name, log.stem.split("_shard")[0].removesuffix("_figures")
                process.jobs.setdefault(name, set()).add(log.stem)
                process.stages.setdefault(name, set()).add(stage)
        return process

    def files(self):
        """The content of every file that is meant for the user."""
        paths = (path.relative_to(self.results) for path in self.results.rglob("*") if path.is_file())
        return {
            str(path): (self.results / path).read_bytes()
            for path in paths
            if not path.parts[0].startswith(".") and not {"work", "logs"}.intersection(path.parts)
        }


def confirm(config):
    """Accept every guess of `quadrat init`, as a user does: by deleting its question mark."""
    config.write_text(re.sub(r"(?m)^( +\w+)\?:", r"\1:", config.read_text()))


def checked(config):
    return "\n".join(check(config))


def analysis(**sections):
    return {"survey": "counts.csv", "sites": "sites.csv", "model": {"formula": "~ water"}} | sections


def differing(one, other):
    return sorted(name for name in one.keys() | other.keys() if one.get(name) != other.get(name))
