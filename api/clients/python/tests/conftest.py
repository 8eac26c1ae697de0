"""One real node for the whole run. What all clients share, failover included, is tested in bench/e2e/scenarios."""

import asyncio
import functools
import os
import secrets
import socket
import subprocess
import time
from collections.abc import Callable, Coroutine, Iterator
from pathlib import Path
from typing import Any, ParamSpec

import httpx
import pytest

import busq

P = ParamSpec("P")

PACKAGE = Path(__file__).parents[1]
PATIENCE = 30
"""Bounds every wait, in seconds. Only a failing test uses it up."""


def until(happened: Callable[[], object]) -> None:
    give_up_at = time.monotonic() + PATIENCE
    while not happened():
        assert time.monotonic() < give_up_at, "it did not happen in time"
        time.sleep(0.01)


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def is_ready(url: str) -> bool:
    try:
        return httpx.get(f"{url}/readyz").is_success
    except httpx.TransportError:
        return False


@pytest.fixture(scope="session")
def admin(tmp_path_factory: pytest.TempPathFactory) -> Iterator[httpx.Client]:
    binary = os.environ.get("BUSQ_BIN") or PACKAGE.parents[2] / "bin" / "busq"
    address, token = free_address(), secrets.token_hex(32)
    command = [binary, "serve", "--listen", address, "--data", tmp_path_factory.mktemp("node") / "data"]
    with subprocess.Popen(command, env={"BUSQ_ADMIN_TOKEN": token, "BUSQ_BROADCASTS": "true"}) as node:
        try:
            until(lambda: is_ready(f"http://{address}") or node.poll() is not None)
            with httpx.Client(base_url=f"http://{address}", headers={"Authorization": f"Bearer {token}"}) as http:
                yield http
        finally:
            node.kill()


@pytest.fixture
def api(admin: httpx.Client, monkeypatch: pytest.MonkeyPatch) -> httpx.Client:
    """Points BUSQ_URL and BUSQ_TOKEN at a fresh project, and gives a way to look at it past the client."""
    project = secrets.token_hex(8)
    admin.headers["Busq-Project"] = project
    issued = admin.post("/v1/tokens", json={"name": "test", "role": "service", "project": project})
    monkeypatch.setenv("BUSQ_URL", str(admin.base_url))
    monkeypatch.setenv("BUSQ_TOKEN", issued.raise_for_status().json()["token"])
    return admin


@pytest.fixture
def client(api: httpx.Client) -> Iterator[busq.Client]:
    with busq.Client() as opened:
        yield opened


def in_event_loop(test: Callable[P, Coroutine[Any, Any, None]]) -> Callable[P, None]:
    """Lets a test be an `async def`."""

    @functools.wraps(test)
    def run(*arguments: P.args, **options: P.kwargs) -> None:
        asyncio.run(asyncio.wait_for(test(*arguments, **options), PATIENCE))

    return run
