"""One node of the cluster, and one HTTP exchange with it.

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
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Coroutine
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, TypeVar

import httpcore
import httpx

from ._errors import Error

T = TypeVar("T")

# All in seconds.
_PATIENCE = 0.25  # the silence after which a node is probed
_WAITING_PATIENCE = 3.0  # the same, for a call that the node holds on purpose
_MIN_GRACE = 1.0  # how long a probe may take before calls move; a node whose probes are slow gets longer
_MIN_CONNECT_TIMEOUT = 2.0  # doubled for each attempt that has failed
_MAX_CONNECT_TIMEOUT = 16.0

# Bounds, in stall timeouts, how long a body that fills the link may excuse unanswered probes.
_MAX_UPLOAD_STALLS = 3
_ENOUGH_DOUBLINGS = 8
_PART_BYTES = 64 << 10


@dataclass
class Attempt:
    """One request, and how far it has come."""

    request: httpx.Request
    held: float
    """How long the node may hold it on purpose."""
    upload: float
    """How long the end of its body may take, which leaves through buffers that cannot be watched."""
    movable: bool
    """Whether another node could take it over."""
    failures: int
    """How many attempts of its call have failed."""
    moved_at: float = field(default_factory=monotonic)
    written: bool = False
    reading: bool = False


Reader = Callable[[httpx.Response, AsyncIterator[bytes]], Awaitable[T]]


class Node:
    def __init__(self, url: str, http: httpx.AsyncClient, stall_timeout: float) -> None:
        self.url = url
        self.failed_at = -math.inf
        self._http = http
        self._stall = stall_timeout
        self._heard_at = -math.inf
        # When the first probe since the node was last heard left, and when the latest did.
        self._suspected_at, self._probed_at = math.inf, -math.inf
        self._round_trip = 0.0
        self._under_way: set[asyncio.Task[Any]] = set()

    async def close(self) -> None:
        for task in self._under_way:
            task.cancel()
        await asyncio.gather(*self._under_way, return_exceptions=True)

    async def exchange(self, attempt: Attempt, read: Reader[T], on_silence: Callable[["Node"], None]) -> T:
        exchange = self._start(self._send(attempt, read))
        try:
            patience = pause = _WAITING_PATIENCE if attempt.held else _PATIENCE
            while not (await asyncio.wait([exchange], timeout=pause))[0]:
                pause = _PATIENCE if self._inspect(attempt, patience) else min(patience, _MIN_GRACE)
                if monotonic() - self._suspected_at > self._grace:
                    on_silence(self)
            if exchange.cancelled():
                raise Error("the client is closed", code="closed")
            return exchange.result()
        except (httpx.HTTPError, ssl.SSLError) as failure:
            raise self._network_error(failure) from failure
        finally:
            exchange.cancel()

    async def _send(self, attempt: Attempt, read: Reader[T]) -> T:
        request = attempt.request
        connect = _MIN_CONNECT_TIMEOUT * 2 ** min(attempt.failures, _ENOUGH_DOUBLINGS)
        request.extensions["timeout"] = {"connect": min(connect, _MAX_CONNECT_TIMEOUT)}
        large = len(request.content) > _PART_BYTES
        if large:
            request.stream = _Body(request.content, attempt)
        try:
            response = await self._http.send(request, stream=True)
        except (httpx.ReadError, httpx.RemoteProtocolError):
            if not large or attempt.written or not (refusal := await self._ask_why(request)):
                raise
            response = refusal
        try:
            self._hear()
            attempt.moved_at, attempt.reading = monotonic(), True
            async with contextlib.aclosing(self._parts(response, attempt)) as parts:
                return await read(response, parts)
        finally:
            await response.aclose()

    async def _ask_why(self, request: httpx.Request) -> httpx.Response | None:
        """A server that refuses a large body closes the connection under its writer, and asyncio then drops the refusal
        unread. The same request, with its body held back, gets it."""
        request.stream = _HeldBack()
        request.extensions["timeout"]["read"] = self._grace
        with contextlib.suppress(httpx.HTTPError):
            response = await self._http.send(request, stream=True)
            if not response.is_success:
                return response
            await response.aclose()
        return None

    async def _parts(self, response: httpx.Response, attempt: Attempt) -> AsyncGenerator[bytes, None]:
        async for part in response.aiter_bytes():
            self._hear()
            attempt.moved_at = math.inf  # the time that its reader takes is not the link's
            yield part
            attempt.moved_at = monotonic()

    @property
    def _grace(self) -> float:
        return max(_MIN_GRACE, min(3 * self._round_trip, self._stall / 2))

    def _hear(self) -> None:
        self._heard_at, self._suspected_at = monotonic(), math.inf

    def _inspect(self, attempt: Attempt, patience: float) -> bool:
        """Raises if the attempt has stopped, and otherwise says whether the node is in doubt."""
        now = monotonic()
        idle = now - attempt.moved_at
        if idle > self._stall + (0 if attempt.reading else attempt.held + attempt.upload):
            raise Error(f"no answer from {self.url}: the call has stalled", code="outcome_unknown")
        if min(idle, now - self._heard_at) < patience:
            return False
        # Probes overlap, since one may be slow for the link's sake and another lost with a stale connection.
        if self._suspected_at == math.inf or now - self._probed_at > self._grace:
            # A silence that nobody has been watching counts for nothing.
            if self._suspected_at == math.inf or now - self._probed_at > 2 * self._grace + _WAITING_PATIENCE:
                self._suspected_at = now
            self._probed_at = now
            self._start(self._probe())
        limit = self._stall / 2
        if not attempt.reading:
            limit += min(attempt.upload, _MAX_UPLOAD_STALLS * self._stall)
            if attempt.movable:
                limit = min(limit, self._grace * 2 ** min(attempt.failures, _ENOUGH_DOUBLINGS))
        if min(idle, now - self._suspected_at) > limit:
            raise Error(f"no answer from {self.url}: the node has gone silent", code="outcome_unknown")
        return True

    async def _probe(self) -> None:
        started_at = monotonic()
        with contextlib.suppress(httpx.HTTPError, ssl.SSLError):
            await self._http.get(self.url + "/healthz", timeout=max(self._stall / 2, _MIN_GRACE))
            self._hear()
            self._round_trip = self._heard_at - started_at

    def _start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._under_way.add(task)
        task.add_done_callback(self._forget)
        return task

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._under_way.discard(task)
        if not task.cancelled():
            task.exception()  # its caller may have left, and asyncio would then log the failure

    def _network_error(self, failure: Exception) -> Error:
        why = str(failure) or type(failure).__name__
        if not isinstance(failure, httpx.ConnectError | httpx.ConnectTimeout):
            return Error(f"no answer from {self.url}: {why}", code="outcome_unknown")
        cause: BaseException | None = failure
        while cause:
            not_tls = getattr(cause, "reason", "") == "WRONG_VERSION_NUMBER"
            if not_tls or isinstance(cause, ssl.SSLCertVerificationError):
                return Error(f"no secure connection to {self.url}: {why}", code="")
            cause = cause.__cause__ or cause.__context__
        return Error(f"cannot reach {self.url}: {why}", code="unavailable")


class _Body(httpx.AsyncByteStream):
    """Notes each part that the connection has room for."""

    def __init__(self, content: bytes, attempt: Attempt) -> None:
        self._parts = (content[at : at + _PART_BYTES] for at in range(0, len(content), _PART_BYTES))
        self._attempt = attempt

    def __aiter__(self) -> "_Body":
        return self

    async def __anext__(self) -> bytes:
        self._attempt.moved_at = monotonic()
        if part := next(self._parts, None):
            return part
        self._attempt.written = True
        raise StopAsyncIteration


class _HeldBack(httpx.AsyncByteStream):
    """After a write has failed, httpcore goes on to read the answer."""

    def __aiter__(self) -> AsyncIterator[bytes]:
        raise httpcore.WriteError("the body is held back")
