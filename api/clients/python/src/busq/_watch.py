"""Learns from busq which of a worker's jobs have been cancelled or lost.

One call covers up to 1,000 jobs, and is replaced when it has been answered or there is another job to cover.
"""

import asyncio
import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic

from ._background import log
from ._errors import Error
from ._hold import StopCause
from ._json import encode_object
from ._options import LONG_POLL_SECONDS, MAX_BATCH
from ._transport import MAX_BACKOFF, Call, Transport

# A round that has been replaced is cut only at this age, in seconds. Otherwise none would be answered on a slow link.
_MIN_ROUND_LIFE = 2.0


@dataclass
class _Round:
    """The calls that together cover the jobs of one moment."""

    receipts: set[str]
    started_at: float
    calls: list[asyncio.Task[None]]

    def cut(self) -> None:
        for call in self.calls:
            call.cancel()


class Watch:
    def __init__(self, transport: Transport, on_news: Callable[[str, StopCause], None]) -> None:
        self._transport = transport
        self._on_news = on_news
        self._current: _Round | None = None
        self._replaced: deque[_Round] = deque()
        self._failed_at = -math.inf
        self._failing = False

    def cover(self, receipts: list[str]) -> None:
        """Is called at intervals, with the receipts of all the jobs that need watching."""
        now = monotonic()
        while self._replaced and now - self._replaced[0].started_at >= _MIN_ROUND_LIFE:
            self._replaced.popleft().cut()
        if now - self._failed_at < MAX_BACKOFF or self._is_covering(receipts):
            return
        if self._current is not None:
            self._replaced.append(self._current)
            self._current = None
        if receipts:
            batches = [receipts[at : at + MAX_BATCH] for at in range(0, len(receipts), MAX_BATCH)]
            self._current = _Round(set(receipts), now, [asyncio.create_task(self._ask(batch)) for batch in batches])

    def close(self) -> None:
        """Cuts every call. A later `cover` starts again."""
        while self._replaced:
            self._replaced.pop().cut()
        if self._current is not None:
            self._current.cut()
            self._current = None

    def _is_covering(self, receipts: list[str]) -> bool:
        if self._current is None or any(call.done() for call in self._current.calls):
            return False
        return self._current.receipts.issuperset(receipts)

    async def _ask(self, receipts: list[str]) -> None:
        body = encode_object({"receipts": receipts})
        try:
            answer = await self._transport.call(
                Call("POST", "/v1/locks/watch", body, expect="lost", wait=LONG_POLL_SECONDS)
            )
        except Error as failure:
            # Until a cluster's upgrade is complete it has no watch, and no job can be cancelled.
            if not self._failing and failure.code != "upgrade_needed":
                log.warning("a worker cannot learn whether its jobs have been cancelled: %s", failure)
            self._failing = True
            self._failed_at = monotonic()
            return
        self._failing = False
        for receipt in answer["cancelled"]:
            self._on_news(receipt, "cancelled")
        for receipt in answer["lost"]:
            self._on_news(receipt, "lock_lost")
