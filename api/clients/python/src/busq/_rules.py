"""What a project sets for its queues: policies, schedules and bindings."""

from collections.abc import Sequence

from ._answer import NO_CONTENT
from ._json import Fields, encode_object
from ._messages import Draft
from ._options import Duration, WhenFull, duration_text, listed
from ._push import encode_scheduled
from ._records import Binding, BindingPage, Policy, Schedule, SchedulePage, load
from ._subject import in_path
from ._transport import Call, Transport


class Rules:
    _transport: Transport

    async def policies(self) -> list[Policy]:
        """Lists the project's policies."""
        answer = await self._transport.call(Call("GET", "/v1/policies", expect="policies"))
        return [load(Policy, fields) for fields in answer["policies"]]

    async def set_policy(
        self,
        pattern: str,
        *,
        default_expiry: Duration | None = None,
        max_attempts: int | None = None,
        retry_delay: Duration | None = None,
        max_retry_delay: Duration | None = None,
        max_run: Duration | None = None,
        max_messages: int | None = None,
        ordered: bool | None = None,
        max_locked: int | None = None,
        rate: str | None = None,
        paused: bool | None = None,
        max_payload: int | None = None,
        copy_only: bool | None = None,
        retain: bool | None = None,
    ) -> Policy:
        """Replaces the whole policy of a pattern, so a field that is left out is no longer set. A rate is
        written like "10/1s"."""
        policy = {
            "default_expiry": duration_text(default_expiry),
            "max_attempts": max_attempts,
            "retry_delay": duration_text(retry_delay),
            "max_retry_delay": duration_text(max_retry_delay),
            "max_run": duration_text(max_run),
            "max_messages": max_messages,
            "ordered": ordered,
            "max_locked": max_locked,
            "rate": rate,
            "paused": paused,
            "max_payload": max_payload,
            "copy_only": copy_only,
            "retain": retain,
        }
        call = Call("PUT", f"/v1/policies/{in_path(pattern)}", encode_object(policy), expect="pattern")
        return load(Policy, await self._transport.call(call))

    async def delete_policy(self, pattern: str) -> None:
        await self._transport.remove(Call("DELETE", f"/v1/policies/{in_path(pattern)}", expect=NO_CONTENT))

    async def schedules(
        self, *, search: str | None = None, subject: str | None = None, after: str | None = None, max: int = 100
    ) -> SchedulePage:
        """Lists the schedules that the caller could have made, by name. `search` is a part of the name, and `subject`
        is where they push."""
        query: Fields = {"search": search, "subject": subject, "after": after, "max": max}
        call = Call("GET", "/v1/schedules", expect="schedules", query=query)
        return load(SchedulePage, await self._transport.call(call))

    async def schedule(self, name: str) -> Schedule:
        """Gives one schedule, or raises `not_found`."""
        return load(Schedule, await self._transport.call(Call("GET", f"/v1/schedules/{in_path(name)}", expect="name")))

    async def set_schedule(
        self,
        name: str,
        message: Draft,
        *,
        cron: str | None = None,
        every: Duration | None = None,
        timezone: str | None = None,
        paused: bool = False,
    ) -> Schedule:
        """Has the cluster push a message at each due time: by `cron`, in an IANA `timezone` or UTC, or else `every`
        so often. The name is spelled like a subject. A `paused` schedule pushes nothing until it is set again
        without that, and does not make up for what it missed."""
        timing = {"cron": cron, "every": duration_text(every), "timezone": timezone, "paused": paused or None}
        body = encode_object(timing, message=encode_scheduled(message))
        call = Call("PUT", f"/v1/schedules/{in_path(name)}", body, expect="name")
        return load(Schedule, await self._transport.call(call))

    async def delete_schedule(self, name: str) -> None:
        await self._transport.call(Call("DELETE", f"/v1/schedules/{in_path(name)}", expect=NO_CONTENT))

    async def bindings(self, *, after: str | None = None, max: int = 100) -> BindingPage:
        """Lists the bindings that the caller could have made, by subject."""
        call = Call("GET", "/v1/bindings", expect="bindings", query={"after": after, "max": max})
        return load(BindingPage, await self._transport.call(call))

    async def set_binding(
        self, subject: str, patterns: str | Sequence[str], *, when_full: WhenFull | None = None
    ) -> Binding:
        """From now on, the queue `subject` gets a copy of each message that is pushed under `patterns`.

        If it cannot take one, the whole push is refused; with `when_full="skip"` it goes without.
        """
        binding: Fields = {"from": listed(patterns), "when_full": when_full}
        call = Call("PUT", f"/v1/bindings/{in_path(subject)}", encode_object(binding), expect="subject")
        return load(Binding, await self._transport.call(call))

    async def delete_binding(self, subject: str) -> None:
        await self._transport.call(Call("DELETE", f"/v1/bindings/{in_path(subject)}", expect=NO_CONTENT))
