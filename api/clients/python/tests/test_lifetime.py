import asyncio
import contextlib
import signal
import subprocess
import sys

import httpx
import pytest

import busq
from conftest import PATIENCE, free_address, until


def waiting_calls(api: httpx.Client) -> float:
    [line] = [line for line in api.get("/metrics").text.splitlines() if line.startswith("busq_waiting_locks ")]
    return float(line.split()[1])


def test_ctrl_c_withdraws_a_waiting_take(client: busq.Client, api: httpx.Client) -> None:
    script = """
import busq, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
try:
    busq.Client().take("q", wait=60)
except KeyboardInterrupt:
    sys.stdin.read()
"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE) as child:
        until(lambda: waiting_calls(api) == 1)
        child.send_signal(signal.SIGINT)
        until(lambda: waiting_calls(api) == 0)
        client.push("q", 1)
        assert len(client.take("q")) == 1
    assert child.returncode == 0


def test_a_client_works_on_both_sides_of_a_fork(client: busq.Client) -> None:
    script = """
import busq, os
client = busq.Client()
client.push("q", "before")
if os.fork() == 0:
    client.push("q", "child")
    os._exit(0)
os.wait()
client.push("q", "parent")
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=PATIENCE)
    assert [m.payload for m in client.take("q", max=9)] == ["before", "child", "parent"]


def test_a_script_that_closes_nothing_exits_quietly(api: httpx.Client) -> None:
    script = "import busq; client = busq.Client(); client.subscribe('left.open', print); client.send('other')"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=PATIENCE)
    assert (done.returncode, done.stderr) == (0, b"")


def test_closing_ends_the_calls_under_way(api: httpx.Client) -> None:
    async def main() -> None:
        async with busq.AsyncClient() as client:
            waiting = asyncio.create_task(client.lock("q", wait=60))
            await asyncio.to_thread(until, lambda: waiting_calls(api) == 1)
        for call in (waiting, client.push("q")):
            with pytest.raises(busq.Error) as raised:
                await call
            assert raised.value.code == "closed"

    asyncio.run(main())


def test_a_cluster_that_is_down_is_named() -> None:
    address = free_address()
    with busq.Client(f"http://{address}", "token", retry_for="50ms") as client, pytest.raises(busq.Error) as raised:
        client.push("q")
    assert (raised.value.code, address in raised.value.message) == ("unavailable", True)


def test_https_to_a_plain_port_is_not_retried(api: httpx.Client) -> None:
    with busq.Client(str(api.base_url.copy_with(scheme="https"))) as client, pytest.raises(busq.Error) as raised:
        client.push("q")
    assert raised.value.message.startswith("no secure connection")


def test_a_proxy_is_not_used_for_loopback(api: httpx.Client, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("http_proxy", f"http://{free_address()}")
    monkeypatch.setenv("no_proxy", "")
    with busq.Client(retry_for=0) as client:
        assert client.send("nobody") == 0


def test_many_connections_are_all_kept() -> None:
    callers, connections = 64, []

    async def main() -> None:
        arrived: list[asyncio.StreamWriter] = []

        async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            connections.append(writer)
            with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError):
                while request := await reader.readuntil(b"\r\n\r\n"):
                    if b"/healthz" in request:
                        return
                    arrived.append(writer)
                    if len(arrived) % callers == 0:
                        for waiting in arrived[-callers:]:
                            waiting.write(b"HTTP/1.1 204 No Content\r\n\r\n")

        async with await asyncio.start_server(serve, "127.0.0.1") as server:
            url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            async with busq.AsyncClient(url, "token") as client:
                for _ in range(3):
                    await asyncio.gather(*(client.call("GET", "/v1/whoami") for _ in range(callers)))
            await asyncio.gather(*(writer.wait_closed() for writer in connections))

    asyncio.run(main())
    assert len(connections) < callers * 3 / 2  # a slow machine adds some probes
