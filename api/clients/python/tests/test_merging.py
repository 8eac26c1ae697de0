import asyncio
import json
from collections.abc import Awaitable, Iterable
from typing import Any

import httpx
import pytest

import busq
from busq._json import Fields
from busq._replies import Replier
from busq._transport import Call, Transport
from conftest import PATIENCE, free_address, in_event_loop
from stand_in import Request, answer, problem, stand_in


@pytest.fixture
def paths(api: httpx.Client, monkeypatch: pytest.MonkeyPatch) -> list[str]:
    """The paths of the calls that clients make."""
    made = []
    call = Transport.call

    async def noted(transport: Transport, it: Call) -> Fields:
        made.append(it.path)
        return await call(transport, it)

    monkeypatch.setattr(Transport, "call", noted)
    return made


async def outcomes(calls: Iterable[Awaitable[Any]]) -> list[Any]:
    """Makes the calls at once, and gives each one's result, or its error's code."""
    results = await asyncio.gather(*calls, return_exceptions=True)
    return [result.code if isinstance(result, busq.Error) else result for result in results]


@in_event_loop
async def test_concurrent_pushes_share_calls_and_keep_their_order(paths: list[str]) -> None:
    payloads = [b"\0\xff" if n % 7 == 0 else n for n in range(1500)]
    async with busq.AsyncClient() as client:
        ids = await outcomes(client.push("q", payload, meta={"n": str(n)}) for n, payload in enumerate(payloads))
        assert paths == ["/v1/queues/q/messages", "/v1/queues", "/v1/queues"]
        taken = await client.take("q", max=1000) + await client.take("q", max=1000)
    assert [(m.id, m.payload, m.meta) for m in taken] == [(ids[n], payloads[n], {"n": str(n)}) for n in range(1500)]


@in_event_loop
async def test_a_refusal_fails_only_its_own_push(api: httpx.Client) -> None:
    async with busq.AsyncClient() as client:
        await asyncio.to_thread(api.put, "/v1/policies/q", json={"max_messages": 3})
        results = await outcomes(client.push("q", payload) for payload in (0, "x" * 300_000, 1, {2}, 2, 3))
        taken = await client.take("q", max=9)
    assert [m.payload for m in taken] == [0, 1, 2]
    assert results == [taken[0].id, "too_large", taken[1].id, "invalid_payload", taken[2].id, "queue_full"]


@in_event_loop
async def test_a_merged_push_keeps_or_replaces_as_it_would_alone(api: httpx.Client) -> None:
    async with busq.AsyncClient() as client:
        kept = await outcomes(client.push("kept", n, entity=f"e{min(n, 1)}", if_waiting="keep") for n in range(4))
        await outcomes(client.push("replaced", n, entity="e", if_waiting="replace") for n in range(4))
        assert [(m.id, m.payload) for m in await client.take("kept", max=9)] == [(kept[0], 0), (kept[3], 1)]
        assert [m.payload for m in (await client.peek("replaced")).messages] == [3]


@in_event_loop
async def test_a_cancelled_push_disturbs_no_other(api: httpx.Client) -> None:
    async with busq.AsyncClient() as client:
        pushes = [asyncio.create_task(client.push("q", n)) for n in range(5)]
        await asyncio.sleep(0)
        pushes[0].cancel()  # it is under way, though not yet connected
        pushes[2].cancel()
        await outcomes(pushes)
        assert [m.payload for m in await client.take("q", max=9)] == [1, 3, 4]


@pytest.mark.parametrize(
    ("repeat", "expected"),
    [(answer({"ids": ["b", "c"]}), ["b", "c"]), (problem(403, "forbidden"), ["outcome_unknown"] * 2)],
    ids=["stored", "refused"],
)
@in_event_loop
async def test_a_batch_whose_answer_is_lost_is_repeated_only_under_its_key(repeat: bytes, expected: list[str]) -> None:
    answers = [answer({"id": "a"}), None, repeat]

    async def respond(request: Request) -> bytes | None:
        return answer({}) if request.target == "/healthz" else answers.pop(0)

    async with stand_in(respond) as node, busq.AsyncClient(node.url, "t") as client:
        assert await outcomes(client.push("q", n) for n in range(3)) == ["a", *expected]
    _, lost, repeated = node.calls
    assert (lost.header("Idempotency-Key"), lost.body) == (repeated.header("Idempotency-Key"), repeated.body)
    assert [message["payload"] for message in json.loads(lost.body)["messages"]] == [1, 2]


@in_event_loop
async def test_time_behind_a_failing_call_counts_against_retry_for() -> None:
    async with busq.AsyncClient(f"http://{free_address()}", "t", retry_for=0.5) as client:
        pushing = outcomes(client.push("q", b"x" * 700_000) for _ in range(12))  # too large to share a call
        assert await asyncio.wait_for(pushing, 4) == ["unavailable"] * 12


@in_event_loop
async def test_concurrent_sends_share_calls_and_fail_alone(paths: list[str]) -> None:
    heard: asyncio.Queue[busq.BusMessage] = asyncio.Queue()
    async with busq.AsyncClient() as client:
        await client.subscribe("a", heard.put)
        assert await outcomes(client.send("ab"[n % 2], n) for n in range(20)) == [1, 0] * 10
        assert paths.count("/v1/bus") == 2
        assert await outcomes(client.send("a", it) for it in (20, "x" * 300_000, 22)) == [1, "too_large", 1]
        assert [(await heard.get()).payload for _ in range(12)] == list(range(0, 24, 2))


@pytest.mark.parametrize("verb", ["delete", "extend", "release"])
@in_event_loop
async def test_concurrent_settles_share_calls_and_fail_alone(paths: list[str], verb: str) -> None:
    async with busq.AsyncClient() as client:
        await client.push_batch(busq.Draft("q", n) for n in range(6))
        messages = await client.lock("q", max=6)
        await client.release([messages[3].receipt])
        await client.lock("q")
        paths.clear()
        results = await outcomes(getattr(message, verb)() for message in messages)
    assert paths == [f"/v1/locks/{verb}"] * 2
    assert [result == "lock_lost" for result in results] == [m.lost for m in messages] == [n == 3 for n in range(6)]


@in_event_loop
async def test_releases_keep_their_own_options(api: httpx.Client) -> None:
    async with busq.AsyncClient() as client:
        await client.push_batch(busq.Draft("q", n) for n in range(6))
        messages = await client.lock("q", max=6)
        releases = [m.release(dead=m.payload % 2 == 1, reason=str(m.payload % 2)) for m in [*messages, messages[4]]]
        assert await outcomes(releases) == [None] * 6 + ["lock_lost"]
        stored = (await client.peek("q", state="all")).messages
    assert [(m.state, m.reason) for m in stored] == [("ready", "0"), ("dead", "1")] * 3


@in_event_loop
async def test_concurrent_replies_share_calls_and_fail_alone(paths: list[str]) -> None:
    async with busq.AsyncClient() as client:
        asked = [await client.ask("q", n) for n in range(5)]
        messages = await client.lock("q", max=5)
        await client.delete([messages[2].receipt])
        results = await outcomes(m.reject("no") if m.payload == 4 else m.reply(m.payload) for m in messages)
        assert [result is None for result in results] == [True, True, False, True, True]
        assert results[2] == (await outcomes([messages[2].reply(2)]))[0]
        assert paths.count("/v1/replies") == 1
        answers = await outcomes(client.answer(it.id, wait=PATIENCE) for it in asked)
    assert [getattr(it, "payload", it) for it in answers] == [0, 1, "no_reply", 3, "rejected"]


@in_event_loop
async def test_a_reply_on_the_bus_does_not_wait_for_one_whose_asker_is_frozen() -> None:
    arrived = asyncio.Event()
    thawed = asyncio.Event()

    async def respond(request: Request) -> bytes:
        if request.target == "/v1/replies/bfrozen":
            arrived.set()
            await thawed.wait()
        if request.target == "/v1/replies":
            return answer({"outcomes": [{"index": 0}, {"index": 1}]})
        return b"HTTP/1.1 204 No Content\r\n\r\n"

    async with stand_in(respond) as node, busq.AsyncClient(node.url, "t") as client:
        replier = Replier(client._transport)
        held = asyncio.create_task(replier.reply("bfrozen", 0))
        await arrived.wait()
        assert await asyncio.wait_for(outcomes(replier.reply(f"b{n}", n) for n in range(2)), 5) == [None, None]
        thawed.set()
        await held
    assert [call.target for call in node.calls] == ["/v1/replies/bfrozen", "/v1/replies"]
