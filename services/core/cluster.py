"""One server's hold on the shared state: the database, a mirror of it, and the only way to change it."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from sqlalchemy import Text, bindparam, func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from backends.interface import Backend
from backends.log_file import DEFAULT_LIMIT_BYTES
from policy.model.config import Config
from policy.model.errors import Expected
from policy.model.units import SECOND, Instant
from policy.reports.occupancy import Occupancy
from policy.scheduling.plan import Plan, plan
from policy.scheduling.snapshot import Snapshot
from services.core import upload_store
from services.core.change import Change
from services.core.errors import LeadershipLost
from services.core.ledger import lock_history
from services.core.log_store import LogStore
from services.core.mirror import Mirror
from services.core.outbox import MailServer, Webhook
from services.core.turns import Turns, at_most, in_line, urgently
from services.core.unix_accounts import Isolation
from store import tables
from store.database import Database, DatabaseUnavailable
from store.stalled import end_stalled_writers
from store.tables.base import Json

log = logging.getLogger(__name__)

_CHANNEL = "allotment"
_READERS, _READERS_EACH = 10, 3
"""Connections that people may use to read. The rest of the pool is for the scheduler and for signing in."""
_POLL_SECONDS = 5
_RECONNECT_SECONDS = 0.5

_row = tables.cluster.c
_LOCK = select(_row.revision, _row.term).with_for_update()
_PUBLISH = (
    update(tables.cluster)
    .values(revision=bindparam("next"), topic_revisions=_row.topic_revisions.op("||")(bindparam("topics", type_=Json)))
    .returning(func.pg_notify(_CHANNEL, _row.revision.cast(Text)))
)


def system_clock() -> Instant:
    return time.time_ns() // 1000


@dataclass(frozen=True)
class Site:
    """What the environment decided about this installation."""

    run_root: Path
    backend: type[Backend]
    pinned_settings: Mapping[str, str] = field(default_factory=dict)
    public_url: str = ""
    webhook: Webhook | None = None
    log_limit_bytes: int = DEFAULT_LIMIT_BYTES
    isolation: Isolation = field(default_factory=Isolation)
    mail: MailServer | None = None
    upload_limit_bytes: int = upload_store.DEFAULT_LIMIT_BYTES
    client_path: str = ""
    """Where on this server the client's wheel is."""

    @property
    def run_dirs(self) -> Path:
        return self.run_root / "jobs"

    def run_dir(self, job_id: int) -> Path:
        return self.run_dirs / str(job_id)

    @property
    def logs(self) -> LogStore:
        return LogStore(self.run_root / "logs", self.log_limit_bytes)

    @property
    def uploads(self) -> upload_store.UploadStore:
        return upload_store.UploadStore(self.run_root / "uploads", self.upload_limit_bytes)


class Cluster:
    def __init__(self, database: Database, site: Site, clock: Callable[[], Instant] = system_clock) -> None:
        self.database, self.site, self.now = database, site, clock
        self.mirror = Mirror(database, site.pinned_settings, clock)
        self.turns = Turns()
        self.stall: str | None = None
        """Why no job can start, once that has lasted a few seconds."""
        database.admit = partial(in_line, asyncio.Semaphore(_READERS), "read", _READERS_EACH)
        self._writing = asyncio.Lock()
        self._rewriting = asyncio.Lock()
        self._plan: tuple[int, Instant, Plan] | None = None
        self._occupancy: tuple[tuple[int, int], Occupancy] | None = None

    @property
    def snapshot(self) -> Snapshot:
        return self.mirror.snapshot

    @property
    def config(self) -> Config:
        return self.mirror.snapshot.config

    def current_plan(self, *, fresh: bool = False) -> Plan:
        """The present plan, shared by the scheduler and all who ask why a job waits. Stale after an await."""
        now = self.now()
        if self._plan and not fresh:
            revision, expires_at, known = self._plan
            if revision == self.mirror.revision and now < expires_at:
                return known
        made = plan(self.snapshot, now)
        # From when it is ready, or one that takes a second would be made anew for each job of a list.
        soon = self.now() + SECOND
        # One that asks for the next at once means once it has been carried out, which makes a new revision.
        good_until = made.wake_at if made.wake_at and (made.wake_at > now or made.is_empty) else soon
        self._plan = self.mirror.revision, min(soon, good_until), made
        return made

    def occupancy(self) -> Occupancy:
        """Who holds which GPUs, shared by all who ask at one revision and in one second."""
        now = self.now()
        moment = self.mirror.revision, now // SECOND
        if self._occupancy is None or self._occupancy[0] != moment:
            self._occupancy = moment, Occupancy(self.snapshot, now)
        return self._occupancy[1]

    @asynccontextmanager
    async def change(
        self, actor: str | None, *, term: int | None = None, joining: AsyncConnection | None = None
    ) -> AsyncIterator[Change]:
        """Commits on leaving, and the mirror then shows it. With `term`, only while that leader still leads.

        With `joining`, it ends that transaction, whose slow work was done without the lock.
        """
        async with self._write_lock():
            async with nullcontext(joining) if joining else self.database.transaction() as connection:
                locked = (await connection.execute(_LOCK)).one()
                if term is not None and term != locked.term:
                    raise LeadershipLost
                await self.mirror.catch_up(locked.revision)
                webhook, mail = self.site.webhook, self.site.mail
                change = Change(connection, self.snapshot, locked.revision + 1, self.now(), actor, webhook, mail)
                yield change
                if not change.topics:
                    return
                await change.flush()
                topics = dict.fromkeys(change.topics, change.revision)
                await connection.execute(_PUBLISH, {"next": change.revision, "topics": topics})
                if joining:
                    await joining.commit()
            # The change is safe, and its caller must hear so even if the database has just gone.
            with suppress(DatabaseUnavailable):
                await self.mirror.catch_up(change.revision)

    @asynccontextmanager
    async def history_transaction(self) -> AsyncIterator[AsyncConnection]:
        """For slow work on the ledger, which a change then joins. Those who wait for their turn hold no connection."""
        async with self._rewriting, self.database.transaction() as connection:
            await lock_history(connection)
            yield connection

    @asynccontextmanager
    async def _write_lock(self) -> AsyncIterator[None]:
        """Only one change of each person waits for it, so nobody waits behind a thousand of someone else's."""
        async with at_most("change", 1):
            with urgently():
                async with self._writing:
                    yield

    async def follow(self, on_outage: Callable[[], None] | None = None) -> None:
        """Keep the mirror up with other servers' changes, for ever. `on_outage` may block."""
        heard, announced = asyncio.Event(), 0

        def on_notify(revision: str) -> None:
            nonlocal announced
            announced = int(revision) if revision.isdigit() else 0
            heard.set()

        async with asyncio.TaskGroup() as group:
            group.create_task(self._listen(on_notify, on_outage))
            group.create_task(self._end_stalled_writers())
            group.create_task(self.database.watch())
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_POLL_SECONDS):
                        await heard.wait()
                heard.clear()
                revision, announced = announced, 0
                with suppress(DatabaseUnavailable):
                    await (self.mirror.catch_up(revision) if revision else self.mirror.sync())

    async def _end_stalled_writers(self) -> None:
        while True:
            await asyncio.sleep(1)
            if self._writing.locked():
                with suppress(DatabaseUnavailable):
                    if await end_stalled_writers(self.database):
                        log.warning("Ended the transaction of a server that held the cluster's lock and did nothing")

    async def _listen(self, on_notify: Callable[[str], None], on_outage: Callable[[], None] | None) -> None:
        last_error = None
        while True:
            try:
                if on_outage:
                    await asyncio.to_thread(on_outage)
                await self.database.listen(_CHANNEL, on_notify)
                last_error = None
            except (Expected, OSError) as error:
                if last_error != str(error):
                    log.warning("%s", last_error := str(error))
            await asyncio.sleep(_RECONNECT_SECONDS)
