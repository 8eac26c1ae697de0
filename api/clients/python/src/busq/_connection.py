"""One HTTP/1.1 connection on asyncio. The parsing is left to httptools, which wraps the parser of Node.js.

A general HTTP library costs several times as much processor time for a call, and does not show how far a body has come,
which is how a slow link is told from a dead one.
"""

import asyncio
import math
import select
from collections.abc import AsyncIterator, Callable
from http import HTTPStatus
from time import monotonic
from typing import cast

import httptools

PART_BYTES = 64 << 10
"""A body is written in parts of this size, and each part that leaves counts as progress."""

_MAX_HEAD_BYTES = 256 << 10
# A node's answer is at most 8 MiB, before bytes become base64. This stops an endless answer from something else.
_MAX_ANSWER_BYTES = 64 << 20
# A download stops reading from the socket while this much waits for its reader.
_MAX_UNREAD_BYTES = 1 << 20


class Exchange:
    """One request and its answer, and how far they have come."""

    def __init__(self, method: str, head: bytes, body: bytes, *, download: bool = False) -> None:
        self.method = method
        self.head = head
        self.body = body
        self.download = download
        """Whether the answer's body may be of any size, and is read in parts."""
        self.connection: Connection | None = None
        """None until the request begins to leave."""
        self.written_bytes = 0
        self.moved_at = monotonic()
        """When a byte last left or arrived. It is infinite while the link waits for a download's reader."""

        self.status = 0
        """0 until the answer's head is whole."""
        self.reason = b""
        self.headers: dict[bytes, bytes] = {}
        """The answer's headers, with names in lower case."""
        self.unread: list[bytes] = []
        self.unread_bytes = 0
        self.complete = False
        self.failure: Exception | None = None
        self._waiter: asyncio.Future[None] | None = None

    @property
    def succeeded(self) -> bool:
        return HTTPStatus.OK <= self.status < HTTPStatus.MULTIPLE_CHOICES

    @property
    def media_type(self) -> bytes:
        return self.headers.get(b"content-type", b"").partition(b";")[0]

    async def wait_for_head(self) -> None:
        while not self.status:
            await self._next_change()

    async def read(self) -> bytes:
        """Waits for the whole answer, and returns its body."""
        self.download = False
        if self.connection is not None and self.unread_bytes > _MAX_UNREAD_BYTES:
            self.connection.resume(self)
        while not self.complete:
            await self._next_change()
        return b"".join(self.unread)

    async def parts(self) -> AsyncIterator[bytes]:
        """Gives the answer's body as it arrives."""
        while self.unread or not self.complete:
            if not self.unread:
                await self._next_change()
                continue
            part = b"".join(self.unread)
            self.unread = []
            self.unread_bytes = 0
            if self.connection is not None:
                self.connection.resume(self)
            yield part

    def fail(self, failure: Exception) -> None:
        """Gives the failure to the reader, unless the exchange has already ended."""
        if not self.complete and self.failure is None:
            self.failure = failure
            self.wake()

    def wake(self) -> None:
        if self._waiter is not None and not self._waiter.done():
            self._waiter.set_result(None)

    def _next_change(self) -> asyncio.Future[None]:
        if self.failure is not None:
            raise self.failure
        self._waiter = asyncio.get_running_loop().create_future()
        return self._waiter


class Connection(asyncio.Protocol):
    """Carries one exchange at a time. The methods named `on_...` are called by the parser."""

    transport: asyncio.Transport

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.heard_at = -math.inf
        self.report_heard: Callable[[float], None] = lambda now: None
        """Is told whenever something arrives."""
        self.reusable = False
        """Whether the last exchange ended cleanly, and the other end has said nothing since."""
        self._parser = httptools.HttpResponseParser(self)
        self._exchange: Exchange | None = None
        self._head_bytes = 0
        self._writable = True
        self._lost = False

    def begin(self, exchange: Exchange) -> None:
        self.reusable = False
        self._exchange = exchange
        self._head_bytes = 0
        exchange.connection = self
        exchange.moved_at = monotonic()
        if self._lost:
            exchange.fail(ConnectionError("the connection was closed"))
        elif len(exchange.body) <= PART_BYTES:
            exchange.written_bytes = len(exchange.body)
            self.transport.write(exchange.head + exchange.body)
        else:
            self.transport.write(exchange.head)
            self._write_parts()

    def resume(self, exchange: Exchange) -> None:
        """Reads on, after a download's reader has caught up."""
        if self._exchange is exchange and exchange.moved_at == math.inf:
            exchange.moved_at = monotonic()
            self.transport.resume_reading()

    def is_quiet(self) -> bool:
        """Whether it is open, and nothing waits in its socket. A loop that was blocked has yet to see a close."""
        if self.loop.is_closed():
            return False
        descriptor = self.transport.get_extra_info("socket").fileno()
        if descriptor < 0:
            return False
        if not hasattr(select, "poll"):
            return not select.select([descriptor], [], [], 0)[0]
        poller = select.poll()  # unlike select, it takes descriptors above 1,023
        poller.register(descriptor, select.POLLIN)
        return not poller.poll(0)

    def close(self) -> None:
        self.reusable = False
        self._exchange = None
        if not self.loop.is_closed():
            self.transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._lost = True
        self.reusable = False
        exchange = self._exchange
        self._exchange = None
        if exchange is None:
            return
        has_length = b"content-length" in exchange.headers or b"transfer-encoding" in exchange.headers
        if exchange.status and not has_length and exc is None:
            exchange.complete = True
            exchange.wake()
        else:
            exchange.fail(exc or ConnectionError("the connection was closed before the answer was whole"))

    def pause_writing(self) -> None:
        self._writable = False

    def resume_writing(self) -> None:
        self._writable = True
        self._write_parts()

    def data_received(self, data: bytes) -> None:
        exchange = self._exchange
        if exchange is None:
            self.close()
            return
        self.heard_at = exchange.moved_at = monotonic()
        self.report_heard(self.heard_at)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as failure:
            self._give_up(exchange, f"the answer is not HTTP/1.1: {failure}")
            return
        if exchange.complete:
            exchange.wake()
        elif not exchange.status:
            self._head_bytes += len(data)
            if self._head_bytes > _MAX_HEAD_BYTES:
                self._give_up(exchange, f"the answer's headers are over {_MAX_HEAD_BYTES} bytes")
        elif exchange.download:
            if exchange.unread_bytes > _MAX_UNREAD_BYTES:
                exchange.moved_at = math.inf
                self.transport.pause_reading()
            exchange.wake()
        elif exchange.unread_bytes > _MAX_ANSWER_BYTES:
            self._give_up(exchange, f"the answer is over {_MAX_ANSWER_BYTES} bytes")

    def on_message_begin(self) -> None:
        self.reusable = False  # matters when a second answer follows the one that was asked for

    def on_status(self, reason: bytes) -> None:
        if self._exchange is not None:
            self._exchange.reason += reason

    def on_header(self, name: bytes, value: bytes) -> None:
        if self._exchange is not None and not self._exchange.status:
            self._exchange.headers[name.lower()] = value

    def on_headers_complete(self) -> None:
        exchange = self._exchange
        if exchange is None:
            return
        status = self._parser.get_status_code()
        if status < HTTPStatus.OK:
            # An interim answer, such as 100 Continue, is followed by the real one.
            exchange.reason = b""
            exchange.headers = {}
            return
        exchange.status = status
        if exchange.method in ("HEAD", "CONNECT"):
            # These answers have no body, whatever their headers say, and the parser does not know the method.
            exchange.complete = True
            self._exchange = None

    def on_body(self, part: bytes) -> None:
        if self._exchange is not None:
            self._exchange.unread.append(part)
            self._exchange.unread_bytes += len(part)

    def on_message_complete(self) -> None:
        exchange = self._exchange
        if exchange is not None and exchange.status:
            exchange.complete = True
            self._exchange = None
            self.reusable = self._parser.should_keep_alive() and exchange.written_bytes == len(exchange.body)

    def _write_parts(self) -> None:
        exchange = self._exchange
        if exchange is None:
            return
        while self._writable and exchange.written_bytes < len(exchange.body) and not self.transport.is_closing():
            part = memoryview(exchange.body)[exchange.written_bytes : exchange.written_bytes + PART_BYTES]
            exchange.written_bytes += len(part)
            exchange.moved_at = monotonic()
            self.transport.write(part)

    def _give_up(self, exchange: Exchange, why: str) -> None:
        exchange.fail(ConnectionError(why))
        exchange.wake()
        self.close()
