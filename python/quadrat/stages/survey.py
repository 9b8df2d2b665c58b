"""Read the tables, and hand each later stage only the columns that its settings name."""

import pandas as pd

from quadrat.reading.names import distinct
from quadrat.stages.catalogue import HANDED_SITES
from quadrat.stages.job import Job
from quadrat.stages.slices import cell_trials, own_permutations, site_slice, species_slice, survey_of, trait_slice


def _beside_site(table: pd.DataFrame) -> pd.DataFrame:
    """A column that is itself called `site` gives way to the identifier."""
    return table.set_axis(distinct(["site", *table.columns])[1:], axis=1)


def run(job: Job) -> None:
    survey = survey_of(job.settings)
    stored = {f"sites_{stage.name}": site_slice(survey, job.settings, stage) for stage in HANDED_SITES}
    labels = survey.labels
    stored["traits"] = trait_slice(survey, job.settings).rename(index=labels)
    stored["species"] = species_slice(survey, job.settings).rename(index=labels)
    stored["permutations"] = own_permutations(job.settings, len(survey.counts))
    stored["trials"] = cell_trials(survey, job.settings).rename(columns=labels)
    stored["counts"] = survey.counts.rename(columns=labels)
    for name, table in stored.items():
        job.store(name, table)
    species = survey.taxonomy.reset_index(names="name").set_axis(stored["species"].index)
    job.write(survey, counts=_beside_site(stored["counts"]), sites=_beside_site(survey.sites), species=species)
