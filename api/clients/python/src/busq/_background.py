"""What subscriptions and workers share: they run until they are closed, and let their handlers finish."""

import asyncio
import inspect
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from typing import Any, TypeVar

from ._errors import Error

T = TypeVar("T")
B = TypeVar("B", bound="Background")

# Bounds, in seconds, the calls that tidy up after something that the cluster would also end by itself.
CLEANUP_TIMEOUT = 2.0

log = logging.getLogger("busq")

_current: ContextVar["Background | None"] = ContextVar("busq.background", default=None)


async def invoke(handler: Callable[[T], object], argument: T) -> object:
    result = handler(argument)
    if not inspect.isawaitable(result):
        return result
    # In a task of its own, so that a cancellation inside the handler is its failure and not its caller's end.
    handling = asyncio.ensure_future(result)
    try:
        await asyncio.wait([handling])
    finally:
        handling.cancel()
    if handling.cancelled():
        raise RuntimeError("the handler was cancelled")
    return handling.result()


def check_concurrency(concurrency: int) -> None:
    if concurrency < 1:
        raise Error("concurrency must be at least 1", code="invalid_request")


class Background(ABC):
    _task: asyncio.Task[None]

    def __init__(self) -> None:
        self._stopping = asyncio.Event()
        self._handlers: set[asyncio.Task[None]] = set()
        self._failure: Error | None = None

    async def wait(self) -> None:
        """Waits until it has ended. Raises if it could not go on, as when its token is revoked."""
        await asyncio.shield(self._task)
        if self._failure:
            raise self._failure

    async def close(self) -> None:
        """Stops it, and waits for running handlers unless it is called from one."""
        self._stopping.set()
        if _current.get() is not self:
            await asyncio.wait([self._task])

    async def __aenter__(self: B) -> B:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @abstractmethod
    async def _run(self) -> None: ...

    def _start(self, running: set["Background"]) -> None:
        async def run() -> None:
            _current.set(self)
            try:
                await self._run()
            except Error as failure:
                log.error("%s has ended: %s", self, failure)
                self._failure = failure
            finally:
                running.discard(self)

        running.add(self)
        self._task = asyncio.create_task(run())

    def _spawn(self, handling: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(handling)
        self._handlers.add(task)
        task.add_done_callback(self._handlers.discard)

    async def _below(self, limit: int) -> None:
        """Waits until fewer handlers than limit are running."""
        while len(self._handlers) >= limit:
            await asyncio.wait(self._handlers, return_when=asyncio.FIRST_COMPLETED)

    async def _unless_stopped(self, work: Coroutine[Any, Any, T]) -> T | None:
        """Gives the work's result, or cancels it and gives None once it is time to stop."""
        task, stopping = asyncio.create_task(work), asyncio.create_task(self._stopping.wait())
        try:
            await asyncio.wait([task, stopping], return_when=asyncio.FIRST_COMPLETED)
            return task.result() if task.done() else None
        finally:
            task.cancel()
            stopping.cancel()
