"""The client's token: a string, or a function that gives one."""

import asyncio
import inspect
import os
from collections.abc import Awaitable, Callable

from ._errors import Error, describe
from ._options import header_value

TokenSource = str | Callable[[], str] | Callable[[], Awaitable[str]]
"""A token, or a function that is called for one before the first call, and again whenever its token is refused."""


class Credentials:
    def __init__(self, source: TokenSource | None) -> None:
        self._fetch = source if callable(source) else None
        self._fetching = asyncio.Lock()
        self.header = b"" if callable(source) else _header(source or os.environ.get("BUSQ_TOKEN", ""))
        """The Authorization line. It is empty until the function has been called."""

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
                    raise Error(f"the token function failed: {describe(failure)}", code="unavailable") from failure
                self.header = _header(token)
        return self.header != refused


def _header(token: object) -> bytes:
    if not isinstance(token, str):
        raise Error(f"a token is a str, not {type(token).__name__}", code="invalid_request")
    if not token.strip():
        raise Error("no token: pass one, or set BUSQ_TOKEN", code="unauthorized")
    return b"Authorization: Bearer %s\r\n" % header_value("the token", token.strip())
