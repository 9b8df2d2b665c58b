"""Whether the networks of groups of sites differ."""

from quadrat.association.groups.result import GroupComparison
from quadrat.config.association import GroupsSettings
from quadrat.networks.groups import difference_network
from quadrat.stages.correlation import source_of
from quadrat.stages.job import Job


def run(job: Job) -> None:
    settings = GroupsSettings(**job.settings["groups"])
    result = GroupComparison.of(source_of(job, settings.by), settings, job.seed)
    job.write_bytes("groups/difference.graphml", difference_network(result.pairs, job.load("species")).graphml())
    job.write(result)
