"""A model for each species.

Settings: model.
Loads: work/counts.parquet, work/sites_model.parquet.
Writes: fit/{species.csv, coefficients.csv, summary.json}, work/{model.npz, coefficients.parquet}.
`draw` loads work/coefficients.parquet, and writes the figure fit/coefficients.
"""

from quadrat.stages.job import Job
from quadrat.stages.stored_models import specified_model, store_model


def run(job: Job) -> None:
    model = specified_model(job, "sites_model")
    store_model(job, model)
    job.store("coefficients", model.coefficients)
    job.write_table("fit/species.csv", model.species)
    job.write_table("fit/coefficients.csv", model.coefficients)
    job.write_summary("fit", model.summary())


def draw(job: Job) -> None:
    from quadrat.presentation.figures.effects import coefficient_plot

    job.write_figure("fit/coefficients", coefficient_plot(job.load("coefficients")))
