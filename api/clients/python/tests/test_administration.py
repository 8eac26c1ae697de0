"""Inspection, repair, administration and the plain call."""

import asyncio
import inspect
import io
import threading
from collections.abc import Iterator
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest

import busq
from conftest import PATIENCE, until


@pytest.fixture
def boss(api: httpx.Client) -> Iterator[busq.Client]:
    token = api.headers["Authorization"].removeprefix("Bearer ")
    with busq.Client(token=token, project=api.headers["Busq-Project"]) as opened:
        yield opened


def test_both_clients_have_the_same_calls() -> None:
    def calls(client: type) -> set[str]:
        return {name for name, _ in inspect.getmembers(client) if not name.startswith("_")}

    assert calls(busq.Client) == calls(busq.AsyncClient)


def test_a_queue_is_inspected_and_mended(client: busq.Client) -> None:
    first, second = client.push("mail.out", busq.Raw("1.10")), client.push("mail.out", 2, delay="1h")
    page = client.peek("mail.out", max=1)
    [later] = client.peek("mail.out", after=page.next).messages
    assert [(m.id, m.raw, m.state) for m in page.messages] == [(first, "1.10", "ready")]
    assert (later.id, later.ready_at) == (second, later.pushed_at + timedelta(hours=1))
    until(lambda: client.queues("mail.*").totals.delayed == 1)
    assert [(q.subject, q.ready, q.oldest_ready_at) for q in client.queues().queues] == [
        ("mail.out", 1, page.messages[0].pushed_at)
    ]

    [message] = client.lock("mail.out")
    with pytest.raises(busq.Error) as raised:
        client.delete_by_id("mail.out", first)
    assert raised.value.code == "locked"
    message.release(dead=True, reason="bounced")
    assert client.message("mail.out", first).reason == client.find_message(first).reason == "bounced"
    assert client.queue("mail.out").dead == 1
    assert client.redrive("mail.out", [first]) == busq.Redriven(1, expired=0)
    client.delete_by_id("mail.out", first, force=True)
    assert client.purge("mail.out", "all") == 1
    types = [event.type for event in client.history(first).events]
    assert types == ["pushed", "locked", "released", "dead", "redriven", "deleted"]


def test_a_redrive_says_what_it_left_dead(client: busq.Client) -> None:
    client.push("q", expiry=2)
    client.release(client.lock("q"), dead=True)
    client.push("clock", delay=2)
    client.take("clock", wait=PATIENCE)
    assert client.redrive("q") == busq.Redriven(0, expired=1)
    assert client.redrive("q", expired=True) == busq.Redriven(1, expired=0)


def test_the_feed_and_the_listeners_are_read(client: busq.Client) -> None:
    client.push("feed.a")
    after = client.events("feed.*", since=datetime.now().astimezone() - timedelta(hours=1)).next
    pushed = client.push("feed.b")
    assert [event.ids for event in client.events("feed.*", after=after, wait=PATIENCE).events] == [[pushed]]
    client.subscribe("news.>", print, name="screen")
    assert [(s.name, s.patterns) for s in client.subscriptions()] == [("screen", ["news.>"])]


def test_policies_and_settings_are_changed(boss: busq.Client) -> None:
    policy = boss.set_policy("small.>", max_messages=1, retry_delay=0, default_expiry=timedelta(minutes=90))
    assert boss.policies() == [policy]
    assert (policy.max_messages, policy.default_expiry, policy.ordered) == (1, "1h30m", None)
    governing = boss.queue("small.box").policy
    assert governing
    assert governing.max_messages == 1
    boss.delete_policy("small.>")
    assert boss.policies() == []
    assert boss.change_settings(history_retention="48h") == boss.settings() == busq.Settings("never", "2d")


def test_a_token_is_issued_and_revoked(client: busq.Client) -> None:
    issued = client.issue_token("pump", "device", send=[], expiry="1h")
    assert issued.token not in repr(issued)
    with busq.Client(token=issued.token) as device:
        assert client.tokens("pump").tokens == [device.whoami()]
        assert (device.whoami().send, device.whoami().expires_at) == ([], issued.expires_at)
        client.revoke_token(issued.id)
        with pytest.raises(busq.Error) as raised:
            device.whoami()
    assert raised.value.code == "unauthorized"


def test_the_cluster_is_shown_and_verified(boss: busq.Client) -> None:
    cluster = boss.cluster()
    assert [(node.id, node.role) for node in cluster.nodes] == [(cluster.leader, "leader")]
    assert boss.upgrade() == cluster.format
    assert boss.verify().equal
    assert boss.whoami().role == "admin"
    with pytest.raises(busq.Error) as removal:
        boss.remove_node("n9")
    with pytest.raises(busq.Error) as addition:
        boss.add_node("n9", "")
    assert (removal.value.code, addition.value.code) == ("not_found", "invalid_request")


def test_a_backup_is_believed_only_if_it_is_whole(boss: busq.Client) -> None:
    file = io.BytesIO()
    boss.backup(file)
    whole = body = file.getvalue()

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: application/octet-stream\r\n\r\n" + body)

    with HTTPServer(("127.0.0.1", 0), Proxy) as proxy, busq.Client(f"http://127.0.0.1:{proxy.server_port}") as client:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        client.backup(io.BytesIO())
        for body in (b"", whole[: len(whole) // 2], whole[:-10], whole[:-1], whole + b"\0", b"<html>" + whole):  # noqa: B007
            with pytest.raises(busq.Error) as raised:
                client.backup(io.BytesIO())
            assert raised.value.code == "unavailable"
        proxy.shutdown()


def test_any_route_is_called(api: httpx.Client) -> None:
    async def main() -> None:
        async with busq.AsyncClient() as client:
            pushed = await client.call("post", "/v1/queues/q/messages?expiry=1h", query={"delay": "1m"}, body={"n": 1})
            found = await client.call("GET", f"/v1/messages/{pushed['id']}")
            assert (found["payload"], found["state"], bool(found["expires_at"])) == ({"n": 1}, "delayed", True)
            assert await client.call("DELETE", f"/v1/queues/q/messages/{pushed['id']}") == {}
            for path, code in (("/v1/nowhere", "not_found"), ("v1/whoami", "invalid_request")):
                with pytest.raises(busq.Error) as raised:
                    await client.call("GET", path)
                assert raised.value.code == code

    asyncio.run(main())
