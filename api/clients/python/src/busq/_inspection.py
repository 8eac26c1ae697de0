"""Looking into queues, and mending them. These calls need a service's token, or an admin's."""

from collections.abc import Sequence
from datetime import datetime, timezone
from typing import Literal

from ._answer import NO_CONTENT
from ._errors import Error
from ._json import Fields, encode_object
from ._messages import StoredMessage
from ._options import Duration, State, seconds
from ._records import Events, Listener, MessagePage, Queue, QueuePage, Redriven, load
from ._subject import id_in_path, in_path
from ._transport import SLOW_WORK, Call, Repeat, Transport


class Inspection:
    _transport: Transport

    async def queues(self, pattern: str | None = None, *, after: str | None = None, max: int = 100) -> QueuePage:
        """Lists the queues that hold something. Counts may lag by a second."""
        call = Call("GET", "/v1/queues", expect="queues", query={"pattern": pattern, "after": after, "max": max})
        return load(QueuePage, await self._transport.call(call))

    async def queue(self, subject: str) -> Queue:
        """Gives one queue's exact counts, and the policy that governs it."""
        return load(Queue, await self._transport.call(Call("GET", f"/v1/queues/{in_path(subject)}", expect="ready")))

    async def peek(
        self, subject: str, *, state: State | Literal["all"] | None = None, after: str | None = None, max: int = 100
    ) -> MessagePage:
        """Lists a queue's messages, and changes nothing."""
        query: Fields = {"state": state, "after": after, "max": max}
        call = Call("GET", f"/v1/queues/{in_path(subject)}/messages", expect="messages", query=query)
        return load(MessagePage, await self._transport.call(call))

    async def message(self, subject: str, id: str) -> StoredMessage:
        """Peeks at one message, or raises `not_found`."""
        return StoredMessage(await self._transport.call(Call("GET", _message_path(subject, id), expect="id")))

    async def find_message(self, id: str) -> StoredMessage:
        """As `message`, for a caller who has only the id."""
        return StoredMessage(await self._transport.call(Call("GET", f"/v1/messages/{id_in_path(id)}", expect="id")))

    async def delete_by_id(self, subject: str, id: str, *, force: bool = False) -> None:
        """Removes a message without a receipt. A locked one is refused as `locked`, unless it is forced."""
        await self._transport.remove(
            Call("DELETE", _message_path(subject, id), expect=NO_CONTENT, query={"force": force})
        )

    async def purge(self, subject: str, state: State | Literal["all"]) -> int:
        """Deletes a queue's messages in one state, or in all, and returns how many."""
        call = Call(
            "DELETE",
            f"/v1/queues/{in_path(subject)}",
            expect="deleted",
            query={"state": state},
            repeat=Repeat.IF_UNAPPLIED,
            held=SLOW_WORK,
        )
        return int((await self._transport.call(call))["deleted"])

    async def redrive(self, subject: str, ids: Sequence[str] | None = None, *, expired: bool = False) -> Redriven:
        """Makes dead messages ready again: those named, or else all. `expired` includes those past their expiry."""
        if isinstance(ids, str):
            raise Error("give a list of ids, not one string", code="invalid_request")
        call = Call(
            "POST",
            f"/v1/queues/{in_path(subject)}/redrive",
            b"" if ids is None else encode_object({"ids": list(ids)}),
            expect="redriven",
            query={"expired": expired},
            repeat=Repeat.IF_UNAPPLIED,
            held=SLOW_WORK,
        )
        return load(Redriven, await self._transport.call(call))

    async def history(self, id: str) -> Events:
        """Tells what happened to a message, oldest first, or raises `not_found` if nothing is kept."""
        call = Call("GET", f"/v1/messages/{id_in_path(id)}/history", expect="events")
        return load(Events, await self._transport.call(call))

    async def events(
        self,
        pattern: str | None = None,
        *,
        after: str | None = None,
        since: datetime | None = None,
        max: int = 100,
        wait: Duration = 0,
    ) -> Events:
        """Reads the project's feed in order. To follow it, call again with the answer's `next` as `after`, and a wait.

        `after` takes the place of `since`, which is local time unless it has a zone.
        """
        start = since.astimezone(timezone.utc).isoformat(timespec="milliseconds") if since and not after else None
        query: Fields = {"pattern": pattern, "after": after, "since": start, "max": max}
        call = Call("GET", "/v1/events", expect="events", query=query, wait=seconds(wait))
        return load(Events, await self._transport.call(call))

    async def subscriptions(self) -> list[Listener]:
        """Lists who listens in the project, on every node."""
        answer = await self._transport.call(Call("GET", "/v1/subscriptions", expect="subscriptions", bus=True))
        return [load(Listener, fields) for fields in answer["subscriptions"]]


def _message_path(subject: str, id: str) -> str:
    return f"/v1/queues/{in_path(subject)}/messages/{id_in_path(id)}"
