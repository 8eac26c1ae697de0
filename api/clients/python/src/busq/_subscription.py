"""Listening on the bus, and answering its requests."""

import asyncio
import contextlib
import contextvars
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from . import _tracing
from ._answer import NO_CONTENT
from ._background import CLEANUP_TIMEOUT, Background, invoke, log
from ._errors import Error
from ._json import Fields, encode_object
from ._messages import BusMessage, Gap
from ._options import LONG_POLL_SECONDS, MAX_BATCH, hops, listed
from ._payloads import Decoder
from ._replies import Replier
from ._threads import ThreadedHandler
from ._transport import MAX_BACKOFF, Call, Transport

# How long, in seconds, a subscription's node may be away before a new subscription is made elsewhere.
_POLL_RETRY_FOR = 1.0
# Bounds the requests that are past their handler, or are being told "busy". At the bound a responder stops reading,
# and the cluster buffers.
_MAX_OPEN_REPLIES = 256

Patterns = str | Sequence[str]
BusHandler = Callable[[BusMessage], object]
GapHandler = Callable[[Gap], object]


@dataclass(frozen=True, kw_only=True)
class Listening:
    """What a subscription listens to, and what it does with what it hears."""

    patterns: Patterns
    options: Fields
    """The other fields of the call that creates it."""
    handler: BusHandler
    decoder: Decoder | None
    on_gap: GapHandler | None
    drain: float


class AsyncSubscription(Background):
    """Listens on the bus, and makes itself again when it is lost."""

    def __init__(self, transport: Transport, listening: Listening) -> None:
        super().__init__(listening.drain)
        self._transport = transport
        self._patterns = listed(listening.patterns)
        self._options = listening.options
        self._handler = listening.handler
        self._decoder = listening.decoder
        self._on_gap = listening.on_gap
        self._path = ""
        # Held across the calls that create and change the subscription, so that none undoes another.
        self._changing = asyncio.Lock()

    def __repr__(self) -> str:
        return f"the subscription to {', '.join(self._patterns)}"

    async def set_patterns(self, patterns: Patterns) -> None:
        """Replaces the subscription's patterns."""
        async with self._changing:
            try:
                body = encode_object({"patterns": listed(patterns)})
                await self._transport.call(Call("PUT", self._path, body, expect=NO_CONTENT, bus=True))
            except Error as failure:
                # One that is gone is about to be made again, with these patterns.
                if failure.code != "subscription_gone" or self._task.done():
                    raise
            self._patterns = listed(patterns)

    async def _create(self) -> None:
        async with self._changing:
            body = encode_object({"patterns": self._patterns, **self._options})
            created = await self._transport.call(Call("POST", "/v1/subscriptions", body, expect="id", bus=True))
            self._path = f"/v1/subscriptions/{created['id']}"

    async def _work(self) -> None:
        listening = asyncio.create_task(self._listen())
        try:
            await self._unless_stopped(asyncio.wait([listening]))
        finally:
            self._stop()
            await self._within_drain(self._wind_down(listening))
            overrunning = [task for task in (listening, *self._handlers) if not task.done()]
            for task in overrunning:
                task.cancel()
            if overrunning:
                self._abandoned = True
                await asyncio.wait(overrunning)
            await self._clean_up("DELETE", self._path)
        if not listening.cancelled():
            listening.result()

    async def _listen(self) -> None:
        cursor = 0
        while not self._stopping.is_set():
            page = await self._unless_stopped(self._poll(cursor))
            if page is None:
                return
            cursor = page["cursor"]
            if page["dropped"] != 0:
                await self._report(Gap(page["dropped"]))
            await self._deliver_page(page["messages"])

    async def _deliver_page(self, page: list[Fields]) -> None:
        handler = self._handler
        if page and isinstance(handler, ThreadedHandler):
            # Going to a thread and back costs more than most handlers do, so it is done once for the whole page.
            await handler.run(lambda: self._deliver_on_thread(page, handler.handler))
        else:
            await self._deliver_each(page)

    async def _deliver_each(self, page: list[Fields]) -> None:
        for fields in page:
            if self._stopping.is_set():
                return
            hops.set(fields["hops"] + 1)
            await self._deliver(BusMessage(fields, self._decoder))

    def _deliver_on_thread(self, page: list[Fields], handler: BusHandler) -> None:
        for fields in page:
            if self._stopping.is_set():
                return
            hops.set(fields["hops"] + 1)
            message = BusMessage(fields, self._decoder)
            try:
                with _tracing.span("process", message.subject, message.meta) as span:
                    span.set_message_id(message.queued_id)
                    contextvars.copy_context().run(handler, message)
            except BaseException:  # SystemExit too, which on this thread would end nothing but the page
                log.exception("the handler of a message on %s failed", message.subject)

    async def _wind_down(self, listening: asyncio.Task[None]) -> None:
        """Waits for the handlers that are running."""
        await asyncio.wait([listening])

    async def _poll(self, cursor: int) -> Fields:
        """After a loss, gives an empty page of the new subscription, with an unknown number dropped."""
        path = self._path
        try:
            return await self._transport.call(
                Call(
                    "GET",
                    f"{path}/messages",
                    query={"after": cursor, "max": MAX_BATCH},
                    expect="cursor",
                    wait=LONG_POLL_SECONDS,
                    bus=True,
                    retry_for=_POLL_RETRY_FOR,
                )
            )
        except Error as failure:
            if not failure.transient and failure.code != "subscription_gone":
                raise
            await self._create_again()
            if failure.transient:
                await self._clean_up("DELETE", path)  # if it lives, it would take a share of its group for a while
        return {"cursor": 0, "dropped": None, "messages": []}

    async def _create_again(self) -> None:
        while True:
            try:
                return await self._create()
            except Error as failure:
                if not failure.transient:
                    raise
                log.warning("%s is waiting for the cluster: %s", self, failure)
            await asyncio.sleep(MAX_BACKOFF)

    async def _report(self, gap: Gap) -> None:
        if self._on_gap is None:
            log.warning("%s has missed %s messages", self, gap.dropped or "an unknown number of")
            return
        hops.set(None)
        try:
            await invoke(self._on_gap, gap)
        except Exception:
            log.exception("on_gap of %s failed", self)

    async def _deliver(self, message: BusMessage) -> None:
        try:
            await self._handle(message)
        except Exception:
            log.exception("the handler of a message on %s failed", message.subject)

    async def _handle(self, message: BusMessage) -> object:
        with _tracing.span("process", message.subject, message.meta) as span:
            span.set_message_id(message.queued_id)
            return await invoke(self._handler, message)

    async def _clean_up(self, method: str, path: str, body: bytes = b"") -> None:
        with contextlib.suppress(Error, asyncio.TimeoutError):
            call = Call(method, path, body, expect=NO_CONTENT, bus=True, retry_for=0)
            await asyncio.wait_for(self._transport.call(call), CLEANUP_TIMEOUT)


class Responder(AsyncSubscription):
    """A subscription that answers requests, several at once, and passes over plain sends."""

    def __init__(
        self, transport: Transport, listening: Listening, replier: Replier, concurrency: int, source: str
    ) -> None:
        super().__init__(transport, listening)
        self._replier = replier
        self._concurrency = concurrency
        self._source = source
        self._slots = asyncio.Semaphore(concurrency)

    async def _deliver_page(self, page: list[Fields]) -> None:
        await self._deliver_each(page)

    async def _deliver(self, message: BusMessage) -> None:
        if message.reply_to:
            await self._wait_for_fewer_handlers_than(self._concurrency + _MAX_OPEN_REPLIES)
            self._spawn(self._answer(message, message.reply_to))

    async def _wind_down(self, listening: asyncio.Task[None]) -> None:
        await super()._wind_down(listening)
        if self._handlers:
            await self._clean_up("PUT", self._path, encode_object({"patterns": []}))
            await self._wait_for_fewer_handlers_than(1)

    async def _answer(self, request: BusMessage, reply_to: str) -> None:
        try:
            await self._conclude(request, reply_to)
        except Error as failure:
            if failure.code == "request_gone":
                return  # another receiver was first, or the asker has left
            log.warning("the reply on %s was not delivered: %s", request.subject, failure)
            if not failure.transient:
                with contextlib.suppress(Error):
                    refusal = Error(f"the handler's reply was refused: {failure}", code="no_reply")
                    await self._replier.reject(reply_to, refusal)

    async def _conclude(self, request: BusMessage, reply_to: str) -> None:
        try:
            if self._slots.locked():
                raise Error("receiver is busy", code="receiver_busy")
            async with self._slots:
                payload = await self._handle(request)
            if payload is None:
                raise Error("the receiver finished without replying", code="no_reply")
        except Exception as failure:
            await self._replier.reject(reply_to, failure, self._source)
        else:
            await self._replier.reply(reply_to, payload)
