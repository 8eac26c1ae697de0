"""Options as the API wants them: durations, meta, keys and hops."""

import math
import re
import uuid
from collections.abc import Mapping
from contextvars import ContextVar
from datetime import timedelta
from typing import Literal

from ._errors import Error

Duration = float | timedelta | str
"""Seconds, a timedelta, or text such as "250ms" or "1h30m". An expiry may also be "never"."""

Scope = Literal["all", "project"]

MAX_BATCH = 1000
LONG_POLL_SECONDS = 25.0

hops: ContextVar[int | None] = ContextVar("busq.hops", default=None)
"""What is sent from this context carries these hops. A handler's context has one more than its message."""

_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION_PART = re.compile(r"(\d+(?:\.\d+)?)(ms|[smhd])")
_HEADER_NAME = re.compile(r"[a-z0-9_.-]+")


def seconds(duration: Duration) -> float:
    if isinstance(duration, timedelta):
        duration = duration.total_seconds()
    elif duration == "0":
        return 0
    elif isinstance(duration, str) and duration and not _DURATION_PART.sub("", duration):
        duration = sum(float(number) * _UNIT_SECONDS[unit] for number, unit in _DURATION_PART.findall(duration))
    if isinstance(duration, str) or not 0 <= duration < math.inf:
        raise Error(
            f"{duration!r} is not a duration: give seconds, a timedelta, or text such as '250ms' or '1h30m'",
            code="invalid_request",
        )
    return duration


def duration_text(duration: Duration | None) -> str | None:
    if duration is None:
        return None
    if duration == "never":
        return "never"
    length = seconds(duration)
    return f"{max(1, round(length * 1000))}ms" if length else "0"


def header_value(what: str, value: str) -> bytes:
    """Never repeats the value in its error, since it may be a token."""
    if not value.isprintable() or value != value.strip():
        raise Error(f"{what} may not have control characters, or spaces at its ends", code="invalid_request")
    return value.encode()


def meta_headers(meta: Mapping[str, str] | None) -> dict[bytes, bytes]:
    headers = {}
    for name, value in (meta or {}).items():
        if not _HEADER_NAME.fullmatch(name):
            raise Error(
                f"meta {name!r}: a request's meta travels in headers, so name it in lower-case letters, digits and '-'",
                code="invalid_request",
            )
        headers[b"Busq-Meta-" + name.encode()] = header_value(f"meta {name!r}", value)
    return headers


def new_key() -> str:
    return uuid.uuid4().hex


def key_header(key: str | None) -> dict[bytes, bytes]:
    return {b"Idempotency-Key": header_value("a key", key or new_key())}
