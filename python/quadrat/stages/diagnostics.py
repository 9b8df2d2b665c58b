"""Whether the model's assumptions hold."""

from quadrat.models.diagnostics.result import check_informative, diagnose
from quadrat.stages.fit import fitted_model
from quadrat.stages.job import Job


def check(job: Job) -> None:
    check_informative(fitted_model(job))


def run(job: Job) -> None:
    job.write(diagnose(fitted_model(job), seed=job.seed))
