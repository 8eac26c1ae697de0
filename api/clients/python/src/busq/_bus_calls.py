"""A client's calls on the bus."""

from collections.abc import Callable
from typing import Any

from ._background import DEFAULT_DRAIN
from ._calls import Calls, decoder_of
from ._messages import BusMessage, Reply
from ._options import Duration, Meta, Scope, check_count, seconds
from ._subscription import AsyncSubscription, GapHandler, Listening, Patterns, Responder

_DEFAULT_TIMEOUT = "5s"
_DEFAULT_OPEN_REQUESTS = 256


class BusCalls(Calls):
    async def send(
        self, subject: str, payload: object = None, *, scope: Scope | None = None, meta: Meta | None = None
    ) -> int:
        """Gives a message to those who listen now, at most once, and returns how many they are.

        The default scope is "all". It reaches other projects only if the nodes run with --broadcasts.
        """
        return await self._sender.send(subject, payload, scope, meta)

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
        return await self._sender.request(subject, payload, timeout, scope, meta)

    async def subscribe(
        self,
        patterns: Patterns,
        handler: Callable[[BusMessage[Any]], object],
        *,
        group: str | None = None,
        name: str | None = None,
        broadcasts: bool | None = None,
        queued: bool | None = None,
        retained: bool = False,
        on_gap: GapHandler | None = None,
        payload_type: Any = None,
        drain: Duration = DEFAULT_DRAIN,
    ) -> AsyncSubscription:
        """Returns once every reachable node knows, and then calls handler for each message, one at a time.

        Subscriptions with one `group` share the messages. `broadcasts=False` leaves out other projects' messages, and
        `queued=False` the copies of pushed ones. `on_gap` is called where messages were missed, or may have been.
        With `retained` it starts with each entity's last value in the matching `retain` queues, and does so again
        whenever it is made anew. When a value goes and nothing replaces it, it hears a message that has `removed`.
        `payload_type` and `drain` are as in `work`.
        """
        options = {
            "group": group,
            "name": name,
            "broadcasts": broadcasts,
            "queued": queued,
            "retained": retained or None,
        }
        listening = Listening(
            patterns=patterns,
            options=options,
            handler=self._adapt(handler),
            decoder=decoder_of(handler, payload_type),
            on_gap=on_gap and self._adapt(on_gap),
            drain=seconds(drain),
        )
        return await self._open(AsyncSubscription(self._transport, listening))

    async def respond(
        self,
        patterns: Patterns,
        handler: Callable[[BusMessage[Any]], object],
        *,
        group: str | None = None,
        name: str | None = None,
        broadcasts: bool | None = None,
        concurrency: int = _DEFAULT_OPEN_REQUESTS,
        on_gap: GapHandler | None = None,
        payload_type: Any = None,
        drain: Duration = DEFAULT_DRAIN,
    ) -> AsyncSubscription:
        """Answers requests with what handler returns. To answer null, return `Raw("null")`.

        The asker learns of a failure at once: `no_reply` for None, `receiver_busy` past `concurrency`, and `rejected`
        for an exception, with its message. Its details hold `source.name` (`name`, or the handler's) and `traceback`.
        """
        check_count("concurrency", concurrency, 1)
        listening = Listening(
            patterns=patterns,
            options={"group": group, "name": name, "broadcasts": broadcasts, "requests": True, "queued": False},
            handler=self._adapt(handler),
            decoder=decoder_of(handler, payload_type),
            on_gap=on_gap and self._adapt(on_gap),
            drain=seconds(drain),
        )
        source = name or str(getattr(handler, "__name__", type(handler).__name__))
        return await self._open(Responder(self._transport, listening, self._settler, concurrency, source))

    async def _open(self, subscription: AsyncSubscription) -> AsyncSubscription:
        await subscription._create()
        subscription._start(self._running)
        return subscription
