"""Locking messages and settling them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from time import monotonic

from . import _replies
from ._background import log
from ._errors import Error, clip
from ._json import Fields, encode_object
from ._messages import Message, parse_time
from ._options import Duration, duration_text, key_header, seconds
from ._subject import in_path
from ._transport import Call, Transport


@dataclass
class Hold:
    """What is known of one lock. A message's blocking and asyncio forms share it."""

    until: datetime
    settled: bool = False
    lost: bool = False
    renew_by: float = math.inf
    """Kept by a worker, on the monotonic clock, since `until` is by the server's."""


class Held(Message):
    def __init__(self, fields: Fields, hold: Hold) -> None:
        super().__init__(fields)
        self._hold = hold
        self.receipt: str = fields["receipt"]
        self.reply_to: str | None = fields.get("reply_to")
        """Set if the message is a queued request."""

    @property
    def locked_until(self) -> datetime:
        return self._hold.until

    @property
    def lost(self) -> bool:
        """Whether the lock is known to be lost, or its worker could not extend it in time."""
        return self._hold.lost or monotonic() > self._hold.renew_by


class AsyncLockedMessage(Held):
    """A message that nobody else is given until it is settled or its lease lapses. Its calls raise `lock_lost` if
    it has gone to someone else."""

    def __init__(self, fields: Fields, transport: Transport) -> None:
        super().__init__(fields, Hold(parse_time(fields["locked_until"])))
        self._transport = transport

    async def delete(self) -> None:
        """Finishes the message."""
        await delete(self._transport, [self])

    async def release(
        self, *, delay: Duration | None = None, reason: str | None = None, dead: bool = False, count: bool = True
    ) -> None:
        """Gives the message back: after delay, or else as its queue's policy says. `dead` sets it aside.

        `count=False` gives the attempt back, for work that was put off or cut short.
        """
        await release(self._transport, [self], delay, reason, dead, count)

    async def extend(self, lease: Duration | None = None) -> datetime:
        """Starts a new lease, of 10 minutes by default, and returns when it ends."""
        return await extend(self._transport, [self], lease)

    async def reply(self, payload: object = None) -> None:
        """Answers a queued request and deletes it, in one step."""
        await _replies.reply(self._transport, self._asker(), payload)
        self._hold.settled = True

    async def reject(self, message: str, details: object = None) -> None:
        """Answers a queued request with an error, which its asker gets as `rejected`, and deletes it."""
        await _replies.reject(self._transport, self._asker(), Error(message, details=details))
        self._hold.settled = True

    def _asker(self) -> str:
        if self.reply_to is None:
            raise Error(f"message {self.id} was pushed, not asked, so nobody awaits a reply", code="invalid_request")
        return self.reply_to


Locks = Sequence[Held | str]
"""Locked messages, or their receipts."""


def receipts_of(locks: Locks) -> list[str]:
    if isinstance(locks, str):
        raise Error("give a list of receipts, not one string", code="invalid_request")
    return [lock if isinstance(lock, str) else lock.receipt for lock in locks]


def holds_of(locks: Locks) -> dict[str, Hold]:
    return {lock.receipt: lock._hold for lock in locks if isinstance(lock, Held)}


def log_unsettled(message: Held, why: object) -> None:
    log.warning("message %s on %s was not settled: %s", message.id, message.subject, why)


async def delete_and_lock(
    transport: Transport,
    locks: Locks,
    pattern: str,
    count: int,
    wait: Duration,
    lease: Duration | None,
    key: str | None,
) -> tuple[list[AsyncLockedMessage], list[str]]:
    """Gives the new locks, and those of the receipts to delete that no longer held."""
    receipts = receipts_of(locks)
    call = Call(
        "POST",
        f"/v1/queues/{in_path(pattern)}/lock",
        encode_object({"delete": receipts}) if receipts else b"",
        expect="messages",
        query={"max": count, "lease": duration_text(lease)},
        headers=key_header(key),
        wait=seconds(wait),
    )
    answer = await transport.call(call)
    failed = answer.get("failed", [])
    _record(locks, set(failed))
    return [AsyncLockedMessage(fields, transport) for fields in answer["messages"]], failed


async def delete(transport: Transport, locks: Locks) -> None:
    await _settle(transport, Call("POST", "/v1/locks/delete", expect="failed"), locks)


async def extend(transport: Transport, locks: Locks, lease: Duration | None) -> datetime:
    call = Call("POST", "/v1/locks/extend", expect="failed", query={"lease": duration_text(lease)})
    answer = await _settle(transport, call, locks)
    return parse_time(answer["locked_until"])


async def release(
    transport: Transport, locks: Locks, delay: Duration | None, reason: str | None, dead: bool, count: bool = True
) -> None:
    query = {"delay": duration_text(delay), "count": None if count else "false"}
    call = Call("POST", "/v1/locks/release", expect="failed", query=query)
    try:
        await _settle(transport, call, locks, reason=reason and clip(reason), dead=dead or None)
    except Error as failure:
        if not (call.doubted and failure.code == "lock_lost"):
            raise
        # Most likely the attempt that got no answer released them. Either way they are no longer held.
        if dead:
            raise Error("the messages are no longer locked, but may not be dead", code="outcome_unknown") from failure


async def _settle(transport: Transport, call: Call, locks: Locks, **options: object) -> Fields:
    receipts = receipts_of(locks)
    call.body = encode_object({"receipts": receipts, **options})
    try:
        answer = await transport.call(call)
    except Error as failure:
        if failure.code == "lock_lost":
            failure.failed = receipts
            for hold in holds_of(locks).values():
                hold.lost = True
        raise
    failed = set(answer["failed"])
    _record(locks, failed, answer.get("locked_until"))
    if failed:
        raise Error(
            f"{len(failed)} of {len(receipts)} receipts no longer hold their messages; "
            "use a longer lease, or extend it in time",
            code="lock_lost",
            failed=answer["failed"],
        )
    return answer


def _record(locks: Locks, failed: set[str], extended_until: str | None = None) -> None:
    for receipt, hold in holds_of(locks).items():
        if receipt in failed:
            hold.lost = True
        elif extended_until:
            hold.until = parse_time(extended_until)
        else:
            hold.settled = True
