"""Runs a blocking handler on threads.

They are daemon threads. Those of concurrent.futures are joined at exit, so a handler that hangs would keep its process
alive past the drain.
"""

import asyncio
import contextvars
import functools
import queue
import threading
import weakref
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")

_Jobs = queue.SimpleQueue[Callable[[], None] | None]


class ThreadedHandler(Generic[T]):
    """Is called on the event loop. It starts a thread when none is idle, so its caller's concurrency bounds them."""

    def __init__(self, handler: Callable[[T], object]) -> None:
        self.handler = handler
        self._jobs: _Jobs = queue.SimpleQueue()
        self._idle = 0  # changed only on the event loop
        weakref.finalize(self, self._jobs.put, None)

    def __call__(self, argument: T) -> asyncio.Future[object]:
        return self.run(lambda: self.handler(argument))

    def run(self, work: Callable[[], object]) -> asyncio.Future[object]:
        """Runs any work on one of the handler's threads, in a copy of the current context."""
        if self._idle:
            self._idle -= 1
        else:
            threading.Thread(target=_serve, args=[self._jobs], name="busq-handler", daemon=True).start()
        outcome = asyncio.get_running_loop().create_future()
        self._jobs.put(functools.partial(contextvars.copy_context().run, self._perform, work, outcome))
        return outcome

    def _perform(self, work: Callable[[], object], outcome: asyncio.Future[object]) -> None:
        result = None
        failure: BaseException | None = None
        try:
            result = work()
        except BaseException as raised:
            failure = raised
            if isinstance(raised, StopIteration) or not isinstance(raised, Exception):
                # A future cannot hold StopIteration, and SystemExit would stop the loop that every client shares.
                failure = RuntimeError(f"the handler raised {raised!r}")
                failure.__cause__ = raised
        outcome.get_loop().call_soon_threadsafe(self._conclude, outcome, result, failure)

    def _conclude(self, outcome: asyncio.Future[object], result: object, failure: BaseException | None) -> None:
        self._idle += 1
        if outcome.done():
            return
        if failure is None:
            outcome.set_result(result)
        else:
            outcome.set_exception(failure)


def _serve(jobs: _Jobs) -> None:
    """Runs jobs until the handler has been collected, and passes that news on to the next thread."""
    for job in iter(jobs.get, None):
        job()
        del job  # it would keep the handler from being collected
    jobs.put(None)
