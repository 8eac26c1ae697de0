"""The client's token: a string, a file that holds one, or a function that gives one."""

import asyncio
import functools
import inspect
import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from time import monotonic

from ._errors import Error, describe
from ._options import header_value

TokenSource = str | os.PathLike[str] | Callable[[], str] | Callable[[], Awaitable[str]]
"""A token, the path of a file that holds one, or a function that gives one. A file or a function is asked again
whenever its token is refused."""

# In seconds: how often a call that waits for a rotated token's new secret asks for it,
# and for how long it does so on a new client.
_REREAD_INTERVAL = 0.2
_LEAST_PATIENCE = 2.0


class Credentials:
    def __init__(self, source: TokenSource | None) -> None:
        source = source or _from_environment()
        self._fetch: Callable[[], object] | None = None
        self._fetching = asyncio.Lock()
        self._made_at = monotonic()
        self._rotations = 0  # how many calls are under way in which the client rotates this token
        self.header = b""
        """The Authorization line. It is empty until a function has been called."""
        if isinstance(source, os.PathLike):
            self._fetch = functools.partial(_read_file, Path(source))
            self.header = _header(self._fetch())  # now, so that a wrong path fails at the start
        elif callable(source):
            self._fetch = source
        else:
            self.header = _header(source)

    async def adopt(self, rotation: Awaitable[str]) -> str:
        """Goes on with the secret that a rotation of this token gives. Calls that are refused meanwhile wait for it."""
        self._rotations += 1
        try:
            secret = await rotation
        finally:
            self._rotations -= 1
        self.header = _header(secret)
        return secret

    async def renew(self, refused: bytes, patience: float = 0) -> bool:
        """Replaces a header that is of no use, and says whether there is now a different one. `patience` is how long a
        rotated token's new secret may take to reach its file or its function."""
        # A client that has only just started more likely has a stale file, and does not wait for long.
        give_up_at = monotonic() + min(patience, _LEAST_PATIENCE + monotonic() - self._made_at)
        while self._fetch is not None or self._rotations:
            async with self._fetching:
                if self._fetch is not None and self.header == refused:
                    fetched = _header(await _ask(self._fetch))
                    if self.header == refused:  # otherwise a rotation has given a newer secret meanwhile
                        self.header = fetched
            if self.header != refused or monotonic() >= give_up_at:
                break
            await asyncio.sleep(_REREAD_INTERVAL)
        return self.header != refused


async def _ask(fetch: Callable[[], object]) -> object:
    try:
        token = await asyncio.to_thread(fetch)  # it may block, on a file or a vault
        return await token if inspect.isawaitable(token) else token
    except Exception as failure:
        # A worker outlasts this error, as it does any other outage.
        raise Error(f"cannot get a token: {describe(failure)}", code="unavailable") from failure


def _from_environment() -> str | Path:
    token = os.environ.get("BUSQ_TOKEN", "")
    path = os.environ.get("BUSQ_TOKEN_FILE")
    return Path(path) if path and not token else token


def _read_file(path: Path) -> str:
    try:
        token = path.read_text(encoding="utf-8-sig", errors="replace").strip()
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
