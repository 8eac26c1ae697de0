"""What the shared scenarios leave to this client: its own types for bytes, times and records."""

from datetime import datetime
from typing import Any

import httpx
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
    assert (client.schedules(search="ail").schedules, client.schedules(subject="other").schedules) == ([made], [])


def test_a_purge_under_a_counts_as_of_spares_later_deaths(client: busq.Client) -> None:
    def bury(*reasons: str | None) -> list[str]:
        return client.import_batch([busq.ImportDraft("q", dead=True, reason=reason) for reason in reasons])

    bury("bounced", "bounced", "other", None)
    assert {row.reason: row.count for row in client.dead_reasons().reasons} == {"bounced": 2, "other": 1, "": 1}
    assert len(client.peek("q", state="dead", reason="").messages) == 1

    counted = client.count("q", state="dead", reason="bounced")
    [later] = bury("bounced")
    assert (counted.dead, client.purge("q", "dead", reason="bounced", as_of=counted.as_of)) == (2, 2)
    with pytest.raises(busq.Error) as refusal:
        client.delete_by_id("q", later, as_of=counted.as_of)
    assert refusal.value.code == "changed"
    assert client.redrive("q", reason="other").redriven == 1
    assert client.move("q", "revived", "dead", reason="bounced") == 1


def test_a_queue_says_what_holds_it_back_and_a_move_what_it_left(client: busq.Client) -> None:
    ids = client.push_batch([busq.Draft("q", n, entity="7") for n in (1, 2)])
    client.lock("q")
    queue = client.queue("q")
    assert (queue.ready, queue.available, queue.held_by) == (1, 0, ["entities"])
    assert client.peek("q").blocked == ids[1:]
    assert client.consumers().consumers[0].locked_until is not None
    assert client.move_report("q", "elsewhere", "all") == busq.Moved(moved=0, left=2)


def test_an_import_keeps_what_a_peek_shows_of_a_messages_past(client: busq.Client) -> None:
    [id] = client.import_batch([busq.ImportDraft("q", retrying=True, been_dead=True, delay="1h")])
    found = client.find_message(id)
    assert (found.retrying, found.been_dead) == (True, True)


def test_a_message_leads_to_its_copies(client: busq.Client) -> None:
    client.set_binding("payload", "q")
    pushed = client.push_report("q")
    assert client.copies(pushed.id) == {"payload": pushed.copies["payload"]}


def test_revoking_a_token_names_the_rules_that_it_made(client: busq.Client, api: httpx.Client) -> None:
    client.set_binding("archive", "q")
    me = client.whoami()
    with busq.Client(token=api.headers["Authorization"].removeprefix("Bearer "), project=me.project) as admin:
        assert admin.project(me.project).name == me.project
        assert admin.revoke_token_report(me.id).rules == [busq.RuleLeft("binding", me.project, "archive", me.name)]
