"""A client's calls on the bus."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ._background import DEFAULT_DRAIN
from ._calls import Calls, decoder_of
from ._json import Fields
from ._keywords import ListenOptions, RequestOptions, check_keywords
from ._messages import BusMessage, Reply
from ._options import Meta, Scope, check_count, seconds
from ._subscription import AsyncSubscription, Listening, Patterns, Responder

if TYPE_CHECKING:
    from typing_extensions import Unpack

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

    async def request(self, subject: str, payload: object = None, **options: "Unpack[RequestOptions]") -> Any:
        """Asks whoever responds on a subject now, and returns the first reply's payload. It is never repeated.

        It raises as soon as its fate is known: `no_receiver`, `rejected`, `no_reply`, `receiver_busy` or `timeout`.
        """
        return (await self.request_reply(subject, payload, **options)).payload

    async def request_reply(self, subject: str, payload: object = None, **options: "Unpack[RequestOptions]") -> Reply:
        """As `request`, with the reply's raw text and its sender's project."""
        check_keywords(options, RequestOptions)
        timeout = options.get("timeout", _DEFAULT_TIMEOUT)
        return await self._sender.request(subject, payload, timeout, options.get("scope"), options.get("meta"))

    async def subscribe(
        self,
        patterns: Patterns,
        handler: Callable[[BusMessage[Any]], object],
        *,
        queued: bool | None = None,
        retained: bool = False,
        **options: "Unpack[ListenOptions]",
    ) -> AsyncSubscription:
        """Returns once every reachable node knows, and then calls handler for each message, one at a time.

        Subscriptions with one `group` share the messages. `broadcasts=False` leaves out other projects' messages, and
        `queued=False` the copies of pushed ones. `on_gap` is called where messages were missed, or may have been.
        With `retained` it starts with each entity's last value in the matching `retain` queues, and does so again
        whenever it is made anew. When a value goes and nothing replaces it, it hears a message that has `removed`.
        `payload_type` and `drain` are as in `work`.
        """
        listening = self._listening(patterns, handler, options, {"queued": queued, "retained": retained or None})
        return await self._open(AsyncSubscription(self._transport, listening))

    async def respond(
        self,
        patterns: Patterns,
        handler: Callable[[BusMessage[Any]], object],
        *,
        concurrency: int = _DEFAULT_OPEN_REQUESTS,
        **options: "Unpack[ListenOptions]",
    ) -> AsyncSubscription:
        """Answers requests with what handler returns. To answer null, return `Raw("null")`.

        The asker learns of a failure at once: `no_reply` for None, `receiver_busy` past `concurrency`, and `rejected`
        for an exception, with its message. Its details hold `source.name` (`name`, or the handler's) and `traceback`.
        """
        check_count("concurrency", concurrency, 1)
        listening = self._listening(patterns, handler, options, {"requests": True, "queued": False})
        source = options.get("name") or str(getattr(handler, "__name__", type(handler).__name__))
        return await self._open(Responder(self._transport, listening, self._settler, concurrency, source))

    def _listening(
        self, patterns: Patterns, handler: Callable[[BusMessage[Any]], object], options: ListenOptions, kinds: Fields
    ) -> Listening:
        """`kinds` are the API's options for which kinds of message are heard."""
        check_keywords(options, ListenOptions)
        on_gap = options.get("on_gap")
        return Listening(
            patterns=patterns,
            options={name: options.get(name) for name in ("group", "name", "broadcasts")} | kinds,
            handler=self._adapt(handler),
            decoder=decoder_of(handler, options.get("payload_type")),
            on_gap=on_gap and self._adapt(on_gap),
            drain=seconds(options.get("drain", DEFAULT_DRAIN)),
        )

    async def _open(self, subscription: AsyncSubscription) -> AsyncSubscription:
        await subscription._create()
        subscription._start(self._running)
        return subscription
