"""Joins concurrent calls of one kind into batches, with no timer.

At most one call is under way. Callers that arrive meanwhile share the next, in the order of their arrival, so a caller
who is alone waits for nothing. Each caller gets the result that a call of its own would have had.
"""

import asyncio
import contextvars
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import monotonic
from typing import Generic, TypeVar

from ._errors import Error
from ._json import Fields
from ._options import MAX_BATCH
from ._transport import Call, Transport

Item = TypeVar("Item")
Result = TypeVar("Result")

# Keeps a merged call, envelope and all, within nginx's default limit on a body.
_MAX_MERGED_BYTES = 1000 << 10


@dataclass(slots=True)
class _Caller(Generic[Item, Result]):
    item: Item
    encoded: bytes
    result: asyncio.Future[Result]
    arrived_at: float


class Merger(ABC, Generic[Item, Result]):
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._busy = False
        self._waiting: deque[_Caller[Item, Result]] = deque()
        self._batch: list[_Caller[Item, Result]] = []
        self._sending: asyncio.Task[None] | None = None
        self._outage = False  # whether the last call ended because the cluster was out of reach

    @abstractmethod
    def _encode(self, item: Item) -> bytes:
        """Writes an item as a batch holds it."""

    @abstractmethod
    async def _send_alone(self, item: Item, retry_for: float | None) -> Result: ...

    @abstractmethod
    async def _send_together(self, items: list[Item], encoded: bytes, retry_for: float | None) -> "Outcomes[Result]":
        """`encoded` is the items as a JSON list. An error that it raises goes to every caller."""

    def _on_idle(self) -> None:
        """Is called when no call is under way, and nobody waits."""

    def gather(self, on_leaving: Callable[[], object]) -> None:
        """Makes the first call, which must not have begun, wait for all who submit in this turn of the event loop."""
        self._busy = True
        loop = asyncio.get_running_loop()
        loop.call_soon(on_leaving)
        loop.call_soon(self._hand_over)

    async def submit(self, item: Item) -> Result:
        if not self._busy:
            self._busy = True
            try:
                return await self._send_alone(item, None)
            except Error as failure:
                self._outage = failure.transient
                raise
            finally:
                self._hand_over()
        result: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append(_Caller(item, self._encode(item), result, monotonic()))
        try:
            return await result
        except asyncio.CancelledError:
            if self._sending and self._batch and all(caller.result.done() for caller in self._batch):
                self._sending.cancel()  # nobody is left to wait for that call
            raise

    async def _call_shared(self, call: Call) -> Fields | None:
        """Gives None after a refusal, which changed nothing and may be the fault of just one item."""
        try:
            return await self._transport.call(call)
        except Error as failure:
            if failure.transient:
                raise
            if call.doubted:
                # An earlier attempt may have taken effect, so items that went alone could take effect twice.
                why = f"the call got no answer, and its repeat was refused: {failure}"
                raise Error(why, code="outcome_unknown") from failure
            return None

    def _hand_over(self) -> None:
        """Starts the next batch if anyone waits for it."""
        while self._waiting and self._waiting[0].result.done():
            self._waiting.popleft()
        if self._waiting:
            # The batch belongs to no one caller, so it inherits nobody's context variables.
            self._sending = contextvars.Context().run(asyncio.create_task, self._send_batches())
            return
        self._sending = None
        self._busy = False
        self._outage = False
        self._on_idle()

    async def _send_batches(self) -> None:
        try:
            self._take_batch()
            while self._batch:
                await self._send_batch(self._batch)
                self._batch = []
                # The callers that were just answered often call again at once. This lets them into the next batch.
                await asyncio.sleep(0)
                self._take_batch()
        finally:
            for caller in self._batch:
                caller.result.cancel()
            self._batch = []
            self._hand_over()

    def _take_batch(self) -> None:
        size = 0
        while self._waiting and len(self._batch) < MAX_BATCH:
            caller = self._waiting[0]
            if not caller.result.done():
                size += len(caller.encoded) + 1
                if self._batch and size > _MAX_MERGED_BYTES:
                    return
                self._batch.append(caller)
            self._waiting.popleft()

    async def _send_batch(self, callers: list[_Caller[Item, Result]]) -> None:
        outcomes: Outcomes[Result] = None
        if len(callers) > 1:
            items = [caller.item for caller in callers]
            encoded = b"[%s]" % b",".join([caller.encoded for caller in callers])
            try:
                outcomes = await self._send_together(items, encoded, self._time_to_retry(callers[-1]))
                self._outage = False
            except Exception as failure:
                for caller in callers:
                    self._fail(caller, failure)
                return
        for index, caller in enumerate(callers):
            outcome = GO_ALONE if outcomes is None else outcomes[index]
            if caller.result.done():
                continue
            if isinstance(outcome, GoAlone):
                await self._send_for(caller)
            elif isinstance(outcome, Error):
                caller.result.set_exception(outcome)
            else:
                caller.result.set_result(outcome)

    async def _send_for(self, caller: _Caller[Item, Result]) -> None:
        try:
            result = await self._send_alone(caller.item, self._time_to_retry(caller))
        except Exception as failure:
            self._fail(caller, failure)
            return
        self._outage = False
        if not caller.result.done():
            caller.result.set_result(result)

    def _fail(self, caller: _Caller[Item, Result], failure: Exception) -> None:
        self._outage = isinstance(failure, Error) and failure.transient
        if not caller.result.done():
            caller.result.set_exception(failure._copy() if isinstance(failure, Error) else failure)

    def _time_to_retry(self, caller: _Caller[Item, Result]) -> float | None:
        """The time that a caller has spent behind a failing call counts against its own retry_for."""
        if not self._outage:
            return None
        return max(0, self._transport.retry_for - (monotonic() - caller.arrived_at))


class GoAlone:
    """The outcome of an item that the shared call did nothing for, and that must get a call of its own."""


GO_ALONE = GoAlone()

Outcomes = Sequence[Result | Error | GoAlone] | None
"""One outcome for each item, or None if every item must go alone."""


def one_each(answer: Fields, name: str, count: int) -> list[Result]:
    """Gives the answer's list of that name, which must have a member for each item."""
    results = answer[name]
    if not isinstance(results, list) or len(results) != count:
        raise Error(f"the answer does not have {name} for all {count} messages", code="outcome_unknown")
    return results
