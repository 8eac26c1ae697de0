"""Subjects, as far as the client must know them. The server holds the grammar."""

import re

from ._errors import Error

_MAX_LENGTH = 200
_MAX_SEGMENTS = 16
_FITS_PATH = re.compile(r"[\w*>-][\w*>.-]*", re.ASCII)
_ID = re.compile(r"[\w~-][\w.~-]*", re.ASCII)
_STRAY = re.compile(r"[^\w-]+", re.ASCII)


def to_subject(name: str) -> str:
    """Turns a free-form name into a subject: "Motor Start" gives "Motor_Start". Dots still divide segments.

    Only ASCII is kept, so two names can give one subject.
    """
    segments = [_STRAY.sub("_", segment.strip()) for segment in name.split(".") if segment.strip()]
    subject = ".".join(segments)
    if not 0 < len(subject) <= _MAX_LENGTH or len(segments) > _MAX_SEGMENTS:
        raise Error(
            f"{name[:_MAX_LENGTH]!r} gives no subject of 1 to {_MAX_LENGTH} characters and up to "
            f"{_MAX_SEGMENTS} segments",
            code="invalid_subject",
        )
    return subject


def matches(pattern: str, subject: str) -> bool:
    wanted, segments = pattern.split("."), subject.split(".")
    if wanted[-1] == ">":
        wanted[-1:] = ["*"] * max(1, len(segments) - len(wanted) + 1)
    return len(wanted) == len(segments) and all(w in ("*", s) for w, s in zip(wanted, segments, strict=True))


def in_path(subject: str) -> str:
    """Refuses a subject or pattern that would lead a URL to another route."""
    if not isinstance(subject, str):
        raise Error(f"a subject is a str, not {type(subject).__name__}", code="invalid_subject")
    if not _FITS_PATH.fullmatch(subject):
        raise Error(
            f"subject {subject[:_MAX_LENGTH]!r}: "
            "a segment may only contain letters, digits, '_' and '-', and not be empty",
            code="invalid_subject",
        )
    return str.__str__(subject)  # a member of a str enum would otherwise be formatted as its name


def id_in_path(identifier: str) -> str:
    if not isinstance(identifier, str) or not _ID.fullmatch(identifier):
        raise Error(f"{identifier!r:.{_MAX_LENGTH}} is not an id that busq gave out", code="invalid_request")
    return identifier
