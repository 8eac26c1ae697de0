"""Messages for unit tests of your own handlers. They need no server.

    message = busq.testing.locked_message(Resize(image=17), attempts=3)
    handle(message)
    assert busq.testing.calls(message) == [("release", {"delay": "1m"})]

A payload goes through JSON, as it would through a queue, and comes back as `payload_type`. That defaults to the
payload's own class if it is a dataclass or a Pydantic model.
"""

import asyncio
import base64
import dataclasses
import json
from datetime import datetime, timedelta, timezone
from typing import TYPE_CHECKING, Any, TypedDict

from ._blocking import LockedMessage
from ._errors import Error
from ._hold import StopCause
from ._json import Fields, encode_payload
from ._keywords import ReleaseOptions, check_keywords
from ._locks import AsyncLockedMessage, Held, Locks, holds_of
from ._messages import BusMessage, ChildCounts
from ._options import Duration, Meta, check_meta, new_key, seconds
from ._payloads import Decoder, Raw, decoder_for
from ._progress import encode_progress
from ._settling import Settler, release_action

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["async_locked_message", "bus_message", "calls", "cancel", "locked_message"]

_DEFAULT_LEASE = "10m"


class _MessageOptions(TypedDict, total=False):
    payload_type: Any
    subject: str
    meta: Meta | None
    entity: str | None
    priority: int
    attempts: int
    by: str | None
    last_progress: object
    children: ChildCounts | None
    asked: bool
    lost: bool


def async_locked_message(payload: object = None, **options: "Unpack[_MessageOptions]") -> AsyncLockedMessage[Any]:
    """Makes a message for a worker's `async def` handler.

    With `asked` it is a queued request. With `lost` its lock is lost, and its calls raise `lock_lost`.
    """
    check_keywords(options, _MessageOptions)
    now = datetime.now(timezone.utc)
    children = options.get("children")
    fields = _common_fields(payload, options.get("subject", "test"), options.get("meta"), options.get("entity")) | {
        "id": new_key(),
        "receipt": new_key(),
        "reply_to": new_key() if options.get("asked") else None,
        "priority": options.get("priority", 0),
        "attempts": options.get("attempts", 1),
        "by": options.get("by"),
        "progress": json.loads(encode_progress(options.get("last_progress"))),
        "children": children and dataclasses.asdict(children),
        "pushed_at": now.isoformat(),
        "expires_at": None,
        "locked_until": (now + timedelta(seconds=seconds(_DEFAULT_LEASE))).isoformat(),
    }
    decoder = _decoder(payload, options.get("payload_type"))
    message: AsyncLockedMessage[Any] = AsyncLockedMessage(fields, _Recorder(), decoder, None)
    if options.get("lost"):
        cancel(message, cause="lock_lost")
    return message


def locked_message(payload: object = None, **options: "Unpack[_MessageOptions]") -> LockedMessage[Any]:
    """Makes a message for a worker's blocking handler, with the options of `async_locked_message`."""
    return LockedMessage(async_locked_message(payload, **options))


def cancel(message: Held[Any], task: asyncio.Future[Any] | None = None, *, cause: StopCause = "cancelled") -> None:
    """Tells a message's handler to stop, as a worker would. For an `async def` handler, also give its task."""
    if cause in ("lock_lost", "max_run"):
        _recorder_of(message).lost = True
        message._hold.lost = True
    message._hold.tell(cause)
    if task is not None:
        task.cancel(str(message.stop_cause))


def bus_message(
    payload: object = None,
    *,
    payload_type: Any = None,
    subject: str = "test",
    meta: Meta | None = None,
    entity: str | None = None,
    project: str = "default",
) -> BusMessage[Any]:
    """Makes a message for the handler of `subscribe` or `respond`."""
    sent_at = datetime.now(timezone.utc).isoformat()
    fields = {"seq": 1, "project": project, "scope": "project", "hops": 0, "sent_at": sent_at}
    return BusMessage(_common_fields(payload, subject, meta, entity) | fields, _decoder(payload, payload_type))


def calls(message: Held[Any]) -> list[tuple[str, dict[str, Any]]]:
    """Lists what a handler has done with a locked message: each method's name, and the arguments that it was given.

    Arguments that have their default values are left out.
    """
    return list(_recorder_of(message).calls)


def _recorder_of(message: Held[Any]) -> "_Recorder":
    inner = message._inner if isinstance(message, LockedMessage) else message
    if not (isinstance(inner, AsyncLockedMessage) and isinstance(inner._settler, _Recorder)):
        raise Error("this needs a message from busq.testing", code="invalid_request")
    return inner._settler


def _common_fields(payload: object, subject: str, meta: Meta | None, entity: str | None) -> Fields:
    fields: Fields = {"subject": subject, "meta": check_meta(meta), "entity": entity}
    if isinstance(payload, bytes | bytearray | memoryview):
        return fields | {"payload": f'"{base64.b64encode(bytes(payload)).decode()}"', "binary": True}
    return fields | {"payload": encode_payload(payload).decode()}


def _decoder(payload: object, payload_type: Any) -> Decoder | None:
    has_own_class = hasattr(payload, "model_dump") or (dataclasses.is_dataclass(payload) and type(payload) is not Raw)
    return decoder_for(type(payload) if payload_type is None and has_own_class else payload_type)


class _Recorder(Settler):
    """Stands in for the cluster."""

    def __init__(self) -> None:
        self.calls: list[tuple[str, dict[str, Any]]] = []
        self.lost = False

    async def delete(self, locks: Locks) -> None:
        self._record("delete")

    async def extend(
        self, locks: Locks, lease: Duration | None, progress: bytes | None = None, detach: bool = False
    ) -> datetime:
        until = datetime.now(timezone.utc) + timedelta(seconds=seconds(lease or _DEFAULT_LEASE))
        if progress is None:
            self._record("extend", lease=lease, detach=detach or None)
        else:
            self._record("progress", value=json.loads(progress))
        for hold in holds_of(locks).values():
            hold.until = until
        return until

    async def release(self, locks: Locks, options: ReleaseOptions) -> None:
        action = release_action(options)  # refuses what the client would
        self._record("release", **{**options, "dead": action.dead or None, "count": None if action.count else False})

    async def reply(self, reply_to: str, payload: object) -> None:
        encode_payload(payload)  # refuses what cannot be sent
        self._record("reply", payload=payload)

    async def reject(self, reply_to: str, failure: BaseException, source: str | None = None) -> None:
        self._record("reject", message=str(failure), details=getattr(failure, "details", None))

    def _record(self, name: str, **arguments: object) -> None:
        self.calls.append((name, {name: value for name, value in arguments.items() if value is not None}))
        # In a worker, progress is stored in the background and never raises for a lost lock.
        if self.lost and name != "progress":
            raise Error("the receipt no longer holds its message", code="lock_lost")
