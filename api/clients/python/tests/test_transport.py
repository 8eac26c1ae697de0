import asyncio
import gc
import os
import ssl
import time
from pathlib import Path
from typing import Any

import httpx
import pytest
import trustme

import busq
from busq._route import _exempts, parse_address
from conftest import in_event_loop, until
from stand_in import Request, answer, problem, stand_in

AUTHORITY = trustme.CA()
# The client never connects to this name, since the tests that use it give a proxy, which is a stand-in.
FAR_HOST = "queue.test"


@pytest.fixture(autouse=True)
def _no_proxies(monkeypatch: pytest.MonkeyPatch) -> None:
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def server_tls() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    AUTHORITY.issue_cert("127.0.0.1", FAR_HOST).configure_cert(context)
    return context


def client_tls() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    AUTHORITY.configure_trust(context)
    return context


async def tell_size(request: Request) -> bytes:
    return answer({"id": str(len(request.body))})


@in_event_loop
async def test_tls_trusts_only_the_authorities_that_it_is_given(
    monkeypatch: pytest.MonkeyPatch, tmp_path: Path
) -> None:
    async with stand_in(tell_size, server_tls()) as node:
        url = f"https://127.0.0.1:{node.port}"
        async with busq.AsyncClient(url, "t") as client:
            with pytest.raises(busq.Error, match="no secure connection"):
                await client.push("q")
        assert node.requests == []

        async with busq.AsyncClient(url, "t", tls=client_tls()) as client:
            assert [await client.push("q", b"x" * size) for size in (3 << 20, 1)] == [str(3 << 20), "1"]

        AUTHORITY.cert_pem.write_to_path(str(tmp_path / "ca.pem"))
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        async with busq.AsyncClient(url, "t") as client:
            assert await client.push("q") == "4"


@in_event_loop
async def test_plain_http_goes_to_the_proxy_in_the_environment(monkeypatch: pytest.MonkeyPatch) -> None:
    async with stand_in(tell_size) as proxy:
        monkeypatch.setenv("HTTP_PROXY", f"http://me:p%40ss@127.0.0.1:{proxy.port}")
        monkeypatch.setenv("NO_PROXY", "[::1],fe80::/10,[bad")
        async with busq.AsyncClient(f"http://{FAR_HOST}/under", "t") as client:
            await client.push("q")
    [call] = proxy.calls
    assert call.target == f"http://{FAR_HOST}/under/v1/queues/q/messages"
    assert (call.header("Host"), call.header("Proxy-Authorization")) == (FAR_HOST, "Basic bWU6cEBzcw==")


@in_event_loop
async def test_https_goes_through_a_tunnel(monkeypatch: pytest.MonkeyPatch) -> None:
    async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while data := await reader.read(1 << 16):
                writer.write(data)
        finally:
            writer.close()

    async def tunnel(request: Request) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", node.port)
        request.writer.write(b"HTTP/1.1 200 Connected\r\n\r\n")
        await asyncio.gather(copy(request.reader, writer), copy(reader, request.writer))

    async with stand_in(tell_size, server_tls()) as node, stand_in(tunnel) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"me:secret@127.0.0.1:{proxy.port}")
        async with busq.AsyncClient(f"https://{FAR_HOST}", "t", tls=client_tls()) as client:
            assert [await client.push("q", b"x" * size) for size in (1, 1 << 20)] == ["1", str(1 << 20)]
    assert proxy.requests[0].head.startswith(f"CONNECT {FAR_HOST}:443 ")
    assert (proxy.requests[0].header("Authorization"), node.calls[0].header("Proxy-Authorization")) == (None, None)


@pytest.mark.parametrize(
    ("entry", "url", "exempt"),
    [
        ("*", "http://a.test", True),
        (".test", "http://a.test", True),
        ("A.test:81", "http://a.test:81", True),
        ("a.test:81", "http://a.test:82", False),
        ("a.test", "http://ba.test", False),
        ("[::1]", "http://a.test", False),
        ("[2001:db8::1]:81", "http://[2001:db8::1]:81", True),
        ("2001:db8::/32", "http://[2001:db8::1]", True),
        ("192.0.2.0/24", "http://192.0.2.7", True),
        ("192.0.2.0/24", "http://192.0.3.7", False),
    ],
)
def test_no_proxy_is_read(entry: str, url: str, exempt: bool) -> None:
    address = parse_address(url)
    assert address is not None
    assert _exempts(entry, address) == exempt


@pytest.mark.parametrize(("name", "value"), [("ALL_PROXY", "socks5://me:hunter2@127.0.0.1"), ("SSL_CERT_FILE", "/nil")])
def test_a_bad_variable_is_named(monkeypatch: pytest.MonkeyPatch, name: str, value: str) -> None:
    monkeypatch.setenv(name, value)
    with pytest.raises(busq.Error, match=name) as raised:
        busq.Client(f"https://{FAR_HOST}", "t")
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    "options",
    [
        {"url": 7},
        {"url": [None]},
        {"url": "http://[::1"},
        {"token": b"t"},
        {"tls": True},
        {"project": 7},
        {"retry_for": None},
    ],
    ids=str,
)
def test_a_setting_of_the_wrong_type_is_a_busq_error(options: dict[str, Any]) -> None:
    with pytest.raises(busq.Error) as raised:
        busq.Client(**{"token": "t", **options})
    assert raised.value.code == "invalid_request"


@pytest.mark.parametrize(
    ("method", "arguments", "options"),
    [
        ("push", [7], {}),
        ("push", ["q"], {"meta": ["a"]}),
        ("push", ["q"], {"key": "a\r\nb: c"}),
        ("push", ["q"], {"expiry": []}),
        ("push_batch", [[{"subject": "q"}]], {}),
        ("send", ["q"], {"meta": {"n": 1}}),
        ("delete", [7], {}),
        ("find_message", [7], {}),
        ("work", ["q", None], {}),
        ("work", ["q", print], {"concurrency": "4"}),
        ("subscribe", [7, print], {}),
        ("call", ["GET / HTTP/1.1\r\n", "/v1/whoami"], {}),
    ],
    ids=str,
)
def test_an_argument_of_the_wrong_type_is_a_busq_error(
    client: busq.Client, method: str, arguments: list[object], options: dict[str, object]
) -> None:
    with pytest.raises(busq.Error) as raised:
        getattr(client, method)(*arguments, **options)
    assert (raised.value.status, raised.value.code.startswith("invalid_")) == (0, True)


def test_a_token_function_is_called_again_after_a_refusal(api: httpx.Client) -> None:
    tokens = ["stale", os.environ["BUSQ_TOKEN"]]
    with busq.Client(token=lambda: tokens.pop(0)) as client:
        assert [client.send("nobody") for _ in range(3)] == [0, 0, 0]
    with busq.Client(token=lambda: "stale") as client, pytest.raises(busq.Error) as raised:
        client.send("nobody")
    assert raised.value.code == "unauthorized"


@in_event_loop
async def test_a_token_file_is_read_again_after_a_refusal(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    file = tmp_path / "token"
    file.write_text("old\n")
    monkeypatch.delenv("BUSQ_TOKEN", raising=False)
    monkeypatch.setenv("BUSQ_TOKEN_FILE", str(file))

    async def respond(request: Request) -> bytes:
        is_valid = request.header("Authorization") == "Bearer new"
        return answer({"id": "stored"}) if is_valid else problem(401, "unauthorized")

    async with stand_in(respond) as node, busq.AsyncClient(node.url) as client:
        with pytest.raises(busq.Error, match="unauthorized"):
            await client.push("q")
        file.write_text("new\n")
        assert await client.push("q") == "stored"


@pytest.mark.parametrize("has_source", [False, True])
@in_event_loop
async def test_a_call_that_is_refused_during_the_clients_own_rotation_gets_the_new_secret(has_source: bool) -> None:
    pushed = asyncio.Event()
    rotating = asyncio.Event()
    rotated = asyncio.Event()

    async def respond(request: Request) -> bytes:
        if request.target.startswith(("/v1/whoami", "/healthz")):
            rights = {"role": "device", "project": "plant", "send": [], "receive": [], "broadcasts": False}
            return answer({"id": "own", "name": "pump", **rights})
        if "/rotate" in request.target:
            rotating.set()
            await asyncio.sleep(0.1)  # the refusal arrives first
            return answer({"token": "new"})
        if request.header("Authorization") == "Bearer new":
            return answer({"id": "stored"})
        pushed.set()
        await rotating.wait()
        return answer({"code": "unauthorized", "details": {"rotated": True}}, 401)

    async def stale_token() -> str:
        if rotating.is_set():
            await rotated.wait()
        return "old"

    async with stand_in(respond) as node, busq.AsyncClient(node.url, stale_token if has_source else "old") as client:
        pushing = asyncio.create_task(client.push("q"))
        await pushed.wait()
        await client.rotate_token(overlap=0)
        rotated.set()
        assert await pushing == "stored"


@pytest.mark.parametrize("obstacle", ["refused", "forgotten"])
@in_event_loop
async def test_a_push_in_doubt_stays_so_if_its_token_or_its_key_ends(
    obstacle: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    async def respond(request: Request) -> bytes | None:
        if len(node.calls) > 1 or request.target == "/healthz":
            return problem(401, "unauthorized")
        if obstacle == "forgotten":
            monkeypatch.setattr("busq._transport.time", lambda: time.time() + 600)
        return None

    async with stand_in(respond) as node, busq.AsyncClient(node.url, "fixed") as client:
        with pytest.raises(busq.Error, match=obstacle) as raised:
            await client.push("q")
    assert (raised.value.code, len(node.calls)) == ("outcome_unknown", 2 if obstacle == "refused" else 1)


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        (["rotated", "stored"], "stored"),
        (["revoked", "stored"], "stored"),
        (["lost", "rotated", "stored"], "stored"),
        (["lost", "revoked"], "outcome_unknown"),
        (["sent"], "unauthorized"),
        (["revoked"] * 4, "unauthorized"),
    ],
)
@in_event_loop
async def test_a_call_is_repeated_with_another_token_only_where_that_is_safe(answers: list[str], expected: str) -> None:
    async def respond(request: Request) -> bytes | None:
        kind = "stored" if request.target == "/healthz" else answers[len(node.calls) - 1]
        if kind == "stored":
            return answer({"id": "stored"})
        return None if kind == "lost" else answer({"code": "unauthorized", "details": {kind: True}}, 401)

    async def next_token() -> str:
        return f"token{len(node.calls)}"

    async with stand_in(respond) as node, busq.AsyncClient(node.url, next_token) as client:
        try:
            outcome = await client.push("q")
        except busq.Error as failure:
            outcome = failure.code
    assert (outcome, len(node.calls)) == (expected, len(answers))


@pytest.mark.parametrize(
    "response",
    [
        b'HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\n{"id":"7"}',
        b'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\n{"id\r\n6\r\n":"7"}\r\n0\r\n\r\n',
        answer({"id": "7"}) + answer({"id": "unasked"}),
    ],
    ids=["interim", "chunked", "two answers"],
)
@in_event_loop
async def test_each_call_gets_its_own_answer(response: bytes) -> None:
    async def respond(_: Request) -> bytes:
        return response

    async with stand_in(respond) as node, busq.AsyncClient(node.url, "t", retry_for=0) as client:
        assert [await client.push("q") for _ in range(3)] == ["7"] * 3


@pytest.mark.parametrize(
    "response", [b"SSH-2.0\r\n", b"HTTP/1.1 200 OK\r\nX: " + b"x" * (1 << 20)], ids=["not HTTP", "endless header"]
)
@in_event_loop
async def test_an_answer_that_is_not_http_is_given_up(response: bytes) -> None:
    async def respond(_: Request) -> bytes:
        return response

    async with stand_in(respond) as node, busq.AsyncClient(node.url, "t") as client:
        with pytest.raises(busq.Error, match="the answer") as raised:
            await client.send("q")
    assert raised.value.code == "outcome_unknown"


@in_event_loop
async def test_a_connection_that_was_closed_unnoticed_is_not_used() -> None:
    async def respond(_: Request) -> bytes:
        return answer({"receivers": [1]})

    async with stand_in(respond) as node, busq.AsyncClient(node.url, "t") as client:
        await client.send("q")
        node.calls[0].writer.write_eof()  # the event loop gets no turn in which to see this
        assert await client.send("q") == 1


@in_event_loop
async def test_a_dropped_client_frees_its_connections() -> None:
    async with stand_in(tell_size) as node:
        await asyncio.to_thread(lambda: busq.Client(node.url, "t").push("q"))
        await asyncio.to_thread(until, lambda: gc.collect() >= 0 and node.open_connections == 0)


@in_event_loop
async def test_a_pause_is_not_taken_for_the_round_trip() -> None:
    running = asyncio.Event()

    async def pausable(request: Request) -> bytes:
        await running.wait()
        return answer({"id": "first", "receivers": [0]})

    async with (
        stand_in(pausable) as first,
        stand_in(tell_size) as second,
        busq.AsyncClient([first.url, second.url], "t") as client,
    ):
        # The pause is just too short for the client to leave. As a round trip it would give a grace of 2.4 s.
        asyncio.get_running_loop().call_later(1.05, running.set)
        await client.send("q")
        await asyncio.sleep(0.1)
        running.clear()
        frozen_at = time.monotonic()
        assert await client.push("q") == "4"
        assert time.monotonic() - frozen_at < 2.3
