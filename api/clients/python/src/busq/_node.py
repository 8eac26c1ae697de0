"""One node of the cluster: its connections, and the watch over each exchange with it.

No deadline covers a whole exchange, since a slow link may need any time for it. One is given up when nothing of it has
moved for the stall timeout, plus whatever explains a pause before the answer.

A node that is frozen or cut off closes no connection, so its calls would just hang. While it sends nothing it is asked
for /healthz. If that goes unanswered too, calls that can be repeated move to another node. The rest would be lost by
moving, and are given half the stall timeout.
"""

import asyncio
import contextlib
import math
import ssl
import weakref
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from time import monotonic
from typing import Any, TypeVar

from ._connection import PART_BYTES, Connection, Exchange
from ._errors import Error, closed_error
from ._route import Route

T = TypeVar("T")

# All in seconds.
_PATIENCE = 0.25  # the silence after which a node is probed
_WAITING_PATIENCE = 3.0  # the same, for a call that the node holds on purpose
_MIN_GRACE = 1.0  # how long a probe may take before calls move; a node whose probes are slow gets longer
_MIN_CONNECT_TIMEOUT = 2.0  # doubled for each attempt that has failed
_MAX_CONNECT_TIMEOUT = 16.0
_IDLE_TIMEOUT = 50.0  # a connection that has been unused for longer is not used again

_ROUND_TRIPS_OF_GRACE = 3
# Bounds, in stall timeouts, how long a body that fills the link may excuse unanswered probes.
_MAX_UPLOAD_STALLS = 3
_ENOUGH_DOUBLINGS = 8


@dataclass(slots=True)
class Attempt:
    """One try of a call, with what decides how long it may take."""

    exchange: Exchange
    held: float
    """How long the node may hold it on purpose."""
    upload: float
    """How long the end of its body may take, which leaves through buffers that cannot be watched."""
    movable: bool
    """Whether another node could take it over."""
    failures: int
    """How many attempts of its call have failed."""
    next_check: asyncio.TimerHandle | None = None

    @property
    def patience(self) -> float:
        return _WAITING_PATIENCE if self.held else _PATIENCE


class Node:
    def __init__(self, url: str, route: Route, stall_timeout: float, on_silence: Callable[["Node"], None]) -> None:
        self.url = url
        self.route = route
        self.failed_at = -math.inf
        self._stall = stall_timeout
        self._on_silence = on_silence
        self._heard_at = -math.inf
        self._suspected_at = math.inf  # when the first probe since the node was last heard left
        self._probed_at = -math.inf  # when the latest probe left
        self._round_trip = 0.0
        self._idle: list[Connection] = []  # the one that was used last is at the end
        self._exchanges: dict[Exchange, asyncio.Task[None] | None] = {}  # those under way, and what connects each
        self._tasks: set[asyncio.Task[None]] = set()
        weakref.finalize(self, _close_from_any_thread, self._idle)

    async def close(self) -> None:
        for exchange in list(self._exchanges):
            exchange.fail(closed_error())
            self._end(exchange)
        for task in self._tasks:
            task.cancel()
        while self._idle:
            self._idle.pop().close()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await asyncio.sleep(0)  # asyncio closes the sockets in its next turn

    async def make(self, attempt: Attempt, read: Callable[[Exchange], Awaitable[T]]) -> T:
        """Sends the attempt's request, and returns what `read` makes of the answer."""
        exchange = attempt.exchange
        started_at = exchange.moved_at
        self._begin(exchange, attempt.failures)
        attempt.next_check = asyncio.get_running_loop().call_later(attempt.patience, self._check, attempt)
        try:
            return await read(exchange)
        except OSError as failure:
            if failure is not exchange.failure:
                raise  # it comes from the file that a download is written to
            if exchange.connection and not exchange.status and len(exchange.body) > PART_BYTES:
                refusal = await self._ask_why(exchange)
                if refusal is not None:
                    return await read(refusal)
            raise self._network_error(exchange, failure) from failure
        finally:
            attempt.next_check.cancel()
            self._end(exchange)
            if exchange.complete:
                self._round_trip = min(self._round_trip, self._heard_at - started_at)

    def _begin(self, exchange: Exchange, failures: int = 0) -> None:
        while self._idle and exchange.moved_at - self._idle[0].heard_at > _IDLE_TIMEOUT:
            self._idle.pop(0).close()
        while self._idle:
            connection = self._idle.pop()
            if connection.reusable and connection.is_quiet():
                self._exchanges[exchange] = None
                connection.begin(exchange)
                return
            connection.close()
        self._exchanges[exchange] = self._start(self._connect(exchange, failures))

    async def _connect(self, exchange: Exchange, failures: int) -> None:
        timeout = min(_MIN_CONNECT_TIMEOUT * 2 ** min(failures, _ENOUGH_DOUBLINGS), _MAX_CONNECT_TIMEOUT)
        timer = asyncio.get_running_loop().call_later(timeout, exchange.fail, TimeoutError("connecting timed out"))
        try:
            connection = await self.route.connect()
        except OSError as failure:
            exchange.fail(failure)
            return
        finally:
            timer.cancel()
        node = weakref.proxy(self)  # the event loop holds the connection, which must not keep a dropped client alive
        connection.report_heard = lambda now: node._hear(now)
        if exchange.failure is None:
            connection.begin(exchange)
        else:
            connection.close()

    def _end(self, exchange: Exchange) -> None:
        """Keeps the exchange's connection for the next, or closes it, which also withdraws a call that still waits."""
        if exchange not in self._exchanges:
            return
        connecting = self._exchanges.pop(exchange)
        if connecting is not None:
            connecting.cancel()
        connection = exchange.connection
        if connection is None:
            return
        if connection.reusable:
            self._idle.append(connection)
        else:
            connection.close()

    async def _fetch(self, exchange: Exchange, timeout: float) -> bool:
        """Makes an exchange that nothing watches, and says whether it was answered in time."""
        self._begin(exchange)
        timer = asyncio.get_running_loop().call_later(timeout, exchange.fail, TimeoutError())
        try:
            await exchange.read()
        except OSError:
            return False
        finally:
            timer.cancel()
            self._end(exchange)
        return True

    async def _ask_why(self, broken: Exchange) -> Exchange | None:
        """A server that refuses a large body closes the connection under its writer, and asyncio then drops the refusal
        unread. The same request, with its body held back, gets the refusal."""
        if broken.written_bytes == len(broken.body):
            return None  # the request may have taken effect, whatever a second one is told
        bodiless = Exchange(broken.method, broken.head, b"")
        answered = await self._fetch(bodiless, self._grace)
        if bodiless.connection is not None:
            bodiless.connection.close()  # its other end may still expect the body
        return bodiless if answered and not bodiless.succeeded else None

    @property
    def _grace(self) -> float:
        return max(_MIN_GRACE, min(_ROUND_TRIPS_OF_GRACE * self._round_trip, self._stall / 2))

    def _hear(self, now: float) -> None:
        self._heard_at = now
        self._suspected_at = math.inf

    def _check(self, attempt: Attempt) -> None:
        """Runs from time to time while an attempt is under way, and fails it if it has stopped."""
        exchange = attempt.exchange
        if exchange.complete or exchange.failure is not None:
            return
        now = monotonic()
        idle = now - exchange.moved_at
        in_doubt = min(idle, now - self._heard_at) >= attempt.patience
        if in_doubt:
            self._suspect(now)
        if now - self._suspected_at > self._grace:
            self._on_silence(self)

        if idle > self._stall + (0 if exchange.status else attempt.held + attempt.upload):
            exchange.fail(TimeoutError("the call has stalled"))
        elif in_doubt and min(idle, now - self._suspected_at) > self._silence_limit(attempt):
            exchange.fail(TimeoutError("the node has gone silent"))
        else:
            pause = _PATIENCE if in_doubt else min(attempt.patience, _MIN_GRACE)
            attempt.next_check = asyncio.get_running_loop().call_later(pause, self._check, attempt)

    def _silence_limit(self, attempt: Attempt) -> float:
        """How long the attempt waits for a node that answers no probe."""
        limit = self._stall / 2
        if attempt.exchange.status:
            return limit
        limit += min(attempt.upload, _MAX_UPLOAD_STALLS * self._stall)
        if attempt.movable:
            limit = min(limit, self._grace * 2 ** min(attempt.failures, _ENOUGH_DOUBLINGS))
        return limit

    def _suspect(self, now: float) -> None:
        """Sends a probe, unless one has just left. Probes overlap, since one may be slow for the link's sake and
        another lost with a stale connection."""
        since_probe = now - self._probed_at
        if self._suspected_at != math.inf and since_probe <= self._grace:
            return
        # A silence that nobody has been watching counts for nothing.
        if self._suspected_at == math.inf or since_probe > 2 * self._grace + _WAITING_PATIENCE:
            self._suspected_at = now
        self._probed_at = now
        self._start(self._measure_round_trip())

    async def _measure_round_trip(self) -> None:
        """A node that was paused answers one probe late, and a distant node answers all of them late. So a slow probe
        counts only if the next is slow too."""
        round_trip = await self._probe()
        if round_trip is not None and _ROUND_TRIPS_OF_GRACE * round_trip > self._grace:
            second = await self._probe()
            round_trip = None if second is None else min(round_trip, second)
        if round_trip is not None:
            self._round_trip = round_trip

    async def _probe(self) -> float | None:
        """Gives the time that the node took to answer, or None if it did not."""
        started_at = monotonic()
        exchange = Exchange("GET", self.route.head("GET", "/healthz"), b"")
        answered = await self._fetch(exchange, max(self._stall / 2, _MIN_GRACE))
        return monotonic() - started_at if answered else None

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _network_error(self, exchange: Exchange, failure: OSError) -> Error:
        why = str(failure) or type(failure).__name__
        if exchange.connection is not None:
            return Error(f"no answer from {self.url}: {why}", code="outcome_unknown")
        not_tls = getattr(failure, "reason", "") in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE")
        if not_tls or isinstance(failure, ssl.SSLCertVerificationError):
            return Error(f"no secure connection to {self.url}: {why}", code="")
        return Error(f"cannot reach {self.url}: {why}", code="unavailable")


def _close_from_any_thread(connections: list[Connection]) -> None:
    """Frees the connections of a client that was dropped without being closed."""
    for connection in connections:
        with contextlib.suppress(RuntimeError):  # its event loop has been closed
            connection.loop.call_soon_threadsafe(connection.close)
