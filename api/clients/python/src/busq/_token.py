"""The client's token: a string, a file that holds one, or a function that gives one."""

import asyncio
import functools
import inspect
import os
from collections.abc import Awaitable, Callable
from pathlib import Path

from ._errors import Error, describe
from ._options import header_value

TokenSource = str | os.PathLike[str] | Callable[[], str] | Callable[[], Awaitable[str]]
"""A token, the path of a file that holds one, or a function that gives one. A file or a function is asked again
whenever its token is refused."""


class Credentials:
    def __init__(self, source: TokenSource | None) -> None:
        source = source or _from_environment()
        self._fetch: Callable[[], object] | None = None
        self._fetching = asyncio.Lock()
        self.header = b""
        """The Authorization line. It is empty until a function has been called."""
        if isinstance(source, os.PathLike):
            self._fetch = functools.partial(_read_file, Path(source))
            self.header = _header(self._fetch())  # now, so that a wrong path fails at the start
        elif callable(source):
            self._fetch = source
        else:
            self.header = _header(source)

    async def renew(self, refused: bytes) -> bool:
        """Replaces a header that is of no use, and says whether there is now a different one."""
        if self._fetch is None:
            return False
        async with self._fetching:
            if self.header == refused:
                try:
                    token = await asyncio.to_thread(self._fetch)  # it may block, on a file or a vault
                    token = await token if inspect.isawaitable(token) else token
                except Exception as failure:
                    # A worker outlasts this error, as it does any other outage.
                    raise Error(f"cannot get a token: {describe(failure)}", code="unavailable") from failure
                self.header = _header(token)
        return self.header != refused


def _from_environment() -> str | Path:
    token = os.environ.get("BUSQ_TOKEN", "")
    path = os.environ.get("BUSQ_TOKEN_FILE")
    return Path(path) if path and not token else token


def _read_file(path: Path) -> str:
    try:
        token = path.read_text(encoding="utf-8", errors="replace").strip()
    except OSError as failure:
        raise Error(f"cannot read the token file: {failure}", code="unauthorized") from failure
    if not token:
        raise Error(f"the token file {path} is empty", code="unauthorized")
    return token


def _header(token: object) -> bytes:
    if not isinstance(token, str):
        raise Error(f"a token is a str, not {type(token).__name__}", code="invalid_request")
    if not token.strip():
        raise Error("no token: pass one, or set BUSQ_TOKEN or BUSQ_TOKEN_FILE", code="unauthorized")
    return b"Authorization: Bearer %s\r\n" % header_value("the token", token.strip())
