"""The sets of keyword options that several calls share. A call takes one as `**options: Unpack[...]`, so type checkers
and editors know each option's name and type."""

from collections.abc import Callable, Mapping
from typing import Any, TypedDict

from ._messages import Gap
from ._options import Duration, IfWaiting, Meta, Scope, Time
from ._records import Checkpoint


class DraftOptions(TypedDict, total=False):
    """The options of a message on its way into a queue. `Draft` has the same, and describes them."""

    expiry: Duration | None
    delay: Duration | None
    meta: Meta | None
    at: Time | None
    entity: str | None
    if_waiting: IfWaiting | None
    priority: int | None
    max_attempts: int | None
    retry_delay: Duration | None
    max_run: Duration | None
    children: int | None
    parent: str | None


class LockOptions(TypedDict, total=False):
    max: int
    """1 by default."""
    wait: Duration
    lease: Duration | None
    """10 minutes by default."""
    run: bool
    """Locks each queue's next messages in order, also several of one entity, and holds the queue until they are
    settled."""
    consumer: str | None
    """The name that the list of consumers shows."""
    key: str | None
    payload_type: Any


class BatchOptions(TypedDict, total=False):
    checkpoint: Checkpoint | None
    """Stored in the same step. Unless its `version` is still the stored one, the batch raises `changed`."""
    requests: bool
    """Makes each message a queued request, whose answer `answer` collects."""
    key: str | None


class ReleaseOptions(TypedDict, total=False):
    delay: Duration | None
    """Without this or `at`, the message returns as its queue's policy says."""
    at: Time | None
    reason: str | None
    dead: bool
    """Sets the message aside."""
    count: bool
    """False gives the attempt back, for work that was put off or cut short."""


class WorkOptions(TypedDict, total=False):
    concurrency: int
    """1 by default."""
    lease: Duration
    """1 minute by default, and extended for as long as a handler runs."""
    count: int | None
    drain: Duration
    """30 s by default."""
    grace: Duration
    """10 s by default."""


class RequestOptions(TypedDict, total=False):
    timeout: Duration
    """5 s by default."""
    scope: Scope | None
    meta: Meta | None


class ListenOptions(TypedDict, total=False):
    group: str | None
    name: str | None
    broadcasts: bool | None
    on_gap: Callable[[Gap], object] | None
    payload_type: Any
    drain: Duration
    """30 s by default."""


class Filter(TypedDict, total=False):
    """Chooses some of a queue's messages."""

    entity: str | None
    reason: str | None
    """Only the dead messages that have exactly this reason."""
    as_of: str | None
    """That of a count. It leaves out the messages that have been stored, or have changed their state, since."""


class PeriodFilter(Filter, total=False):
    """Also chooses messages by when they were pushed."""

    since: Time | None
    until: Time | None


class MoveOptions(PeriodFilter, total=False):
    keep: bool
    key: str | None


def check_keywords(options: Mapping[str, object], known: type) -> None:
    """Refuses a misspelt option, as Python does for a function that lists its own. It must not widen a purge."""
    names = known.__annotations__
    for name in options:
        if name not in names:
            raise TypeError(f"unexpected keyword argument {name!r}; this call takes {', '.join(names)}")
