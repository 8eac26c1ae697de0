"""Subjects, as far as the client must know them. The server holds the grammar."""

import re

from ._errors import Error

_FITS_PATH = re.compile(r"[\w*>-][\w*>.-]*", re.ASCII)
_STRAY = re.compile(r"[^\w-]+", re.ASCII)


def to_subject(name: str) -> str:
    """Turns a free-form name into a subject: "Motor Start" gives "Motor_Start". Dots still divide segments."""
    segments = [_STRAY.sub("_", segment.strip()) for segment in name.split(".") if segment.strip()]
    if not segments:
        raise Error(f"{name!r} has nothing to make a subject of", code="invalid_subject")
    return ".".join(segments)


def in_path(subject: str) -> str:
    """Refuses a subject or pattern that would lead a URL to another route."""
    if not _FITS_PATH.fullmatch(subject):
        raise Error(
            f"subject {subject[:200]!r}: a segment may only contain letters, digits, '_' and '-', and not be empty",
            code="invalid_subject",
        )
    return subject


def id_in_path(identifier: str) -> str:
    if not re.fullmatch(r"[\w~-][\w.~-]*", identifier, re.ASCII):
        raise Error(f"{identifier[:200]!r} is not an id that busq gave out", code="invalid_request")
    return identifier
