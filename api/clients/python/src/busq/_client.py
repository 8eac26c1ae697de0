"""The asyncio client. Its calls are written in groups, a file for each, and the blocking client runs the same code."""

import ssl
from collections.abc import Mapping, Sequence
from typing import Any

from ._administration import Administration
from ._bus_calls import BusCalls
from ._checkpoints import Checkpoints
from ._errors import Error
from ._inspection import Inspection
from ._json import encode_payload
from ._options import MAX_WAIT_SECONDS, Duration, seconds
from ._queue_calls import QueueCalls
from ._rules import Rules
from ._status_calls import StatusCalls
from ._token import TokenSource
from ._transport import Call, Repeat, Transport

DEFAULT_RETRY_FOR = "30s"
DEFAULT_STALL_TIMEOUT = "20s"


class AsyncClient(QueueCalls, StatusCalls, BusCalls, Inspection, Checkpoints, Rules, Administration):
    """Calls one cluster with one token, from one event loop. Handlers may be `async def`, or plain and quick.

    `url` is one URL, several with commas, or a list, and defaults to BUSQ_URL; `token` defaults to BUSQ_TOKEN,
    or else to the file BUSQ_TOKEN_FILE. It may be a `Path` or a function, which is asked again after a refusal.
    `project` is where an admin acts. `retry_for` is how long a call keeps trying after its first failure.
    `stall_timeout` is how long a call may make no progress, past its wait. A node that answers nothing gets half.
    """

    def __init__(
        self,
        url: str | Sequence[str] | None = None,
        token: TokenSource | None = None,
        *,
        project: str | None = None,
        tls: ssl.SSLContext | None = None,
        retry_for: Duration = DEFAULT_RETRY_FOR,
        stall_timeout: Duration = DEFAULT_STALL_TIMEOUT,
    ) -> None:
        super().__init__(Transport(url, token, project, tls, seconds(retry_for), seconds(stall_timeout)))

    async def run(self) -> None:
        """Keeps the client's workers and subscriptions going until SIGTERM or Ctrl-C, and lets their handlers finish.

        If one of them cannot go on, it stops the others and raises. It also returns once all have ended by themselves.
        """
        await self._running.run()

    async def close(self) -> None:
        """Closes subscriptions and workers, letting their handlers finish. Calls under way then raise `closed`."""
        await self._running.close()
        await self._transport.close()

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def call(
        self, method: str, path: str, *, query: Mapping[str, str | int | None] | None = None, body: object = None
    ) -> dict[str, Any]:
        """Calls any route that answers JSON, and returns the decoded answer, which is empty for a 204.

        A GET or a PUT is repeated after any outage, and the rest only if they were certainly not applied.
        """
        # Joined to a node's URL, anything else could name another host, and the token would go there.
        if not (isinstance(path, str) and path.startswith("/") and path.isprintable()):
            raise Error("a path starts with /, as in /v1/whoami", code="invalid_request")
        if not (isinstance(method, str) and method.isascii() and method.isalpha()):
            raise Error("a method is a word, such as GET", code="invalid_request")
        call = Call(
            method.upper(),
            path,
            b"" if body is None else encode_payload(body),
            expect=None,
            query=query or {},
            repeat=Repeat.ALWAYS if method.upper() in ("GET", "PUT") else Repeat.IF_UNAPPLIED,
            held=MAX_WAIT_SECONDS,
        )
        return await self._transport.call(call)
