"""A job's life. What all clients do alike is tested in bench/e2e/scenarios."""

import asyncio
import os
import queue
import subprocess
import sys
import threading
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

import httpx
import pytest

import busq
import busq.testing
from conftest import PATIENCE, in_event_loop, until


def test_a_blocking_handler_reports_progress_and_waits_for_its_cancel(client: busq.Client) -> None:
    causes: queue.SimpleQueue[busq.Error | None] = queue.SimpleQueue()

    def handle(message: busq.LockedMessage) -> None:
        causes.put(message.wait_for_stop(0.01))
        message.progress({"payload": 7})
        causes.put(message.wait_for_stop(PATIENCE))
        message.raise_if_stopped()

    id = client.push("q")
    client.work("q", handle)
    for status in client.follow(id):
        if status.progress == {"payload": 7}:
            client.cancel(id)
    assert (status.state, status.finished) == ("cancelled", True)
    assert [cause and cause.code for cause in (causes.get(), causes.get())] == [None, "cancelled"]


@in_event_loop
async def test_a_task_is_cancelled_at_max_run_and_its_next_attempt_resumes(api: httpx.Client) -> None:
    causes = []

    async def handle(message: busq.AsyncLockedMessage) -> object:
        if message.last_progress is not None:
            return message.last_progress
        await message.progress("half")
        try:
            return await asyncio.Event().wait()
        finally:
            causes.append(message.stop_cause and message.stop_cause.code)

    async with busq.AsyncClient() as client:
        asked = await client.ask("q", max_run="1s")
        await client.work("q", handle)
        *_, last = [status async for status in client.follow(asked.id)]
    assert (last.state, last.attempts, last.result, causes) == ("done", 2, "half", ["max_run"])


@in_event_loop
async def test_a_handler_that_finishes_its_message_by_receipt_is_not_cancelled(api: httpx.Client) -> None:
    causes: list[busq.Error | None] = []

    async def handle(message: busq.AsyncLockedMessage) -> None:
        await asyncio.sleep(0.6)  # by now it is watched
        await client.delete([message.receipt])
        await asyncio.sleep(0.6)
        causes.append(message.stop_cause)

    async with busq.AsyncClient() as client:
        await client.push("q")
        await (await client.work("q", handle, count=1)).wait()
    assert causes == [None]


def test_a_handler_that_ignores_its_cancel_loses_its_lock_and_keeps_its_slot(client: busq.Client) -> None:
    proceed = threading.Event()
    first, second = client.push_batch([busq.Draft("q"), busq.Draft("q")])
    worker = client.work("q", lambda _: proceed.wait(), grace=0.2)
    until(lambda: client.status(first).state == "locked")
    client.cancel(first)
    with pytest.raises(busq.Error) as raised:
        worker.wait()
    proceed.set()
    assert raised.value.code == "handlers_stuck"
    assert [client.status(id).state for id in (first, second)] == ["cancelled", "ready"]


def test_a_task_that_ignores_its_cancellation_does_not_keep_its_process_alive(client: busq.Client) -> None:
    program = """
import asyncio, contextlib, busq

async def ignore(message):
    while True:
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.sleep(1000)

async def main():
    await (await busq.AsyncClient().work("q", ignore, grace=0.1)).run()

asyncio.run(main())
"""
    client.push("q", max_run=1)
    ended = subprocess.run([sys.executable, "-c", program], timeout=PATIENCE, capture_output=True, text=True)
    assert (ended.returncode, "1 of 1 handlers were told to stop" in ended.stderr) == (1, True)


def test_a_job_that_a_device_puts_off_is_released_before_max_run(client: busq.Client) -> None:
    def jam(_: busq.LockedMessage) -> None:
        raise ValueError("jammed")

    id = client.push("q", max_attempts=5, max_run=3)
    with busq.Client(token=client.issue_token("pump", "device").token) as device:
        device.work("q", jam)
        *_, last = client.follow(id)
    assert last.reason == "ValueError: jammed"


def test_a_parent_runs_after_its_children(client: busq.Client) -> None:
    parent, first = client.push_batch([busq.Draft("publish", children=2), busq.Draft("sizes", parent=0)])
    second = client.push("sizes", parent=parent)
    assert {(child.id, child.parent) for child in client.children(parent).messages} == {
        (first, parent),
        (second, parent),
    }
    client.cancel(second)
    client.take("sizes")
    [message] = client.lock("publish", wait=PATIENCE)
    assert (message.children, message.by) == (busq.ChildCounts(total=2, done=1, failed=1), "test")


def test_a_single_push_refuses_a_position_as_its_parent(client: busq.Client) -> None:
    position: Any = 0
    with pytest.raises(busq.Error, match="only in a batch"):
        client.push("q", parent=position)


def test_progress_outside_a_worker_is_stored_at_once_and_keeps_the_lease(client: busq.Client) -> None:
    id = client.push("q")
    [message] = client.lock("q", lease="2h")
    locked_until = message.locked_until
    message.progress([1, 2])
    assert (client.status(id).progress, message.locked_until >= locked_until) == ([1, 2], True)
    with pytest.raises(busq.Error, match="at most 1024 bytes"):
        message.progress("é" * 512)


def test_a_policy_limits_a_run_and_a_queue_has_figures(client: busq.Client, api: httpx.Client) -> None:
    token = api.headers["Authorization"].removeprefix("Bearer ")
    with busq.Client(token=token, project=api.headers["Busq-Project"]) as admin:
        assert admin.set_policy("q", max_run="1m").max_run == "1m"
    client.push("q")
    [message] = client.lock("q")
    assert message.run_until == message.locked_until
    assert sum(minute.pushed for minute in client.queue_stats("q")) == 1
    assert [(row.subject, row.pushed) for row in client.list_stats().queues] == [("q", 1)]


def test_a_run_is_relayed_with_a_checkpoint_that_refuses_a_second_copy(client: busq.Client) -> None:
    client.push_batch([busq.Draft("outbox", number, entity="pump") for number in (1, 2)])
    first, second = client.lock("outbox", run=True, consumer="relay", max=2)
    assert [consumer.name for consumer in client.consumers().consumers] == ["relay"]
    checkpoint = busq.Checkpoint("relay", 0, {"payload": first.id})
    ids = client.push_batch([busq.Draft("inbox")], checkpoint=checkpoint, requests=True)
    with pytest.raises(busq.Error) as raised:
        client.push_batch([busq.Draft("inbox")], checkpoint=checkpoint)
    stored = client.checkpoint("relay")
    assert (raised.value.code, stored.version, stored.value, stored.ids) == ("changed", 1, checkpoint.value, ids)
    assert not client.answer(ids[0]).answered
    client.set_checkpoint(stored)
    assert client.checkpoint("relay").version == 2
    client.delete_checkpoint("relay")
    assert client.checkpoint("relay").version == 0

    first.extend(detach=True)
    second.release(at=datetime.now(timezone.utc) + timedelta(hours=1), count=False)
    assert client.status(second.id).state == "delayed"


def test_an_import_keeps_progress(client: busq.Client) -> None:
    [id] = client.import_batch([busq.ImportDraft("q", progress={"row": 7})])
    assert client.find_message(id).last_progress == {"row": 7}


def test_a_worker_follows_its_token_file_through_a_rotation(client: busq.Client, tmp_path: Path) -> None:
    file = tmp_path / "token"
    file.write_text(os.environ["BUSQ_TOKEN"])
    with busq.Client(token=file) as device:
        worker = device.work("q", lambda _: None, count=1)
        secret = client.rotate_token(overlap=0)
        until(lambda: all(consumer.waiting == 0 for consumer in client.consumers().consumers))
        file.write_text(secret)
        id = client.push("q")
        worker.wait()
    assert client.status(id).state == "done"


def test_a_test_message_records_progress_and_can_be_cancelled() -> None:
    message = busq.testing.locked_message(last_progress=3, children=busq.ChildCounts(2, 2, 0))
    message.progress(message.last_progress + 1)
    threading.Timer(0.01, busq.testing.cancel, [message]).start()
    cause = message.wait_for_stop(PATIENCE)
    assert (cause and cause.code, busq.testing.calls(message)) == ("cancelled", [("progress", {"value": 4})])


@in_event_loop
async def test_cancelling_a_test_message_cancels_its_task() -> None:
    message = busq.testing.async_locked_message()
    task = asyncio.create_task(asyncio.Event().wait())
    busq.testing.cancel(message, task, cause="max_run")
    await asyncio.wait([task])
    assert (task.cancelled(), message.lost) == (True, True)
