"""What is known of one lock, and how the handler that has it is told to stop."""

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from ._errors import Error
from ._options import Duration
from ._progress import Reporter

StopCause = Literal["cancelled", "lock_lost", "max_run", "closed"]

_STOP_TEXTS: dict[StopCause, str] = {
    "cancelled": "the job was cancelled",
    "lock_lost": "the lock no longer holds its message",
    "max_run": "the job has run past its max_run",
    "closed": "the worker is shutting down",
}


@dataclass(slots=True)
class Hold:
    """A message's blocking and asyncio forms share it."""

    until: datetime
    lease: Duration | None
    """The latest lease that the lock was given."""
    settled: bool = False
    settling: int = 0
    """How many calls are under way that would finish the message."""
    lost: bool = False
    renew_by: float = math.inf
    """Kept by a worker, on the monotonic clock, since `until` is by the server's."""
    told: Error | None = None
    """What the handler was told first."""
    listeners: list[Callable[[], object]] = field(default_factory=list)
    """Each is called when the handler is told. Other threads add to the list, and then look at `told`."""
    report: Callable[[bytes], None] | None = None
    """Set by a worker, which stores progress in the background."""
    reporter: Reporter | None = None
    """Made by the first report."""

    @property
    def is_open(self) -> bool:
        """Whether its holder has neither finished the message nor begun to."""
        return not (self.settled or self.settling)

    def tell(self, cause: StopCause) -> None:
        """Tells the handler to stop, unless it has been told already."""
        if self.told is None:
            self.told = Error(_STOP_TEXTS[cause], code=cause)
            for listener in list(self.listeners):
                listener()


@contextlib.contextmanager
def settling(holds: Iterable[Hold]) -> Iterator[None]:
    """Surrounds a call that finishes messages. A watch may report them lost before that call is answered, and their
    handlers must not be stopped for it."""
    listed = list(holds)
    for hold in listed:
        hold.settling += 1
    try:
        yield
    finally:
        for hold in listed:
            hold.settling -= 1
