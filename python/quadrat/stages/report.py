"""One page from the files that the other stages declare. Any other may be from an earlier run, and is never shown."""

import hashlib
from dataclasses import replace

import pandas as pd

from quadrat.config.models import column_names
from quadrat.presentation.report.chapters import Chapter
from quadrat.presentation.report.networks import Drawing, drawing
from quadrat.presentation.report.page import Figure, Part, report_page, unblocked_caution
from quadrat.presentation.report.tables import covariates_read, shown, species_read
from quadrat.stages.catalogue import STAGES
from quadrat.stages.declaration import Stage, left_out_note
from quadrat.stages.job import Job

CHAPTERS = {name: stage.chapter for name, stage in STAGES.items() if stage.chapter}
OVERVIEWS = {"survey/counts.csv": (species_read, "counts"), "survey/sites.csv": (covariates_read, "sites_fit")}
"""The tables that are too large to show: what describes each, and from which stored table."""


def _table(job: Job, stage: Stage, stem: str) -> pd.DataFrame:
    if (file := f"{stage.name}/{stem}.csv") in OVERVIEWS:
        describe, stored = OVERVIEWS[file]
        return describe(job.load(stored))
    return job.load(f"{stage.name}_{stem}") if stem in stage.kept else job.read_table(file)


def _drawings(job: Job, stage: Stage) -> list[Drawing]:
    networks = job.read_table(f"{stage.name}/nodes.csv").groupby("network", sort=False)
    return [drawing(CHAPTERS[str(name)].title, nodes, job.load(f"{name}_pairs")) for name, nodes in networks]


def _dependent(job: Job) -> bool:
    """Whether the sites are stated to be dependent, or were found to be."""
    sampling = job.settings["config"].get("sampling", {})
    if any(column_names(sampling.get(key)) for key in ("blocks", "random", "series", "coordinates")):
        return True
    return "fit" in job.settings["stages"] and bool(job.load_arrays("model")["dependent"])


def _part(job: Job, stage: Stage, chapter: Chapter) -> Part:
    tables = {
        stem: shown(table, caption, f"{stage.name}/{stem}.csv")
        for stem, caption in stage.tables.items()
        if caption and len(table := _table(job, stage, stem))
    }
    # The figure of a table that is empty has nothing to show either.
    empty = {stem for stem, caption in stage.tables.items() if caption and stem not in tables}
    drawn = {stem: caption for stem, caption in stage.figures.items() if stem not in empty}
    folded = [tables.pop(stem) for stem in chapter.folded if stem in tables]
    captions = {f"{stage.name}/{stem}.svg": caption for stem, caption in drawn.items() if caption}
    figures = [Figure(caption, file, (job.folder / file).read_bytes()) for file, caption in captions.items()]
    drawings = _drawings(job, stage) if chapter.draws_networks else []
    summary = job.read_summary(stage.name)
    if chapter.unblocked and _dependent(job):
        summary = replace(summary, cautions=[*summary.cautions, unblocked_caution(chapter)])
    if stage.name == "survey" and (left_out := job.settings["left_out"]):
        summary = replace(summary, cautions=[*summary.cautions, left_out_note(left_out)])
    return Part(stage.name, chapter, summary, figures, list(tables.values()), folded, drawings)


def run(job: Job) -> None:
    settings = job.settings
    parts = [_part(job, STAGES[name], CHAPTERS[name]) for name in settings["stages"]]
    with (job.folder / "survey/counts.csv").open("rb") as counts:
        checksum = hashlib.file_digest(counts, "sha256").hexdigest()
    page = report_page(settings["name"], parts, settings["config"], job.seed, dict(settings["software"]), checksum)
    job.write_bytes("report.html", page)
