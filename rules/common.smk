# What the rules share. Nothing here writes a file, because each job on a cluster reads it again.
# A stage's settings and outputs are declared in python/quadrat/stages/catalogue.py.

import os
import re
import sys
from pathlib import Path

from quadrat.launcher.engine import inputs_of
from quadrat.launcher.folder import before_jobs
from quadrat.launcher.wiring import Wiring
from quadrat.pipeline.provenance import joint_checksum
from quadrat.stages.catalogue import HANDED_SITES, STAGES

WIRING = Wiring(workflow, config)
PLAN = WIRING.plan
FOLDER = "<results>/{analysis}"

# Jobs run in the environment that Quadrat is installed in. Its place is kept out of
# their commands, so that a project can move without running again.
os.environ.update(QUADRAT_PYTHON=sys.executable)


def environment(wildcards):
    """That environment, for Snakemake to activate when it is conda's and `--sdm conda` is given."""
    return sys.prefix if WIRING.workflow.deploys_conda() and Path(sys.prefix, "conda-meta").is_dir() else None


wildcard_constraints:
    analysis="[^/]+",
    shard=r"\d+",


def call(function, options=""):
    """The command that calls a function of the stage whose settings are the rule's first input."""
    return (
        f'exec "$QUADRAT_PYTHON" -P -m quadrat.stages {function} {{input:q}} '
        f"--threads {{threads}} --parent $PPID {options} >{{log:q}} 2>&1"
    )


CLEAR_AND_CALL = f"rm -f {{params.stale:q}}; {call('{params.function}')}"


def within(files):
    return [f"{FOLDER}/{file}" for file in files]


def stored(*names):
    """What a stage keeps for later ones."""
    return within(f"work/{name}" for name in names)


def settings(stage):
    """The file of the settings that the stage declares, and so runs again for."""
    return lambda wildcards: WIRING.settings_file(stage, WIRING.folders[WIRING.name(wildcards)])


def handed(stage):
    """The stage's settings, the counts, and the site columns that those settings name."""
    trials = ["trials.parquet"] if "model.trials" in STAGES[stage].columns else []
    return dict(settings=settings(stage), tables=stored("counts.parquet", f"sites_{stage}.parquet", *trials))


MODEL = [*handed("fit")["tables"], *stored("model.npz")]


def copula_model(wildcards):
    """The fit and its tables, which of the correlations only the copula's rest on."""
    return MODEL if "fit" in STAGES["correlation"].needs(WIRING.analysis(wildcards)) else []


def shards(stage):
    """The files of a stage's shards; none when one job does all the work."""

    def files(wildcards):
        count = getattr(WIRING.analysis(wildcards), stage).shards
        return stored(*(f"{stage}_shard_{shard}.npz" for shard in range(count))) if count > 1 else []

    return files


def outputs(stage, *gathered):
    return within(STAGES[stage].outputs(gathered))


def log_of(job):
    return f"{FOLDER}/logs/{job}.log"


def contents(name):
    """A digest of what that rule's job reads. Snakemake compares an input's checksum only if the input is newer
    than the results, and copying a folder gives its files new dates in no order."""
    return lambda wildcards: joint_checksum(
        file for file in inputs_of(getattr(rules, name), wildcards) if "_shard_" not in file.name
    )


def made_by(job, files):
    """Those files, if that job has ever run. As a function of `input`, it is not tracked."""

    def made(wildcards, input):
        folder = WIRING.results / wildcards.analysis
        return [folder / file for file in files] if (folder / f"logs/{job}.log").exists() else []

    return made


def in_every_analysis(files_of):
    return lambda wildcards: [
        f"{WIRING.results}/{folder}/{file}" for name, folder in WIRING.current().items() for file in files_of(name)
    ]


def every_settings_file(*stages):
    """As targets: Snakemake would not miss one that was only an input."""
    return lambda wildcards: [
        WIRING.settings_file(stage, folder)
        for name, folder in WIRING.current().items()
        for stage in stages or (*PLAN.stages(name), "check", "provenance")
    ]


def reported(wildcards):
    """All that the report rests on. The site table is not among it, for an unused column changes no result."""
    name = WIRING.name(wildcards)
    files = within(PLAN.outputs(name, PLAN.gathered(name, STAGES["report"])))
    return [*handed("fit")["tables"], *(file for file in files if not file.endswith("survey/sites.csv"))]


def having(stage):
    """A constraint that matches the analyses with the stage."""
    folders = (re.escape(folder) for folder, name in WIRING.names.items() if stage in PLAN.stages(name))
    return "|".join(folders) or "(?!)"
