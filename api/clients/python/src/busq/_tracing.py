"""Spans around sending and handling, for programs that use OpenTelemetry.

A program that has not imported OpenTelemetry has no trace to carry, so it pays nothing, and need not have it installed.
"""

import sys
from types import TracebackType
from typing import Literal

from ._options import Meta

Operation = Literal["send", "request", "process"]


class Span:
    """The span of a program without OpenTelemetry, which does nothing."""

    def carry(self, meta: dict[str, str]) -> dict[str, str]:
        """Gives a message's meta with this span's trace added."""
        return meta

    def set_message_id(self, id: str | None) -> None:
        """Notes which message the span is about."""

    def set_batch_size(self, size: int) -> None:
        """Notes how many messages the span is about."""

    def __enter__(self) -> "Span":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, failure: BaseException | None, trace: TracebackType | None
    ) -> None:
        return None


NO_SPAN = Span()


def span(operation: Operation, subject: str | None, received: Meta | None = None) -> Span:
    """`subject` is None for a batch to several. `received` is the meta of a message that is being processed."""
    if "opentelemetry.trace" not in sys.modules:
        return NO_SPAN
    from ._opentelemetry import RecordedSpan

    return RecordedSpan(operation, subject, received)
