"""The one place where a server is put together: database, mirror, API and scheduler."""

import asyncio
import gc
import logging
import os
import signal
import socket
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import uvloop

from allotment.private_file import require_root_only, write_private
from allotment.server.client_wheel import wheel_path
from allotment.server.on_host import ADDRESS_FILE
from allotment.server.settings.backend import check_backend, isolation_of, make_backend
from allotment.server.settings.environment import Environment, pinned_settings
from allotment.server.settings.mail import configured_mail
from allotment.server.settings.sso import single_sign_on
from allotment.server.settings.webhook import configured_webhook
from backends.interface import Backend, BackendUnavailable
from policy.model.config import Series
from policy.model.errors import Invalid
from scheduler.leader import Scheduler
from scheduler.tasks.checkpoints import CHECKPOINTS
from scheduler.tasks.deliveries import mail_and_chat_task, webhook_task
from scheduler.tasks.discovery import discovery_task
from scheduler.tasks.gpus import OLD_SAMPLES, gpus_task
from scheduler.tasks.idle_jobs import IDLE_JOBS
from scheduler.tasks.money import BUDGET_NOTICES, DAY_SUMS, LAPSED_APPROVALS
from scheduler.tasks.runner import BackgroundTask
from scheduler.tasks.storage import OLD_NOTIFICATIONS, OLD_UPLOADS, STORAGE
from scheduler.tasks.watchdog import watchdog_task
from services.config.pins import check_pins
from services.core.cluster import Cluster, Site
from services.identity.first_start import FIRST_ADMIN, set_up
from services.identity.sessions import issue_link
from services.operations.installation import installation_id, shared_run_root
from services.operations.stall import watch_for_stalls
from store.data_dir import lock_data_dir
from store.database import Database
from store.migrate import migrate
from store.private_postgres import PrivatePostgres

if TYPE_CHECKING:
    from allotment.server.api import Api, Companion

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ServeOptions:
    environment: Environment
    host: str
    port: int
    move_host: bool = False
    backend: Backend | None = None
    """In place of the one that the environment names."""
    companion: "Companion | None" = None
    """Runs beside the server and hands out its sign-in links. It is cancelled while the scheduler still runs."""


def serve(options: ServeOptions) -> None:
    """Runs until SIGTERM or SIGINT."""
    environment, pinned = options.environment, pinned_settings()
    check_backend(environment, options.host)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        stack.enter_context(lock_data_dir(environment.data_dir))
        listener = stack.enter_context(_listen(options.host, options.port))
        postgres = None if environment.database_url else PrivatePostgres(environment.data_dir)
        if postgres:
            stack.callback(postgres.stop)
        url = postgres.start() if postgres else environment.database_url or ""
        uvloop.run(_run(options, pinned, Database(url), postgres, listener))


@contextmanager
def _listen(host: str, port: int) -> Iterator[socket.socket]:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        why = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise Invalid(f"Cannot listen on {host}, port {port}: {why}. Choose another --host or --port.") from error
    # Connections inherit these. An answer's body must not wait 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        # Without it, a connection whose client has stopped reading would never close.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 60_000)
    with listener:
        yield listener


def _tasks(backend: Backend, site: Site) -> Sequence[BackgroundTask]:
    return [
        *([discovery_task()] if backend.discovers_nodes else []),
        BUDGET_NOTICES,
        CHECKPOINTS,
        DAY_SUMS,
        gpus_task(),
        IDLE_JOBS,
        LAPSED_APPROVALS,
        mail_and_chat_task(),
        OLD_NOTIFICATIONS,
        OLD_SAMPLES,
        OLD_UPLOADS,
        STORAGE,
        watchdog_task(),
        *([webhook_task(site.webhook)] if site.webhook else []),
    ]


async def _run(
    options: ServeOptions,
    pinned: dict[str, str],
    database: Database,
    postgres: PrivatePostgres | None,
    listener: socket.socket,
) -> None:
    stopping = asyncio.Event()
    under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    for number in signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP]):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    try:
        sso = single_sign_on()
        # A thread that is busy with a long query gives way to the loop within this time, after each of its calls.
        sys.setswitchinterval(0.0005)
        # Importing the API takes about as long as loading a long queue, so the two run at the same time.
        imported = asyncio.create_task(asyncio.to_thread(import_module, "allotment.server.api"))
        await migrate(database)
        cluster, backend = await _open_cluster(options, pinned, database, listener.getsockname()[1])
        name = f"{socket.gethostname()}:{options.environment.data_dir}"
        scheduler = Scheduler(
            cluster, backend, _tasks(backend, cluster.site), name, may_move_host=options.move_host or bool(postgres)
        )
        api: Api = (await imported).Api(cluster, scheduler, options.environment.rate_limit, sso)
        # The collector need not scan start-up's objects again, nor run often: a request makes thousands of objects.
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()
        cluster.turns.install()
        async with asyncio.TaskGroup() as group:
            tasks = [
                group.create_task(cluster.follow(postgres.ensure_running if postgres else None)),
                *map(group.create_task, api.background_loops()),
                group.create_task(watch_for_stalls(cluster, lambda: scheduler.problem)),
                group.create_task(scheduler.run()),
            ]
            log.info("Allotment is at %s", cluster.site.public_url)
            await api.serve(listener, stopping, options.companion)
            await cancel_until_done(tasks)
    finally:
        await database.close()


async def cancel_until_done(tasks: Collection[asyncio.Task[None]], retry_seconds: float = 15) -> None:
    """A cancellation is lost if an error that the task handles comes at the same moment, so it is repeated."""
    while pending := [task for task in tasks if task.cancel()]:
        await asyncio.wait(pending, timeout=retry_seconds)


async def _open_cluster(
    options: ServeOptions, pinned: dict[str, str], database: Database, port: int
) -> tuple[Cluster, Backend]:
    environment = options.environment
    own_root = environment.data_dir / "runs"
    run_root = environment.run_root or (
        await shared_run_root(database, own_root) if environment.database_url else own_root
    )
    isolation = isolation_of(environment)
    run_root = _make_run_root(run_root, as_submitter=isolation.as_submitter)
    backend = options.backend or make_backend(environment.backend, run_root / "state", await installation_id(database))
    host = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(options.host) or (
        f"[{options.host}]" if ":" in options.host else options.host
    )
    public_url = environment.public_url or f"http://{host}:{port}"
    (environment.data_dir / ADDRESS_FILE).write_text(f"{public_url}\n")
    log_limit_bytes = environment.job_log_limit_mb * 10**6
    webhook, mail = configured_webhook(), configured_mail()
    site = Site(run_root, type(backend), pinned, public_url, webhook, log_limit_bytes, isolation, mail)
    site = replace(site, upload_limit_bytes=environment.upload_limit_mb * 10**6, client_path=wheel_path())
    cluster = Cluster(database, site)
    await cluster.mirror.load()
    await check_pins(cluster)
    if warning := check_backend(environment, options.host):
        log.warning("%s", warning)
    if not cluster.config.users:
        token_file = environment.data_dir / "admin-token"
        if await set_up(cluster, await _detect(backend), lambda token: write_private(token_file, token)):
            log.info("Made the account admin. Its API token is in %s", token_file)
            if not options.companion:
                async with cluster.change(None) as change:
                    link = await issue_link(change, public_url, FIRST_ADMIN)
                print(f"Sign in as {FIRST_ADMIN}, once, at {link}", flush=True)
    return cluster, backend


async def _detect(backend: Backend) -> list[Series]:
    try:
        return await backend.detect()
    except BackendUnavailable as error:
        log.warning("No series is registered, so add them with `allot apply` or in the console: %s", error)
        return []


def _make_run_root(run_root: Path, *, as_submitter: bool) -> Path:
    """Jobs' accounts may pass through to their own directories, but not read logs or the backend's records."""
    root = run_root.expanduser().absolute()
    try:
        root.parent.mkdir(parents=True, exist_ok=True)
        for folder, mode in (root, 0o711), (root / "jobs", 0o711), (root / "logs", 0o700), (root / "uploads", 0o700):
            if not folder.exists():
                folder.mkdir(exist_ok=True)
                folder.chmod(mode)
            if as_submitter:
                require_root_only(folder)
        if as_submitter:
            require_root_only(root / "state", 0o077)
    except OSError as error:
        raise Invalid(f"Cannot use {root} as the run root: {error.strerror}.") from error
    return root
