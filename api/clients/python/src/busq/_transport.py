"""Makes a call on one node after another until one answers, as far as repeating it is safe."""

import asyncio
import enum
import math
import os
import random
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from time import monotonic

import httpx

from ._answer import foreign, media_type, read_answer
from ._errors import Error
from ._json import Fields
from ._node import Attempt, Node
from ._options import duration_text, header_value

DEFAULT_URL = "http://127.0.0.1:7420"

# All in seconds.
MAX_BACKOFF = 1.0
SLOW_WORK = 3600.0  # how long a node may work on a call whose work grows with the data
_FIRST_BACKOFF = 0.01
_IDLE_TIMEOUT = 50.0
_SHUN_TIME = 3.0  # how long a failed node is avoided, even if the others still call it the leader

_MAX_BODY_BYTES = 8 << 20
# A body gets the time that it would take at a rate, in bytes a second: that of a poor mobile link at first, and when
# the call has no further chance or has failed before, the least that a node accepts.
_POOR_RATE = 8 << 10
_LEAST_RATE = 1600


class Repeat(enum.Enum):
    """When a failed call may be made again."""

    ALWAYS = enum.auto()  # twice has the effect of once
    IF_UNAPPLIED = enum.auto()  # only if it certainly had no effect
    IF_UNSENT = enum.auto()  # only if no node has seen it


@dataclass
class Call:
    method: str
    path: str
    body: bytes = b""
    _: KW_ONLY
    expect: str | None
    """As `read_answer` takes it."""
    query: Mapping[str, str | int | None] = field(default_factory=dict)
    headers: Mapping[bytes, bytes] = field(default_factory=dict)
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

    def may_repeat(self, failure: Error) -> bool:
        if self.repeat is Repeat.IF_UNSENT:
            return failure.code == "unavailable" and failure.status == 0
        return self.repeat is Repeat.ALWAYS or failure.code in ("unavailable", "overloaded")

    def last_word(self, failure: Error) -> Error:
        """Keeps a call that may have been applied from ending in an error which says that it was not."""
        if self.doubted:
            failure.code = "unavailable" if self.method == "GET" else "outcome_unknown"
        return failure


class Transport:
    def __init__(
        self,
        url: str | Sequence[str] | None,
        token: str | None,
        project: str | None,
        tls: ssl.SSLContext | None,
        retry_for: float,
        stall_timeout: float,
    ) -> None:
        if not stall_timeout:
            raise Error("stall_timeout must be more than 0", code="invalid_request")
        token = (token or os.environ.get("BUSQ_TOKEN", "")).strip()
        if not token:
            raise Error("no token: pass one, or set BUSQ_TOKEN", code="unauthorized")
        self._headers = {b"Authorization": b"Bearer " + header_value("the token", token)}
        if project:
            self._headers[b"Busq-Project"] = header_value("the project", project)
        urls = _parse_urls(url or os.environ.get("BUSQ_URL") or DEFAULT_URL)
        self.retry_for = retry_for
        secure = any(httpx.URL(each).scheme == "https" for each in urls)
        self._http = httpx.AsyncClient(
            # Loading the authorities takes longer than many calls. A bare context trusts none, and is never used.
            verify=tls or secure or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            # A proxy named in the environment is never the way to this machine.
            mounts={"all://localhost": None, "all://127.0.0.1": None, "all://[::1]": None},
            # With a limit on idle connections, httpcore closes every one while the busy ones alone exceed it.
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=None, keepalive_expiry=_IDLE_TIMEOUT),
        )
        self._nodes = [Node(each, self._http, stall_timeout) for each in urls]
        # Queue calls follow the leader, which saves a hop. Bus calls stay on one node, which keeps sends in order.
        self._leader = self._home = self._nodes[0]
        self._closed = False

    async def close(self) -> None:
        self._closed = True
        await asyncio.gather(*(node.close() for node in self._nodes))
        await self._http.aclose()

    async def call(self, call: Call) -> Fields:
        """Makes a call, on one node after another if it must."""
        if len(call.body) > _MAX_BODY_BYTES:
            raise Error("a body is at most 8 MiB; send smaller batches", code="too_large")
        started_at, wait, backoff, failures = monotonic(), call.wait, _FIRST_BACKOFF, 0
        give_up_at = math.inf
        while True:
            node = self._home if call.bus else self._leader
            try:
                return await self._attempt(node, call, wait, failures)
            except Error as failure:
                if not failure.transient:
                    raise
                call.doubted |= failure.code == "outcome_unknown"
                overloaded = failure.code == "overloaded"
                if not overloaded:
                    self._avoid(node)
                retry_for = self.retry_for if call.retry_for is None else call.retry_for
                give_up_at = min(give_up_at, monotonic() + retry_for)
                if not call.may_repeat(failure) or monotonic() >= give_up_at:
                    call.last_word(failure)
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

    async def _attempt(self, node: Node, call: Call, wait: float, failures: int) -> Fields:
        if self._closed:
            raise Error("the client is closed", code="closed")
        query = {**call.query, **({"wait": duration_text(wait)} if wait else {})}
        url = httpx.URL(node.url + call.path)
        # With bytes, a Content-Type would be stored as their meta.
        content_type = {} if query.get("binary") else {b"Content-Type": b"application/json"}
        request = httpx.Request(
            call.method,
            url.copy_merge_params({name: value for name, value in query.items() if value is not None}),
            headers={**self._headers, **call.headers, **content_type},
            content=call.body,
        )
        repeatable = call.repeat is Repeat.ALWAYS
        rate = _POOR_RATE if repeatable and not call.doubted and self.retry_for else _LEAST_RATE
        attempt = Attempt(
            request, wait + call.held, len(call.body) / rate, repeatable and len(self._nodes) > 1, failures
        )

        async def read(response: httpx.Response, parts: AsyncIterator[bytes]) -> Fields:
            self._follow(response.headers.get("Busq-Leader", "").rstrip("/"))
            if not (call.download and response.is_success):
                return read_answer(node.url, response, b"".join([part async for part in parts]), call.expect)
            if media_type(response) != "application/octet-stream":
                raise foreign(node.url, response)
            call.repeat = Repeat.IF_UNSENT  # what has been passed on cannot be taken back
            await call.download(parts)
            return {}

        return await node.exchange(attempt, read, self._avoid)

    def _avoid(self, failed: Node) -> None:
        failed.failed_at = monotonic()
        best = min(self._nodes, key=lambda node: node.failed_at)
        if self._leader is failed:
            self._leader = best
        if self._home is failed:
            self._home = best

    def _follow(self, leader_url: str) -> None:
        """Heeds Busq-Leader only for a URL that the client was given: the token goes nowhere else."""
        for node in self._nodes:
            if node.url == leader_url and monotonic() - node.failed_at > _SHUN_TIME:
                self._leader = node


def _parse_urls(urls: str | Sequence[str]) -> list[str]:
    texts = [text.strip().rstrip("/") for text in (urls.split(",") if isinstance(urls, str) else urls)]
    texts = [text for text in texts if text]
    if not texts or not all(map(_is_node_url, texts)):
        raise Error(f"write each URL like {DEFAULT_URL}, with no user or query", code="invalid_request")
    return texts


def _is_node_url(text: str) -> bool:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        return False
    return url.scheme in ("http", "https") and bool(url.host) and not (url.userinfo or url.query)
