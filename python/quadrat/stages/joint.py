"""The joint model. A shard is one chain or several."""

from quadrat.association.joint.chains import Chain, Occurrences
from quadrat.association.joint.result import JointModel
from quadrat.config.association import JointSettings
from quadrat.stages.job import Job


def _prepared(job: Job) -> tuple[Occurrences, JointSettings]:
    settings = JointSettings(**job.settings["joint"])
    return Occurrences.of(job.load("counts"), job.sites(), settings.formula), settings


def _shard(job: Job, occurrences: Occurrences, settings: JointSettings) -> list[Chain]:
    return occurrences.sample(settings, job.seed, job.share(settings.chains), job.threads)


def check(job: Job) -> None:
    _prepared(job)


def run_shard(job: Job) -> None:
    job.store_shard(_shard(job, *_prepared(job)))


def run(job: Job) -> None:
    occurrences, settings = _prepared(job)
    shards = job.load_shards(Chain) or [_shard(job, occurrences, settings)]
    model = JointModel.merged(occurrences, settings, [chain for shard in shards for chain in shard], job.threads)
    job.write(model, environmental=model.pairs[:0] if model.environmental is None else model.environmental)
