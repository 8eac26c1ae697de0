"""Locks messages for a worker, and finishes them without holding it up.

A delete travels with the next lock, in one commit, if that is about to leave; otherwise it goes at once by itself.
"""

import asyncio

from ._errors import Error
from ._locks import AsyncLockedMessage, Locker, log_unsettled
from ._options import MAX_BATCH, new_key


class Feed:
    def __init__(self, locker: Locker) -> None:
        self._locker = locker
        self._key = new_key()  # it stays after a failure, to fetch whatever that call may have locked
        self._finished: list[AsyncLockedMessage] = []
        self._deleting: set[asyncio.Task[None]] = set()
        self._lock_is_due = False  # whether a lock will leave as soon as the worker has room for it

    async def lock(self, count: int, wait: float) -> list[AsyncLockedMessage]:
        """One at a time. After one that succeeds, the next must follow, or else `stop`."""
        carried = self._take_finished()
        self._lock_is_due = bool(carried)
        try:
            # A lock that deletes does not wait, so that its deletes are soon known to be done.
            messages, _ = await self._locker.delete_and_lock(carried, count, 0 if carried else wait, self._key)
        except BaseException:
            self._send(carried)
            self.stop()
            raise
        self._key = new_key()
        self._lock_is_due = True
        _log_lost(carried, "its lock was lost; use a longer lease")
        return messages

    def delete(self, message: AsyncLockedMessage) -> None:
        self._finished.append(message)
        if len(self._finished) == MAX_BATCH:
            self._flush()
        elif not self._lock_is_due:
            asyncio.get_running_loop().call_soon(self._flush)  # with those that finish in the same turn

    def stop(self) -> None:
        """Has deletes go by themselves, until the next lock."""
        self._lock_is_due = False
        self._flush()

    async def close(self) -> None:
        """Waits until all that has been finished is settled."""
        self.stop()
        await asyncio.gather(*self._deleting)

    def _flush(self) -> None:
        self._send(self._take_finished())

    def _take_finished(self) -> list[AsyncLockedMessage]:
        finished = self._finished
        self._finished = []
        return finished

    def _send(self, messages: list[AsyncLockedMessage]) -> None:
        if messages:
            task = asyncio.create_task(self._delete(messages))
            self._deleting.add(task)
            task.add_done_callback(self._deleting.discard)

    async def _delete(self, messages: list[AsyncLockedMessage]) -> None:
        try:
            await self._locker.settler.delete(messages)
        except Error as failure:
            _log_lost(messages, failure)


def _log_lost(messages: list[AsyncLockedMessage], why: object) -> None:
    for message in messages:
        if not message._hold.settled:
            log_unsettled(message, why)
