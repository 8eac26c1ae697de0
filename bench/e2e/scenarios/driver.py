"""Drives the Python client for the scenarios: `driver.py python` blocks, `driver.py asyncio` does not. See doc.go."""

import asyncio
import base64
import contextlib
import dataclasses
import json
import logging
import os
import re
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import Any

import busq

Fields = dict[str, Any]

BLOCKING = sys.argv[1] == "python"
MAX_OPEN_CALLS = 256
NOT_OPTIONS = ("call", "op", "client", "urls", "token", "subject", "payload", "binary", "id", "drafts", "from")
TIMES = ("at", "since", "expiresAt")
ROWS: dict[str, Callable[[Any], list[object]]] = {
    "queues": lambda it: [it.subject, it.dead],
    "policies": lambda it: [it.pattern, it.max_locked, it.rate, it.paused, it.max_payload],
    "schedules": lambda it: [
        it.name,
        it.cron,
        it.timezone,
        it.next_at.timestamp() if it.next_at else 0,
        it.message.payload.text,
        it.paused,
    ],
    "bindings": lambda it: [it.subject, it.from_, it.when_full],
    "consumers": lambda it: [it.by, it.pattern, it.waiting],
    "projects": lambda it: [it.name, it.totals.ready, it.max_bytes],
}
CAUSE_NAMES = {"cancelled": "cancelled", "lock_lost": "lost", "max_run": "maxRun", "closed": "shutdown"}
SECONDS_UNTIL_WATCHED = 0.6

writing = threading.Lock()


def emit(**report: object) -> None:
    with writing:
        print(json.dumps(report, default=dataclasses.asdict), flush=True)


def describe(message: busq.Message | busq.BusMessage) -> Fields:
    names = (
        "id",
        "subject",
        "meta",
        "attempts",
        "hops",
        "entity",
        "priority",
        "origin",
        "firstId",
        "omitted",
        "retained",
        "removed",
        "parent",
        "children",
    )
    fields = {name: getattr(message, snake_case(name), None) or None for name in names}
    fields["lastProgress"] = json_text(getattr(message, "last_progress", None))
    if message.binary and message.payload is not None:
        return fields | {"payload": f'"{base64.b64encode(message.payload).decode()}"', "binary": True}
    return fields | {"payload": message.raw}


def describe_status(status: busq.Status) -> Fields:
    return dataclasses.asdict(status) | {"progress": json_text(status.progress), "result": json_text(status.result)}


def json_text(value: object) -> str | None:
    return None if value is None else json.dumps(value, separators=(",", ":"))


def snake_case(name: str) -> str:
    return re.sub("(?=[A-Z])", "_", name).lower()


def options_of(command: Fields) -> Fields:
    options = {}
    for name, value in command.items():
        if name.endswith("Ms"):
            options[snake_case(name[:-2])] = value / 1000
        elif name in TIMES:
            options[snake_case(name)] = datetime.fromisoformat(re.sub(r"\.\d+", "", value).replace("Z", "+00:00"))
        elif name not in NOT_OPTIONS:
            options[snake_case(name)] = value
    return options


def payload_of(command: Fields) -> object:
    text = command.get("payload", "null")
    return base64.b64decode(json.loads(text)) if command.get("binary") else busq.Raw(text)


def drafts_of(command: Fields, kind: type[busq.Draft] = busq.Draft) -> list[busq.Draft]:
    return [kind(draft["subject"], payload_of(draft), **options_of(draft)) for draft in command["drafts"]]


async def call(method: Callable[..., Any], *arguments: object, **options: object) -> Any:
    if BLOCKING:
        return await asyncio.to_thread(method, *arguments, **options)
    return await method(*arguments, **options)


class Actor:
    def __init__(self, name: str, command: Fields) -> None:
        self.name = name
        connect = busq.Client if BLOCKING else busq.AsyncClient
        self.client: Any = connect(command["urls"], command["token"], **options_of(command))
        self.gate: Any = threading.Event() if BLOCKING else asyncio.Event()
        self.locked: dict[str, Any] = {}
        self.running: Any = None

    def handle(self, message: busq.Message | busq.BusMessage) -> object:
        """For asyncio, what must be awaited is returned, and the client awaits it."""
        emit(client=self.name, heard=describe(message))
        payload = busq.Raw(message.raw)
        match message.subject.rpartition(".")[2]:
            case "fail":
                raise ValueError("boom")
            case "silent":
                return None
            case "bounce":
                return self.client.send(message.subject)
            case "hold" | "linger" if BLOCKING:
                self.gate.wait()
            case "hold" | "linger":
                return self.after_gate(payload)
            case "heed" | "finish" | "ignore" | "resume" | "answer" as step:
                return (self.run_blocking_job if BLOCKING else self.run_job)(message, step)
        return payload

    def run_blocking_job(self, message: Any, step: str) -> None:
        match step:
            case "heed" | "finish":
                message.wait_for_stop()
                self.report_cause(message)
                if step == "heed":
                    message.raise_if_stopped()
            case "ignore":
                self.gate.wait()
            case "resume" if message.last_progress is None:
                for done in range(1, 1001):
                    message.progress(done)
                raise ValueError("boom")
            case "answer":
                time.sleep(SECONDS_UNTIL_WATCHED)
                message.reply(busq.Raw(message.raw))
                time.sleep(SECONDS_UNTIL_WATCHED)
                self.report_cause(message)

    async def run_job(self, message: Any, step: str) -> None:
        match step:
            case "heed" | "finish":
                try:
                    await asyncio.Event().wait()
                except asyncio.CancelledError:
                    self.report_cause(message)
                    if step == "heed":
                        raise
            case "ignore":
                while not self.gate.is_set():
                    with contextlib.suppress(asyncio.CancelledError):
                        await self.gate.wait()
            case "resume" if message.last_progress is None:
                for done in range(1, 1001):
                    await message.progress(done)
                raise ValueError("boom")
            case "answer":
                await asyncio.sleep(SECONDS_UNTIL_WATCHED)
                await message.reply(busq.Raw(message.raw))
                await asyncio.sleep(SECONDS_UNTIL_WATCHED)
                self.report_cause(message)

    def report_cause(self, message: Any) -> None:
        cause = CAUSE_NAMES[message.stop_cause.code] if message.stop_cause else "none"
        emit(client=self.name, told={"id": message.id, "cause": cause})

    async def follow(self, id: str) -> list[busq.Status]:
        if BLOCKING:
            return await asyncio.to_thread(list, self.client.follow(id))
        return [status async for status in self.client.follow(id)]

    async def after_gate(self, payload: busq.Raw) -> busq.Raw:
        await self.gate.wait()
        return payload

    def on_gap(self, gap: busq.Gap) -> None:
        emit(client=self.name, gap={"dropped": gap.dropped})

    async def perform(self, command: Fields) -> Fields:
        op, subject, payload = command["op"], command.get("subject"), payload_of(command)
        options = options_of(command)
        match op:
            case "send":
                return {"count": await call(self.client.send, subject, payload, **options)}
            case "request":
                return {"payload": (await call(self.client.request_reply, subject, payload, **options)).raw}
            case "push":
                return {"id": await call(self.client.push, subject, payload, **options)}
            case "pushReport":
                pushed = await call(self.client.push_report, subject, payload, **options)
                return {name: getattr(pushed, name) for name in ("id", "kept", "replaced", "copies")}
            case "pushBatch":
                pushed = await call(self.client.push_batch_report, drafts_of(command))
                return {"ids": pushed.ids, "keptAt": pushed.kept, "replaced": pushed.replaced}
            case "take" | "lock":
                messages = await call(getattr(self.client, op), subject, **options)
                self.locked |= {message.id: message for message in messages}
                return {"messages": [describe(message) for message in messages]}
            case "ask" | "answer":
                arguments = (subject, payload) if op == "ask" else (command["id"],)
                answer = await call(getattr(self.client, op), *arguments, **options)
                return {"id": answer.id, "payload": answer.raw if answer.answered else None}
            case "status" | "cancel":
                return {"status": describe_status(await call(getattr(self.client, op), command["id"], **options))}
            case "follow":
                statuses = await self.follow(command["id"])
                return {"status": describe_status(statuses[-1]), "count": len(statuses)}
            case "delete" | "extend" | "release":
                await call(getattr(self.locked[command["id"]], op), **options)
            case "reply":
                await call(self.locked[command["id"]].reply, payload)
            case "subscribe" | "respond":
                self.running = await call(getattr(self.client, op), subject, self.handle, on_gap=self.on_gap, **options)
            case "work":
                self.running = await call(self.client.work, subject, self.handle, **options)
            case "proceed":
                self.gate.set()
            case "stop":
                await call(self.running.close)
            case "wait":
                await call(self.running.wait)
            case "close":
                await call(self.client.close)
            case _ if op != "connect":
                return await self.manage(op, command, options)
        return {}

    async def manage(self, op: str, command: Fields, options: Fields) -> Fields:
        """Performs the commands that inspect, fix or set rules."""
        method = getattr(self.client, "import_batch" if op == "import" else snake_case(op))
        arguments = [command[name] for name in ("subject", "id", "from") if name in command]
        if op == "import":
            return {"ids": await call(method, drafts_of(command, busq.ImportDraft))}
        if op == "setSchedule":
            arguments += drafts_of(command)
        result = await call(method, *arguments, **options)
        match op:
            case "peek" | "children":
                return {"messages": [describe(message) for message in result.messages]}
            case "purge" | "move" | "redrive":
                return {"count": getattr(result, "redriven", result)}
            case _ if op in ROWS:
                return {"rows": [ROWS[op](item) for item in getattr(result, op, result)]}
        return {}


async def answer(actors: dict[str, Actor], command: Fields) -> None:
    name = command["client"]
    try:
        if command["op"] == "connect":
            actors[name] = Actor(name, command)
        emit(call=command["call"], **await actors[name].perform(command))
    except Exception as failure:
        known = {name: getattr(failure, name, None) for name in ("code", "moved")}
        emit(call=command["call"], error={"message": str(failure), **known})


async def main() -> None:
    logging.getLogger("busq").disabled = True  # the scenarios make handlers fail on purpose
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(MAX_OPEN_CALLS))
    actors: dict[str, Actor] = {}
    answering: set[asyncio.Task[None]] = set()
    while line := await asyncio.to_thread(sys.stdin.readline):
        task = asyncio.create_task(answer(actors, json.loads(line)))
        answering.add(task)
        task.add_done_callback(answering.discard)
    os._exit(0)  # asyncio.run would wait for the handlers that ignore their cancellation


asyncio.run(main())
