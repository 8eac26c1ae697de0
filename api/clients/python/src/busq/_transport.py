"""Makes a call on one node after another until one answers, as far as repeating it is safe."""

import asyncio
import enum
import math
import os
import random
import re
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from time import monotonic, time
from urllib.parse import quote

from ._answer import foreign, read_answer
from ._connection import Exchange
from ._errors import Error, closed_error
from ._json import Fields
from ._node import Attempt, Node
from ._options import duration_text, header_value
from ._route import Address, Route, default_tls, parse_address
from ._token import Credentials, TokenSource

DEFAULT_URL = "http://127.0.0.1:7420"

# All in seconds.
MAX_BACKOFF = 1.0
SLOW_WORK = 3600.0  # how long a node may work on a call whose work grows with the data
_FIRST_BACKOFF = 0.01
_SHUN_TIME = 3.0  # how long a failed node is avoided, even if the others still call it the leader
_SAFE_KEY_LIFE = 480.0  # a node remembers a key for 10 minutes, and the rest is left for a repeat to reach it

_MAX_TOKEN_CHANGES = 3  # how often one call is repeated with another token
_MAX_BODY_BYTES = 8 << 20
# A body gets the time that it would take at a rate, in bytes a second: that of a poor mobile link at first, and when
# the call has no further chance or has failed before, the least that a node accepts.
_POOR_RATE = 8 << 10
_LEAST_RATE = 1600

_NEEDS_NO_ESCAPE = re.compile(r"[\w./~-]*", re.ASCII)
_KEPT_IN_PATH = "/?&=%*:@!$'()+,;"


class Repeat(enum.Enum):
    """When a failed call may be made again."""

    ALWAYS = enum.auto()  # twice has the effect of once
    IF_UNAPPLIED = enum.auto()  # only if it certainly had no effect
    IF_UNSENT = enum.auto()  # only if no node has seen it


@dataclass(slots=True)
class Call:
    method: str
    path: str
    body: bytes = b""
    _: KW_ONLY
    expect: str | None
    """As `read_answer` takes it."""
    query: Mapping[str, str | int | None] = field(default_factory=dict)
    headers: bytes = b""
    """Whole lines."""
    key: str | None = None
    """The idempotency key."""
    repeat: Repeat = Repeat.ALWAYS
    bus: bool = False
    wait: float = 0
    """Sent as the option of that name. A repeat asks only for what is left of it."""
    held: float = 0
    """How long the node may hold the call for another reason than a wait."""
    retry_for: float | None = None
    download: Callable[[AsyncIterator[bytes]], Awaitable[None]] | None = None
    """Reads an answer that is a file, as it comes."""
    doubted: bool = False
    """Set once an attempt has had an unknown outcome."""
    authorization: bytes = b""
    """The token's header in the latest attempt, or in the first whose outcome is unknown."""
    sent_at: float = 0
    """When that attempt left, by the wall clock, which goes on while a machine sleeps."""

    def check_attempt(self, authorization: bytes) -> None:
        """Sets the token for an attempt that is about to leave, or raises if it could take effect a second time.

        A key belongs to its token, so an attempt that got no answer is repeated with its own secret, even if the client
        has a newer one.
        """
        if not self.doubted or self.key is None:
            self.authorization = authorization
            self.sent_at = time()
        elif abs(time() - self.sent_at) > _SAFE_KEY_LIFE:
            raise self.give_up("busq may have forgotten its idempotency key since")

    def give_up(self, obstacle: str) -> Error:
        """Forbids any repeat of a call that got no answer, and gives the error to raise."""
        self.repeat = Repeat.IF_UNSENT
        return Error(f"the call got no answer, and {obstacle}", code="outcome_unknown")

    def may_repeat(self, failure: Error) -> bool:
        if self.repeat is Repeat.IF_UNSENT:
            return failure.code == "unavailable" and failure.status == 0
        return self.repeat is Repeat.ALWAYS or failure.code in ("unavailable", "overloaded")

    def admit_doubt(self, failure: Error) -> None:
        """Keeps a call that may have been applied from ending in an error which says that it was not."""
        if self.doubted:
            failure.code = "unavailable" if self.method == "GET" else "outcome_unknown"

    def target(self, wait: float) -> str:
        """The path and the query, for an attempt that may wait that long."""
        options = [f"{_escape(name)}={_escape(value)}" for name, value in self.query.items() if value is not None]
        if wait:
            options.append(f"wait={duration_text(wait)}")
        path = _escape(self.path, _KEPT_IN_PATH)
        if not options:
            return path
        return path + ("&" if "?" in path else "?") + "&".join(options)


class Transport:
    def __init__(
        self,
        url: str | Sequence[str] | None,
        token: TokenSource | None,
        project: str | None,
        tls: ssl.SSLContext | None,
        retry_for: float,
        stall_timeout: float,
    ) -> None:
        if not stall_timeout:
            raise Error("stall_timeout must be more than 0", code="invalid_request")
        if not isinstance(tls, ssl.SSLContext | None):
            raise Error(f"tls is an ssl.SSLContext, not {type(tls).__name__}", code="invalid_request")
        self._credentials = Credentials(token)
        self._headers = b"Busq-Project: %s\r\n" % header_value("the project", project) if project else b""
        self.retry_for = retry_for
        addresses = _parse_urls(url or os.environ.get("BUSQ_URL") or DEFAULT_URL)
        # Loading the authorities takes longer than many calls, so it is done only if a node needs it.
        if tls is None and any(address.scheme == "https" for address in addresses.values()):
            tls = default_tls()
        self._nodes = [Node(url, Route(address, tls), stall_timeout, self._avoid) for url, address in addresses.items()]
        self._nodes_by_url = {node.url.encode(errors="replace"): node for node in self._nodes}
        # Queue calls follow the leader, which saves a hop. Bus calls stay on one node, which keeps sends in order.
        self._leader = self._home = self._nodes[0]
        self._closed = False
        self._node_date = b""  # the Date header of the latest answer
        self._answered_at = 0.0  # when that came, by the local wall clock

    async def close(self) -> None:
        self._closed = True
        await asyncio.gather(*(node.close() for node in self._nodes))

    async def call(self, call: Call) -> Fields:
        """Makes a call, on one node after another if it must."""
        if len(call.body) > _MAX_BODY_BYTES:
            raise Error("a body is at most 8 MiB; send smaller batches", code="too_large")
        started_at = monotonic()
        give_up_at = math.inf
        wait = call.wait
        backoff = _FIRST_BACKOFF
        failures = 0
        while True:
            node = self._home if call.bus else self._leader
            try:
                return await self._attempt_with_token(node, call, wait, failures)
            except Error as failure:
                if not failure.transient:
                    raise
                call.doubted |= failure.code == "outcome_unknown"
                overloaded = failure.code == "overloaded"
                if not overloaded:
                    self._avoid(node)
                give_up_at = min(give_up_at, monotonic() + self._retry_for(call))
                if not call.may_repeat(failure) or monotonic() >= give_up_at:
                    call.admit_doubt(failure)
                    raise
            failures += 1
            # Each node is tried once without delay, because another is likely to answer.
            if overloaded or failures % len(self._nodes) == 0:
                await asyncio.sleep((MAX_BACKOFF if overloaded else backoff) * random.uniform(0.5, 1))
                backoff = min(2 * backoff, MAX_BACKOFF)
            wait = max(0, call.wait - (monotonic() - started_at))

    async def remove(self, call: Call) -> None:
        """Deletes one thing. Not finding it is a success after an attempt that may have deleted it."""
        try:
            await self.call(call)
        except Error as failure:
            if not (call.doubted and failure.code == "not_found"):
                raise

    def time_until(self, moment: datetime) -> float:
        """The seconds that are left until a time by the cluster's clock, or infinity if that clock is not known. A Date
        header has only whole seconds, so the local clock is used where it agrees with that."""
        try:
            ahead = self._answered_at - parsedate_to_datetime(self._node_date.decode()).timestamp()
        except ValueError:
            return math.inf
        return moment.timestamp() - time() + (0 if 0 <= ahead <= 1 else ahead)

    async def _attempt_with_token(self, node: Node, call: Call, wait: float, failures: int) -> Fields:
        """Makes one attempt, and makes it again if its token is refused and another can be had."""
        if not self._credentials.header:
            await self._credentials.renew(b"")
        wait_ends_at = monotonic() + wait
        changes = 0
        while True:
            try:
                return await self._attempt(node, call, wait, failures)
            except Error as failure:
                details = failure.details if isinstance(failure.details, dict) else {}
                # With `sent`, the token ended while a request on the bus was waiting for its reply.
                if failure.status != HTTPStatus.UNAUTHORIZED or failure.transient or details.get("sent"):
                    raise
                rotated = bool(details.get("rotated"))
                patience = self._retry_for(call) if rotated else 0
                renewed = changes < _MAX_TOKEN_CHANGES and await self._credentials.renew(call.authorization, patience)
                # A rotated token keeps its keys, and any other has keys of its own.
                if call.doubted and call.key is not None and not (rotated and renewed):
                    raise call.give_up("its token has been refused since") from failure
                if not renewed:
                    raise
            changes += 1
            call.authorization = self._credentials.header
            wait = max(0, wait_ends_at - monotonic())

    def _retry_for(self, call: Call) -> float:
        return self.retry_for if call.retry_for is None else call.retry_for

    async def adopt_secret(self, rotation: Awaitable[str]) -> str:
        return await self._credentials.adopt(rotation)

    def _attempt(self, node: Node, call: Call, wait: float, failures: int) -> Awaitable[Fields]:
        if self._closed:
            raise closed_error()
        call.check_attempt(self._credentials.header)
        headers = call.authorization + self._headers + call.headers
        if call.key is not None:
            headers += b"Idempotency-Key: %s\r\n" % header_value("a key", call.key)
        if call.body or call.method != "GET":
            headers += b"Content-Length: %d\r\n" % len(call.body)
        if not call.query.get("binary"):  # with bytes, a Content-Type would be stored as their meta
            headers += b"Content-Type: application/json\r\n"
        head = node.route.head(call.method, call.target(wait), headers)
        repeatable = call.repeat is Repeat.ALWAYS
        rate = _POOR_RATE if repeatable and not call.doubted and self.retry_for else _LEAST_RATE
        attempt = Attempt(
            Exchange(call.method, head, call.body, download=call.download is not None),
            held=wait + call.held,
            upload=len(call.body) / rate,
            movable=repeatable and len(self._nodes) > 1,
            failures=failures,
        )
        return node.make(attempt, lambda exchange: self._read(node, call, exchange))

    async def _read(self, node: Node, call: Call, exchange: Exchange) -> Fields:
        if call.download is not None:
            await exchange.wait_for_head()
            if exchange.succeeded:
                if exchange.media_type != b"application/octet-stream":
                    raise foreign(node.url, exchange)
                call.repeat = Repeat.IF_UNSENT  # what has been passed on cannot be taken back
                await call.download(exchange.parts())
                return {}
        body = await exchange.read()
        self._node_date = exchange.headers.get(b"date", b"")
        self._answered_at = time()
        self._follow(exchange.headers.get(b"busq-leader", b""))
        return read_answer(node.url, exchange, body, call.expect)

    def _avoid(self, failed: Node) -> None:
        failed.failed_at = monotonic()
        best = min(self._nodes, key=lambda node: node.failed_at)
        if self._leader is failed:
            self._leader = best
        if self._home is failed:
            self._home = best

    def _follow(self, leader_url: bytes) -> None:
        """Heeds Busq-Leader only for a URL that the client was given: the token goes nowhere else."""
        node = self._nodes_by_url.get(leader_url.rstrip(b"/"))
        if node is not None and monotonic() - node.failed_at > _SHUN_TIME:
            self._leader = node


def _escape(value: object, kept: str = "") -> str:
    """Writes a value for a URL."""
    if isinstance(value, enum.Enum):
        value = value.value
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if _NEEDS_NO_ESCAPE.fullmatch(text):
        return text
    try:
        return quote(text, safe=kept)
    except UnicodeEncodeError as failure:
        raise Error(f"{text[:100]!r} is not valid Unicode text", code="invalid_request") from failure


def _parse_urls(urls: object) -> dict[str, Address]:
    """Gives the nodes' addresses by their URLs. An error does not show a URL, since it may hold a password."""
    texts = urls.split(",") if isinstance(urls, str) else urls
    if not isinstance(texts, Collection) or not all(isinstance(text, str) for text in texts):
        raise Error(f"url is a str or a list of them, such as {DEFAULT_URL!r}", code="invalid_request")
    malformed = Error(f"write each URL like {DEFAULT_URL}, with no user or query", code="invalid_request")
    addresses = {}
    for url in filter(None, (text.strip().rstrip("/") for text in texts)):
        address = parse_address(url)
        if address is None or address.credentials is not None:
            raise malformed
        addresses[url] = address
    if not addresses:
        raise malformed
    return addresses
