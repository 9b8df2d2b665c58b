"""Whether the model's assumptions hold."""

from quadrat.models.diagnostics.result import diagnose
from quadrat.stages.fit import fitted_model
from quadrat.stages.job import Job


def run(job: Job) -> None:
    job.write(diagnose(fitted_model(job), seed=job.seed))
