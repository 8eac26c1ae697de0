"""Drives the Python client for the scenarios: `driver.py python` blocks, `driver.py asyncio` does not. See doc.go."""

import asyncio
import json
import logging
import re
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import busq

Fields = dict[str, Any]

BLOCKING = sys.argv[1] == "python"
MAX_OPEN_CALLS = 256
PLAIN_OPTIONS = ("meta", "scope", "group", "max", "concurrency", "key")

writing = threading.Lock()


def emit(**report: object) -> None:
    with writing:
        print(json.dumps(report), flush=True)


def describe(message: busq.Message | busq.BusMessage) -> Fields:
    names = ("id", "subject", "meta", "attempts", "hops")
    return {"payload": message.raw} | {name: getattr(message, name, None) or None for name in names}


def options_of(command: Fields) -> Fields:
    durations = {name[:-2]: value / 1000 for name, value in command.items() if name.endswith("Ms")}
    plain = {name: command[name] for name in PLAIN_OPTIONS if name in command}
    return plain | {re.sub("(?=[A-Z])", "_", name).lower(): value for name, value in durations.items()}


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
        return payload

    async def after_gate(self, payload: busq.Raw) -> busq.Raw:
        await self.gate.wait()
        return payload

    def on_gap(self, gap: busq.Gap) -> None:
        emit(client=self.name, gap={"dropped": gap.dropped})

    async def perform(self, command: Fields) -> Fields:
        op, subject, payload = command["op"], command.get("subject"), busq.Raw(command.get("payload", "null"))
        options = options_of(command)
        match op:
            case "send":
                return {"count": await call(self.client.send, subject, payload, **options)}
            case "request":
                return {"payload": (await call(self.client.request_reply, subject, payload, **options)).raw}
            case "push":
                return {"id": await call(self.client.push, subject, payload, **options)}
            case "take" | "lock":
                messages = await call(getattr(self.client, op), subject, **options)
                self.locked |= {message.id: message for message in messages}
                return {"messages": [describe(message) for message in messages]}
            case "ask" | "answer":
                arguments = (subject, payload) if op == "ask" else (command["id"],)
                answer = await call(getattr(self.client, op), *arguments, **options)
                return {"id": answer.id, "payload": answer.raw if answer.answered else None}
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
        return {}


async def answer(actors: dict[str, Actor], command: Fields) -> None:
    name = command["client"]
    try:
        if command["op"] == "connect":
            actors[name] = Actor(name, command)
        emit(call=command["call"], **await actors[name].perform(command))
    except Exception as failure:
        emit(call=command["call"], error={"code": getattr(failure, "code", ""), "message": str(failure)})


async def main() -> None:
    logging.getLogger("busq").disabled = True  # the scenarios make handlers fail on purpose
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(MAX_OPEN_CALLS))
    actors: dict[str, Actor] = {}
    answering: set[asyncio.Task[None]] = set()
    while line := await asyncio.to_thread(sys.stdin.readline):
        task = asyncio.create_task(answer(actors, json.loads(line)))
        answering.add(task)
        task.add_done_callback(answering.discard)


asyncio.run(main())
