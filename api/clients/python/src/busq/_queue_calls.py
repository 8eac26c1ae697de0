"""A client's calls that store, hand out and settle the messages of queues."""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Any

from ._background import DEFAULT_DRAIN
from ._calls import Calls, decoder_of
from ._errors import Error
from ._hold import settling
from ._keywords import BatchOptions, DraftOptions, LockOptions, ReleaseOptions, WorkOptions, check_keywords
from ._locks import AsyncLockedMessage, Locker, Locks, holds_of
from ._messages import Answer, Draft, Message, Payload
from ._options import Duration, check_count, seconds
from ._payloads import decoder_for
from ._records import Pushed, PushedBatch
from ._subject import id_in_path, in_path
from ._transport import Call, Repeat
from ._worker import DEFAULT_GRACE, DEFAULT_LEASE, AsyncWorker

if TYPE_CHECKING:
    from typing_extensions import Unpack


class QueueCalls(Calls):
    async def push(
        self, subject: str, payload: object = None, *, key: str | None = None, **options: "Unpack[DraftOptions]"
    ) -> str:
        """Stores a message and returns its id. It is stored once, however often the client has to try.

        A payload of bytes, a bytearray or a memoryview is stored as bytes. `Draft` describes the options.

        `key` replaces the client's own idempotency key, so that a program may repeat a push after its own restart.
        It belongs to the token and the subject.
        """
        return await self._pusher.push(Draft(subject, payload, **options), key)

    async def push_report(
        self, subject: str, payload: object = None, *, key: str | None = None, **options: "Unpack[DraftOptions]"
    ) -> Pushed:
        """As `push`, with what `if_waiting` and bindings did."""
        return await self._pusher.push_report(Draft(subject, payload, **options), key)

    async def push_batch(
        self, drafts: Iterable[Draft], *, delete: Locks = (), **options: "Unpack[BatchOptions]"
    ) -> list[str]:
        """Stores up to 1,000 messages and finishes the locks in `delete`, all or nothing. Returns the new ids."""
        return (await self.push_batch_report(drafts, delete=delete, **options)).ids

    async def push_batch_report(
        self, drafts: Iterable[Draft], *, delete: Locks = (), **options: "Unpack[BatchOptions]"
    ) -> PushedBatch:
        """As `push_batch`, with what `if_waiting` did."""
        locks = self._settler.resolve(delete)
        with settling(holds_of(locks).values()):
            return await self._pusher.push_batch(drafts, locks, options)

    async def take(self, pattern: str, *, max: int = 1, wait: Duration = 0, payload_type: Any = None) -> list[Message]:
        """Removes and returns the oldest ready messages, waiting up to `wait` (60 s at most) for the first.

        If the answer is lost, so are the messages, and the error is `outcome_unknown`; use `lock` where that matters.
        """
        decoder = decoder_for(payload_type)
        path = f"/v1/queues/{in_path(pattern)}/take"
        call = Call("POST", path, expect="messages", query={"max": max}, wait=seconds(wait), repeat=Repeat.IF_UNAPPLIED)
        return [Message(fields, decoder) for fields in (await self._transport.call(call))["messages"]]

    async def lock(self, pattern: str, **options: "Unpack[LockOptions]") -> list[AsyncLockedMessage]:
        """Returns the oldest ready messages, and hides them from others for `lease`, 10 minutes by default."""
        messages, _ = await self.delete_and_lock((), pattern, **options)
        return messages

    async def delete_and_lock(
        self, locks: Locks, pattern: str, **options: "Unpack[LockOptions]"
    ) -> tuple[list[AsyncLockedMessage], list[str]]:
        """Finishes `locks` and then locks, in one call. Returns the new locks, and the receipts that no longer held."""
        check_keywords(options, LockOptions)
        decoder = decoder_for(options.get("payload_type"))
        ways = {"run": options.get("run") or None, "consumer": options.get("consumer")}
        locker = Locker(self._transport, self._settler, pattern, options.get("lease"), decoder, ways)
        locks = self._settler.resolve(locks)
        with settling(holds_of(locks).values()):
            return await locker.delete_and_lock(
                locks, options.get("max", 1), options.get("wait", 0), options.get("key")
            )

    async def delete(self, locks: Locks) -> None:
        """Finishes locked messages in one call. If some no longer hold, the others still take effect, and the error
        is `lock_lost` with their receipts in `failed`. The same goes for `extend` and `release`."""
        await self._settler.delete(self._settler.resolve(locks))

    async def extend(self, locks: Locks, lease: Duration | None = None, *, detach: bool = False) -> datetime:
        """Gives locks a new lease, counted from now, and returns when it ends."""
        return await self._settler.extend(self._settler.resolve(locks), lease, detach=detach)

    async def release(self, locks: Locks, **options: "Unpack[ReleaseOptions]") -> None:
        """Gives locked messages back to their queues, with the options of one message's `release`."""
        await self._settler.release(self._settler.resolve(locks), options)

    async def work(
        self,
        pattern: str,
        handler: Callable[[AsyncLockedMessage[Payload]], object],
        *,
        payload_type: type[Payload] | None = None,
        **options: "Unpack[WorkOptions]",
    ) -> AsyncWorker:
        """Starts calling handler for each message under a pattern, extending its lease for as long as that takes.

        A message is deleted when its handler returns, and released, with the reason, when it raises. From its third
        attempt it is put off by a second, doubling to a minute, unless it or a policy has a retry delay. A queued
        request is answered with what the handler returns. The worker ends after `count` messages, or when it is
        closed; running handlers then get `drain` to finish, and one that overruns it spends no attempt.

        If a job is cancelled, loses its lock or reaches `run_until`, its message gets a `stop_cause`, and the task of
        an `async def` handler is cancelled. A handler that is still running `grace` later loses its lock.

        Payloads are turned into `payload_type`, or else into the T of a handler that takes a `LockedMessage[T]`.
        """
        check_keywords(options, WorkOptions)
        concurrency = options.get("concurrency", 1)
        count = options.get("count")
        lease = options.get("lease", DEFAULT_LEASE)
        check_count("concurrency", concurrency, 1)
        if count is not None:
            check_count("count", count, 0)
        if seconds(lease) < 1:
            raise Error("a lease is at least 1s", code="invalid_request")
        grace = seconds(options.get("grace", DEFAULT_GRACE))
        if not grace:
            raise Error("grace must be more than 0", code="invalid_request")
        adapted = self._adapt(handler)
        locker = Locker(self._transport, self._settler, in_path(pattern), lease, decoder_of(handler, payload_type))
        worker = AsyncWorker(locker, adapted, concurrency, count, seconds(options.get("drain", DEFAULT_DRAIN)), grace)
        worker._start(self._running)
        return worker

    async def ask(
        self,
        subject: str,
        payload: object = None,
        *,
        wait: Duration = 0,
        key: str | None = None,
        **options: "Unpack[DraftOptions]",
    ) -> Answer:
        """Queues a question, which stays until whoever locks it replies, and waits up to `wait` for the answer.

        It raises `rejected` if the reply is an error, and `no_reply` if the message ends without one.
        """
        return await self._pusher.ask(Draft(subject, payload, **options), key, seconds(wait))

    async def answer(self, id: str, *, wait: Duration = 0) -> Answer:
        """Waits up to `wait` for the answer to an earlier `ask`, and raises as that does."""
        call = Call("GET", f"/v1/requests/{id_in_path(id)}", expect="id", wait=seconds(wait))
        return Answer(await self._transport.call(call))
