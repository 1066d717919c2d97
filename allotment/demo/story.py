"""What the invented people do while a visitor watches."""

import asyncio
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from allotment.demo.backend import NOTEBOOK, TRAINING
from allotment.demo.history import sample_history
from policy.model.calendar import local_date
from policy.model.config import Role
from policy.model.errors import Expected
from policy.model.jobs import JobState
from policy.model.specs import JobSpec
from policy.model.units import HOUR, MINUTE, SECOND, format_money
from policy.scheduling import metered
from schema.context import Services
from services.approvals.requests import request_exception, request_quota
from services.config.cluster_file import merge_cluster_file
from services.config.reconfigure import reconfigure
from services.core.access import Caller
from services.history.imports.importer import import_jobs
from services.history.imports.staging import ImportOptions
from services.identity.first_start import FIRST_ADMIN
from services.identity.sessions import create_link
from services.jobs.admission import MAX_BATCH
from services.jobs.control import JobAction, control
from services.jobs.requests import JobRequest

_HERE = Path(__file__).parent
_IDLE_JOB = "notebook-left-open"
_STEP_US = SECOND // 2
_ROLES = (
    ("bo", "Member, whose borrowed GPUs are taken back"),
    ("olga", "Team owner, with an exception to decide"),
    ("vera", "Auditor, who sees all the money and changes nothing"),
    (FIRST_ADMIN, "Admin, with a quota change to decide"),
)


class Story:
    def __init__(self, services: Services) -> None:
        self._services, self._cluster = services, services.cluster
        self._admin = Caller(self._cluster, FIRST_ADMIN)
        self._latest: dict[str, int] = {}

    async def play(self) -> None:
        try:
            await self._apply((_HERE / "cluster.yaml").read_text(encoding="utf-8"))
            await import_jobs(self._admin, self._history(), ImportOptions())
            await self._fill_the_cluster()
            await self._plan_ahead()
            await self._raise_requests()
            await self._invite()
            await asyncio.gather(self._print_notices("bo"), self._print_notices("dara"), self._lend_and_reclaim())
        finally:
            await self._end_all_jobs()

    async def _history(self) -> AsyncIterator[bytes]:
        yield sample_history(self._cluster.now()).encode()

    async def _apply(self, text: str) -> None:
        await reconfigure(Caller(self._cluster, FIRST_ADMIN), lambda config: merge_cluster_file(config, text))

    async def _submit(
        self, user: str, project: str, name: str, series: str, gpus: int, work_us: int, *, resumable: bool = False
    ) -> int:
        training = sys.executable, "-I", str(TRAINING), "--steps", str(work_us // _STEP_US)
        command = NOTEBOOK if name == _IDLE_JOB else training
        limit_us = work_us + work_us // 10 + MINUTE
        spec = JobSpec(project=project, profile=series, command=command, gpus=gpus, name=name, labels=("sample",))
        request = JobRequest(replace(spec, time_limit_us=limit_us, resumable=resumable))
        return (await self._services.submissions.submit(Caller(self._cluster, user), [request]))[0].id

    async def _fill_the_cluster(self) -> None:
        await self._submit("chen", "segmentation", "segmenter-pretrain", "h100", 8, 6 * HOUR)
        await self._submit("bo", "asr", "conformer-large", "h100", 8, 8 * HOUR)
        await self._submit("kai", "grasping", "grasp-policy", "h100", 4, 4 * HOUR)
        await self._submit("olga", "grasping", "sim-to-real", "h100", 2, 2 * HOUR)
        await self._submit("mei", "ranking", "ranker-nightly", "a100", 8, HOUR)
        await self._submit("noor", "search", _IDLE_JOB, "a100", 4, 3 * HOUR)
        await self._submit("mei", "ranking", "ranker-ablation", "a100", 8, 2 * HOUR)
        await self._until(lambda: self._cluster.snapshot.states[JobState.RUNNING] >= 6)

    async def _plan_ahead(self) -> None:
        today = local_date(self._cluster.now(), self._cluster.config.settings.zone)
        first, last, start, end = (today + timedelta(days=days) for days in (-30, 150, 3, 5))
        await self._apply(f"""
            grants: [{{name: speech-corpus, project: asr, amount: "40000.00", from: {first}, to: {last}}}]
            bookings: [{{team: product, series: a100, gpus: 16, from: {start}, to: {end}, note: Launch rehearsal}}]
        """)

    async def _raise_requests(self) -> None:
        # Whatever the day of the month, the team has just passed its budget: two figures, and whole cents.
        spent = metered.spent_micros(self._cluster.snapshot, "robotics", self._cluster.now())
        budget = spent - spent % 10 ** max(4, len(str(spent)) - 2)
        await self._apply(f'teams: [{{key: robotics, monthly_budget: "{format_money(budget)}"}}]')
        urgent = await self._submit("kai", "grasping", "grasp-eval", "h100", 2, 20 * MINUTE)
        await request_exception(Caller(self._cluster, "kai"), urgent, "The last evaluation before Friday's deadline.")
        wish = {"max_concurrent_gpus": 8}
        await request_quota(Caller(self._cluster, "noor"), None, wish, "The new encoder does not fit on four GPUs.")

    async def _invite(self) -> None:
        lines = ["", "The demo is running. Each link signs you in once; use a private window for a second person.", ""]
        for username, role in _ROLES:
            lines += [f"  {role} ({username})", f"    {await create_link(self._admin, username)}"]
        lines += [
            "",
            "Every minute, Computer Vision takes back the GPUs that Speech has borrowed.",
            "Meanwhile on the A100s, a long borrower gives way to a short job when it has had its turn.",
            f"Noor's {_IDLE_JOB} holds four A100s idle, and Usage shows what that costs. GPU readings are invented.",
            "Ctrl-C ends it all.",
        ]
        print(*lines, sep="\n", flush=True)

    async def _print_notices(self, username: str) -> None:
        """So that the terminal shows the story too. A visitor may disable the account."""
        with suppress(Expected):
            async for notice in self._services.feeds.notices(Caller(self._cluster, username), None):
                print(f"\n  {username} is told: {notice.message}\n", flush=True)

    async def _lend_and_reclaim(self) -> None:
        while True:
            await self._submit_again("bo", "asr", "conformer-sweep", "h100", 8, 4 * HOUR)
            await self._submit_again("dara", "tts", "vocoder-search", "a100", 4, 4 * HOUR, resumable=True)
            await asyncio.sleep(5)
            await self._submit_again("dara", "tts", "vocoder-check", "a100", 4, 8 * SECOND, resumable=True)
            await asyncio.sleep(7)
            await self._submit_again("ada", "detector", "detector-eval", "h100", 8, 8 * SECOND)
            await asyncio.sleep(48)

    async def _submit_again(
        self, user: str, project: str, name: str, series: str, gpus: int, work_us: int, *, resumable: bool = False
    ) -> None:
        """Unless the last of that name is unfinished. If the visitor's changes refuse it, the story does without."""
        if self._latest.get(name) not in self._cluster.snapshot.jobs:
            with suppress(Expected):
                self._latest[name] = await self._submit(user, project, name, series, gpus, work_us, resumable=resumable)

    async def _end_all_jobs(self) -> None:
        """Jobs outlive a server, and these must not."""
        cluster = self._cluster
        admin = next(user for user in cluster.config.users.values() if user.enabled and user.role is Role.ADMIN)
        ids = list(reversed(cluster.snapshot.jobs))
        with suppress(Expected, TimeoutError):
            async with asyncio.timeout(30):
                for start in range(0, len(ids), MAX_BATCH):
                    batch = ids[start : start + MAX_BATCH]
                    await control(Caller(cluster, admin.username), JobAction.CANCEL, batch, skip_others=True)
                await self._until(lambda: not cluster.snapshot.jobs)

    async def _until(self, holds: Callable[[], bool]) -> None:
        while not holds():
            await asyncio.sleep(0.05)
