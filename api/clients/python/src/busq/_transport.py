"""Calls over HTTP: which node, when to try another, and when not to.

A node that is frozen or cut off closes no connection, so its calls would just hang. A call that has heard nothing for
a while asks its node for /healthz. If that goes unanswered too, a call that can be repeated moves to another node. The
rest would be lost by moving, and are given longer.
"""

import asyncio
import enum
import math
import os
import random
import ssl
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from time import monotonic
from typing import Any

import httpx

from ._errors import Error
from ._json import Fields, decode_answer
from ._options import duration_text, header_value

DEFAULT_URL = "http://127.0.0.1:7420"

# All in seconds.
MAX_BACKOFF = 1.0
_FIRST_BACKOFF = 0.01
_CONNECT_TIMEOUT = 2.0
_IDLE_TIMEOUT = 50.0
_PATIENCE = 0.25  # the silence after which a node is probed
_WAITING_PATIENCE = 3.0  # the same, for a call that the node holds on purpose
_PROBE_TIMEOUT = 1.0
_MAX_SILENCE = 10.0  # how long a node may fail its probes before even a call that cannot move is given up
_ANSWER_TIMEOUT = 20.0  # how long past its wait a call may take on a node that does answer probes
_SHUN_TIME = 3.0  # how long a failed node is avoided, even if the others still call it the leader

_MAX_IDLE_CONNECTIONS = 32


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
    query: Mapping[str, str | int | None] = field(default_factory=dict)
    headers: Mapping[bytes, bytes] = field(default_factory=dict)
    repeat: Repeat = Repeat.ALWAYS
    bus: bool = False
    wait: float = 0
    """Sent as the option of that name. A repeat asks only for what is left of it."""
    held: float = 0
    """How long the node may hold the call for another reason than a wait."""
    retry_for: float | None = None
    doubted: bool = False
    """Set once an attempt has had an unknown outcome."""

    def may_repeat(self, failure: Error) -> bool:
        if self.repeat is Repeat.IF_UNSENT:
            return failure.code == "unavailable" and failure.status == 0
        return self.repeat is Repeat.ALWAYS or failure.code != "outcome_unknown"

    def last_word(self, failure: Error) -> Error:
        """Keeps a call that may have been applied from ending in an error which says that it was not."""
        if self.doubted:
            failure.code = "unavailable" if self.method == "GET" else "outcome_unknown"
        return failure


@dataclass
class _Node:
    url: str
    heard_at: float = -math.inf
    failed_at: float = -math.inf
    probe: asyncio.Task[bool] | None = None


class Transport:
    def __init__(
        self,
        url: str | Sequence[str] | None,
        token: str | None,
        project: str | None,
        tls: ssl.SSLContext | None,
        retry_for: float,
    ) -> None:
        token = (token or os.environ.get("BUSQ_TOKEN", "")).strip()
        if not token:
            raise Error("no token: pass one, or set BUSQ_TOKEN", code="unauthorized")
        self._headers = {b"Authorization": b"Bearer " + header_value("the token", token)}
        if project:
            self._headers[b"Busq-Project"] = header_value("the project", project)
        self._nodes = _parse_nodes(url or os.environ.get("BUSQ_URL") or DEFAULT_URL)
        # Queue calls follow the leader, which saves a hop. Bus calls stay on one node, which keeps sends in order.
        self._leader = self._home = self._nodes[0]
        self.retry_for = retry_for
        secure = any(httpx.URL(node.url).scheme == "https" for node in self._nodes)
        self._http = httpx.AsyncClient(
            # Loading the authorities takes longer than many calls. A bare context trusts none, and is never used.
            verify=tls or secure or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            # A proxy named in the environment is never the way to this machine.
            mounts={"all://localhost": None, "all://127.0.0.1": None, "all://[::1]": None},
            timeout=httpx.Timeout(None, connect=_CONNECT_TIMEOUT),
            limits=httpx.Limits(
                max_connections=None, max_keepalive_connections=_MAX_IDLE_CONNECTIONS, keepalive_expiry=_IDLE_TIMEOUT
            ),
        )
        self._under_way: set[asyncio.Task[Any]] = set()
        self._closed = False

    async def close(self) -> None:
        self._closed = True
        for task in self._under_way:
            task.cancel()
        await asyncio.gather(*self._under_way, return_exceptions=True)
        await self._http.aclose()

    async def call(self, call: Call) -> Fields:
        """Makes a call, on one node after another if it must."""
        started_at, wait, backoff, failures = monotonic(), call.wait, _FIRST_BACKOFF, 0
        give_up_at = math.inf
        while True:
            node = self._home if call.bus else self._leader
            try:
                return await self._attempt(node, call, wait)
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

    async def _attempt(self, node: _Node, call: Call, wait: float) -> Fields:
        self._check_open()
        query = {**call.query, "wait": duration_text(wait or None)}
        exchange = self._track(
            asyncio.create_task(
                self._http.request(
                    call.method,
                    node.url + call.path,
                    params={name: value for name, value in query.items() if value is not None},
                    headers={**self._headers, **call.headers, b"Content-Type": b"application/json"},
                    content=call.body,
                )
            )
        )
        try:
            await self._watch(node, exchange, wait + call.held, call.repeat is Repeat.ALWAYS and len(self._nodes) > 1)
            if exchange.cancelled():
                self._check_open()
            response = exchange.result()
        except (httpx.HTTPError, ssl.SSLError) as failure:
            raise _network_error(node, failure) from failure
        finally:
            exchange.cancel()
        node.heard_at = monotonic()
        self._follow(response.headers.get("Busq-Leader", "").rstrip("/"))
        return _read(node, response)

    def _check_open(self) -> None:
        if self._closed:
            raise Error("the client is closed", code="closed")

    def _track(self, task: asyncio.Task[Any]) -> asyncio.Task[Any]:
        self._under_way.add(task)
        task.add_done_callback(self._forget)
        return task

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._under_way.discard(task)
        if not task.cancelled():
            task.exception()  # its caller may have left, and asyncio would then log the failure

    async def _watch(self, node: _Node, exchange: asyncio.Task[Any], held: float, movable: bool) -> None:
        """Returns once the exchange is done, or raises if its node is given up."""
        started_at = monotonic()
        patience = _WAITING_PATIENCE if held else _PATIENCE
        while not (await asyncio.wait([exchange], timeout=patience))[0]:
            if monotonic() - started_at > held + _ANSWER_TIMEOUT:
                raise Error(f"no answer from {node.url} in time", code="outcome_unknown")
            if monotonic() - node.heard_at < patience:
                continue
            if not node.probe or node.probe.done():
                node.probe = self._track(asyncio.create_task(self._probe(node)))
            probe = node.probe
            await asyncio.wait([exchange, probe], return_when=asyncio.FIRST_COMPLETED)
            if exchange.done() or probe.cancelled() or probe.result():
                continue
            self._avoid(node)
            if movable or monotonic() - max(started_at, node.heard_at) > _MAX_SILENCE:
                raise Error(f"no answer from {node.url}: the node has gone silent", code="outcome_unknown")

    async def _probe(self, node: _Node) -> bool:
        try:
            await self._http.get(node.url + "/healthz", timeout=_PROBE_TIMEOUT)
        except (httpx.HTTPError, ssl.SSLError):
            return False
        node.heard_at = monotonic()
        return True

    def _avoid(self, failed: _Node) -> None:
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


def _parse_nodes(urls: str | Sequence[str]) -> list[_Node]:
    texts = [text.strip().rstrip("/") for text in (urls.split(",") if isinstance(urls, str) else urls)]
    nodes = [_Node(text) for text in texts if text]
    if not nodes or not all(_is_node_url(node.url) for node in nodes):
        raise Error(f"write each URL like {DEFAULT_URL}, with no user or query", code="invalid_request")
    return nodes


def _is_node_url(text: str) -> bool:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        return False
    return url.scheme in ("http", "https") and bool(url.host) and not (url.userinfo or url.query)


def _network_error(node: _Node, failure: Exception) -> Error:
    why = str(failure) or type(failure).__name__
    if not isinstance(failure, httpx.ConnectError | httpx.ConnectTimeout):
        return Error(f"no answer from {node.url}: {why}", code="outcome_unknown")
    cause: BaseException | None = failure
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError) or getattr(cause, "reason", "") == "WRONG_VERSION_NUMBER":
            return Error(f"no secure connection to {node.url}: {why}", code="")
        cause = cause.__cause__ or cause.__context__
    return Error(f"cannot reach {node.url}: {why}", code="unavailable")


def _read(node: _Node, response: httpx.Response) -> Fields:
    status = response.status_code
    if status == httpx.codes.NO_CONTENT:
        return {}
    try:
        fields = decode_answer(response.content.decode())
    except ValueError:
        fields = {}
    if response.is_success and fields:
        return fields
    if "code" in fields and "detail" in fields:
        raise Error(fields["detail"], code=fields["code"], details=fields.get("details"), status=status)
    raise Error(
        f"{node.url} answered {status} {response.reason_phrase}, which is not an answer of busq's",
        code="outcome_unknown" if response.is_server_error else "",  # a proxy does not say how far the call got
        status=status,
    )
