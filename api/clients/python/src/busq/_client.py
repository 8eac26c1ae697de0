"""Every call, once, for asyncio."""

import asyncio
import ssl
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, TypeVar

from . import _locks, _push
from ._administration import Administration
from ._background import Background, check_concurrency
from ._errors import Error
from ._inspection import Inspection
from ._json import encode_object, encode_payload
from ._locks import AsyncLockedMessage, Locks
from ._messages import Answer, Draft, Message, Reply
from ._options import MAX_WAIT_SECONDS, Duration, IfWaiting, Scope, Time, duration_text, hops, meta_header, seconds
from ._records import Pushed, PushedBatch
from ._rules import Rules
from ._subject import id_in_path, in_path
from ._subscription import AsyncSubscription, BusHandler, GapHandler, Patterns, Responder
from ._transport import Call, Repeat, Transport
from ._worker import DEFAULT_DRAIN, DEFAULT_LEASE, AsyncWorker

T = TypeVar("T")

DEFAULT_RETRY_FOR = "30s"
DEFAULT_STALL_TIMEOUT = "20s"
_DEFAULT_TIMEOUT = "5s"
_DEFAULT_OPEN_REQUESTS = 256

Meta = Mapping[str, str]


class AsyncClient(Inspection, Rules, Administration):
    """Calls one cluster with one token, from one event loop. Handlers may be `async def`, or plain and quick.

    `url` is one URL, several with commas, or a list, and defaults to BUSQ_URL; `token` defaults to BUSQ_TOKEN.
    `project` is where an admin acts. `retry_for` is how long a call keeps trying after its first failure.
    `stall_timeout` is how long a call may make no progress, past its wait. A node that answers nothing gets half.
    """

    def __init__(
        self,
        url: str | Sequence[str] | None = None,
        token: str | None = None,
        *,
        project: str | None = None,
        tls: ssl.SSLContext | None = None,
        retry_for: Duration = DEFAULT_RETRY_FOR,
        stall_timeout: Duration = DEFAULT_STALL_TIMEOUT,
    ) -> None:
        self._transport = Transport(url, token, project, tls, seconds(retry_for), seconds(stall_timeout))
        self._running: set[Background] = set()

    async def close(self) -> None:
        """Closes subscriptions and workers, letting their handlers finish. Calls under way then raise `closed`."""
        await asyncio.gather(*(running.close() for running in self._running))
        await self._transport.close()

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def send(
        self, subject: str, payload: object = None, *, scope: Scope | None = None, meta: Meta | None = None
    ) -> int:
        """Gives a message to those who listen now, at most once, and returns how many they are.

        The default scope is "all". It reaches other projects only if the nodes run with --broadcasts.
        """
        body = encode_object({}, messages=b"[%s]" % _push.encode_message(subject, payload, meta, scope=scope))
        call = Call("POST", "/v1/bus", body, expect="receivers", bus=True, repeat=Repeat.IF_UNAPPLIED)
        return int((await self._transport.call(call))["receivers"][0])

    async def request(
        self,
        subject: str,
        payload: object = None,
        *,
        timeout: Duration = _DEFAULT_TIMEOUT,
        scope: Scope | None = None,
        meta: Meta | None = None,
    ) -> Any:
        """Asks whoever responds on a subject now, and returns the first reply's payload. It is never repeated.

        It raises as soon as its fate is known: `no_receiver`, `rejected`, `no_reply`, `receiver_busy` or `timeout`.
        """
        return (await self.request_reply(subject, payload, timeout=timeout, scope=scope, meta=meta)).payload

    async def request_reply(
        self,
        subject: str,
        payload: object = None,
        *,
        timeout: Duration = _DEFAULT_TIMEOUT,
        scope: Scope | None = None,
        meta: Meta | None = None,
    ) -> Reply:
        """As `request`, with the reply's raw text and its sender's project."""
        call = Call(
            "POST",
            f"/v1/bus/{in_path(subject)}/request",
            encode_payload(payload),
            expect="payload",
            query={"scope": scope, "timeout": duration_text(timeout), "hops": hops.get()},
            headers=meta_header(meta),
            repeat=Repeat.IF_UNSENT,
            bus=True,
            held=seconds(timeout),
            retry_for=min(seconds(timeout), self._transport.retry_for),
        )
        return Reply(await self._transport.call(call))

    async def subscribe(
        self,
        patterns: Patterns,
        handler: BusHandler,
        *,
        group: str | None = None,
        name: str | None = None,
        broadcasts: bool | None = None,
        queued: bool | None = None,
        retained: bool = False,
        on_gap: GapHandler | None = None,
    ) -> AsyncSubscription:
        """Returns once every reachable node knows, and then calls handler for each message, one at a time.

        Subscriptions with one `group` share the messages. `broadcasts=False` leaves out other projects' messages, and
        `queued=False` the copies of pushed ones. `on_gap` is called where messages were missed, or may have been.
        With `retained` it starts with each entity's last value in the matching `retain` queues, and does so again
        whenever it is made anew. When a value goes and nothing replaces it, it hears a message that has `removed`.
        """
        options = {
            "group": group,
            "name": name,
            "broadcasts": broadcasts,
            "queued": queued,
            "retained": retained or None,
        }
        return await self._open(
            AsyncSubscription(self._transport, patterns, options, self._adapt(handler), on_gap and self._adapt(on_gap))
        )

    async def respond(
        self,
        patterns: Patterns,
        handler: BusHandler,
        *,
        group: str | None = None,
        name: str | None = None,
        broadcasts: bool | None = None,
        concurrency: int = _DEFAULT_OPEN_REQUESTS,
        on_gap: GapHandler | None = None,
    ) -> AsyncSubscription:
        """Answers requests with what handler returns. To answer null, return `Raw("null")`.

        The asker learns of a failure at once: `no_reply` for None, `receiver_busy` past `concurrency`, and `rejected`
        for an exception, with its message. Its details hold `source.name` (`name`, or the handler's) and `traceback`.
        """
        check_concurrency(concurrency)
        options = {"group": group, "name": name, "broadcasts": broadcasts}
        source = name or str(getattr(handler, "__name__", type(handler).__name__))
        handler, on_gap = self._adapt(handler, concurrency), on_gap and self._adapt(on_gap)
        return await self._open(Responder(self._transport, patterns, options, handler, on_gap, concurrency, source))

    async def push(
        self,
        subject: str,
        payload: object = None,
        *,
        expiry: Duration | None = None,
        delay: Duration | None = None,
        meta: Meta | None = None,
        key: str | None = None,
        at: Time | None = None,
        entity: str | None = None,
        if_waiting: IfWaiting | None = None,
        priority: int | None = None,
    ) -> str:
        """Stores a message and returns its id. It is stored once, however often the client has to try.

        A payload of bytes, a bytearray or a memoryview is stored as bytes. `at` stands in place of `delay`. An
        `entity`'s messages go out one at a time, in push order; if it has one waiting, `if_waiting` may keep that one
        alone, or replace it. A `priority` is from 0 to 9, which goes first.

        `key` replaces the client's own idempotency key, so that a program may repeat a push after its own restart.
        It belongs to the token and the subject.
        """
        draft = Draft(
            subject,
            payload,
            expiry=expiry,
            delay=delay,
            meta=meta,
            at=at,
            entity=entity,
            if_waiting=if_waiting,
            priority=priority,
        )
        return await _push.push(self._transport, draft, key)

    async def push_report(
        self,
        subject: str,
        payload: object = None,
        *,
        expiry: Duration | None = None,
        delay: Duration | None = None,
        meta: Meta | None = None,
        key: str | None = None,
        at: Time | None = None,
        entity: str | None = None,
        if_waiting: IfWaiting | None = None,
        priority: int | None = None,
    ) -> Pushed:
        """As `push`, with what `if_waiting` and bindings did."""
        draft = Draft(
            subject,
            payload,
            expiry=expiry,
            delay=delay,
            meta=meta,
            at=at,
            entity=entity,
            if_waiting=if_waiting,
            priority=priority,
        )
        return await _push.push_report(self._transport, draft, key)

    async def push_batch(self, drafts: Iterable[Draft], *, delete: Locks = (), key: str | None = None) -> list[str]:
        """Stores up to 1,000 messages and finishes the locks in `delete`, all or nothing. Returns the new ids."""
        return (await self.push_batch_report(drafts, delete=delete, key=key)).ids

    async def push_batch_report(
        self, drafts: Iterable[Draft], *, delete: Locks = (), key: str | None = None
    ) -> PushedBatch:
        """As `push_batch`, with what `if_waiting` did."""
        return await _push.push_batch(self._transport, drafts, delete, key)

    async def take(self, pattern: str, *, max: int = 1, wait: Duration = 0) -> list[Message]:
        """Removes and returns the oldest ready messages, waiting up to `wait` (60 s at most) for the first.

        If the answer is lost, so are the messages, and the error is `outcome_unknown`; use `lock` where that matters.
        """
        path = f"/v1/queues/{in_path(pattern)}/take"
        call = Call("POST", path, expect="messages", query={"max": max}, wait=seconds(wait), repeat=Repeat.IF_UNAPPLIED)
        return [Message(fields) for fields in (await self._transport.call(call))["messages"]]

    async def lock(
        self, pattern: str, *, max: int = 1, wait: Duration = 0, lease: Duration | None = None, key: str | None = None
    ) -> list[AsyncLockedMessage]:
        """Returns the oldest ready messages, and hides them from others for `lease`, 10 minutes by default."""
        return (await self.delete_and_lock((), pattern, max=max, wait=wait, lease=lease, key=key))[0]

    async def delete_and_lock(
        self,
        locks: Locks,
        pattern: str,
        *,
        max: int = 1,
        wait: Duration = 0,
        lease: Duration | None = None,
        key: str | None = None,
    ) -> tuple[list[AsyncLockedMessage], list[str]]:
        """Finishes `locks` and then locks, in one call. Returns the new locks, and the receipts that no longer held."""
        return await _locks.delete_and_lock(self._transport, locks, pattern, max, wait, lease, key)

    async def delete(self, locks: Locks) -> None:
        """Finishes locked messages in one call. If some no longer hold, the others still take effect, and the error
        is `lock_lost` with their receipts in `failed`. The same goes for `extend` and `release`."""
        await _locks.delete(self._transport, locks)

    async def extend(self, locks: Locks, lease: Duration | None = None) -> datetime:
        """Gives locks a new lease, counted from now, and returns when it ends."""
        return await _locks.extend(self._transport, locks, lease)

    async def release(
        self,
        locks: Locks,
        *,
        delay: Duration | None = None,
        reason: str | None = None,
        dead: bool = False,
        count: bool = True,
    ) -> None:
        """Gives locked messages back to their queues, with the options of one message's `release`."""
        await _locks.release(self._transport, locks, delay, reason, dead, count)

    async def work(
        self,
        pattern: str,
        handler: Callable[[AsyncLockedMessage], object],
        *,
        concurrency: int = 1,
        lease: Duration = DEFAULT_LEASE,
        count: int | None = None,
        drain: Duration = DEFAULT_DRAIN,
    ) -> AsyncWorker:
        """Starts calling handler for each message under a pattern, extending its lease for as long as that takes.

        A message is deleted when its handler returns, and released, with the reason, when it raises. From its third
        attempt it is put off by a second, doubling to a minute, unless a policy sets its retry delay. A queued request
        is answered with what the handler returns. The worker ends after `count` messages, or when it is closed;
        running handlers then get `drain` to finish, and one that overruns it spends no attempt.
        """
        check_concurrency(concurrency)
        if seconds(lease) < 1:
            raise Error("a lease is at least 1s", code="invalid_request")
        handler = self._adapt(handler, concurrency)
        worker = AsyncWorker(
            self._transport, in_path(pattern), handler, concurrency, seconds(lease), count, seconds(drain)
        )
        worker._start(self._running)
        return worker

    async def ask(
        self,
        subject: str,
        payload: object = None,
        *,
        wait: Duration = 0,
        expiry: Duration | None = None,
        delay: Duration | None = None,
        meta: Meta | None = None,
        key: str | None = None,
        at: Time | None = None,
        entity: str | None = None,
        if_waiting: IfWaiting | None = None,
        priority: int | None = None,
    ) -> Answer:
        """Queues a question, which stays until whoever locks it replies, and waits up to `wait` for the answer.

        It raises `rejected` if the reply is an error, and `no_reply` if the message ends without one.
        """
        draft = Draft(
            subject,
            payload,
            expiry=expiry,
            delay=delay,
            meta=meta,
            at=at,
            entity=entity,
            if_waiting=if_waiting,
            priority=priority,
        )
        call = _push.single_call("request", draft, key, seconds(wait))
        return Answer(await self._transport.call(call))

    async def answer(self, id: str, *, wait: Duration = 0) -> Answer:
        """Waits up to `wait` for the answer to an earlier `ask`, and raises as that does."""
        call = Call("GET", f"/v1/requests/{id_in_path(id)}", expect="id", wait=seconds(wait))
        return Answer(await self._transport.call(call))

    async def call(
        self, method: str, path: str, *, query: Mapping[str, str | int | None] | None = None, body: object = None
    ) -> dict[str, Any]:
        """Calls any route that answers JSON, and returns the decoded answer, which is empty for a 204.

        A GET or a PUT is repeated after any outage, and the rest only if they were certainly not applied.
        """
        # Joined to a node's URL, anything else could name another host, and the token would go there.
        if not (path.startswith("/") and path.isprintable()):
            raise Error("a path starts with /, as in /v1/whoami", code="invalid_request")
        call = Call(
            method.upper(),
            path,
            b"" if body is None else encode_payload(body),
            expect=None,
            query=query or {},
            repeat=Repeat.ALWAYS if method.upper() in ("GET", "PUT") else Repeat.IF_UNAPPLIED,
            held=MAX_WAIT_SECONDS,
        )
        return await self._transport.call(call)

    def _adapt(self, handler: Callable[[T], object], concurrency: int = 1) -> Callable[[T], object]:
        """Where the blocking client moves handlers to threads."""
        return handler

    async def _open(self, subscription: AsyncSubscription) -> AsyncSubscription:
        await subscription._create()
        subscription._start(self._running)
        return subscription
