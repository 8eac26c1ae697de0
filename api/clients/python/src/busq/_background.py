"""What subscriptions and workers share: they run until they are closed, and then give their handlers time to finish."""

import asyncio
import inspect
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from typing import Any, TypeVar

from ._errors import Error
from ._signals import exit_if_shutdown_hangs, on_stop_signal, wake_for_signals

T = TypeVar("T")
B = TypeVar("B", bound="Background")

DEFAULT_DRAIN = "30s"
# Bounds, in seconds, the calls that tidy up after something that the cluster would also end by itself.
CLEANUP_TIMEOUT = 2.0

log = logging.getLogger("busq")

_current: ContextVar["Background | None"] = ContextVar("busq.background", default=None)


async def invoke(
    handler: Callable[[T], object], argument: T, on_start: Callable[[asyncio.Future[object]], None] | None = None
) -> object:
    """`on_start` is given the task of a handler that does not end at once."""
    result = handler(argument)
    if result is None or not inspect.isawaitable(result):
        return result
    # In a task of its own, so that a cancellation inside the handler is its failure and not its caller's end.
    handling = asyncio.ensure_future(result)
    if on_start is not None:
        on_start(handling)
    try:
        await asyncio.wait([handling])
    finally:
        handling.cancel()
    if handling.cancelled():
        raise RuntimeError("the handler was cancelled")
    return handling.result()


class Runnable(ABC):
    """Something that works in the background until it is stopped."""

    _abandoned = False
    """Whether a handler overran the drain or its grace."""

    @abstractmethod
    async def wait(self) -> None:
        """Waits until it has ended. Raises if it could not go on, as when its token is revoked."""

    @abstractmethod
    def _stop(self) -> None:
        """Starts nothing new, and begins the drain."""

    @abstractmethod
    def _hurry(self) -> None:
        """Ends the drain at once."""

    async def run(self) -> None:
        """Works until SIGTERM or Ctrl-C, and then lets running handlers finish. Raises if it could not go on.

        A second signal ends the wait for handlers.
        """
        waking = asyncio.create_task(wake_for_signals())
        try:
            with on_stop_signal(asyncio.get_running_loop(), self._stop, self._hurry):
                await self.wait()
        finally:
            waking.cancel()
            if self._abandoned:
                exit_if_shutdown_hangs()


class Group(Runnable):
    """A client's workers and subscriptions. One that has failed stays a member until it is waited for or closed."""

    def __init__(self) -> None:
        self.members: set[Background] = set()
        self.changed = asyncio.Event()

    async def wait(self) -> None:
        """If one member fails, the others are stopped."""
        while any(not member._ended for member in self.members):
            if any(member._failure for member in self.members):
                self._stop()
            self.changed.clear()
            await self.changed.wait()
        for member in list(self.members):
            await member.wait()

    async def close(self) -> None:
        await asyncio.gather(*(member.close() for member in self.members))

    def _stop(self) -> None:
        for member in self.members:
            member._stop()

    def _hurry(self) -> None:
        for member in self.members:
            member._hurry()


class Background(Runnable):
    _task: asyncio.Task[None]
    _group: Group

    def __init__(self, drain: float) -> None:
        self._drain = drain
        self._stopping = asyncio.Event()
        self._hurrying = asyncio.Event()
        self._handlers: set[asyncio.Task[None]] = set()
        self._handler_ended = asyncio.Event()
        self._ended = False
        self._failure: Exception | None = None

    async def wait(self) -> None:
        """Waits until it has ended. Raises if it could not go on, as when its token is revoked."""
        await asyncio.shield(self._task)
        if self._failure:
            self._group.members.discard(self)
            raise self._failure

    async def close(self) -> None:
        """Stops it, and waits up to its `drain` for running handlers, unless it is called from one."""
        self._stop()
        if _current.get() is not self:
            await asyncio.wait([self._task])
            self._group.members.discard(self)

    async def __aenter__(self: B) -> B:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @abstractmethod
    async def _work(self) -> None: ...

    def _stop(self) -> None:
        self._stopping.set()

    def _hurry(self) -> None:
        self._stopping.set()
        self._hurrying.set()

    def _start(self, group: Group) -> None:
        self._group = group
        group.members.add(self)
        self._task = asyncio.create_task(self._work_and_report())

    async def _work_and_report(self) -> None:
        _current.set(self)
        try:
            await self._work()
        except Exception as failure:
            log.error("%s has ended: %s", self, failure, exc_info=not isinstance(failure, Error))
            self._failure = failure
        finally:
            self._ended = True
            if self._failure is None:
                self._group.members.discard(self)
            self._group._abandoned |= self._abandoned
            self._group.changed.set()

    def _spawn(self, handling: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(handling)
        self._handlers.add(task)
        task.add_done_callback(self._forget_handler)
        return task

    def _forget_handler(self, task: asyncio.Task[None]) -> None:
        self._handlers.discard(task)
        self._handler_ended.set()

    async def _wait_for_fewer_handlers_than(self, limit: int) -> None:
        while len(self._handlers) >= limit:
            self._handler_ended.clear()
            await self._handler_ended.wait()

    async def _unless_stopped(self, work: Coroutine[Any, Any, T]) -> T | None:
        """Gives the work's result, or cancels it and gives None once it is time to stop."""
        return await _unless(self._stopping, work, None)

    async def _within_drain(self, work: Coroutine[Any, Any, None]) -> None:
        """Cancels the work if it is not done when the drain ends."""
        await _unless(self._hurrying, work, self._drain)


async def _unless(event: asyncio.Event, work: Coroutine[Any, Any, T], timeout: float | None) -> T | None:
    working = asyncio.create_task(work)
    interrupted = asyncio.create_task(event.wait())
    try:
        await asyncio.wait([working, interrupted], timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
    finally:
        interrupted.cancel()
        working.cancel()
    if not working.done():
        await asyncio.wait([working])
    return None if working.cancelled() else working.result()
