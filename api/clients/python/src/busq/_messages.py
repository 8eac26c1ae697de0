"""What calls take and give."""

import base64
import json
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar, cast

from ._json import Fields
from ._options import Duration, IfWaiting, Scope, State, Time
from ._payloads import Decoder

if TYPE_CHECKING:
    # Type checkers know this module whether or not it is installed. Python's own TypeVar takes a default from 3.13.
    import typing_extensions

    Payload = typing_extensions.TypeVar("Payload", default=Any)
else:
    Payload = TypeVar("Payload")


def parse_time(text: str) -> datetime:
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


class Carrier(Generic[Payload]):
    """Anything that has a payload."""

    def __init__(self, fields: Fields, decoder: Decoder | None = None) -> None:
        self._fields = fields
        self._decoder = decoder
        self.raw: str = fields.get("payload", "null")
        """The payload's JSON text, exactly as it was sent."""
        self.binary: bool = fields.get("binary", False)
        """Whether the payload is bytes. `raw` then holds them in base64."""
        self.by: str | None = fields.get("by")
        """The name of the token that sent it. It is left out across projects."""

    @cached_property
    def payload(self) -> Payload:
        """The payload, decoded. If a type was asked for and the payload does not fit it, this raises."""
        value = json.loads(self.raw)
        if self.binary and value is not None:
            value = base64.b64decode(value)
        is_absent = self._fields.get("omitted") or self._fields.get("removed")
        return cast(Payload, value if self._decoder is None or is_absent else self._decoder(value))

    def __repr__(self) -> str:
        shown = [f"{name}={self._fields[name]!r}" for name in ("id", "subject") if name in self._fields]
        return f"{type(self).__name__}({', '.join([*shown, f'payload={self.raw:.200}'])})"


class Reply(Carrier):
    """The answer to a request on the bus."""

    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.project: str = fields["project"]
        """The responder's project."""


class Answer(Carrier):
    """How a queued request stands."""

    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.id: str = fields["id"]
        """Give it to `answer` to ask again later, from any program."""
        self.answered = "payload" in fields
        """False while the question waits; the payload is then None."""


class _Addressed(Carrier[Payload]):
    """What a message of a queue has in common with the copy that a subscriber hears."""

    def __init__(self, fields: Fields, decoder: Decoder | None = None) -> None:
        super().__init__(fields, decoder)
        self.subject: str = fields["subject"]
        self.meta: dict[str, str] = fields.get("meta", {})
        self.entity: str | None = fields.get("entity")
        self.priority: int = fields.get("priority", 0)
        self.origin: str | None = fields.get("origin")
        """For a binding's copy, the subject that it was pushed to."""


class BusMessage(_Addressed[Payload]):
    """A message or a request that arrived on the bus."""

    def __init__(self, fields: Fields, decoder: Decoder | None = None) -> None:
        super().__init__(fields, decoder)
        self.seq: int = fields["seq"]
        self.project: str = fields["project"]
        self.scope: Scope = fields["scope"]
        self.hops: int = fields["hops"]
        self.sent_at = parse_time(fields["sent_at"])
        self.queued_id: str | None = fields.get("queued_id")
        """Set on the copy of a pushed message."""
        self.omitted: bool = fields.get("omitted", False)
        """Whether the pushed payload is past 256 KiB, and None here."""
        self.retained: bool = fields.get("retained", False)
        """Whether it is one of the stored values that a subscription starts with."""
        self.removed: Literal["expired", "taken", "deleted", "purged"] | None = fields.get("removed")
        """How the retained value of this subject and entity went, if nothing replaced it. The payload is then None."""
        self.reply_to: str | None = fields.get("reply_to")
        self.deadline = parse_time(fields["deadline"]) if fields.get("deadline") else None
        """When a request's asker stops waiting, by the server's clock."""


@dataclass(frozen=True)
class ChildCounts:
    """A child that dies, or ends in any other way than done, counts as failed."""

    total: int
    done: int
    failed: int


class Message(_Addressed[Payload]):
    """A message of a queue."""

    def __init__(self, fields: Fields, decoder: Decoder | None = None) -> None:
        super().__init__(fields, decoder)
        self.id: str = fields["id"]
        self.first_id: str | None = fields.get("first_id")
        """For a moved message, the id that it had first."""
        self.attempts: int = fields["attempts"]
        """The times it was handed out, this one included."""
        self.pushed_at = parse_time(fields["pushed_at"])
        self.expires_at = parse_time(fields["expires_at"]) if fields["expires_at"] else None
        self.last_progress: Any = fields.get("progress")
        """The progress that was stored when this message was read, so that of an earlier attempt for a handler."""
        self.parent: str | None = fields.get("parent")
        counts = fields.get("children")
        self.children = ChildCounts(counts["total"], counts["done"], counts["failed"]) if counts else None
        self.max_attempts: int | None = fields.get("max_attempts")
        """Its own, if it was pushed with one, like `retry_delay` and `max_run`."""
        self.retry_delay: str | None = fields.get("retry_delay")
        self.max_run: str | None = fields.get("max_run")
        self.run_until = parse_time(fields["run_until"]) if fields.get("run_until") else None
        """When the attempt of a locked message fails, under a `max_run`."""


class StoredMessage(Message):
    """A message as a peek shows it."""

    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.state: State = fields["state"]
        self.reason: str | None = fields.get("reason")
        """Why it was last released, or is dead."""
        self.retrying: bool = fields.get("retrying", False)
        """Whether it waits for a retry, which holds up the messages behind it."""
        self.been_dead: bool = fields.get("been_dead", False)
        """Whether a redrive or a move has revived it, so that expiry makes it dead again."""
        self.cancelling: bool = fields.get("cancelling", False)
        """Whether it has been cancelled, and is locked only until its handler ends."""
        self.ready_at = parse_time(fields["ready_at"]) if fields.get("ready_at") else None
        self.locked_until = parse_time(fields["locked_until"]) if fields.get("locked_until") else None


@dataclass(frozen=True)
class Draft:
    """One message for `push_batch` or a schedule, with the options of `push`."""

    subject: str
    payload: object = None
    _: KW_ONLY
    expiry: Duration | None = None
    delay: Duration | None = None
    meta: Mapping[str, str] | None = None
    at: Time | None = None
    """In place of `delay`."""
    entity: str | None = None
    """What it is about. An entity's messages go out one at a time, in push order."""
    if_waiting: IfWaiting | None = None
    """If the entity has a waiting message: add this one too, keep that one alone, or replace it."""
    priority: int | None = None
    """From 0 to 9, which goes first."""
    max_attempts: int | None = None
    """This and the next two take the place of the policy's."""
    retry_delay: Duration | None = None
    max_run: Duration | None = None
    """One attempt lasts at most this long, and then fails. It is at least 1 s, or "never"."""
    children: int | None = None
    """The message waits until at least this many children have been added to it, and all its children have ended."""
    parent: str | int | None = None
    """The id of a message that waits for children, or in a batch the position of an earlier draft, from 0."""


@dataclass(frozen=True, kw_only=True)
class ImportDraft(Draft):
    """One message for `import_batch`."""

    dead: bool = False
    been_dead: bool = False
    retrying: bool = False
    reason: str | None = None
    origin: str | None = None
    expires_at: Time | None = None
    """In place of `expiry`."""
    progress: object = None


@dataclass(frozen=True)
class Gap:
    """Tells a subscriber that it has missed messages, or may have."""

    dropped: int | None
    """How many a full buffer lost; None when the subscription was made again, since nobody knows."""
