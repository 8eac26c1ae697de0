"""Deleting, extending and releasing locks. Concurrent calls for single locks, with the same options, share one call."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from http import HTTPStatus
from typing import Literal

from ._errors import Error, clip
from ._hold import settling
from ._json import encode_object
from ._keywords import ReleaseOptions, check_keywords
from ._locks import Held, Locks, check_locks, holds_of, receipts_of
from ._merging import GO_ALONE, GoAlone, Merger, Outcomes
from ._messages import parse_time
from ._options import Duration, duration_text, time_text
from ._replies import Replier
from ._transport import Call, Transport


@dataclass(frozen=True, slots=True)
class _Action:
    """What is to be done with some locks."""

    verb: Literal["delete", "extend", "release"]
    lease: str | None = None
    detach: bool = False
    delay: str | None = None
    at: str | None = None
    reason: str | None = None
    dead: bool = False
    count: bool = True
    progress: bytes | None = None


def release_action(options: ReleaseOptions) -> _Action:
    check_keywords(options, ReleaseOptions)
    reason = options.get("reason")
    return _Action(
        "release",
        delay=duration_text(options.get("delay")),
        at=time_text("at", options.get("at")),
        reason=None if reason is None else clip(str(reason)),
        dead=bool(options.get("dead")),
        count=bool(options.get("count", True)),
    )


@dataclass(slots=True)
class _Settled:
    """What became of a call."""

    failed: set[str]
    """The receipts that no longer held."""
    locked_until: str | None
    doubted: bool
    """Whether an earlier attempt had an unknown outcome."""


class Settler(Replier):
    """Makes the calls of locked messages, and notes in each message what became of its lock."""

    def __init__(self, transport: Transport) -> None:
        super().__init__(transport)
        self._mergers: dict[_Action, _Settles] = {}  # those that have a call under way
        self.running: dict[str, Held] = {}
        """The messages whose handlers are running in the client's workers, by receipt."""

    def resolve(self, locks: Locks) -> Locks:
        """Checks a caller's locks. A running job's receipt becomes its message, so that its worker is told."""
        return [self.running.get(lock, lock) if isinstance(lock, str) else lock for lock in check_locks(locks)]

    async def delete(self, locks: Locks) -> None:
        with settling(holds_of(locks).values()):
            _raise_if_lost(locks, await self._settle(_Action("delete"), locks))

    async def extend(
        self, locks: Locks, lease: Duration | None, progress: bytes | None = None, detach: bool = False
    ) -> datetime:
        action = _Action("extend", lease=duration_text(lease), progress=progress, detach=bool(detach))
        settled = await self._settle(action, locks)
        _raise_if_lost(locks, settled)
        return parse_time(settled.locked_until or "")

    async def release(self, locks: Locks, options: ReleaseOptions) -> None:
        action = release_action(options)
        holds = holds_of(locks).values()
        with settling(holds):
            flushes = [hold.reporter.flush() for hold in holds if hold.reporter is not None]
            if flushes:
                await asyncio.gather(*flushes)
            settled = await self._settle(action, locks)
        if not settled.doubted:
            _raise_if_lost(locks, settled)
            return
        # Most likely the attempt that got no answer released those that failed. Either way they are no longer held.
        for hold in holds:
            hold.settled = True
        if action.dead and not settled.failed.isdisjoint(receipts_of(locks)):
            raise Error("the messages are no longer locked, but may not be dead", code="outcome_unknown")

    async def _settle(self, action: _Action, locks: Locks) -> _Settled:
        receipts = receipts_of(locks)
        if len(receipts) == 1:
            if action not in self._mergers:
                self._mergers[action] = _Settles(self._transport, action, lambda: self._mergers.pop(action))
            settled = await self._mergers[action].submit(receipts[0])
        else:
            settled = await _call(self._transport, action, receipts, None)
        for receipt, hold in holds_of(locks).items():
            if receipt in settled.failed:
                hold.lost = True
            elif action.verb == "extend":
                hold.until = parse_time(settled.locked_until or "")
                hold.lease = action.lease
            else:
                hold.settled = True
        return settled


class _Settles(Merger[str, _Settled]):
    def __init__(self, transport: Transport, action: _Action, forget: Callable[[], object]) -> None:
        super().__init__(transport)
        self._action = action
        self._forget = forget

    def _on_idle(self) -> None:
        self._forget()

    def _encode(self, item: str) -> bytes:
        return json.dumps(item).encode()

    async def _send_alone(self, item: str, retry_for: float | None) -> _Settled:
        return await _call(self._transport, self._action, [item], retry_for)

    async def _send_together(self, items: list[str], encoded: bytes, retry_for: float | None) -> Outcomes[_Settled]:
        try:
            settled = await _call(self._transport, self._action, list(dict.fromkeys(items)), retry_for)
        except Error as failure:
            if failure.transient:
                raise
            return None
        # A second call for the same lock must see what the first did.
        outcomes: list[_Settled | GoAlone] = []
        seen = set()
        for receipt in items:
            outcomes.append(GO_ALONE if receipt in seen else settled)
            seen.add(receipt)
        return outcomes


async def _call(transport: Transport, action: _Action, receipts: list[str], retry_for: float | None) -> _Settled:
    progress = {} if action.progress is None else {"progress": action.progress}
    call = Call(
        "POST",
        f"/v1/locks/{action.verb}",
        encode_object({"receipts": receipts, "reason": action.reason, "dead": action.dead or None}, **progress),
        expect="failed",
        query={
            "lease": action.lease,
            "detach": action.detach or None,
            "delay": action.delay,
            "at": action.at,
            "count": None if action.count else False,
        },
        retry_for=retry_for,
    )
    try:
        answer = await transport.call(call)
    except Error as failure:
        if failure.code != "lock_lost":
            raise
        return _Settled(failed=set(receipts), locked_until=None, doubted=call.doubted)
    return _Settled(failed=set(answer["failed"]), locked_until=answer.get("locked_until"), doubted=call.doubted)


def _raise_if_lost(locks: Locks, settled: _Settled) -> None:
    if not settled.failed:
        return
    receipts = receipts_of(locks)
    failed = [receipt for receipt in receipts if receipt in settled.failed]
    if failed:
        raise Error(
            f"{len(failed)} of {len(receipts)} receipts no longer hold their messages; "
            "use a longer lease, or extend it in time",
            code="lock_lost",
            status=HTTPStatus.CONFLICT.value if len(failed) == len(receipts) else 0,
            failed=failed,
        )
