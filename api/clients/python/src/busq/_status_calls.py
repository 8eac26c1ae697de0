"""Following a job from its push to its end, and cancelling it."""

import asyncio
from collections.abc import AsyncIterator

from ._errors import Error
from ._options import LONG_POLL_SECONDS, Duration, seconds
from ._records import MessagePage, Status, load
from ._subject import id_in_path
from ._transport import MAX_BACKOFF, Call, Transport


class StatusCalls:
    _transport: Transport

    async def status(self, id: str, *, after: str | None = None, wait: Duration = 0) -> Status:
        """Tells how a job stands, also after its end for as long as its history or its answer is kept. Otherwise it
        raises `not_found`. With the last status's cursor as `after`, it waits up to `wait` for a change."""
        path = f"/v1/messages/{id_in_path(id)}/status"
        call = Call("GET", path, expect="cursor", query={"after": after}, wait=seconds(wait))
        return load(Status, await self._transport.call(call))

    async def follow(self, id: str) -> AsyncIterator[Status]:
        """Gives a job's status now and after each change, until it is `finished`. Changes in quick succession may come
        as one. After the first status, it waits through outages."""
        status = await self.status(id)
        yield status
        while not status.finished:
            status = await self._next_status(id, status)
            yield status

    async def _next_status(self, id: str, last: Status) -> Status:
        while True:
            try:
                status = await self.status(id, after=last.cursor, wait=LONG_POLL_SECONDS)
            except Error as failure:
                if not failure.transient:
                    raise
                await asyncio.sleep(MAX_BACKOFF)
                continue
            if status.cursor != last.cursor:
                return status

    async def cancel(self, id: str) -> Status:
        """Cancels a job and all below it. One that is running stays "locked" until its handler, which is told, ends."""
        call = Call("POST", f"/v1/messages/{id_in_path(id)}/cancel", expect="cursor")
        return load(Status, await self._transport.call(call))

    async def children(self, id: str, *, after: str | None = None, max: int = 100) -> MessagePage:
        """Lists the children of a message that are still stored."""
        path = f"/v1/messages/{id_in_path(id)}/children"
        call = Call("GET", path, expect="messages", query={"after": after, "max": max})
        return load(MessagePage, await self._transport.call(call))
