"""The correlation of each pair of species.

Settings: correlation.
Loads: work/counts.parquet, work/sites_correlation.parquet; for the copula, also the fit stage's model.
Writes: correlation/{pairs.csv, matrix.csv, summary.json, estimates.svg, estimates.pdf},
work/{correlation_pairs.parquet, correlation_species.parquet, correlation.npz}.
"""

from quadrat.association.pairwise.result import correlate
from quadrat.stages.job import Job
from quadrat.stages.stored_pairs import measure, store_correlations, write_results


def run(job: Job) -> None:
    settings, model = measure(job)
    counts, sites = job.load("counts"), job.load("sites_correlation")
    result = correlate(counts, sites, **settings.model_dump(), model=model, threads=job.threads)
    store_correlations(job, result)
    write_results(job, "correlation", result)
