import asyncio
import queue
import sys
from collections.abc import Callable

import httpx
import pytest

import busq
from conftest import PATIENCE


def failure_of(
    client: busq.Client, handler: Callable[[busq.BusMessage], object], name: str | None = None
) -> busq.Error:
    with client.respond("ask", handler, name=name), pytest.raises(busq.SystemCallError) as raised:
        client.request("ask", timeout=PATIENCE)
    return raised.value


def test_an_exception_travels_back_with_its_source_and_traceback(client: busq.Client) -> None:
    def read_recipe(_: busq.BusMessage) -> None:
        raise LookupError("no recipe for é")

    failure = failure_of(client, read_recipe)
    assert (failure.code, str(failure), failure.details["source"]) == (
        "rejected",
        "no recipe for é",
        {"name": "read_recipe"},
    )
    assert "in read_recipe" in failure.details["traceback"]
    assert failure_of(client, read_recipe, name="recipes").details["source"] == {"name": "recipes"}


def test_a_responder_chooses_its_details(client: busq.Client) -> None:
    def refuse(_: busq.BusMessage) -> None:
        raise busq.Error("door open", details={"door": 3})

    assert failure_of(client, refuse).details["door"] == 3


def test_a_failed_call_inside_a_handler_is_a_rejection(client: busq.Client) -> None:
    failure = failure_of(client, lambda _: client.request("nobody"))
    assert (failure.code, "no receiver" in failure.message) == ("rejected", True)


@pytest.mark.parametrize("result", [{1}, "x" * 300_000], ids=["not JSON", "too large"])
def test_a_reply_that_cannot_be_sent_reaches_the_asker(client: busq.Client, result: object) -> None:
    failure = failure_of(client, lambda _: result)
    assert (failure.code, "reply was refused" in failure.message) == ("no_reply", True)


@pytest.mark.parametrize("handler", [lambda _: sys.exit(), lambda _: next(iter([]))], ids=["exit", "StopIteration"])
def test_no_exception_of_a_handler_stops_the_client(client: busq.Client, handler: Callable[[object], object]) -> None:
    assert failure_of(client, handler).code == "rejected"


@pytest.mark.parametrize(("result", "payload"), [(0, 0), (False, False), ("", ""), (busq.Raw("null"), None)])
def test_a_falsy_reply_is_a_reply(client: busq.Client, result: object, payload: object) -> None:
    client.respond("ask", lambda _: result)
    assert client.request("ask", timeout=PATIENCE) == payload


def test_patterns_can_be_changed(client: busq.Client) -> None:
    heard: queue.Queue[busq.BusMessage] = queue.Queue()
    client.subscribe(["a", "b"], heard.put).set_patterns("c.>")
    assert [client.send(subject) for subject in ("a", "c.d")] == [0, 1]
    assert heard.get(timeout=PATIENCE).subject == "c.d"


def test_a_handler_may_close_its_own_subscription(client: busq.Client) -> None:
    subscription: busq.Subscription = client.subscribe("a", lambda _: subscription.close())
    client.send("a")
    subscription.wait()
    assert client.send("a") == 0


def test_the_blocking_client_refuses_an_async_handler(client: busq.Client) -> None:
    async def handle(_: object) -> None:
        await asyncio.sleep(0)

    for start in (client.subscribe, client.respond, client.work):
        with pytest.raises(busq.Error, match="AsyncClient"):
            start("a", handle)


def test_asyncio_handlers_run_together_and_finish_before_the_close(api: httpx.Client) -> None:
    async def main() -> None:
        arrived, go_on = asyncio.Semaphore(0), asyncio.Event()

        async def handle(request: busq.BusMessage) -> object:
            arrived.release()
            await go_on.wait()
            return request.payload

        async with busq.AsyncClient() as client:
            responder = await client.respond("ask", handle)
            replies = asyncio.gather(*(client.request("ask", n, timeout=PATIENCE) for n in range(10)))
            for _ in range(10):
                await arrived.acquire()
            closing = asyncio.create_task(responder.close())
            assert not (await asyncio.wait([closing], timeout=0.05))[0]
            go_on.set()
            assert await replies == list(range(10))
            await closing

    asyncio.run(asyncio.wait_for(main(), PATIENCE))


def test_a_cancellation_inside_a_handler_is_only_its_failure(api: httpx.Client) -> None:
    async def handle(_: busq.BusMessage) -> None:
        raise asyncio.CancelledError

    async def main() -> None:
        async with busq.AsyncClient() as client:
            await client.respond("ask", handle)
            with pytest.raises(busq.Error, match="the handler was cancelled"):
                await client.request("ask", timeout=PATIENCE)

    asyncio.run(main())
