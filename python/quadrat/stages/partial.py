"""The correlation of each pair of species, given all the others."""

from quadrat.association.partial.result import partial_correlate
from quadrat.stages.correlation import load_correlations
from quadrat.stages.job import Job


def run(job: Job) -> None:
    job.write(partial_correlate(load_correlations(job), **job.settings["partial"], threads=job.threads))
