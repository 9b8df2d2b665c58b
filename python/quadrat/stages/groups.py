"""Whether the networks of groups of sites differ."""

from quadrat.association.groups.linearised import check_members
from quadrat.association.groups.result import GroupComparison, members_of
from quadrat.base.errors import QuadratError
from quadrat.config.association import GroupsSettings
from quadrat.networks.groups import difference_network
from quadrat.stages.correlation import source_of
from quadrat.stages.job import Job


def check(job: Job) -> None:
    if (by := job.settings["groups"]["by"]) is None:
        raise QuadratError("`groups` needs the column that holds the groups, as in `groups: {by: sex}`.")
    source = source_of(job, by)
    check_members(source, members_of(source, by))


def run(job: Job) -> None:
    settings = GroupsSettings(**job.settings["groups"])
    result = GroupComparison.of(source_of(job, settings.by), settings, job.seed)
    job.write_bytes("groups/difference.graphml", difference_network(result.pairs, job.load("species")).graphml())
    job.write(result)
