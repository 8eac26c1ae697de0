"""Times one row for busq's Python client or for BullMQ's, and prints operations a second, or for `cancel` milliseconds.

    python python.py SYSTEM ROW SECONDS

SYSTEM is busq (asyncio) or busq-blocking, which read BUSQ_URL and BUSQ_TOKEN, or bullmq, which reads REDIS_URL. Each
uses its documented calls with their default settings. A worker's row drains backlogs that are pushed while the clock is
stopped. The blocking client gets a thread wherever the others get a task.
"""

import asyncio
import contextlib
import math
import os
import sys
import threading
import time
import uuid
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import busq

PAYLOAD = {"text": "x" * 245}  # it is 256 bytes as JSON
BYTES = b"\7" * 256
LARGE_PAYLOAD = {"text": "x" * ((100 << 10) - 11)}
BATCH = 100
FILL_BATCH = 500
MAX_BACKLOG = 200_000
WARM_UP_SHARE = 0.25
# How far the senders of the row `subscribe` may be ahead, which is less than a subscription's buffer holds.
MAX_UNHEARD = 500
# The row `cancel` cancels some of many running jobs, one after another.
RUNNING_JOBS = 1000
CANCELS = 10
CANCEL_INTERVAL = 0.1
SETTLING_SECONDS = 1
POLL_INTERVAL = 0.005
MAX_POLLS = 6000
SUBJECT = f"bench-{uuid.uuid4()}"

Row = Callable[[float], Awaitable[float]]


class Tally:
    """Counts a worker's jobs, from any thread, and times them from the first to the last."""

    def __init__(self, jobs: int) -> None:
        self.seconds: asyncio.Future[float] = asyncio.get_running_loop().create_future()
        self._left = jobs
        self._started_at = 0.0
        self._lock = threading.Lock()

    def count(self, *_: object) -> None:
        with self._lock:
            self._started_at = self._started_at or time.perf_counter()
            self._left -= 1
            if self._left == 0:
                took = time.perf_counter() - self._started_at
                self.seconds.get_loop().call_soon_threadsafe(
                    self.seconds.set_result, took
                )

    async def count_async(self, *_: object) -> None:
        self.count()


class System:
    """The rows that busq and BullMQ share."""

    def rows(self) -> dict[str, Row]:
        return {
            "push-serial": partial(self.repeat, self.push, 1),
            "push-50": partial(self.repeat, self.push, 50),
            "work-1": partial(self.drain, 1),
            "work-50": partial(self.drain, 50),
        }

    async def repeat(self, call: Callable, loops: int, seconds: float) -> float:
        """Calls from several loops at once, first to warm up and then against the clock. Returns calls a second."""
        await self.call_until(
            call, loops, time.perf_counter() + seconds * WARM_UP_SHARE
        )
        started_at = time.perf_counter()
        calls = await self.call_until(call, loops, started_at + seconds)
        return calls / (time.perf_counter() - started_at)

    async def call_until(self, call: Callable, loops: int, deadline: float) -> int:
        async def loop() -> int:
            calls = 0
            while time.perf_counter() < deadline:
                await call()
                calls += 1
            return calls

        return sum(await asyncio.gather(*(loop() for _ in range(loops))))

    async def drain(self, concurrency: int, seconds: float) -> float:
        """Times a worker on backlogs that are sized by its speed so far. Returns jobs a second."""
        rate = FILL_BATCH / await self.time_backlog(concurrency, FILL_BATCH)
        jobs = 0
        took = 0.0
        while took < 0.8 * seconds:
            backlog = min(
                math.ceil(rate * (seconds - took) / FILL_BATCH) * FILL_BATCH,
                MAX_BACKLOG,
            )
            took += await self.time_backlog(concurrency, backlog)
            jobs += backlog
            rate = jobs / took
        return rate

    async def time_backlog(self, concurrency: int, backlog: int) -> float:
        for _ in range(backlog // FILL_BATCH):
            await finished(self.push_batch(FILL_BATCH))
        tally = Tally(backlog)
        worker = await finished(self.work(concurrency, tally))
        seconds = await tally.seconds
        await finished(worker.close())
        return seconds


async def finished(result: object) -> object:
    """Gives the result of a call, whether its client blocks or not."""
    return await result if isinstance(result, Awaitable) else result


async def until(happened: Callable[[], object]) -> None:
    for _ in range(MAX_POLLS):
        if happened():
            return
        await asyncio.sleep(POLL_INTERVAL)
    raise TimeoutError("the worker's handlers were not started, or not told, in time")


class BullMQ(System):
    def __init__(self) -> None:
        import bullmq

        self.options = {"connection": os.environ["REDIS_URL"]}
        self.queue = bullmq.Queue(SUBJECT, self.options)
        self.new_worker = bullmq.Worker

    def push(self):
        return self.queue.add("job", PAYLOAD)

    def push_batch(self, count: int):
        return self.queue.addBulk(
            [{"name": "job", "data": PAYLOAD} for _ in range(count)]
        )

    def work(self, concurrency: int, tally: Tally):
        # BullMQ makes an abort signal for each job only if the handler takes a third argument, so this one does not.
        async def handle(job: object, token: str) -> None:
            tally.count()

        return self.new_worker(
            SUBJECT, handle, {**self.options, "concurrency": concurrency}
        )

    async def close(self) -> None:
        await self.queue.obliterate(force=True)
        await self.queue.close()


class Busq(System):
    def __init__(self) -> None:
        self.client = busq.AsyncClient()
        self.sent = 0
        self.heard = 0
        self.gaps: list[busq.Gap] = []
        self.running: set[str] = set()
        self.cancelled_at: dict[str, float] = {}

    def rows(self) -> dict[str, Row]:
        send = partial(self.client.send, SUBJECT, PAYLOAD)
        return super().rows() | {
            "push-batch": self.push_batches,
            "push-bytes": partial(
                self.repeat, partial(self.client.push, SUBJECT, BYTES), 1
            ),
            "push-large": partial(
                self.repeat, partial(self.client.push, SUBJECT, LARGE_PAYLOAD), 1
            ),
            "send": partial(self.repeat, send, 1),
            "send-50": partial(self.repeat, send, 50),
            "request": partial(self.request, 1),
            "request-50": partial(self.request, 50),
            "subscribe": self.subscribe,
            "cancel": self.cancel,
        }

    def push(self):
        return self.client.push(SUBJECT, PAYLOAD)

    def push_batch(self, count: int):
        return self.client.push_batch(
            [busq.Draft(SUBJECT, PAYLOAD) for _ in range(count)]
        )

    def work(self, concurrency: int, tally: Tally):
        return self.client.work(SUBJECT, tally.count_async, concurrency=concurrency)

    async def push_batches(self, seconds: float) -> float:
        return BATCH * await self.repeat(partial(self.push_batch, BATCH), 1, seconds)

    async def request(self, loops: int, seconds: float) -> float:
        await finished(self.client.respond(SUBJECT, lambda request: request.payload))
        return await self.repeat(
            partial(self.client.request, SUBJECT, PAYLOAD), loops, seconds
        )

    async def subscribe(self, seconds: float) -> float:
        """Counts messages that were both sent and heard."""
        await finished(
            self.client.subscribe(SUBJECT, self.hear, on_gap=self.gaps.append)
        )
        rate = await self.repeat(self.send_unless_ahead, 50, seconds)
        if self.gaps:
            raise RuntimeError("the subscription lost messages")
        return rate

    async def cancel(self, _: float) -> float:
        """Returns the longest time, in milliseconds, from a call of cancel until the job's handler knew of it."""
        ids = await finished(self.push_batch(RUNNING_JOBS))
        worker = await finished(
            self.client.work(
                SUBJECT, self.run_until_told, concurrency=RUNNING_JOBS, drain=0
            )
        )
        await until(lambda: len(self.running) == RUNNING_JOBS)
        await asyncio.sleep(SETTLING_SECONDS)
        worst = 0.0
        for id in ids[:CANCELS]:
            called_at = time.perf_counter()
            await finished(self.client.cancel(id))
            await until(partial(self.cancelled_at.get, id))
            worst = max(worst, self.cancelled_at[id] - called_at)
            await asyncio.sleep(CANCEL_INTERVAL)
        await finished(worker.close())
        return 1000 * worst

    async def run_until_told(self, message: busq.AsyncLockedMessage) -> None:
        self.running.add(message.id)
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        self.note_cause(message)

    def note_cause(self, message: busq.AsyncLockedMessage | busq.LockedMessage) -> None:
        if message.stop_cause.code == "cancelled":
            self.cancelled_at[message.id] = time.perf_counter()

    def hear(self, _: busq.BusMessage) -> None:
        self.heard += 1

    def is_ahead(self) -> bool:
        return self.sent - self.heard >= MAX_UNHEARD and not self.gaps

    async def send_unless_ahead(self) -> None:
        while self.is_ahead():
            await asyncio.sleep(0.001)
        self.sent += 1
        await self.client.send(SUBJECT, PAYLOAD)

    async def close(self) -> None:
        await finished(self.client.purge(SUBJECT, "all"))
        await finished(self.client.close())


class BlockingBusq(Busq):
    def __init__(self) -> None:
        super().__init__()
        self.client = busq.Client()

    def work(self, concurrency: int, tally: Tally):
        return self.client.work(SUBJECT, tally.count, concurrency=concurrency)

    def run_until_told(self, message: busq.LockedMessage) -> None:
        self.running.add(message.id)
        message.wait_for_stop()
        self.note_cause(message)

    def send_unless_ahead(self) -> None:
        while self.is_ahead():
            time.sleep(0.005)
        self.sent += 1
        self.client.send(SUBJECT, PAYLOAD)

    async def call_until(self, call: Callable, loops: int, deadline: float) -> int:
        def loop(_: int) -> int:
            calls = 0
            while time.perf_counter() < deadline:
                call()
                calls += 1
            return calls

        with ThreadPoolExecutor(loops) as threads:
            return sum(threads.map(loop, range(loops)))


SYSTEMS = {"busq": Busq, "busq-blocking": BlockingBusq, "bullmq": BullMQ}


async def measure(name: str, row: str, seconds: float) -> float | None:
    """Gives None if the system has no such row."""
    system = SYSTEMS[name]()
    try:
        return await system.rows()[row](seconds) if row in system.rows() else None
    finally:
        await system.close()


def main() -> None:
    seconds = 0.0
    with contextlib.suppress(ValueError):
        name, row, seconds_text = sys.argv[1:]
        seconds = float(seconds_text)
    if not seconds > 0 or name not in SYSTEMS:
        sys.exit(f"usage: python python.py {'|'.join(SYSTEMS)} ROW SECONDS")
    rate = asyncio.run(measure(name, row, seconds))
    if rate is None:
        sys.exit(f"{name} has no row {row}")
    print(round(rate))


if __name__ == "__main__":
    main()
