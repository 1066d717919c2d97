"""The routes for load balancers and Prometheus."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, REGISTRY, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from allotment.server.routes.callers import caller_of
from allotment.server.settings.backend import is_loopback
from policy.model.jobs import FINISHED_STATES, JobState
from policy.model.units import SECOND
from scheduler.leader import Scheduler
from schema.context import Services
from services.core.leadership import Leadership, read_leadership
from services.hardware.samples import present_use
from services.operations.health import Figures, read_figures
from store.database import DatabaseUnavailable

_DATABASE_TIMEOUT_SECONDS = 3


class Monitoring:
    def __init__(self, services: Services, scheduler: Scheduler) -> None:
        self._services, self._cluster, self._scheduler = services, services.cluster, scheduler
        self._probe: asyncio.Task[Leadership | None] | None = None

    @property
    def routes(self) -> list[Route]:
        return [Route("/healthz", self._healthz), Route("/readyz", self._readyz), Route("/metrics", self._metrics)]

    async def _healthz(self, _: Request) -> Response:
        return PlainTextResponse("ok")

    async def _readyz(self, request: Request) -> Response:
        """Without a leader or a backend the API still works, and admins need it to see why, so that is not a 503."""
        lead = await self._leadership()
        checks = {
            "database": lead is not None,
            "leader": lead is not None and lead.server is not None,
            "backend": lead is not None and lead.server is not None and lead.backend_problem is None,
            "scheduling": self._is_scheduling(lead),
        }
        status = "ready" if all(checks.values()) else "degraded" if checks["database"] else "unavailable"
        is_up = status == "ready" or (status == "degraded" and "strict" not in request.query_params)
        return JSONResponse({"status": status, **checks, "leading": self._scheduler.is_leading}, 200 if is_up else 503)

    def _is_scheduling(self, lead: Leadership | None) -> bool:
        return lead is not None and not (lead.problem or self._scheduler.problem)

    async def _leadership(self) -> Leadership | None:
        """None if the database fails or hangs. Those who ask at the same time share one query."""
        if self._probe is None or self._probe.done():
            self._probe = asyncio.create_task(self._ask_the_database())
        done, _ = await asyncio.wait([self._probe], timeout=_DATABASE_TIMEOUT_SECONDS)
        return done.pop().result() if done else None

    async def _ask_the_database(self) -> Leadership | None:
        try:
            await self._cluster.mirror.sync()
            return await read_leadership(self._cluster.database)
        except DatabaseUnavailable:
            return None

    async def _metrics(self, request: Request) -> Response:
        if not _is_from_this_host(request):
            await caller_of(self._services, request)
        lead = await self._leadership()
        families = [*self._state(lead), *(self._load(await read_figures(self._cluster)) if lead else ())]
        families += await self._use() if lead else ()
        body = generate_latest(REGISTRY) + generate_latest(_Collected(families))
        return Response(body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    def _state(self, lead: Leadership | None) -> Iterator[Metric]:
        yield GaugeMetricFamily("allot_database_up", "Whether this server reaches PostgreSQL.", lead is not None)
        yield GaugeMetricFamily("allot_leading", "Whether this server leads.", self._scheduler.is_leading)
        yield GaugeMetricFamily("allot_scheduling_up", "Whether jobs can start.", self._is_scheduling(lead))
        if lead:
            is_up = lead.server is not None and lead.backend_problem is None
            yield GaugeMetricFamily("allot_backend_up", "Whether a server leads and reaches the backend.", is_up)

    def _load(self, figures: Figures) -> Iterator[Metric]:
        snapshot, now, by_team = self._cluster.snapshot, self._cluster.now(), ("team", "series")
        series = snapshot.config.series
        states = {(state.value,): snapshot.states[state] for state in JobState if state not in FINISHED_STATES}
        waits = {(id,): (now - figures.queued_since.get(id, now)) / SECOND for id in series}
        gpus = {(id,): each.gpus for id, each in series.items()}
        closed = {(id,): pool.total - pool.usable_gpus for id, pool in snapshot.pools.items()}
        faults = sum(cordon.fault is not None for cordon in snapshot.config.cordons)
        yield _gauge("allot_jobs", "Unfinished jobs.", ["state"], states)
        yield _gauge("allot_queued_jobs", "Jobs that wait.", by_team, figures.queued)
        yield _gauge("allot_longest_wait_seconds", "The longest that a queued job has waited.", ["series"], waits)
        yield _gauge("allot_gpus", "Registered GPUs.", ["series"], gpus)
        yield _gauge("allot_gpus_in_use", "GPUs that jobs hold.", by_team, figures.gpus_in_use)
        yield _gauge("allot_gpus_out_of_service", "GPUs that are drained, cordoned or down.", ["series"], closed)
        yield GaugeMetricFamily("allot_faults", "Cordons that the server has made.", faults)
        yield CounterMetricFamily("allot_reclaims", "Jobs paused to return borrowed GPUs.", figures.reclaims)
        yield CounterMetricFamily("allot_refusals", "Submissions refused.", figures.refusals)

    async def _use(self) -> list[Metric]:
        """A team whose GPUs are not measured has no value, and not a zero."""
        use, by_team = await present_use(self._cluster), ("team", "series")
        return [
            _gauge(name, about, by_team, {key: getattr(each, field) for key, each in use.items()})
            for name, about, field in (
                ("allot_gpus_measured", "GPUs of running jobs that have readings.", "gpus"),
                ("allot_gpus_idle", "Those of them that are held and idle.", "idle_gpus"),
                ("allot_gpu_utilisation_ratio", "How busy the measured GPUs are.", "utilisation"),
                ("allot_gpu_memory_used_bytes", "The memory that they hold.", "memory_used_bytes"),
                ("allot_gpu_memory_total_bytes", "The memory that they have.", "memory_total_bytes"),
            )
        ]


def _gauge(name: str, about: str, labels: Iterable[str], values: Mapping[Any, float]) -> Metric:
    family = GaugeMetricFamily(name, about, labels=list(labels))
    for key, value in values.items():
        family.add_metric(key, value)
    return family


class _Collected(Collector):
    """Metrics that have already been collected."""

    def __init__(self, families: list[Metric]) -> None:
        self._families = families

    def collect(self) -> list[Metric]:
        return self._families


def _is_from_this_host(request: Request) -> bool:
    """And not merely passed on by a proxy here, or sent by a page whose own name resolves to here."""
    if request.client is None or {"forwarded", "x-forwarded-for", "x-real-ip"} & set(request.headers):
        return False
    return is_loopback(request.client.host) and is_loopback(request.url.hostname or "")
