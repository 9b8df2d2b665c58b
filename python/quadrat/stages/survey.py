"""Read the tables, and hand each later stage only the columns that it names.

Settings: `survey`, `sites`, `traits`; and, for the columns that they name, `model` (formula, offset, trials),
`test` (blocks, series, pairwise, permutations), `correlation` (formula), `joint` (formula),
`ordination` (formula, colour) and `fourth_corner` (traits).
Loads: `survey.path`, `survey.synonyms`, `sites.path`, `traits.path` and `test.permutations`, where given.
Writes: survey/{counts,sites,notes}.csv, survey/summary.json, and work/{counts,traits,permutations}.parquet and
work/sites_{model,test,correlation,stability,joint,ordination}.parquet.
"""

import pandas as pd

from quadrat.reading.names import distinct
from quadrat.stages.job import Job
from quadrat.stages.slices import own_permutations, site_slices, survey_of, trait_slice


def _beside_site(table: pd.DataFrame) -> pd.DataFrame:
    """A column that is itself called `site` gives way to the identifier."""
    return table.set_axis(distinct(["site", *table.columns])[1:], axis=1)


def run(job: Job) -> None:
    survey = survey_of(job.settings)
    stored = {f"sites_{consumer}": table for consumer, table in site_slices(survey, job.settings).items()}
    stored["traits"] = trait_slice(survey, job.settings)
    stored["permutations"] = own_permutations(job.settings, len(survey.counts))
    stored["counts"] = survey.counts
    for name, table in stored.items():
        job.store(name, table)
    job.write_table("survey/counts.csv", _beside_site(survey.counts), index=True)
    job.write_table("survey/sites.csv", _beside_site(survey.sites), index=True)
    job.write_table("survey/notes.csv", survey.notes)
    job.write_summary("survey", survey.summary())
