"""The jobs that one worker is running. One timer looks after them all, so a short job costs no timer and no call."""

import asyncio
import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from time import monotonic

from ._background import log
from ._errors import Error
from ._hold import StopCause
from ._locks import AsyncLockedMessage, Locker
from ._progress import Reporter
from ._watch import Watch

# All in seconds.
_CHECK_INTERVAL = 0.25
_WATCHED_AFTER = 0.25  # how long a job runs before it is watched
RUN_LIMIT_MARGIN = 1.0  # how late a worker's idea of run_until can be, since a Date header has only whole seconds
_LOST_TO_LIMIT = 2.0  # a lock that is lost this close to run_until was lost to it, even if the lock's answer was slow
_MIN_PROGRESS_INTERVAL = 0.5  # a job's progress is stored no more often, and less often if there are many jobs
_PROGRESS_INTERVAL_PER_JOB = 0.005


@dataclass(slots=True, eq=False)
class Job:
    """One locked message while its handler runs. Its times are by the monotonic clock."""

    message: AsyncLockedMessage
    started_at: float
    run_ends_at: float
    task: asyncio.Task[None] | None = None
    """The worker's task, which runs the handler and then settles the message."""
    handling: asyncio.Future[object] | None = None
    """The task of an `async def` handler."""
    cause: StopCause | None = None
    """Why the handler must stop. A lease that ran out during an outage is no cause yet."""
    stopped_at: float = math.inf
    """When the job got its cause."""

    def set_handling(self, handling: asyncio.Future[object]) -> None:
        self.handling = handling

    def tell(self, cause: StopCause) -> None:
        """Tells the handler to stop, unless it has been told already."""
        hold = self.message._hold
        if hold.told is None:
            hold.tell(cause)
            if self.handling is not None:
                self.handling.cancel(str(hold.told))

    def stop(self, cause: StopCause) -> None:
        now = monotonic()
        if cause == "lock_lost" and now >= self.run_ends_at - _LOST_TO_LIMIT:
            cause = "max_run"
        if self.cause is None:
            self.cause = cause
            self.stopped_at = now
        hold = self.message._hold
        hold.lost = hold.lost or cause != "cancelled"
        self.tell(cause)


class Jobs:
    def __init__(self, locker: Locker, lease: float, grace: float, on_overdue: Callable[[Job], None]) -> None:
        """`on_overdue` is called for a job that still runs `grace` after it got a cause. That job is removed."""
        self._transport = locker.transport
        self._settler = locker.settler
        self._lease = lease
        self._grace = grace
        self._on_overdue = on_overdue
        self._by_receipt: dict[str, Job] = {}
        self._watch = Watch(locker.transport, self._hear)
        self._timer: asyncio.TimerHandle | None = None

    def __iter__(self) -> Iterator[Job]:
        return iter(list(self._by_receipt.values()))

    def add(self, message: AsyncLockedMessage) -> Job:
        now = monotonic()
        run_until = message.run_until
        job = Job(message, now, math.inf if run_until is None else now + self._transport.time_until(run_until))
        message._hold.renew_by = now + self._lease
        message._hold.report = functools.partial(self._report, message.receipt)
        self._by_receipt[message.receipt] = job
        self._settler.running[message.receipt] = message
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_CHECK_INTERVAL, self._check)
        return job

    def remove(self, job: Job) -> None:
        self._by_receipt.pop(job.message.receipt, None)
        self._settler.running.pop(job.message.receipt, None)

    def close(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer = None
        self._watch.close()

    def _check(self) -> None:
        if not self._by_receipt:
            self.close()
            return
        self._timer = asyncio.get_running_loop().call_later(_CHECK_INTERVAL, self._check)
        now = monotonic()
        watched = []
        for job in self:
            hold = job.message._hold
            if now - job.stopped_at >= self._grace:
                self.remove(job)
                self._on_overdue(job)
            elif job.cause is not None or not hold.is_open:
                continue
            elif hold.lost or now >= job.run_ends_at:
                job.stop("lock_lost")
            elif now - job.started_at >= _WATCHED_AFTER:
                watched.append(job.message.receipt)
                if now >= hold.renew_by:
                    job.tell("lock_lost")
        self._watch.cover(watched)

    def _hear(self, receipt: str, cause: StopCause) -> None:
        """A job that has ended, or that its handler has finished, is also reported as lost."""
        job = self._by_receipt.get(receipt)
        if job is not None and job.message._hold.is_open:
            job.stop(cause)

    def _report(self, receipt: str, progress: bytes) -> None:
        """Storing progress renews a lease, so a handler that has been given up on is not heard."""
        job = self._by_receipt.get(receipt)
        if job is None:
            return
        hold = job.message._hold
        if hold.reporter is None:
            store = functools.partial(self._store_progress, receipt)
            hold.reporter = Reporter(store, functools.partial(self._progress_interval, job.run_ends_at))
        hold.reporter.report(progress)

    async def _store_progress(self, receipt: str, progress: bytes) -> None:
        try:
            await self._settler.extend([receipt], self._lease, progress)
        except Error as failure:
            if failure.code == "lock_lost":
                self._hear(receipt, "lock_lost")
            elif failure.code != "closed":
                log.warning("a job's progress was not stored: %s", failure)

    def _progress_interval(self, run_ends_at: float) -> float:
        """No release will store the last progress of a job that reaches run_until, so just before then nothing is
        held back."""
        usual = max(_MIN_PROGRESS_INTERVAL, _PROGRESS_INTERVAL_PER_JOB * len(self._by_receipt))
        left = run_ends_at - monotonic()
        return usual if left < 0 else max(0, min(usual, left - RUN_LIMIT_MARGIN))
