"""Each person's work takes its turn, so that however much one person asks, the scheduler and others go on.

The event loop runs every ready task in each of its rounds, so a thousand tasks of one person would make each round take
a second. Here every step of every task is timed, and counted against the person for whom it runs. Someone who has had
their share of a round waits for the next, and after a step that could not be split they rest while others have work.
"""

import asyncio
import math
import time
import types
from collections import deque
from collections.abc import AsyncIterator, Coroutine, Generator, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    asynccontextmanager,
    contextmanager,
    nullcontext,
)
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")

_SLICE_SECONDS = 0.005
_LONG_STEP_SECONDS = 0.03
_LOOK_SECONDS = 0.015
_REST_PER_WORK = 3


class _Person:
    def __init__(self, turns: "Turns") -> None:
        self.turns = turns
        self.limits: dict[str, asyncio.Semaphore] = {}
        self.steps = 0
        self.worked_seconds = 0.0
        """Since their turn began."""
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._waker: asyncio.Task[None] | None = None

    def limit(self, kind: str, most: int) -> asyncio.Semaphore:
        return self.limits.get(kind) or self.limits.setdefault(kind, asyncio.Semaphore(most))

    def next_turn(self) -> asyncio.Future[None] | None:
        """None if they may go on at once."""
        if self.worked_seconds < _SLICE_SECONDS and not self._waiting:
            return None
        self._waiting.append(turn := asyncio.get_running_loop().create_future())
        if self._waker is None or self._waker.done():
            self._waker = asyncio.Task(self._wake_in_order())
        return turn

    async def _wake_in_order(self) -> None:
        while self._waiting:
            worked, self.worked_seconds = self.worked_seconds, 0.0
            if worked > _LONG_STEP_SECONDS:
                await self._rest(worked * _REST_PER_WORK)
            if not (turn := self._waiting.popleft()).done():
                turn.set_result(None)
            await asyncio.sleep(0)

    async def _rest(self, seconds: float) -> None:
        """Only for as long as others have work."""
        until, others_steps = time.perf_counter() + seconds, None
        while time.perf_counter() < until and others_steps != (others_steps := self.turns.steps - self.steps):
            await asyncio.sleep(_LOOK_SECONDS)


class _Operation:
    """One request, or one subscription. A person has only one at a time that holds much memory."""

    def __init__(self, person: _Person) -> None:
        self.person, self._enlarging = person, asyncio.Lock()
        self.is_large = self._has_ended = False

    async def enlarge(self) -> None:
        async with self._enlarging:
            if not self.is_large:
                self.is_large = await self.person.limit("large", 1).acquire()
            if self._has_ended:  # A task that it started may outlive it.
                self.shrink()

    def end(self) -> None:
        self._has_ended = True
        self.shrink()

    def shrink(self) -> None:
        if self.is_large:
            self.is_large = False
            self.person.limit("large", 1).release()


_operation: ContextVar[_Operation | None] = ContextVar("operation", default=None)
_is_urgent: ContextVar[bool] = ContextVar("is_urgent", default=False)


class Turns:
    def __init__(self) -> None:
        self._people: dict[str, _Person] = {}
        self.steps = 0
        self.step_began = math.inf

    def install(self) -> None:
        """For the tasks that the running loop makes from now on."""

        async def in_turns(coroutine: Any) -> Any:
            return await self._drive(coroutine)

        def make_task(loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> asyncio.Task[Any]:
            task = asyncio.Task(in_turns(coroutine), loop=loop, **options)
            task.add_done_callback(lambda _: coroutine.close())  # It may be cancelled before its first step.
            return task

        asyncio.get_running_loop().set_task_factory(make_task)

    def begin(self, username: str) -> None:
        """The rest of this task, and the tasks that it starts, are one operation of this person."""
        person = self._people.get(username) or self._people.setdefault(username, _Person(self))
        _operation.set(operation := _Operation(person))
        if task := asyncio.current_task():
            task.add_done_callback(lambda _: operation.end())

    @types.coroutine
    def _drive(self, coroutine: Coroutine[Any, Any, T]) -> Generator[Any, None, T]:
        thrown: BaseException | None = None
        while True:
            operation = _operation.get()
            if operation and thrown is None and not _is_urgent.get() and (turn := operation.person.next_turn()):
                try:
                    yield from turn
                except asyncio.CancelledError as error:
                    thrown = error
            began = self.step_began = time.perf_counter()
            try:
                awaited = coroutine.send(None) if thrown is None else coroutine.throw(thrown)
            except StopIteration as stop:
                return stop.value  # type: ignore[no-any-return]
            finally:
                thrown, self.steps = None, self.steps + 1
                if operation := operation or _operation.get():
                    operation.person.steps += 1
                    operation.person.worked_seconds += time.perf_counter() - began
            try:
                yield awaited
            except BaseException as error:
                thrown = error


@contextmanager
def _setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def urgently() -> AbstractContextManager[None]:
    """For work that holds what others wait for, such as a lock. It is counted, but does not wait for its turn."""
    return _setting(_is_urgent, True)


def as_the_system() -> AbstractContextManager[None]:
    """Tasks started inside serve everyone, and are not the work of the person who happened to need them first."""
    return _setting(_operation, None)


def _limited_person() -> _Person | None:
    """None for the system's work and for urgent work, which wait for nobody."""
    operation = _operation.get()
    return operation.person if operation and not _is_urgent.get() else None


async def take_large_turn() -> None:
    """Before work that may take much memory. The turn lasts until the operation's answer is sent."""
    if (operation := _operation.get()) and not operation.is_large:
        await operation.enlarge()


def end_large_turn() -> None:
    if operation := _operation.get():
        operation.shrink()


def is_slice_over() -> bool:
    """Whether a person's present step has run for so long that it should pause, if it can."""
    operation = _operation.get()
    return operation is not None and time.perf_counter() - operation.person.turns.step_began > _SLICE_SECONDS


async def breathe() -> None:
    if is_slice_over():
        await asyncio.sleep(0)


def at_most(kind: str, most: int) -> AbstractAsyncContextManager[object]:
    """Lets the present person have only so many of a kind of thing at once. The system has no limit."""
    return person.limit(kind, most) if (person := _limited_person()) else nullcontext()


@asynccontextmanager
async def in_line(shared: asyncio.Semaphore, kind: str, most: int) -> AsyncIterator[None]:
    """One of the places that all people share, of which each may have only `most`."""
    async with at_most(kind, most), shared if _limited_person() else nullcontext():
        yield
