"""What calls give, other than messages. Fields have the API's names, and a duration is its text, such as "1h30m"."""

import base64
import dataclasses
import functools
import json
import keyword
import types
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from ._json import Fields
from ._messages import ChildCounts, Draft, StoredMessage, parse_time
from ._options import Role, State, WhenFull
from ._payloads import Raw

T = TypeVar("T")


@dataclass(frozen=True)
class Pushed:
    id: str
    expires_at: datetime | None = None
    kept: bool = False
    """Whether nothing was stored, and `id` is the entity's oldest waiting message."""
    replaced: int = 0
    """How many messages it removed."""
    copies: dict[str, str] = dataclasses.field(default_factory=dict)
    """The ids of the copies that bindings made, by their queues' subjects."""


@dataclass(frozen=True)
class PushedBatch:
    ids: list[str]
    kept: list[int] = dataclasses.field(default_factory=list)
    """The positions of the drafts that were not stored."""
    replaced: int = 0


@dataclass(frozen=True)
class Checkpoint:
    """To store one, give the version that was read, and the new value. The stored version is then one higher."""

    name: str
    version: int
    value: Any = None
    ids: list[str] = dataclasses.field(default_factory=list)
    """The ids of the batch that was stored with this version."""
    updated_at: datetime | None = None


@dataclass(frozen=True)
class ListedCheckpoint:
    name: str
    token: str
    """The id of the token that it belongs to. `by` is that token's name."""
    by: str
    version: int
    bytes: int
    updated_at: datetime


@dataclass(frozen=True)
class CheckpointPage:
    checkpoints: list[ListedCheckpoint]
    next: str | None = None


@dataclass(frozen=True)
class Status:
    """How a job stands."""

    state: Literal[State, "done", "cancelled", "expired", "moved", "removed"]
    attempts: int
    cursor: str
    """The `after` of the next call."""
    progress: Any = None
    reason: str | None = None
    """Why it died or was last released, or why a queued request was rejected."""
    children: ChildCounts | None = None
    result: Any = None
    """The answer to a queued request."""

    @property
    def finished(self) -> bool:
        """Whether the message has ended or is dead, so that nothing more happens to it by itself."""
        return self.state not in ("ready", "delayed", "locked")


@dataclass(frozen=True)
class Policy:
    """A field that is None is not set."""

    pattern: str | None = None
    default_expiry: str | None = None
    max_attempts: int | None = None
    retry_delay: str | None = None
    max_retry_delay: str | None = None
    max_messages: int | None = None
    ordered: bool | None = None
    max_locked: int | None = None
    rate: str | None = None
    paused: bool | None = None
    max_payload: int | None = None
    copy_only: bool | None = None
    retain: bool | None = None
    max_run: str | None = None


@dataclass(frozen=True)
class Schedule:
    name: str
    message: Draft
    """Its payload is `Raw`, or bytes, so that it can be set again unchanged."""
    next_at: datetime | None
    """None while it is paused."""
    cron: str | None = None
    every: str | None = None
    timezone: str | None = None
    by: str | None = None
    """The name of the token that made it."""
    last_at: datetime | None = None
    last_error: str | None = None
    """Why its last run pushed nothing."""
    paused: bool = False


@dataclass(frozen=True)
class SchedulePage:
    schedules: list[Schedule]
    next: str | None = None


@dataclass(frozen=True)
class Binding:
    subject: str
    from_: list[str]
    when_full: WhenFull = "refuse"
    by: str | None = None
    as_of: str | None = None


@dataclass(frozen=True)
class BindingPage:
    bindings: list[Binding]
    next: str | None = None


@dataclass(frozen=True)
class Settings:
    default_expiry: str
    history_retention: str


@dataclass(frozen=True)
class Counts:
    ready: int
    locked: int
    delayed: int
    dead: int
    bytes: int


@dataclass(frozen=True)
class Queue(Counts):
    subject: str
    oldest_ready_at: datetime | None = None
    policy: Policy | None = None
    available: int = 0
    """How many messages could be locked now."""
    held_by: list[str] = dataclasses.field(default_factory=list)
    """Why that is less than `ready`: "paused", "rate", "max_locked", "ordered" or "entities"."""
    paused: bool = False
    retain: bool = False


@dataclass(frozen=True)
class Percentiles:
    """In milliseconds. They are 0 if nothing was measured."""

    p50: int
    p99: int


@dataclass(frozen=True)
class _Figures:
    pushed: int
    done: int
    failed: int
    """It counts attempts."""
    dead: int
    expired: int
    wait_ms: Percentiles
    """How long messages were ready before they were handed out."""
    run_ms: Percentiles


@dataclass(frozen=True)
class QueueMinute(_Figures):
    at: datetime


@dataclass(frozen=True)
class QueueFigures(_Figures):
    """The counts are sums over some minutes. Each percentile is that of the minute in which it was highest."""

    subject: str


@dataclass(frozen=True)
class StatsList:
    since: datetime
    """When the node that answered started. It knows nothing earlier."""
    queues: list[QueueFigures]


@dataclass(frozen=True)
class Count:
    ready: int
    locked: int
    delayed: int
    dead: int
    as_of: str
    """Give it to a purge, a redrive or a move, to act on no other messages than those that were counted."""


@dataclass(frozen=True)
class DeadReason:
    subject: str
    reason: str
    count: int
    expired: int
    """How many of them are past their expiry."""
    oldest_id: str
    oldest_pushed_at: datetime


@dataclass(frozen=True)
class DeadReasons:
    reasons: list[DeadReason]
    as_of: str


@dataclass(frozen=True)
class QueuePage:
    queues: list[Queue]
    totals: Counts
    """Over every page."""
    next: str | None = None
    """The `after` of the next page, or None on the last."""


@dataclass(frozen=True)
class MessagePage:
    messages: list[StoredMessage]
    next: str | None = None
    blocked: list[str] = dataclasses.field(default_factory=list)
    """The ids of the ready messages that wait behind another of their entity."""


@dataclass(frozen=True)
class Consumer:
    by: str
    """Its token's name."""
    pattern: str
    waiting: int
    """How many of its calls wait now."""
    last_seen: datetime
    locked_until: datetime | None = None
    """When its lease ends, while it holds one of the messages that it locked last."""
    name: str | None = None
    """What it calls itself, with the option `consumer` of a lock."""


@dataclass(frozen=True)
class ConsumerPage:
    consumers: list[Consumer]
    next: str | None = None


@dataclass(frozen=True)
class Project:
    name: str
    totals: Counts
    max_bytes: int
    """0 is no limit."""


@dataclass(frozen=True)
class ProjectPage:
    projects: list[Project]
    next: str | None = None


@dataclass(frozen=True)
class Redriven:
    redriven: int
    expired: int
    """Those left dead because they have expired."""


@dataclass(frozen=True)
class Moved:
    moved: int
    left: int
    """The chosen messages that could not be moved: the locked, the expired dead, and those that wait behind them."""


@dataclass(frozen=True)
class Event:
    type: str
    at: datetime
    subject: str
    ids: list[str]
    by: str | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Events:
    events: list[Event]
    next: str | None = None
    gap: bool = False
    """Whether some earlier events are no longer kept."""


@dataclass(frozen=True)
class Listener:
    """A subscription, as others see it."""

    patterns: list[str]
    node: str
    broadcasts: bool
    queued: bool
    requests: bool
    present: bool
    id: str | None = None
    name: str | None = None
    group: str | None = None
    by: str | None = None
    retained: bool = False


@dataclass(frozen=True)
class IssuedToken:
    id: str
    token: str = dataclasses.field(repr=False)
    """The secret, which is here and nowhere else."""
    expires_at: datetime | None = None


@dataclass(frozen=True)
class Token:
    id: str
    name: str
    role: Role
    project: str
    send: list[str]
    receive: list[str]
    broadcasts: bool
    issued_by: str | None = None
    issued_at: datetime | None = None
    expires_at: datetime | None = None


@dataclass(frozen=True)
class TokenPage:
    tokens: list[Token]
    next: str | None = None


@dataclass(frozen=True)
class RuleLeft:
    kind: str
    """Either "schedule" or "binding"."""
    project: str
    name: str
    by: str


@dataclass(frozen=True)
class RulesLeft:
    """The schedules and bindings that revoked tokens had made. They go on until they are deleted."""

    rules: list[RuleLeft]
    """At most 1,000."""
    count: int


@dataclass(frozen=True)
class Disk:
    used_bytes: int
    free_bytes: int
    full: bool


@dataclass(frozen=True)
class Node:
    id: str
    url: str
    role: str
    reachable: bool
    applied: int
    lag: int
    address: str | None = None
    version: str | None = None
    started_at: datetime | None = None
    disk: Disk | None = None
    counters: dict[str, int] | None = None
    max_format: int | None = None


@dataclass(frozen=True)
class Cluster:
    id: str
    leader: str
    node: str
    """The one that answered."""
    time: datetime
    nodes: list[Node]
    counters: dict[str, int]
    format: int


@dataclass(frozen=True)
class Verified:
    equal: bool
    index: int
    digests: dict[str, str]
    missing: list[str] = dataclasses.field(default_factory=list)


_hints: Callable[[type], dict[str, Any]] = functools.cache(get_type_hints)


def load(record: type[T], fields: Fields) -> T:
    """Passes over the fields that a newer node adds."""
    known = _hints(record)
    named = {f"{name}_" if keyword.iskeyword(name) else name: value for name, value in fields.items()}
    return record(**{name: _convert(known[name], value) for name, value in named.items() if name in known})


def _convert(kind: Any, value: Any) -> Any:
    if isinstance(kind, types.UnionType):
        return None if value is None else _convert(get_args(kind)[0], value)
    if get_origin(kind) is list:
        return [_convert(get_args(kind)[0], item) for item in value or ()]
    if kind is datetime:
        return parse_time(value)
    if kind is Draft:
        text = value.get("payload", "null")
        return load(
            Draft, value | {"payload": base64.b64decode(json.loads(text)) if value.get("binary") else Raw(text)}
        )
    if kind is StoredMessage:
        return StoredMessage(value)
    return load(kind, value) if isinstance(kind, type) and dataclasses.is_dataclass(kind) else value
