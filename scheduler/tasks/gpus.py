"""The background tasks that look at the GPUs' health and use."""

from policy.model.text import count
from scheduler.tasks.runner import BackgroundTask, TaskContext
from services.hardware.idle_stop import stop_idle_jobs
from services.hardware.node_health import NodeHealth
from services.hardware.samples import thin_samples
from services.hardware.sampling import Sampler


class GpuSurvey:
    def __init__(self) -> None:
        self._of_term: tuple[Sampler, NodeHealth] | None = None

    async def run(self, context: TaskContext) -> str:
        cluster, term = context.cluster, context.term
        if self._of_term is None or self._of_term[0].term != term:
            self._of_term = Sampler(cluster, term), NodeHealth(cluster)
        sampler, health = self._of_term
        survey = await context.backend.survey(list(cluster.config.series.values()))
        sampler.take(survey.readings)
        await health.take_survey(term, survey.faults)
        await stop_idle_jobs(cluster, term, sampler.watched)
        await sampler.save()
        running = sum(bool(job.demand.gpus) for placed in cluster.snapshot.placed.values() for job in placed.values())
        return f"Measured {len(sampler.watched):,} of {count(running, 'job')}; {count(len(survey.faults), 'fault')}."


def gpus_task() -> BackgroundTask:
    return BackgroundTask("gpus", 5, GpuSurvey().run, needs_backend=True)


OLD_SAMPLES = BackgroundTask("old-samples", 600, lambda context: thin_samples(context.cluster))
