"""Where neither a policy nor its push sets a retry delay, a message that keeps failing would come back at once for
ever, ahead of all behind it. So its worker puts it off."""

import asyncio
import contextlib
import math
from time import monotonic

from ._errors import Error
from ._jobs import RUN_LIMIT_MARGIN
from ._locks import AsyncLockedMessage, log_unsettled
from ._subject import matches
from ._transport import Call, Transport

_FIRST_PUT_OFF_ATTEMPT = 3
_ENOUGH_DOUBLINGS = 6

# In seconds.
_FIRST_PUT_OFF = 1
_MAX_PUT_OFF = 60
_POLICIES_LIFE = 5  # how long a worker goes by the policies that it has read
_SPARE_LEASE = 60  # how long a lock that is kept for a delay outlasts it, should its release be held up


class Retries:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._reading = asyncio.Lock()
        self._governed: list[str] | None = None  # the patterns whose policies set a retry delay, if they can be read
        self._stale_at = -math.inf
        self._kept: set[asyncio.Task[None]] = set()
        self._closing = asyncio.Event()

    async def release(self, message: AsyncLockedMessage, reason: str) -> None:
        """Gives back a message that failed."""
        delay = None
        if message.attempts >= _FIRST_PUT_OFF_ATTEMPT and message.retry_delay is None:
            doublings = min(message.attempts - _FIRST_PUT_OFF_ATTEMPT, _ENOUGH_DOUBLINGS)
            delay = min(_FIRST_PUT_OFF << doublings, _MAX_PUT_OFF)
            governed = await self._read()
            if governed is None:
                await self._keep(message, reason, delay)
                return
            if any(matches(pattern, message.subject) for pattern in governed):
                delay = None
        await message.release(reason=reason, delay=delay)

    async def close(self) -> None:
        """A worker that stops keeps nothing."""
        self._closing.set()
        await asyncio.gather(*self._kept)

    async def _read(self) -> list[str] | None:
        async with self._reading:
            if monotonic() >= self._stale_at:
                self._governed = None
                self._stale_at = monotonic() + _POLICIES_LIFE
                try:
                    answer = await self._transport.call(Call("GET", "/v1/policies", expect="policies"))
                    self._governed = [policy["pattern"] for policy in answer["policies"] if "retry_delay" in policy]
                except Error as failure:
                    if failure.code == "forbidden":
                        self._stale_at = math.inf
            return self._governed

    async def _keep(self, message: AsyncLockedMessage, reason: str, delay: float) -> None:
        """For a worker that cannot read the policies, as a device's cannot. A release with a delay could cut a policy's
        short, so it keeps the lock for that long, and then leaves the rest to the policy."""
        if message.run_until is not None:
            # A lock that was kept until then would end with max_run as its reason, and not the handler's.
            delay = max(0, min(delay, self._transport.time_until(message.run_until) - RUN_LIMIT_MARGIN))
        if message._hold.reporter is not None:
            await message._hold.reporter.flush()  # storing progress later would shorten the lease
        await message.extend(delay + _SPARE_LEASE)
        task = asyncio.create_task(self._release_after(message, reason, delay))
        self._kept.add(task)
        task.add_done_callback(self._kept.discard)

    async def _release_after(self, message: AsyncLockedMessage, reason: str, delay: float) -> None:
        with contextlib.suppress(asyncio.TimeoutError):
            await asyncio.wait_for(self._closing.wait(), delay)
        try:
            await message.release(reason=reason)
        except Error as failure:
            log_unsettled(message, failure)
