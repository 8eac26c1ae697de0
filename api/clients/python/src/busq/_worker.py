"""A worker: it locks messages, keeps their leases alive while a handler runs, and settles them."""

import asyncio
import contextlib
import math
from collections.abc import Callable
from time import monotonic

from . import _locks
from ._background import CLEANUP_TIMEOUT, Background, invoke, log
from ._errors import Dead, Error, reason_of
from ._feed import Feed
from ._locks import AsyncLockedMessage, log_unsettled
from ._options import LONG_POLL_SECONDS, MAX_BATCH, hops
from ._retries import Retries
from ._transport import MAX_BACKOFF, Transport

# Short because it is extended: it is how long the messages of a dead worker stay hidden.
DEFAULT_LEASE = "1m"
DEFAULT_DRAIN = "30s"
# Leaves time for an election between a renewal that fails and the lease's end.
_RENEWALS_PER_LEASE = 3


class AsyncWorker(Background):
    """Works through a queue. It outlasts outages, and ends by itself only at its count or if locking is refused."""

    def __init__(
        self,
        transport: Transport,
        pattern: str,
        handler: Callable[[AsyncLockedMessage], object],
        concurrency: int,
        lease: float,
        count: int | None,
        drain: float,
    ) -> None:
        super().__init__()
        self._transport = transport
        self._pattern = pattern
        self._handler = handler
        self._concurrency = concurrency
        self._lease = lease
        self._left = math.inf if count is None else count
        self._drain = drain
        self._held: set[AsyncLockedMessage] = set()
        self._feed = Feed(transport, pattern, lease)
        self._retries = Retries(transport)

    def __repr__(self) -> str:
        return f"the worker on {self._pattern}"

    async def _run(self) -> None:
        hops.set(None)  # a queued message starts a new chain, even if a bus handler started the worker
        renewing = asyncio.create_task(self._renew())
        try:
            await self._fill()
            self._feed.stop()
            await self._unless_stopped(self._below(1))
        finally:
            await self._finish()
            await asyncio.gather(self._feed.close(), self._retries.close())
            renewing.cancel()

    async def _fill(self) -> None:
        while self._left > 0:
            await self._unless_stopped(self._below(self._concurrency))
            if self._stopping.is_set():
                return
            try:
                messages = await self._lock(int(min(self._concurrency - len(self._handlers), self._left, MAX_BATCH)))
            except Error as failure:
                if not failure.transient:
                    raise
                log.warning("%s is waiting for the cluster: %s", self, failure)
                await self._unless_stopped(asyncio.sleep(MAX_BACKOFF))
                continue
            self._left -= len(messages)
            for message in messages:
                message._hold.renew_by = monotonic() + self._lease
                self._held.add(message)
                self._spawn(self._process(message))

    async def _lock(self, count: int) -> list[AsyncLockedMessage]:
        if (messages := await self._unless_stopped(self._feed.lock(count, LONG_POLL_SECONDS))) is not None:
            return messages
        # The call may have locked messages as it was cut. Repeating it fetches them, to be worked with the rest.
        with contextlib.suppress(Error, asyncio.TimeoutError):
            return await asyncio.wait_for(self._feed.lock(count, 0), CLEANUP_TIMEOUT)
        return []

    async def _finish(self) -> None:
        """Gives running handlers their time. The messages of those that overrun it get their attempts back."""
        if self._handlers:
            await asyncio.wait(self._handlers, timeout=self._drain)
        cut = [message for message in self._held if not message._hold.settled]
        for message in cut:
            message._hold.lost = True
        for task in self._handlers:
            task.cancel()
        await self._below(1)
        # A thread cannot be stopped, so its message stays away for as long as its lock would have lasted.
        for at in range(0, len(cut), MAX_BATCH):
            batch = cut[at : at + MAX_BATCH]
            delay = max(0, *(message._hold.renew_by - monotonic() for message in batch))
            with contextlib.suppress(Error, asyncio.TimeoutError):
                releasing = _locks.release(self._transport, batch, delay, "the worker is shutting down", False, False)
                await asyncio.wait_for(releasing, CLEANUP_TIMEOUT)

    async def _process(self, message: AsyncLockedMessage) -> None:
        result, failure = None, None
        try:
            result = await invoke(self._handler, message)
        except Exception as raised:
            log.exception("the handler of message %s on %s failed", message.id, message.subject)
            failure = raised
        finally:
            self._held.remove(message)
        # Settling is tried even after a lapse, since a receipt holds until someone else has been given the message.
        if not message._hold.settled:
            try:
                await self._settle(message, result, failure)
            except Error as refusal:
                log_unsettled(message, refusal)

    async def _settle(self, message: AsyncLockedMessage, result: object, failure: Exception | None) -> None:
        if isinstance(failure, Dead):
            await message.release(reason=reason_of(failure), dead=True)
        elif failure is not None:
            await self._retries.release(message, reason_of(failure))
        elif message.reply_to is None or result is None:
            self._feed.delete(message)
        else:
            try:
                await message.reply(result)
            except Error as refusal:
                if refusal.code not in ("invalid_payload", "too_large"):
                    raise
                await message.reject(f"the handler's reply was refused: {refusal}")

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(self._lease / _RENEWALS_PER_LEASE)
            held = [message for message in self._held if not (message._hold.settled or message._hold.lost)]
            await asyncio.gather(*(self._extend(held[i : i + MAX_BATCH]) for i in range(0, len(held), MAX_BATCH)))

    async def _extend(self, messages: list[AsyncLockedMessage]) -> None:
        try:
            await _locks.extend(self._transport, messages, self._lease)
        except Error as failure:
            if failure.code != "lock_lost":  # which has marked the messages already
                log.warning("%s could not extend its leases: %s", self, failure)
                return
        for message in messages:
            message._hold.renew_by = monotonic() + self._lease
