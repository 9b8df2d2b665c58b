"""The correlation of each pair of species, given all the others.

Settings: partial.
Loads: work/{correlation_species.parquet, correlation.npz}.
Writes: partial/{pairs.csv, matrix.csv, path.csv, summary.json, estimates.svg, estimates.pdf},
work/partial_pairs.parquet.
"""

from quadrat.association.partial.result import partial_correlate
from quadrat.stages.job import Job
from quadrat.stages.stored_pairs import load_correlations, write_results


def run(job: Job) -> None:
    result = partial_correlate(load_correlations(job), **job.settings["partial"], threads=job.threads)
    job.write_table("partial/path.csv", result.path)
    write_results(job, "partial", result)
