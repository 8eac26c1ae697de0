"""A worker: it locks messages, keeps their leases alive while a handler runs, and settles them.

Nothing can stop a thread, or a task that ignores its cancellation. After a grace the worker gives up on such a handler:
the lock goes, but the handler keeps its slot until it ends, so no more handlers run than `concurrency`.
"""

import asyncio
import contextlib
import math
from collections.abc import Callable
from time import monotonic

from . import _tracing
from ._background import CLEANUP_TIMEOUT, Background, invoke, log
from ._errors import Dead, Error, describe, message_of
from ._feed import Feed
from ._jobs import Job, Jobs
from ._locks import AsyncLockedMessage, Locker, log_unsettled
from ._options import LONG_POLL_SECONDS, MAX_BATCH, hops, seconds
from ._retries import Retries
from ._threads import ThreadedHandler
from ._transport import MAX_BACKOFF

# Short because it is extended: it is how long the messages of a dead worker stay hidden.
DEFAULT_LEASE = "1m"
DEFAULT_GRACE = "10s"
# A handler that is still running this many graces after it was told to stop is stuck.
_GRACES_UNTIL_STUCK = 6
# Leaves time for an election between a renewal that fails and the lease's end.
_RENEWALS_PER_LEASE = 3
# After these refusals of a reply, nothing more can be done for its message.
_PAST_SETTLING = ("lock_lost", "request_gone", "closed")


class AsyncWorker(Background):
    """Works through a queue. It outlasts outages, and ends by itself only at its count, if locking is refused, or if
    most of its handlers are stuck."""

    def __init__(
        self,
        locker: Locker,
        handler: Callable[[AsyncLockedMessage], object],
        concurrency: int,
        count: int | None,
        drain: float,
        grace: float,
    ) -> None:
        super().__init__(drain)
        self._pattern = locker.pattern
        self._settler = locker.settler
        self._lease = seconds(locker.lease or DEFAULT_LEASE)
        self._handler = handler
        self._on_threads = isinstance(handler, ThreadedHandler)
        self._concurrency = concurrency
        self._left = math.inf if count is None else count
        self._asked_for = 0  # the number of messages that the lock under way has asked for
        self._grace = grace
        self._jobs = Jobs(locker, self._lease, grace, self._give_up)
        # The tasks of the handlers that nothing waits for any more, each with the timer that counts it as stuck.
        self._given_up: dict[asyncio.Task[None], asyncio.TimerHandle] = {}
        self._stuck: set[asyncio.Task[None]] = set()
        self._stuck_failure: Error | None = None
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
            self._jobs.close()
        if self._stuck_failure is not None:
            raise self._stuck_failure

    async def _fill(self) -> None:
        """Keeps the handlers busy, until the worker's count of messages has been worked."""
        while self._left > 0:
            while self._free_slots() <= 0:
                self._handler_ended.clear()
                await self._handler_ended.wait()
            if self._stopping.is_set():
                return
            self._asked_for = int(min(self._free_slots(), self._left, MAX_BATCH))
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

    def _free_slots(self) -> int:
        return self._concurrency - len(self._handlers) - len(self._given_up)

    def _begin(self, messages: list[AsyncLockedMessage]) -> None:
        self._left -= len(messages)
        for message in messages:
            job = self._jobs.add(message)
            job.task = self._spawn(self._process(job))

    def _give_up(self, job: Job) -> None:
        """Goes on without a handler that was told to stop, and has not."""
        message = job.message
        log.error("the handler of message %s on %s was told to stop, and has not", message.id, message.subject)
        if job.task is not None:
            self._handlers.discard(job.task)
            until_stuck = (_GRACES_UNTIL_STUCK - 1) * self._grace
            self._given_up[job.task] = asyncio.get_running_loop().call_later(until_stuck, self._note_stuck, job.task)
            self._handler_ended.set()
        if job.cause == "cancelled":
            self._spawn(self._settle_if_open(job, None, message.stop_cause))

    def _note_stuck(self, task: asyncio.Task[None]) -> None:
        """Only a new process gets the slots of stuck handlers back, so a worker that has lost most slots ends."""
        self._stuck.add(task)
        if len(self._stuck) > self._concurrency / 2:
            self._stuck_failure = Error(
                f"{len(self._stuck)} of {self._concurrency} handlers were told to stop, and are still running: "
                "restart the program, and have its handler heed its message's stop_cause",
                code="handlers_stuck",
            )
            self._stop()

    def _forget_handler(self, task: asyncio.Task[None]) -> None:
        if task in self._given_up:
            self._given_up.pop(task).cancel()
            self._stuck.discard(task)
        super()._forget_handler(task)

    async def _finish(self) -> None:
        """Gives running handlers their time. The messages of those that overrun it get their attempts back."""
        if self._handlers:
            await self._within_drain(self._wait_for_fewer_handlers_than(1))
        overrun = list(self._jobs)
        cut = [job.message for job in overrun if not job.message._hold.settled]
        for job in overrun:
            self._jobs.remove(job)
            job.handling = None  # it is cancelled below, and a second cancellation would cut its cleaning up short
            job.stop("closed")
        for task in [*self._given_up, *(job.task for job in overrun if job.task is not None)]:
            self._abandoned = True
            task.cancel()
        # A thread cannot be stopped, so its message stays away for as long as its lock would have lasted.
        for at in range(0, len(cut), MAX_BATCH):
            batch = cut[at : at + MAX_BATCH]
            delay = max(0, *(message._hold.renew_by - monotonic() for message in batch))
            with contextlib.suppress(Error, asyncio.TimeoutError):
                releasing = self._settler.release(
                    batch, {"delay": delay, "reason": "the worker is shutting down", "count": False}
                )
                await asyncio.wait_for(releasing, CLEANUP_TIMEOUT)
        # Jobs that have finished are still settled, or they would run again.
        await self._wait_for_fewer_handlers_than(1)

    async def _process(self, job: Job) -> None:
        message = job.message
        result = None
        failure = None
        try:
            with _tracing.span("process", message.subject, message.meta) as span:
                span.set_message_id(message.id)
                result = await invoke(self._handler, message, None if self._on_threads else job.set_handling)
        except Exception as raised:
            failure = raised
            if message.stop_cause is None:
                log.exception("the handler of message %s on %s failed", message.id, message.subject)
            else:
                log.warning("message %s on %s was not finished: %s", message.id, message.subject, message.stop_cause)
        finally:
            self._jobs.remove(job)
        await self._settle_if_open(job, result, failure)
        if message._hold.reporter is not None:
            message._hold.reporter.drop()

    async def _settle_if_open(self, job: Job, result: object, failure: Exception | None) -> None:
        """Settling is tried even after a lapse, since a receipt holds until someone else has been given the message."""
        if not job.message._hold.settled:
            try:
                await self._settle(job, result, failure)
            except Error as refusal:
                log_unsettled(job.message, refusal)

    async def _settle(self, job: Job, result: object, failure: Exception | None) -> None:
        message = job.message
        if failure is None and (message.reply_to is None or result is None):
            self._feed.delete(message)
        elif failure is None:
            await self._answer(message, result)
        elif job.cause == "max_run":
            return  # busq itself ends an attempt at run_until, and gives that as the reason
        elif job.cause == "cancelled":
            await message.release(reason=str(message.stop_cause))
        elif isinstance(failure, Dead):
            await message.release(reason=message_of(failure), dead=True)
        else:
            await self._retries.release(message, describe(failure))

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
            held = [job.message for job in self._jobs if not (job.message._hold.settled or job.message._hold.lost)]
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
