"""Options as the API wants them: durations, times, meta, keys and hops."""

import functools
import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextvars import ContextVar
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from numbers import Real
from typing import Literal

from ._errors import Error

Duration = float | timedelta | str
"""Seconds, a timedelta, or text such as "250ms" or "1h30m". An expiry may also be "never"."""

Time = datetime | str
"""A datetime with a zone, or RFC 3339 text with an offset."""

Meta = Mapping[str, str]
IfWaiting = Literal["add", "keep", "replace"]
WhenFull = Literal["refuse", "skip"]
Scope = Literal["all", "project"]
State = Literal["ready", "locked", "delayed", "dead"]
Role = Literal["viewer", "operator", "device", "service", "monitor", "admin"]

MAX_BATCH = 1000
LONG_POLL_SECONDS = 25.0
MAX_WAIT_SECONDS = 60.0

hops: ContextVar[int | None] = ContextVar("busq.hops", default=None)
"""What is sent from this context carries these hops. A handler's context has one more than its message."""

_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION_PART = re.compile(r"(\d+(?:\.\d+)?)(ms|[smhd])")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
# No more is escaped than must be, since proxies limit a header's size.
_FORM_ESCAPES = {code: f"%{code:02X}" for code in (*range(32), 127, *b"%&+=")} | {ord(" "): "+"}


def seconds(duration: Duration) -> float:
    if isinstance(duration, timedelta):
        duration = duration.total_seconds()
    elif isinstance(duration, str):
        duration = _parse_duration(duration)
    if not isinstance(duration, int | float | Real | Decimal) or not 0 <= float(duration) < math.inf:
        raise Error(
            f"{duration!r} is not a duration: give seconds, a timedelta, or text such as '250ms' or '1h30m'",
            code="invalid_request",
        )
    return float(duration)


@functools.lru_cache(maxsize=256)
def _parse_duration(text: str) -> float | str:
    """Gives the seconds, or the text itself if it is not a duration."""
    if text == "0":
        return 0
    if not text or _DURATION_PART.sub("", text):
        return text
    return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in _DURATION_PART.findall(text))


def duration_text(duration: Duration | None) -> str | None:
    if duration is None:
        return None
    if duration == "never":
        return "never"
    length = seconds(duration)
    return f"{max(1, round(length * 1000))}ms" if length else "0"


def time_text(name: str, time: Time | None) -> str | None:
    """Text is left for the node to judge."""
    if time is None or isinstance(time, str):
        return time
    if not isinstance(time, datetime) or time.utcoffset() is None:
        raise Error(f"{name} is a datetime with a zone; for local time, call its astimezone()", code="invalid_request")
    return time.astimezone(timezone.utc).isoformat()


def listed(patterns: str | Sequence[str]) -> list[str]:
    texts = list(patterns) if isinstance(patterns, Iterable) and not isinstance(patterns, str) else [patterns]
    if not all(isinstance(text, str) for text in texts):
        raise Error("patterns are a str, or a list of them", code="invalid_request")
    return texts


def _is_text(value: object) -> bool:
    return isinstance(value, str) and not _SURROGATE.search(value)


def check_entity(entity: str | None) -> str | None:
    """An empty one would pass for none, and so widen a purge."""
    if entity is not None and not (entity and _is_text(entity)):
        raise Error("entity is a string of 1 to 256 bytes of text", code="invalid_request")
    return entity


def _fits_header(value: object) -> bool:
    return isinstance(value, str) and value.isprintable() and value == value.strip()


def header_value(what: str, value: str) -> bytes:
    """Never repeats the value in its error, since it may be a token."""
    if not _fits_header(value):
        raise Error(f"{what} is text with no control characters, or spaces at its ends", code="invalid_request")
    return value.encode()


def check_meta(meta: Meta | None) -> dict[str, str]:
    """Gives a copy, which the caller's later changes do not reach."""
    if meta is None:
        return {}
    if not isinstance(meta, Mapping) or not all(map(_is_text, (*meta, *meta.values()))):
        raise Error("meta is a dict whose names and values are text", code="invalid_request")
    return dict(meta)


def meta_header(meta: Meta) -> bytes:
    """Carries checked meta on the routes whose body is the payload."""
    if not meta:
        return b""
    pairs = ("=".join(text.translate(_FORM_ESCAPES) for text in entry) for entry in meta.items())
    return b"Busq-Meta: %s\r\n" % "&".join(pairs).encode()


def check_count(name: str, count: object, least: int) -> None:
    if not isinstance(count, int) or count < least:
        raise Error(f"{name} must be a whole number, and at least {least}", code="invalid_request")


def new_key() -> str:
    return os.urandom(16).hex()
