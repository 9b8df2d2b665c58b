"""Compose one page from the other stages' summaries, tables and figures.

Settings: `name`, `stages` (those that ran) and `config` (the resolved settings).
Loads: the job's inputs. Any other file in the folder may be from an earlier run, and is never shown.
Writes: report.html.
"""

from dataclasses import replace

import pandas as pd

from quadrat.config.models import block_names
from quadrat.pipeline.provenance import checksum, software
from quadrat.presentation.report.chapters import CHAPTERS, UNBLOCKED
from quadrat.presentation.report.networks import Drawing, drawing
from quadrat.presentation.report.page import Figure, Part, report_page
from quadrat.presentation.report.tables import covariates_read, shown, species_read
from quadrat.stages.job import Job


def _table(job: Job, stage: str, stem: str) -> pd.DataFrame:
    if (stage, stem) == ("survey", "counts"):
        return species_read(job.load("counts"))
    if (stage, stem) == ("survey", "sites"):
        return covariates_read(job.load("sites_model"))
    if stem == "pairs" and job.folder / f"work/{stage}_pairs.parquet" in job.inputs:
        return job.load(f"{stage}_pairs")
    return job.read_table(f"{stage}/{stem}.csv")


def _drawings(job: Job) -> list[Drawing]:
    networks = job.read_table("network/nodes.csv").groupby("network", sort=False)
    return [drawing(CHAPTERS[str(stage)].title, nodes, job.load(f"{stage}_pairs")) for stage, nodes in networks]


def _part(job: Job, stage: str) -> Part:
    chapter = CHAPTERS[stage]
    tables = {
        stem: shown(table, caption, f"{stage}/{stem}.csv")
        for stem, caption in chapter.tables.items()
        if len(table := _table(job, stage, stem))
    }
    folded = [tables.pop(stem) for stem in chapter.folded if stem in tables]
    figures = [
        Figure(caption, f"{stage}/{stem}.svg", (job.folder / stage / f"{stem}.svg").read_bytes())
        for stem, caption in chapter.figures.items()
    ]
    drawings = _drawings(job) if stage == "network" else []
    summary, test = job.read_summary(stage), job.settings["config"].get("test", {})
    if stage in UNBLOCKED and (test.get("series") or block_names(test.get("blocks"))):
        summary = replace(summary, cautions=[*summary.cautions, UNBLOCKED[stage]])
    return Part(stage, chapter, summary, figures, list(tables.values()), folded, drawings)


def run(job: Job) -> None:
    settings = job.settings
    parts = [_part(job, stage) for stage in settings["stages"] if stage != "report"]
    counts = checksum(job.folder / "survey/counts.csv")
    job.write_bytes(
        "report.html", report_page(settings["name"], parts, settings["config"], job.seed, software(), counts)
    )
