import queue
import threading
from typing import Any

import httpx
import pytest

import busq
from conftest import PATIENCE, until


def peek(api: httpx.Client, subject: str) -> Any:
    return api.get(f"/v1/queues/{subject}/messages?state=all").raise_for_status().json()["messages"]


def test_a_step_deletes_its_input_and_pushes_its_output_together(client: busq.Client) -> None:
    client.push("in", {"n": 2**80})
    [stale] = client.lock("in")
    stale.release()
    [message] = client.lock("in")
    with pytest.raises(busq.Error) as raised:
        client.push_batch([busq.Draft("out", "stale")], delete=[stale])
    assert raised.value.code == "lock_lost"
    client.push_batch([busq.Draft("out", message.payload, expiry="never")], delete=[message])
    assert [(m.subject, m.payload, m.expires_at) for m in client.take(">", max=9)] == [("out", {"n": 2**80}, None)]


def test_a_batch_of_locks_names_those_that_were_lost(client: busq.Client, api: httpx.Client) -> None:
    client.push_batch(busq.Draft("q", n) for n in range(3))
    messages = client.lock("q", max=3, lease="1m")
    first_end = messages[0].locked_until
    assert client.extend(messages, "1h") == messages[0].locked_until > first_end
    client.release([messages[1].receipt])
    with pytest.raises(busq.Error) as raised:
        client.delete(messages)
    assert (raised.value.code, raised.value.failed) == ("lock_lost", [messages[1].receipt])
    assert [m.lost for m in messages] == [False, True, False]
    assert [m["payload"] for m in peek(api, "q")] == [1]


def test_a_lock_deletes_first(client: busq.Client, api: httpx.Client) -> None:
    client.push_batch(busq.Draft("q", n) for n in range(2))
    [second], failed = client.delete_and_lock([*client.lock("q"), "stale"], "q")
    second.release(count=False)
    assert (failed, [(m["payload"], m["attempts"]) for m in peek(api, "q")]) == (["stale"], [(1, 0)])


def test_a_reason_names_the_type_of_the_exception(client: busq.Client) -> None:
    client.push("q", {"count": 0})
    client.work("q", lambda message: 1 / message.payload["count"], count=1).wait()
    assert client.peek("q").messages[0].reason == "ZeroDivisionError: division by zero"


def test_a_push_repeated_with_its_key_is_stored_once(client: busq.Client) -> None:
    assert client.push("q", 1, key="order-7") == client.push("q", 1, key="order-7")
    assert len(client.take("q", max=9)) == 1


def test_a_payload_that_python_cannot_hold_spoils_no_other(client: busq.Client) -> None:
    client.push_batch([busq.Draft("q", busq.Raw("9" * 5000)), busq.Draft("q", "fine")])
    huge, fine = client.take("q", max=2)
    assert (huge.raw, fine.payload) == ("9" * 5000, "fine")


def test_a_worker_answers_queued_requests(client: busq.Client) -> None:
    def handle(message: busq.LockedMessage) -> object:
        if message.payload == "refuse":
            message.reject("not today", {"retry": False})
        return {"double": 2, "silent": None, "unfit": {1}, "refuse": None}[message.payload]

    client.work("q", handle)
    answer = client.ask("q", "double", wait=PATIENCE, meta={"by": "é"})
    assert (answer.answered, answer.payload) == (True, 2)
    for question, code, details in [
        ("silent", "no_reply", None),
        ("unfit", "rejected", None),
        ("refuse", "rejected", {"retry": False}),
    ]:
        with pytest.raises(busq.Error) as raised:
            client.ask("q", question, wait=PATIENCE)
        assert (raised.value.code, raised.value.details) == (code, details)


def test_a_worker_sets_aside_the_dead_and_leaves_what_its_handler_settled(
    client: busq.Client, api: httpx.Client
) -> None:
    def handle(message: busq.LockedMessage) -> None:
        if message.payload == "poison":
            raise busq.Dead("cannot parse")
        message.release(delay="1h", reason="later")

    client.push_batch(busq.Draft("q", payload) for payload in ("poison", "early", "past the count"))
    client.work("q", handle, concurrency=8, count=2).wait()
    states = [(m["state"], m.get("reason")) for m in peek(api, "q")]
    assert states == [("dead", "cannot parse"), ("delayed", "later"), ("ready", None)]


def test_a_handler_learns_that_its_lock_is_lost(client: busq.Client, api: httpx.Client) -> None:
    held: queue.Queue[busq.LockedMessage] = queue.Queue()

    def handle(message: busq.LockedMessage) -> None:
        held.put(message)
        until(lambda: message.lost)

    client.push("q")
    worker = client.work("q", handle, lease=1, count=1)
    message = held.get(timeout=PATIENCE)
    api.delete(f"/v1/queues/q/messages/{message.id}?force=true").raise_for_status()
    worker.wait()
    assert message.lost


def test_a_handler_that_overruns_the_drain_keeps_its_message_from_being_deleted(
    client: busq.Client, api: httpx.Client
) -> None:
    started, finish = threading.Event(), threading.Event()

    def handle(_: busq.LockedMessage) -> None:
        started.set()
        finish.wait(PATIENCE)

    client.push("q")
    with client.work("q", handle, drain="10ms"):
        assert started.wait(PATIENCE)
    finish.set()
    assert [(m["state"], m["attempts"]) for m in peek(api, "q")] == [("delayed", 0)]


def test_a_worker_that_may_not_lock_says_why(client: busq.Client) -> None:
    with pytest.raises(busq.Error) as raised:
        client.work("a.>.b", print).wait()
    assert raised.value.code == "invalid_subject"
