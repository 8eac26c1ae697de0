"""A server on loopback that answers as a test tells it to, in the place of a node or of a proxy."""

import asyncio
import contextlib
import json
import re
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field


@dataclass
class Request:
    head: str
    body: bytes
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    @property
    def target(self) -> str:
        return self.head.split()[1]

    def header(self, name: str) -> str | None:
        found = re.search(rf"(?im)^{name}: (.*)\r$", self.head)
        return found[1] if found else None


Responder = Callable[[Request], Awaitable[bytes | None]]
"""Gives the whole answer, or None to close the connection."""


@dataclass
class StandIn:
    port: int = 0
    requests: list[Request] = field(default_factory=list)
    open_connections: int = 0

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def calls(self) -> list[Request]:
        """The requests other than probes, of which a slow machine adds some."""
        return [request for request in self.requests if not request.target.endswith("/healthz")]


def answer(body: object, status: int = 200) -> bytes:
    encoded = json.dumps(body).encode()
    media_type = b"application/json" if status < 400 else b"application/problem+json"
    head = b"HTTP/1.1 %d Said\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n" % (status, media_type, len(encoded))
    return head + encoded


def problem(status: int, code: str) -> bytes:
    return answer({"status": status, "code": code, "detail": code}, status)


@contextlib.asynccontextmanager
async def stand_in(respond: Responder, tls: ssl.SSLContext | None = None) -> AsyncIterator[StandIn]:
    state = StandIn()
    serving: list[asyncio.Task[None]] = []

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        state.open_connections += 1
        with contextlib.suppress(asyncio.IncompleteReadError, OSError):
            while True:
                request = Request((await reader.readuntil(b"\r\n\r\n")).decode(), b"", reader, writer)
                request.body = await reader.readexactly(int(request.header("Content-Length") or 0))
                state.requests.append(request)
                response = await respond(request)
                if response is None:
                    break
                writer.write(response)
        state.open_connections -= 1

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        serving.append(asyncio.create_task(serve(reader, writer)))
        serving[-1].add_done_callback(lambda _: writer.transport.abort())

    server = await asyncio.start_server(accept, "127.0.0.1", ssl=tls)
    state.port = server.sockets[0].getsockname()[1]
    try:
        yield state
    finally:
        server.close()
        for task in serving:
            task.cancel()
        await asyncio.gather(*serving, return_exceptions=True)
        await server.wait_closed()
