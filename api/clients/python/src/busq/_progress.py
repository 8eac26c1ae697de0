"""A job's progress. A handler may report it as often as it likes, and only the latest value is stored, at intervals."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from ._errors import Error
from ._json import encode_payload

_MAX_PROGRESS_BYTES = 1024


def encode_progress(value: object) -> bytes:
    encoded = encode_payload(value)
    if len(encoded) > _MAX_PROGRESS_BYTES:
        why = f"progress is JSON of at most {_MAX_PROGRESS_BYTES} bytes, and this has {len(encoded)}"
        raise Error(why, code="invalid_request")
    return encoded


class Reporter:
    """Stores one job's progress, with one call at a time, so that an older value never follows a newer one."""

    def __init__(self, store: Callable[[bytes], Awaitable[None]], interval: Callable[[], float]) -> None:
        self._store = store
        self._interval = interval
        self._unsent: bytes | None = None
        self._sending: asyncio.Task[None] | None = None
        self._hurry = asyncio.Event()

    def report(self, progress: bytes) -> None:
        self._unsent = progress
        if self._sending is None or self._sending.done():
            self._hurry.clear()
            self._sending = asyncio.create_task(self._send())

    async def flush(self) -> None:
        """Stores the latest value now, for the next attempt to resume from."""
        self._hurry.set()
        if self._sending is not None:
            await asyncio.wait([self._sending])

    def drop(self) -> None:
        """Forgets what has not been sent, for a job that is over."""
        self._unsent = None
        self._hurry.set()

    async def _send(self) -> None:
        while self._unsent is not None:
            progress = self._unsent
            self._unsent = None
            await self._store(progress)
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self._hurry.wait(), self._interval())
