# What the rules share. Nothing here writes a file, because each job on a cluster reads it again.

import os
import re
import sys
from pathlib import Path

from quadrat.launcher.folder import before_jobs
from quadrat.pipeline.provenance import joint_checksum
from quadrat.launcher.wiring import FOLDER, Wiring

WIRING = Wiring(workflow, config)
tracked = WIRING.tracked
shards = WIRING.shards

# Jobs run in the environment that Quadrat is installed in. Its place is kept out of
# their commands, so that a project can move without running again.
os.environ.update(QUADRAT_PYTHON=sys.executable)


def environment(wildcards):
    """That environment, for Snakemake to activate when it is conda's and `--sdm conda` is given."""
    asked = "conda" in map(str, workflow.deployment_settings.deployment_method)
    return sys.prefix if asked and Path(sys.prefix, "conda-meta").is_dir() else None


wildcard_constraints:
    analysis="[^/]+",
    shard=r"\d+",


def call(function, options=""):
    """The command that calls a function of the stage whose settings are the rule's first input."""
    return (
        f'exec "$QUADRAT_PYTHON" -P -m quadrat.stages {function} {{input:q}} '
        f"--threads {{threads}} --parent $PPID {options} >{{log:q}} 2>&1"
    )


RUN = call("run")
RUN_SHARD = call("run_shard", "--shard {wildcards.shard}")
DRAW = call("draw")
CLEAR_AND_RUN = f"rm -f {{params.stale:q}}; {RUN}"


def stored(*names):
    """What a stage keeps for later ones."""
    return [f"{FOLDER}/work/{name}" for name in names]


MODEL = stored("counts.parquet", "sites_model.parquet", "model.npz")


def written(stage, *names):
    """A stage's files for the user, and its findings in words."""
    return [f"{FOLDER}/{stage}/{name}" for name in (*names, "summary.json")]


def figures(stage, *stems):
    return [f"{FOLDER}/{stage}/{stem}.{kind}" for stem in stems for kind in ("svg", "pdf")]


def log_of(job):
    return f"{FOLDER}/logs/{job}.log"


def contents(name):
    """A digest of what that rule's job reads. Snakemake compares an input's checksum only if the input is newer
    than the results, and copying a folder gives its files new dates in no order."""

    def digest(wildcards):
        files, *_ = getattr(rules, name).rule.expand_input(dict(wildcards))
        return joint_checksum(Path(file) for file in files if "_shard_" not in Path(file).name)

    return digest


def threads_for(stage):
    return lambda wildcards: WIRING.demand(stage, wildcards).threads


def memory_for(stage):
    return lambda wildcards, attempt: WIRING.demand(stage, wildcards).megabytes(attempt)


def minutes_for(stage):
    return lambda wildcards, threads, attempt: WIRING.demand(stage, wildcards).minutes(threads, attempt)


def fitted_model(wildcards):
    """The fit and its tables, which of the correlations only the copula's rest on."""
    return MODEL if WIRING.analysis(wildcards).correlation.measure == "copula" else []


def stale_figures(drawing_rule):
    """What that rule has drawn from the tables that a job is about to replace."""

    def files(wildcards, input):
        drawn = getattr(rules, drawing_rule)
        log, *pictures = (file.replace("{analysis}", wildcards.analysis) for file in (*drawn.log, *drawn.output))
        return pictures if Path(log).exists() else []

    return files


def stale_graph(wildcards, input):
    """The graph of a joint model that the analysis once had."""
    folder = WIRING.results / wildcards.analysis
    return [folder / "network/joint.graphml"] * (folder / "logs/joint.log").exists()


def outputs_of(stages):
    """The files of these stages. `fit` and `test` draw their figures only for the report."""
    names = [*stages]
    if "report" in stages:
        names += [f"{stage}_figures" for stage in ("fit", "test") if stage in stages]
    if {"network", "joint"} <= set(stages):
        names[names.index("network")] = "network_with_joint"
    return [str(file) for name in names for file in getattr(rules, name).output]


def settings_of(*stages):
    """Their settings files, as targets: Snakemake would not miss one that was only an input."""
    return lambda wildcards: [
        WIRING.settings_file(stage, WIRING.folders[name])
        for name in WIRING.current()
        for stage in stages or (*WIRING.plan.stages(name), "provenance")
    ]


def in_every_analysis(files_of):
    return lambda wildcards: [
        file.replace("{analysis}", WIRING.folders[name])
        for name in WIRING.current()
        for file in files_of(WIRING.plan.stages(name))
    ]


def reported(wildcards):
    """All that the report rests on. The site table is not among it, for an unused column changes no result."""
    files = outputs_of(WIRING.stages(wildcards))
    unused = ("report.html", "survey/sites.csv")
    return [file for file in files if not file.endswith(unused)]


def having(stage):
    """A constraint that matches the analyses with the stage."""
    folders = (re.escape(folder) for folder, name in WIRING.names.items() if stage in WIRING.plan.stages(name))
    return "|".join(folders) or "(?!)"
