"""A worker: it locks messages, keeps their leases alive while a handler runs, and settles them."""

import asyncio
import contextlib
import math
from collections.abc import Callable
from time import monotonic

from . import _tracing
from ._background import CLEANUP_TIMEOUT, Background, invoke, log
from ._errors import Dead, Error, describe, message_of
from ._feed import Feed
from ._locks import AsyncLockedMessage, Locker, log_unsettled
from ._options import LONG_POLL_SECONDS, MAX_BATCH, hops, seconds
from ._retries import Retries
from ._transport import MAX_BACKOFF

# Short because it is extended: it is how long the messages of a dead worker stay hidden.
DEFAULT_LEASE = "1m"
# Leaves time for an election between a renewal that fails and the lease's end.
_RENEWALS_PER_LEASE = 3
# After these refusals of a reply, nothing more can be done for its message.
_PAST_SETTLING = ("lock_lost", "request_gone", "closed")


class AsyncWorker(Background):
    """Works through a queue. It outlasts outages, and ends by itself only at its count or if locking is refused."""

    def __init__(
        self,
        locker: Locker,
        handler: Callable[[AsyncLockedMessage], object],
        concurrency: int,
        count: int | None,
        drain: float,
    ) -> None:
        super().__init__(drain)
        self._pattern = locker.pattern
        self._settler = locker.settler
        self._lease = seconds(locker.lease or DEFAULT_LEASE)
        self._handler = handler
        self._concurrency = concurrency
        self._left = math.inf if count is None else count
        self._asked_for = 0  # the number of messages that the lock under way has asked for
        self._held: dict[AsyncLockedMessage, asyncio.Task[None]] = {}  # the messages whose handlers have not ended
        self._feed = Feed(locker)
        self._retries = Retries(locker.transport)

    def __repr__(self) -> str:
        return f"the worker on {self._pattern}"

    async def _work(self) -> None:
        hops.set(None)  # a queued message starts a new chain, even if a bus handler started the worker
        renewing = asyncio.create_task(self._renew())
        try:
            if not self._stopping.is_set():
                await self._unless_stopped(self._fill())
            if self._asked_for:
                # The lock may have got messages as it was cut. Repeating it fetches them, to be worked with the rest.
                with contextlib.suppress(Error, asyncio.TimeoutError):
                    self._begin(await asyncio.wait_for(self._feed.lock(self._asked_for, 0), CLEANUP_TIMEOUT))
        finally:
            self._feed.stop()
            await self._finish()
            await asyncio.gather(self._feed.close(), self._retries.close())
            renewing.cancel()

    async def _fill(self) -> None:
        """Keeps the handlers busy, until the worker's count of messages has been worked."""
        while self._left > 0:
            await self._wait_for_fewer_handlers_than(self._concurrency)
            if self._stopping.is_set():
                return
            self._asked_for = int(min(self._concurrency - len(self._handlers), self._left, MAX_BATCH))
            try:
                messages = await self._feed.lock(self._asked_for, LONG_POLL_SECONDS)
            except Error as failure:
                if not failure.transient:
                    raise
                log.warning("%s is waiting for the cluster: %s", self, failure)
                await asyncio.sleep(MAX_BACKOFF)
                continue
            self._asked_for = 0
            self._begin(messages)
        self._feed.stop()
        await self._wait_for_fewer_handlers_than(1)

    def _begin(self, messages: list[AsyncLockedMessage]) -> None:
        self._left -= len(messages)
        for message in messages:
            message._hold.renew_by = monotonic() + self._lease
            self._held[message] = self._spawn(self._process(message))

    async def _finish(self) -> None:
        """Gives running handlers their time. The messages of those that overrun it get their attempts back."""
        if self._handlers:
            await self._within_drain(self._wait_for_fewer_handlers_than(1))
        cut = [message for message in self._held if not message._hold.settled]
        for message in cut:
            message._hold.lost = True
        for task in self._held.values():
            self._abandoned = True
            task.cancel()
        # A thread cannot be stopped, so its message stays away for as long as its lock would have lasted.
        for at in range(0, len(cut), MAX_BATCH):
            batch = cut[at : at + MAX_BATCH]
            delay = max(0, *(message._hold.renew_by - monotonic() for message in batch))
            with contextlib.suppress(Error, asyncio.TimeoutError):
                releasing = self._settler.release(batch, delay, "the worker is shutting down", dead=False, count=False)
                await asyncio.wait_for(releasing, CLEANUP_TIMEOUT)
        # Jobs that have finished are still settled, or they would run again.
        await self._wait_for_fewer_handlers_than(1)

    async def _process(self, message: AsyncLockedMessage) -> None:
        result = None
        failure = None
        try:
            if message not in self._held:
                await asyncio.sleep(0)  # an eager task factory starts this before `_begin` has listed the message
            with _tracing.span("process", message.subject, message.meta) as span:
                span.set_message_id(message.id)
                result = await invoke(self._handler, message)
        except Exception as raised:
            log.exception("the handler of message %s on %s failed", message.id, message.subject)
            failure = raised
        finally:
            self._held.pop(message, None)
        # Settling is tried even after a lapse, since a receipt holds until someone else has been given the message.
        if not message._hold.settled:
            try:
                await self._settle(message, result, failure)
            except Error as refusal:
                log_unsettled(message, refusal)

    async def _settle(self, message: AsyncLockedMessage, result: object, failure: Exception | None) -> None:
        if isinstance(failure, Dead):
            await message.release(reason=message_of(failure), dead=True)
        elif failure is not None:
            await self._retries.release(message, describe(failure))
        elif message.reply_to is None or result is None:
            self._feed.delete(message)
        else:
            await self._answer(message, result)

    async def _answer(self, message: AsyncLockedMessage, result: object) -> None:
        """The job is done, so it must not run again. If its reply is refused, its asker is told why, and if that is
        refused too, the message is deleted."""
        try:
            await message.reply(result)
            return
        except Error as refusal:
            if refusal.transient or refusal.code in _PAST_SETTLING:
                raise
            why = f"the handler's reply was refused: {refusal}"
        log.error("message %s on %s: %s", message.id, message.subject, why)
        try:
            await message.reject(why)
        except Error as refusal:
            if refusal.transient or refusal.code in _PAST_SETTLING:
                raise
            self._feed.delete(message)

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(self._lease / _RENEWALS_PER_LEASE)
            held = [message for message in self._held if not (message._hold.settled or message._hold.lost)]
            await asyncio.gather(*(self._extend(held[i : i + MAX_BATCH]) for i in range(0, len(held), MAX_BATCH)))

    async def _extend(self, messages: list[AsyncLockedMessage]) -> None:
        try:
            await self._settler.extend(messages, self._lease)
        except Error as failure:
            if failure.code != "lock_lost":  # which has marked the messages already
                log.warning("%s could not extend its leases: %s", self, failure)
                return
        for message in messages:
            message._hold.renew_by = monotonic() + self._lease
