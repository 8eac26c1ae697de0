"""Looking into queues, and repairing them. These calls need a service's token, or an admin's."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

from ._answer import NO_CONTENT
from ._errors import Error
from ._json import Fields, encode_object
from ._keywords import Filter, MoveOptions, PeriodFilter, check_keywords
from ._messages import ImportDraft, StoredMessage
from ._options import Duration, State, Time, check_entity, new_key, seconds, time_text
from ._push import import_batch
from ._records import (
    ConsumerPage,
    Count,
    DeadReason,
    DeadReasons,
    Events,
    Listener,
    MessagePage,
    Moved,
    Queue,
    QueueMinute,
    QueuePage,
    Redriven,
    StatsList,
    load,
)
from ._subject import id_in_path, in_path
from ._transport import SLOW_WORK, Call, Repeat, Transport

if TYPE_CHECKING:
    from typing_extensions import Unpack

_Movable = Literal["ready", "delayed", "dead", "all"]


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

    async def queue_stats(self, subject: str) -> list[QueueMinute]:
        """Gives a queue's figures for each minute of the last hour, oldest first."""
        answer = await self._transport.call(Call("GET", f"/v1/queues/{in_path(subject)}/stats", expect="minutes"))
        return [load(QueueMinute, fields) for fields in answer["minutes"]]

    async def list_stats(
        self,
        pattern: str | None = None,
        *,
        minutes: int = 60,
        sort: Literal["pushed", "done", "failed", "dead", "expired", "wait", "run"] = "pushed",
        max: int = 100,
    ) -> StatsList:
        """Ranks the queues that were active in the last `minutes`, with the highest values of `sort` first."""
        query: Fields = {"pattern": pattern, "minutes": minutes, "sort": sort, "max": max}
        return load(StatsList, await self._transport.call(Call("GET", "/v1/stats", expect="queues", query=query)))

    async def peek(
        self,
        subject: str,
        *,
        state: State | Literal["all"] | None = None,
        entity: str | None = None,
        reason: str | None = None,
        after: str | None = None,
        max: int = 100,
    ) -> MessagePage:
        """Lists a queue's messages, or one entity's, and changes nothing. With the state "dead", `reason` chooses
        those that have that reason; a page may then be short although another follows."""
        query: Fields = {"state": state, "entity": check_entity(entity), "reason": reason, "after": after, "max": max}
        call = Call("GET", f"/v1/queues/{in_path(subject)}/messages", expect="messages", query=query)
        return load(MessagePage, await self._transport.call(call))

    async def message(self, subject: str, id: str) -> StoredMessage:
        """Peeks at one message, or raises `not_found`."""
        return StoredMessage(await self._transport.call(Call("GET", _message_path(subject, id), expect="id")))

    async def find_message(self, id: str) -> StoredMessage:
        """As `message`, for a caller who has only the id."""
        return StoredMessage(await self._transport.call(Call("GET", f"/v1/messages/{id_in_path(id)}", expect="id")))

    async def copies(self, id: str) -> dict[str, str]:
        """Finds the other stored messages that one push made of the same message, and returns their ids by queue."""
        call = Call("GET", f"/v1/messages/{id_in_path(id)}/copies", expect="copies")
        return dict((await self._transport.call(call))["copies"])

    async def count(
        self, subject: str, *, state: State | Literal["all"] | None = None, **options: "Unpack[PeriodFilter]"
    ) -> Count:
        """Counts some of a queue's messages. Give its `as_of` to a purge, a redrive or a move, to leave out the
        messages that have been stored, or have changed their state, since."""
        query: Fields = {"state": state, **_filter(options, PeriodFilter)}
        parts = await self._parts(f"/v1/queues/{in_path(subject)}/count", query)
        totals = {name: sum(part[name] for part in parts) for name in ("ready", "locked", "delayed", "dead")}
        return Count(**totals, as_of=parts[0]["as_of"])

    async def dead_reasons(self, pattern: str | None = None) -> DeadReasons:
        """Counts the dead messages under a pattern, or all, by queue and reason."""
        parts = await self._parts("/v1/dead-reasons", {"pattern": pattern})
        rows: dict[tuple[str, str], DeadReason] = {}
        for part in parts:
            for row in load(DeadReasons, part).reasons:
                earlier = rows.get((row.subject, row.reason))
                rows[row.subject, row.reason] = (
                    replace(earlier, count=earlier.count + row.count, expired=earlier.expired + row.expired)
                    if earlier
                    else row
                )
        return DeadReasons(list(rows.values()), parts[0]["as_of"])

    async def _parts(self, path: str, query: Fields) -> list[Fields]:
        """Reads every part of a count. A node counts only a bounded part in one call."""
        parts: list[Fields] = []
        while True:
            part = await self._transport.call(Call("GET", path, expect="as_of", query=query))
            parts.append(part)
            if not part["next"]:
                return parts
            query = query | {"as_of": part["as_of"], "after": part["next"]}

    async def delete_by_id(self, subject: str, id: str, *, force: bool = False, as_of: str | None = None) -> None:
        """Removes a message without a receipt. A locked one is refused as `locked`, unless it is forced. With a
        count's `as_of`, one that has changed its state since is refused as `changed`."""
        await self._transport.remove(
            Call("DELETE", _message_path(subject, id), expect=NO_CONTENT, query={"force": force, "as_of": as_of})
        )

    async def purge(self, subject: str, state: State | Literal["all"], **options: "Unpack[Filter]") -> int:
        """Deletes a queue's messages, or one entity's, in one state, or in all, and returns how many.

        `reason` and `as_of` narrow the choice as in `count`. The same goes for `redrive` and `move`.
        """
        call = Call(
            "DELETE",
            f"/v1/queues/{in_path(subject)}",
            expect="deleted",
            query={"state": state, **_filter(options, Filter)},
            repeat=Repeat.IF_UNAPPLIED,
            held=SLOW_WORK,
        )
        return int((await self._transport.call(call))["deleted"])

    async def redrive(
        self, subject: str, ids: Sequence[str] | None = None, *, expired: bool = False, **options: "Unpack[Filter]"
    ) -> Redriven:
        """Makes dead messages ready again: those named, or else all. `expired` includes those past their expiry."""
        if isinstance(ids, str):
            raise Error("give a list of ids, not one string", code="invalid_request")
        call = Call(
            "POST",
            f"/v1/queues/{in_path(subject)}/redrive",
            b"" if ids is None else encode_object({"ids": list(ids)}),
            expect="redriven",
            query={"expired": expired, **_filter(options, Filter)},
            repeat=Repeat.IF_UNAPPLIED,
            held=SLOW_WORK,
        )
        return load(Redriven, await self._transport.call(call))

    async def move(self, subject: str, to: str, state: _Movable, **options: "Unpack[MoveOptions]") -> int:
        """Moves messages to another queue, or with `keep` copies them, and returns how many.

        `since` and `until` bound when they were pushed. At a limit it raises, and the error has `moved`. A repeat
        under the same `key`, within 10 minutes, resumes the move.
        """
        return (await self.move_report(subject, to, state, **options)).moved

    async def move_report(self, subject: str, to: str, state: _Movable, **options: "Unpack[MoveOptions]") -> Moved:
        """As `move`, with the number of chosen messages that could not be moved."""
        query: Fields = {"to": to, "state": state, "keep": options.get("keep", False), **_filter(options, MoveOptions)}
        path = f"/v1/queues/{in_path(subject)}/move"
        call = Call("POST", path, expect="moved", query=query, key=options.get("key") or new_key(), held=SLOW_WORK)
        return load(Moved, await self._transport.call(call))

    async def import_batch(self, drafts: Iterable[ImportDraft], *, key: str | None = None) -> list[str]:
        """Stores messages as a move does, past bindings, `if_waiting`, `retain` and `copy_only`."""
        return await import_batch(self._transport, drafts, key)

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


def _filter(options: Mapping[str, Any], known: type) -> Fields:
    """Checks a call's options, and gives those that choose messages as a query."""
    check_keywords(options, known)
    return {
        "entity": check_entity(options.get("entity")),
        "reason": options.get("reason"),
        "as_of": options.get("as_of"),
        "since": time_text("since", options.get("since")),
        "until": time_text("until", options.get("until")),
    }
