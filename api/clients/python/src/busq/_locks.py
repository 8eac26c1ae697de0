"""Locked messages, and the call that locks them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from time import monotonic
from typing import TYPE_CHECKING, Any

from ._background import log
from ._errors import Error
from ._hold import Hold, settling
from ._json import Fields, encode_object
from ._keywords import ReleaseOptions
from ._messages import Message, Payload, parse_time
from ._options import Duration, duration_text, new_key, seconds
from ._payloads import Decoder
from ._progress import encode_progress
from ._subject import in_path
from ._transport import Call, Transport

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._settling import Settler


class Held(Message[Payload]):
    """What the blocking and asyncio forms of a locked message have in common."""

    def __init__(self, fields: Fields, hold: Hold, decoder: Decoder | None) -> None:
        super().__init__(fields, decoder)
        self._hold = hold
        self.receipt: str = fields["receipt"]
        self.reply_to: str | None = fields.get("reply_to")
        """Set if the message is a queued request."""
        self.hops: int = fields.get("hops", 0)
        """The hops that it was pushed with."""

    @property
    def locked_until(self) -> datetime:
        return self._hold.until

    @property
    def lost(self) -> bool:
        """Whether the lock is known to be lost, or its worker could not extend it in time."""
        return self._hold.lost or monotonic() > self._hold.renew_by

    @property
    def stop_cause(self) -> Error | None:
        """Why a worker's handler must stop, or None. Its code is `cancelled`, `lock_lost`, `max_run` or `closed`."""
        return self._hold.told

    def raise_if_stopped(self) -> None:
        """Raises the `stop_cause`, if there is one. Call it between the steps of a long job."""
        if self._hold.told is not None:
            raise self._hold.told


class AsyncLockedMessage(Held[Payload]):
    """A message that nobody else is given until it is settled or its lease lapses. Its calls raise `lock_lost` if
    it has gone to someone else."""

    def __init__(self, fields: Fields, settler: "Settler", decoder: Decoder | None, lease: Duration | None) -> None:
        super().__init__(fields, Hold(parse_time(fields["locked_until"]), lease), decoder)
        self._settler = settler

    async def delete(self) -> None:
        """Finishes the message."""
        await self._settler.delete([self])

    async def release(self, **options: "Unpack[ReleaseOptions]") -> None:
        """Gives the message back: after `delay`, at `at`, or else as its queue's policy says. `dead` sets it aside.

        `count=False` gives the attempt back, for work that was put off or cut short.
        """
        await self._settler.release([self], options)

    async def extend(self, lease: Duration | None = None, *, detach: bool = False) -> datetime:
        """Starts a new lease, of 10 minutes by default, and returns when it ends. `detach` takes the message out of its
        run, so that its queue goes on without it."""
        return await self._settler.extend([self], lease, detach=detach)

    async def progress(self, value: object) -> None:
        """Stores JSON of at most 1 KiB with the message, for `status` to show and the next attempt to resume from.

        In a worker it returns at once, and may be called at any rate. Elsewhere each call reaches busq, and renews the
        lease.
        """
        progress = encode_progress(value)
        if self._hold.report is None:
            await self._settler.extend([self], self._hold.lease, progress)
        else:
            self._hold.report(progress)

    async def reply(self, payload: object = None) -> None:
        """Answers a queued request and deletes it, in one step."""
        with settling([self._hold]):
            await self._settler.reply(self._asker(), payload)
        self._hold.settled = True

    async def reject(self, message: str, details: object = None) -> None:
        """Answers a queued request with an error, which its asker gets as `rejected`, and deletes it."""
        with settling([self._hold]):
            await self._settler.reject(self._asker(), Error(message, details=details))
        self._hold.settled = True

    def _asker(self) -> str:
        if self.reply_to is None:
            raise Error(f"message {self.id} was pushed, not asked, so nobody awaits a reply", code="invalid_request")
        return self.reply_to


Locks = Sequence[Held | str]
"""Locked messages, or their receipts."""


def check_locks(locks: Locks) -> Locks:
    """Gives a list, which can be read more than once."""
    if not isinstance(locks, Iterable) or isinstance(locks, str):
        raise Error(f"give a list of messages or receipts, not one {type(locks).__name__}", code="invalid_request")
    checked = list(locks)
    if not all(isinstance(lock, Held | str) for lock in checked):
        raise Error("only a locked message or its receipt can be settled", code="invalid_request")
    return checked


def receipts_of(locks: Locks) -> list[str]:
    return [lock if isinstance(lock, str) else lock.receipt for lock in locks]


def holds_of(locks: Locks) -> dict[str, Hold]:
    return {lock.receipt: lock._hold for lock in locks if isinstance(lock, Held)}


def log_unsettled(message: Held, why: object) -> None:
    log.warning("message %s on %s was not settled: %s", message.id, message.subject, why)


@dataclass(frozen=True)
class Locker:
    """Locks messages under one pattern."""

    transport: Transport
    settler: "Settler"
    pattern: str
    lease: Duration | None
    decoder: Decoder | None
    query: Fields = field(default_factory=dict)
    """Any further options of the call."""

    async def delete_and_lock(
        self, locks: Locks, count: int, wait: Duration, key: str | None
    ) -> tuple[list[AsyncLockedMessage[Any]], list[str]]:
        """Gives the new locks, and those of the receipts to delete that no longer held."""
        receipts = receipts_of(locks)
        call = Call(
            "POST",
            f"/v1/queues/{in_path(self.pattern)}/lock",
            encode_object({"delete": receipts}) if receipts else b"",
            expect="messages",
            query={"max": count, "lease": duration_text(self.lease), **self.query},
            key=key or new_key(),
            wait=seconds(wait),
        )
        answer = await self.transport.call(call)
        failed = answer.get("failed", [])
        for receipt, hold in holds_of(locks).items():
            if receipt in failed:
                hold.lost = True
            else:
                hold.settled = True
        return [
            AsyncLockedMessage(fields, self.settler, self.decoder, self.lease) for fields in answer["messages"]
        ], failed
