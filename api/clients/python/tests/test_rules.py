"""What the shared scenarios leave to this client: its own types for bytes, times and records."""

from datetime import datetime
from typing import Any

import pytest

import busq


@pytest.mark.parametrize("payload", [b"\0\xff", bytearray(b"\0\xff"), memoryview(b"\0-\xff")[::2]])
def test_each_kind_of_bytes_comes_back_as_bytes(client: busq.Client, payload: object) -> None:
    client.push("files", payload)
    client.push("files", payload, key="once")
    client.push_batch([busq.Draft("files", payload)])
    assert [(m.payload, m.binary, m.meta) for m in client.take("files", max=10)] == [(b"\0\xff", True, {})] * 3
    with pytest.raises(busq.Error, match="cannot be sent as JSON"):
        client.send("files", payload)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"at": datetime(2030, 1, 1)}, "with a zone"), ({"entity": ""}, "entity"), ({"entity": "\ud800"}, "entity")],
)
def test_an_option_that_would_be_misread_is_refused(client: busq.Client, options: dict[str, Any], cause: str) -> None:
    with pytest.raises(busq.Error, match=cause):
        client.push("q", 1, **options)


@pytest.mark.parametrize("payload", [busq.Raw("1.10"), b"\0\xff"])
def test_a_schedule_gives_its_message_back_unchanged(client: busq.Client, payload: object) -> None:
    message = busq.Draft("reports", payload, expiry="1h", entity="daily", if_waiting="keep", meta={"payload": "x"})
    made = client.set_schedule("daily", message, every="24h")
    assert (made.message, made.every, made.last_at, made.last_error) == (message, "24h", None, None)
    assert client.schedules().schedules == [client.schedule("daily")] == [made]
