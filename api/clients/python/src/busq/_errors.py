"""The one exception that calls raise, and the one that a worker's handler may."""

from collections.abc import Sequence
from typing import Any

# As much of a reason as the server keeps.
_MAX_REASON_BYTES = 1024


class Error(Exception):
    """A refusal by the cluster, or a failure to reach it. A responder may raise one to choose what its asker sees."""

    def __init__(
        self,
        message: str,
        *,
        code: str = "rejected",
        details: Any = None,
        status: int = 0,
        failed: Sequence[str] = (),
        moved: int | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        """The cause and the fix."""
        self.code = code
        """One of the API's stable codes; `closed`, `max_run` or `handlers_stuck`; or empty if not from busq."""
        self.details = details
        """What a responder attached to its rejection."""
        self.status = status
        """The HTTP status, or 0 if there was no answer."""
        self.failed = list(failed)
        """For `lock_lost`, the receipts that no longer held. The call's other receipts took effect."""
        self.moved = moved
        """How many messages a move had moved when it stopped."""

    def __repr__(self) -> str:
        return f"busq.Error({self.message!r}, code={self.code!r})"

    def _copy(self) -> "Error":
        """Gives an equal error with a traceback of its own, for one of several callers that it befalls."""
        copied = Error(self.message, code=self.code, details=self.details, status=self.status, failed=self.failed)
        copied.moved = self.moved
        copied.__cause__ = self.__cause__
        return copied

    @property
    def transient(self) -> bool:
        """Whether the same call could succeed later with nothing changed."""
        refused_by_proxy = self.code == "" and self.status != 0
        return refused_by_proxy or self.code in ("unavailable", "outcome_unknown", "overloaded")


SystemCallError = Error


class Dead(Exception):
    """Raised by a worker's handler for a failure that no retry will fix: the message is set aside at once."""


def clip(text: str, limit: int = _MAX_REASON_BYTES) -> str:
    """Cuts text to valid UTF-8 of at most limit bytes."""
    return text.encode(errors="replace")[:limit].decode(errors="ignore")


def closed_error() -> Error:
    return Error("the client is closed", code="closed")


def describe(failure: BaseException) -> str:
    """Gives an exception's type and text, as in "ValueError: no such image"."""
    kind = "busq.Error" if type(failure) is Error else type(failure).__name__
    text = _text_of(failure)
    return clip(f"{kind}: {text}" if text else kind)


def message_of(failure: BaseException) -> str:
    """Gives an exception's own text. Where that is empty or only a value, as in KeyError: 'sku', it adds the type."""
    text = _text_of(failure)
    only_a_value = isinstance(failure, KeyError) or (len(failure.args) == 1 and not isinstance(failure.args[0], str))
    return describe(failure) if only_a_value or not text else clip(text)


def _text_of(failure: BaseException) -> str:
    try:
        return str(failure)
    except Exception:
        return ""
