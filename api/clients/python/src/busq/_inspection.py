"""Looking into queues, and repairing them. These calls need a service's token, or an admin's."""

from collections.abc import Iterable, Sequence
from typing import Literal

from ._answer import NO_CONTENT
from ._errors import Error
from ._json import Fields, encode_object
from ._messages import ImportDraft, StoredMessage
from ._options import Duration, State, Time, check_entity, key_header, seconds, time_text
from ._push import push_batch
from ._records import ConsumerPage, Events, Listener, MessagePage, Queue, QueuePage, Redriven, load
from ._subject import id_in_path, in_path
from ._transport import SLOW_WORK, Call, Repeat, Transport


class Inspection:
    _transport: Transport

    async def queues(
        self, pattern: str | None = None, *, state: State | None = None, after: str | None = None, max: int = 100
    ) -> QueuePage:
        """Lists the queues that hold something, or a message in `state`. Counts may lag by a second."""
        query: Fields = {"pattern": pattern, "state": state, "after": after, "max": max}
        return load(QueuePage, await self._transport.call(Call("GET", "/v1/queues", expect="queues", query=query)))

    async def queue(self, subject: str) -> Queue:
        """Gives one queue's exact counts, and the policy that governs it."""
        return load(Queue, await self._transport.call(Call("GET", f"/v1/queues/{in_path(subject)}", expect="ready")))

    async def peek(
        self,
        subject: str,
        *,
        state: State | Literal["all"] | None = None,
        entity: str | None = None,
        after: str | None = None,
        max: int = 100,
    ) -> MessagePage:
        """Lists a queue's messages, or one entity's, and changes nothing."""
        query: Fields = {"state": state, "entity": check_entity(entity), "after": after, "max": max}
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

    async def purge(self, subject: str, state: State | Literal["all"], *, entity: str | None = None) -> int:
        """Deletes a queue's messages, or one entity's, in one state, or in all, and returns how many."""
        call = Call(
            "DELETE",
            f"/v1/queues/{in_path(subject)}",
            expect="deleted",
            query={"state": state, "entity": check_entity(entity)},
            repeat=Repeat.IF_UNAPPLIED,
            held=SLOW_WORK,
        )
        return int((await self._transport.call(call))["deleted"])

    async def redrive(
        self, subject: str, ids: Sequence[str] | None = None, *, entity: str | None = None, expired: bool = False
    ) -> Redriven:
        """Makes dead messages ready again: those named, or else all. `expired` includes those past their expiry."""
        if isinstance(ids, str):
            raise Error("give a list of ids, not one string", code="invalid_request")
        call = Call(
            "POST",
            f"/v1/queues/{in_path(subject)}/redrive",
            b"" if ids is None else encode_object({"ids": list(ids)}),
            expect="redriven",
            query={"expired": expired, "entity": check_entity(entity)},
            repeat=Repeat.IF_UNAPPLIED,
            held=SLOW_WORK,
        )
        return load(Redriven, await self._transport.call(call))

    async def move(
        self,
        subject: str,
        to: str,
        state: Literal["ready", "delayed", "dead", "all"],
        *,
        entity: str | None = None,
        since: Time | None = None,
        until: Time | None = None,
        keep: bool = False,
        key: str | None = None,
    ) -> int:
        """Moves messages to another queue, or with `keep` copies them, and returns how many.

        `since` and `until` bound when they were pushed. At a limit it raises, and the error has `moved`. A repeat
        under the same `key`, within 10 minutes, resumes the move.
        """
        period = {"since": time_text("since", since), "until": time_text("until", until)}
        query: Fields = {"to": to, "state": state, "entity": check_entity(entity), "keep": keep, **period}
        path = f"/v1/queues/{in_path(subject)}/move"
        call = Call("POST", path, expect="moved", query=query, headers=key_header(key), held=SLOW_WORK)
        return int((await self._transport.call(call))["moved"])

    async def import_batch(self, drafts: Iterable[ImportDraft], *, key: str | None = None) -> list[str]:
        """Stores messages as a move does, past bindings, `if_waiting`, `retain` and `copy_only`."""
        return (await push_batch(self._transport, drafts, (), key, importing=True)).ids

    async def consumers(self, pattern: str | None = None, *, after: str | None = None, max: int = 100) -> ConsumerPage:
        """Lists the tokens and patterns that took or locked in the last hour: those that overlap `pattern`, or all."""
        call = Call("GET", "/v1/consumers", expect="consumers", query={"pattern": pattern, "after": after, "max": max})
        return load(ConsumerPage, await self._transport.call(call))

    async def history(self, id: str) -> Events:
        """Tells what happened to a message, oldest first, or raises `not_found` if nothing is kept."""
        call = Call("GET", f"/v1/messages/{id_in_path(id)}/history", expect="events")
        return load(Events, await self._transport.call(call))

    async def events(
        self,
        pattern: str | None = None,
        *,
        after: str | None = None,
        since: Time | None = None,
        max: int = 100,
        wait: Duration = 0,
    ) -> Events:
        """Reads the project's feed in order. To follow it, call again with the answer's `next` as `after`, and a wait.

        `after` takes the place of `since`.
        """
        start = None if after else time_text("since", since)
        query: Fields = {"pattern": pattern, "after": after, "since": start, "max": max}
        call = Call("GET", "/v1/events", expect="events", query=query, wait=seconds(wait))
        return load(Events, await self._transport.call(call))

    async def subscriptions(self) -> list[Listener]:
        """Lists who listens in the project, on every node."""
        answer = await self._transport.call(Call("GET", "/v1/subscriptions", expect="subscriptions", bus=True))
        return [load(Listener, fields) for fields in answer["subscriptions"]]


def _message_path(subject: str, id: str) -> str:
    return f"/v1/queues/{in_path(subject)}/messages/{id_in_path(id)}"
