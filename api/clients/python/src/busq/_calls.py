"""What the groups of a client's calls share."""

from collections.abc import Callable
from typing import Any, TypeVar

from ._background import Group
from ._errors import Error
from ._messages import Carrier
from ._payloads import Decoder, declared_payload_type, decoder_for
from ._push import Pusher
from ._send import Sender
from ._settling import Settler
from ._transport import Transport

T = TypeVar("T")


class Calls:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._pusher = Pusher(transport)
        self._sender = Sender(transport)
        self._settler = Settler(transport)
        self._running = Group()

    def _adapt(self, handler: Callable[[T], object]) -> Callable[[T], object]:
        """Checks a handler. This is also where the blocking client moves it to threads."""
        check_handler(handler)
        return handler


def check_handler(handler: object) -> None:
    if not callable(handler):
        raise Error(f"a handler is a function, not {type(handler).__name__}", code="invalid_request")


def payload_type_of(handler: Callable[..., object], given: Any) -> Any:
    """The type that a handler's payloads are turned into: the one given, or else the one in its annotation."""
    return declared_payload_type(handler, Carrier) if given is None else given


def decoder_of(handler: Callable[..., object], given: Any) -> Decoder | None:
    return decoder_for(payload_type_of(handler, given))
