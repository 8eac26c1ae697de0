"""SIGTERM and Ctrl-C, for as long as a `run` is under way."""

import asyncio
import contextlib
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

_SIGNALS = (signal.SIGTERM, signal.SIGINT)
# How long, in seconds, an event loop may take to shut down after a handler has overrun its drain.
_SHUTDOWN_TIMEOUT = 3.0
# The kernel may give a signal to any thread, but Python handles it only once the main thread runs. So that thread must
# wake this often, in seconds.
SIGNAL_CHECK_INTERVAL = 0.2

_listeners: list[Callable[[], object]] = []
_displaced: dict[signal.Signals, Any] = {}  # the program's own handlers, while ours stand in their place
_sentinels: set[asyncio.Task[None]] = set()


@contextlib.contextmanager
def on_stop_signal(
    loop: asyncio.AbstractEventLoop, stop: Callable[[], None], hurry: Callable[[], None]
) -> Iterator[None]:
    """Has the loop call `stop` at the first signal and `hurry` at the second. A third has its usual effect.

    Only the main thread is told of signals, so on any other this does nothing.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    steps = [stop, hurry]

    def listener() -> None:
        if steps:
            loop.call_soon_threadsafe(steps.pop(0))
        if not steps:
            _restore_handlers()

    if not _displaced:
        for number in _SIGNALS:
            _displaced[number] = signal.signal(number, _tell_listeners)
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)
        if not _listeners:
            _restore_handlers()


async def wake_for_signals() -> None:
    while True:  # noqa: ASYNC110 - waking is the purpose, and no event could do it
        await asyncio.sleep(SIGNAL_CHECK_INTERVAL)


def _tell_listeners(*_: object) -> None:
    for listener in list(_listeners):
        listener()


def _restore_handlers() -> None:
    while _displaced:
        number, handler = _displaced.popitem()
        signal.signal(number, signal.SIG_DFL if handler is None else handler)


def exit_if_shutdown_hangs() -> None:
    """For a process whose `run` has ended without one of its handlers.

    `asyncio.run` waits for every task and for the threads of `asyncio.to_thread`, so a handler that ignores its
    cancellation would keep the process alive. Nothing happens until the program's own code has returned, which is when
    `asyncio.run` cancels the remaining tasks.
    """
    loop = asyncio.get_running_loop()

    def exit_unless_closed() -> None:
        time.sleep(_SHUTDOWN_TIMEOUT)
        if not loop.is_closed():
            logging.getLogger("busq").error("exiting, although a handler that was told to stop is still running")
            with contextlib.suppress(OSError, ValueError):
                sys.stdout.flush()
            os._exit(1)

    sentinel = loop.create_task(asyncio.sleep(float("inf")))
    _sentinels.add(sentinel)
    sentinel.add_done_callback(_sentinels.discard)
    sentinel.add_done_callback(lambda _: threading.Thread(target=exit_unless_closed, daemon=True).start())
