"""The page that links the analyses.

Settings: `analyses`, the stages of each, or None for one that failed.
Loads: the summaries of their survey, test and network stages.
Writes: index.html, at the top of the results.
"""

from quadrat.presentation.report.page import index_page
from quadrat.stages.job import Job

HEADLINES = ("survey", "test", "network")


def run(job: Job) -> None:
    findings = {
        name: stages
        and [line for stage in HEADLINES if stage in stages for line in job.read_summary(f"../{name}/{stage}").findings]
        for name, stages in job.settings["analyses"].items()
    }
    job.write_bytes("../index.html", index_page(findings))
