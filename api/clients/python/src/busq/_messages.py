"""What calls take and give."""

import json
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from ._json import Fields
from ._options import Duration, Scope, State


def parse_time(text: str) -> datetime:
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


class _Carrier:
    def __init__(self, fields: Fields) -> None:
        self._fields = fields
        self.raw: str = fields.get("payload", "null")
        """The payload's JSON text, exactly as it was sent."""

    @cached_property
    def payload(self) -> Any:
        """The payload, decoded."""
        return json.loads(self.raw)

    def __repr__(self) -> str:
        shown = [f"{name}={self._fields[name]!r}" for name in ("id", "subject") if name in self._fields]
        return f"{type(self).__name__}({', '.join([*shown, f'payload={self.raw:.200}'])})"


class Reply(_Carrier):
    """The answer to a request on the bus."""

    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.project: str = fields["project"]
        """The responder's project."""


class Answer(_Carrier):
    """How a queued request stands."""

    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.id: str = fields["id"]
        """Give it to `answer` to ask again later, from any program."""
        self.answered = "payload" in fields
        """False while the question waits; the payload is then None."""


class BusMessage(_Carrier):
    """A message or a request that arrived on the bus."""

    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.seq: int = fields["seq"]
        self.subject: str = fields["subject"]
        self.project: str = fields["project"]
        self.scope: Scope = fields["scope"]
        self.hops: int = fields["hops"]
        self.sent_at = parse_time(fields["sent_at"])
        self.meta: dict[str, str] = fields.get("meta", {})
        self.queued_id: str | None = fields.get("queued_id")
        """Set on the copy of a pushed message."""
        self.reply_to: str | None = fields.get("reply_to")
        self.deadline = parse_time(fields["deadline"]) if fields.get("deadline") else None
        """When a request's asker stops waiting, by the server's clock."""


class Message(_Carrier):
    """A message of a queue."""

    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.id: str = fields["id"]
        self.subject: str = fields["subject"]
        self.meta: dict[str, str] = fields.get("meta", {})
        self.attempts: int = fields["attempts"]
        """The times it was handed out, this one included."""
        self.pushed_at = parse_time(fields["pushed_at"])
        self.expires_at = parse_time(fields["expires_at"]) if fields["expires_at"] else None


class StoredMessage(Message):
    """A message as a peek shows it."""

    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.state: State = fields["state"]
        self.reason: str | None = fields.get("reason")
        """Why it was last released, or is dead."""
        self.ready_at = parse_time(fields["ready_at"]) if fields.get("ready_at") else None
        self.locked_until = parse_time(fields["locked_until"]) if fields.get("locked_until") else None


@dataclass(frozen=True)
class Draft:
    """One message for `push_batch`."""

    subject: str
    payload: object = None
    _: KW_ONLY
    expiry: Duration | None = None
    delay: Duration | None = None
    meta: Mapping[str, str] | None = None


@dataclass(frozen=True)
class Gap:
    """Tells a subscriber that it has missed messages, or may have."""

    dropped: int | None
    """How many a full buffer lost; None when the subscription was made again, since nobody knows."""
