import enum
import functools
import queue
from dataclasses import dataclass, field
from datetime import datetime, timezone
from decimal import Decimal
from typing import Any, Literal, TypedDict
from uuid import UUID

import httpx
import pydantic
import pytest

import busq
import busq.testing
from conftest import PATIENCE, in_event_loop

NOON = datetime(2030, 1, 1, 12, tzinfo=timezone.utc)


class Size(enum.Enum):
    SMALL = "small"


class Point(TypedDict):
    x: float


class Customer(pydantic.BaseModel, strict=True):
    full_name: str = pydantic.Field(alias="fullName")
    since: datetime


@dataclass
class Order:
    number: int
    size: Size = Size.SMALL
    mode: Literal["fast", "slow"] = "fast"
    due: datetime | None = None
    prices: dict[int, Decimal] = field(default_factory=dict)
    route: tuple[UUID, Point] | None = None
    customer: Customer | None = None
    parts: "list[Order]" = field(default_factory=list)


CUSTOMER = Customer(fullName="Ada", since=NOON)
ORDER = Order(
    1, due=NOON, prices={7: Decimal("1.10")}, route=(UUID(int=1), {"x": 2}), customer=CUSTOMER, parts=[Order(2)]
)


@pytest.mark.parametrize("payload", [ORDER, CUSTOMER], ids=["dataclass", "model"])
def test_a_typed_payload_comes_back_equal(client: busq.Client, payload: object) -> None:
    client.push("q", payload)
    client.push_batch([busq.Draft("q", [payload])])
    [locked] = client.lock("q", payload_type=type(payload))
    [taken] = client.take("q", payload_type=list[type(payload)])  # type: ignore[misc]
    assert (locked.payload, taken.payload) == (payload, [payload])


def test_a_handler_gets_the_type_in_its_annotation(client: busq.Client) -> None:
    got: queue.Queue[object] = queue.Queue()

    def work(message: busq.LockedMessage[Order]) -> None:
        got.put(message.payload.parts[0])

    def work_quoted(_: int, message: "busq.LockedMessage[Order]") -> None:
        work(message)

    def respond(request: busq.BusMessage[Customer]) -> Order:
        return Order(len(request.payload.full_name))

    client.push_batch([busq.Draft("q", ORDER)] * 3)
    client.work("q", work, count=1).wait()
    client.work("q", functools.partial(work_quoted, 0), count=1).wait()
    client.work("q", lambda message: got.put(message.payload.parts[0]), count=1, payload_type=Order).wait()
    assert [got.get_nowait() for _ in range(3)] == [Order(2)] * 3
    client.respond("ask", respond)
    assert client.request("ask", CUSTOMER, timeout=PATIENCE)["number"] == 3


@in_event_loop
async def test_a_payload_that_does_not_fit_fails_its_own_attempt(api: httpx.Client) -> None:
    numbers = []

    async def handle(message: busq.AsyncLockedMessage[Order]) -> None:
        numbers.append(message.payload.number)

    async with busq.AsyncClient() as client:
        await client.push_batch([busq.Draft("q", {"number": "1"}), busq.Draft("q", {"number": 2, "added_later": True})])
        await (await client.work("q", handle, concurrency=2, count=2)).wait()
        [left] = (await client.peek("q", state="all")).messages
    assert numbers == [2]
    assert left.reason == "busq.Error: the payload does not fit Order: payload.number must be int, and is str"


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (None, "payload must be an object, and is null"),
        ({}, "payload.number must be int, and is missing"),
        ({"number": True}, "must be int, and is bool"),
        ({"number": 1, "size": []}, "payload.size must be one of"),
        ({"number": 1, "due": 5}, "payload.due must be the text of a datetime"),
        ({"number": 1, "parts": [{"number": 1, "route": [1]}]}, r"payload.parts\[0\].route must be a list of 2"),
        ({"number": 1, "customer": {}}, "fullName"),
    ],
)
def test_a_mismatch_names_its_place(payload: object, cause: str) -> None:
    with pytest.raises(busq.Error, match=cause):
        _ = busq.testing.locked_message(payload, payload_type=Order).payload


def test_a_type_that_cannot_be_used_is_refused_at_the_start(client: busq.Client) -> None:
    class Local: ...

    def handle(message: "busq.LockedMessage[Local]") -> None: ...

    with pytest.raises(busq.Error, match="payload_type"):
        client.work("q", handle)
    with pytest.raises(busq.Error, match="cannot be turned into Local"):
        client.work("q", handle, payload_type=Local)


def test_a_test_message_records_what_its_handler_did() -> None:
    message = busq.testing.locked_message(ORDER, attempts=3, asked=True)
    assert (message.payload, message.attempts) == (ORDER, 3)
    assert message.extend("1h") == message.locked_until
    message.release(delay="1m", count=False)
    message.reply(7)
    expected: list[Any] = [
        ("extend", {"lease": "1h"}),
        ("release", {"delay": "1m", "count": False}),
        ("reply", {"payload": 7}),
    ]
    assert busq.testing.calls(message) == expected
    assert busq.testing.bus_message((1, 2)).payload == [1, 2]


@in_event_loop
async def test_a_test_message_can_have_lost_its_lock() -> None:
    message = busq.testing.async_locked_message(b"\xff", lost=True)
    with pytest.raises(busq.Error) as raised:
        await message.delete()
    assert (message.payload, message.lost, raised.value.code) == (b"\xff", True, "lock_lost")
