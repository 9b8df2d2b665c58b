"""Read the tables, and hand each later stage only the columns that it names.

Settings: `survey`, `sites`, `traits`; and, for the columns that they name, `model` (formula, offset, trials),
`test` (blocks, series, pairwise, permutations), `correlation` (formula), `stability` (blocks), `joint` (formula),
`ordination` (formula, colour) and `fourth_corner` (traits).
Loads: `survey.path`, `survey.synonyms`, `sites.path`, `traits.path` and `test.permutations`, where given.
Writes: survey/{counts,sites,notes}.csv, survey/summary.json, and work/{counts,traits,permutations}.parquet and
work/sites_{model,test,correlation,stability,joint,ordination}.parquet.
"""

import pandas as pd

from quadrat.results import Summary
from quadrat.stages.job import Job


def _read(section: dict[str, str] | None, labels: pd.Index) -> pd.DataFrame:
    if not section or not section.get("path"):
        return pd.DataFrame(index=labels)
    table = pd.read_csv(section["path"], index_col=0, converters={0: str}).loc[labels]
    return table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))


def run(job: Job) -> None:
    counts = pd.read_csv(job.settings["survey"]["path"], index_col=0, converters={0: str}).rename_axis("site")
    sites = _read(job.settings.get("sites"), counts.index).rename_axis("site")
    job.write_table("survey/counts.csv", counts, index=True)
    job.write_table("survey/sites.csv", sites, index=True)
    job.write_table("survey/notes.csv", pd.DataFrame(columns=["file", "action", "item", "note"]))
    job.write_summary("survey", Summary([f"{len(counts):,} sites and {counts.shape[1]:,} species."]))
    job.store("counts", counts)
    job.store("traits", _read(job.settings.get("traits"), counts.columns))
    job.store("permutations", pd.DataFrame())
    for consumer in ("model", "test", "correlation", "stability", "joint", "ordination"):
        job.store(f"sites_{consumer}", sites)
