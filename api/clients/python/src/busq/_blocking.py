"""The blocking client: each call is that of `AsyncClient`, run on one background event loop.

Handlers run on threads of their own, so they may block and may call the client, while the loop goes on polling and
extending leases. Context variables, and so hops, follow a call in both directions.
"""

import asyncio
import concurrent.futures
import contextlib
import functools
import inspect
import os
import ssl
import threading
from collections.abc import Callable, Coroutine, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from ._background import Background, Runnable
from ._calls import check_handler, payload_type_of
from ._client import DEFAULT_RETRY_FOR, DEFAULT_STALL_TIMEOUT, AsyncClient
from ._errors import Error
from ._keywords import WorkOptions
from ._locks import AsyncLockedMessage, Held
from ._messages import Payload
from ._options import Duration, seconds
from ._records import Status
from ._signals import SIGNAL_CHECK_INTERVAL, on_stop_signal
from ._subscription import AsyncSubscription
from ._threads import ThreadedHandler
from ._token import TokenSource

if TYPE_CHECKING:
    from typing_extensions import Unpack

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")
B = TypeVar("B", bound="_Background")

_loops: dict[int, asyncio.AbstractEventLoop] = {}  # by process id, since a forked child inherits no thread


def _loop() -> asyncio.AbstractEventLoop:
    if os.getpid() not in _loops:
        loop = asyncio.new_event_loop()
        if _loops.setdefault(os.getpid(), loop) is loop:
            threading.Thread(target=loop.run_forever, name="busq", daemon=True).start()
        else:
            loop.close()  # another thread was first
    return _loops[os.getpid()]


def _run(coroutine: Coroutine[Any, Any, R]) -> R:
    future = asyncio.run_coroutine_threadsafe(coroutine, _loop())
    try:
        while not future.done():
            with contextlib.suppress(concurrent.futures.TimeoutError):
                future.exception(SIGNAL_CHECK_INTERVAL)  # Unlike `result`, this never raises the call's own timeout.
        return future.result()
    finally:
        future.cancel()  # after Ctrl-C, a call that went on waiting could take a message for nobody


def _wrapping(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]], wrap: Callable[[T], R]
) -> Callable[Concatenate[Any, P], R]:
    def call(self: Any, /, *arguments: P.args, **options: P.kwargs) -> R:
        return wrap(_run(method(self._inner, *arguments, **options)))

    functools.update_wrapper(call, method)
    return call


def _blocking(method: Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]) -> Callable[Concatenate[Any, P], R]:
    return _wrapping(method, lambda result: result)


def _run_until_signal(runnable: Runnable) -> None:
    with on_stop_signal(_loop(), runnable._stop, runnable._hurry):
        _run(runnable.wait())


def _check_plain(handler: object) -> None:
    check_handler(handler)
    if inspect.iscoroutinefunction(handler):
        raise Error("an `async def` handler needs busq.AsyncClient", code="invalid_request")


class _ThreadedClient(AsyncClient):
    def _adapt(self, handler: Callable[[T], object]) -> Callable[[T], object]:
        _check_plain(handler)
        return ThreadedHandler(handler)


class LockedMessage(Held[Payload]):
    """A message that nobody else is given until it is settled or its lease lapses. Its calls raise `lock_lost` if
    it has gone to someone else."""

    def __init__(self, inner: AsyncLockedMessage[Payload]) -> None:
        super().__init__(inner._fields, inner._hold, inner._decoder)
        self._inner = inner

    delete = _blocking(AsyncLockedMessage.delete)
    release = _blocking(AsyncLockedMessage.release)
    extend = _blocking(AsyncLockedMessage.extend)
    progress = _blocking(AsyncLockedMessage.progress)
    reply = _blocking(AsyncLockedMessage.reply)
    reject = _blocking(AsyncLockedMessage.reject)

    def wait_for_stop(self, timeout: Duration | None = None) -> Error | None:
        """Waits until the handler must stop, or for `timeout`, and returns the `stop_cause`. It can replace a sleep."""
        told = threading.Event()
        self._hold.listeners.append(told.set)
        try:
            if self.stop_cause is None:
                told.wait(None if timeout is None else seconds(timeout))
        finally:
            self._hold.listeners.remove(told.set)
        return self.stop_cause


def _locked(messages: list[AsyncLockedMessage]) -> list[LockedMessage]:
    return [LockedMessage(message) for message in messages]


class _Background:
    def __init__(self, inner: Background) -> None:
        self._inner = inner

    wait = _blocking(Background.wait)
    close = _blocking(Background.close)

    def run(self) -> None:
        """Works until SIGTERM or Ctrl-C, and then lets running handlers finish. Raises if it could not go on.

        A second signal ends the wait for handlers.
        """
        _run_until_signal(self._inner)

    def __enter__(self: B) -> B:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Subscription(_Background):
    """Listens on the bus, and makes itself again when it is lost. `run()` keeps a script alive meanwhile."""

    set_patterns = _blocking(AsyncSubscription.set_patterns)


class Worker(_Background):
    """Works through a queue. `run()` keeps a script alive meanwhile."""


class Client:
    """Calls one cluster with one token. It may be shared among threads, and used after a fork.

    `url` is one URL, several with commas, or a list, and defaults to BUSQ_URL; `token` defaults to BUSQ_TOKEN,
    or else to the file BUSQ_TOKEN_FILE. It may be a `Path` or a function, which is asked again after a refusal.
    `project` is where an admin acts. `retry_for` is how long a call keeps trying after its first failure.
    `stall_timeout` is how long a call may make no progress, past its wait. A node that answers nothing gets half.
    """

    def __init__(
        self,
        url: str | Sequence[str] | None = None,
        token: TokenSource | None = None,
        *,
        project: str | None = None,
        tls: ssl.SSLContext | None = None,
        retry_for: Duration = DEFAULT_RETRY_FOR,
        stall_timeout: Duration = DEFAULT_STALL_TIMEOUT,
    ) -> None:
        self._connect: Callable[[], AsyncClient] = lambda: _ThreadedClient(
            url, token, project=project, tls=tls, retry_for=retry_for, stall_timeout=stall_timeout
        )
        self._by_process: dict[int, AsyncClient] = {os.getpid(): self._connect()}

    @property
    def _inner(self) -> AsyncClient:
        """A forked child must not use its parent's connections."""
        return self._by_process.get(os.getpid()) or self._by_process.setdefault(os.getpid(), self._connect())

    send = _blocking(AsyncClient.send)
    request = _blocking(AsyncClient.request)
    request_reply = _blocking(AsyncClient.request_reply)
    subscribe = _wrapping(AsyncClient.subscribe, Subscription)
    respond = _wrapping(AsyncClient.respond, Subscription)
    push = _blocking(AsyncClient.push)
    push_report = _blocking(AsyncClient.push_report)
    push_batch = _blocking(AsyncClient.push_batch)
    push_batch_report = _blocking(AsyncClient.push_batch_report)
    take = _blocking(AsyncClient.take)
    lock = _wrapping(AsyncClient.lock, _locked)
    delete_and_lock = _wrapping(AsyncClient.delete_and_lock, lambda answer: (_locked(answer[0]), answer[1]))
    delete = _blocking(AsyncClient.delete)
    extend = _blocking(AsyncClient.extend)
    release = _blocking(AsyncClient.release)
    ask = _blocking(AsyncClient.ask)
    answer = _blocking(AsyncClient.answer)
    status = _blocking(AsyncClient.status)
    cancel = _blocking(AsyncClient.cancel)
    children = _blocking(AsyncClient.children)
    call = _blocking(AsyncClient.call)
    close = _blocking(AsyncClient.close)

    queues = _blocking(AsyncClient.queues)
    queue = _blocking(AsyncClient.queue)
    queue_stats = _blocking(AsyncClient.queue_stats)
    list_stats = _blocking(AsyncClient.list_stats)
    peek = _blocking(AsyncClient.peek)
    message = _blocking(AsyncClient.message)
    find_message = _blocking(AsyncClient.find_message)
    copies = _blocking(AsyncClient.copies)
    count = _blocking(AsyncClient.count)
    dead_reasons = _blocking(AsyncClient.dead_reasons)
    delete_by_id = _blocking(AsyncClient.delete_by_id)
    purge = _blocking(AsyncClient.purge)
    redrive = _blocking(AsyncClient.redrive)
    move = _blocking(AsyncClient.move)
    move_report = _blocking(AsyncClient.move_report)
    import_batch = _blocking(AsyncClient.import_batch)
    consumers = _blocking(AsyncClient.consumers)
    history = _blocking(AsyncClient.history)
    events = _blocking(AsyncClient.events)
    subscriptions = _blocking(AsyncClient.subscriptions)

    checkpoint = _blocking(AsyncClient.checkpoint)
    set_checkpoint = _blocking(AsyncClient.set_checkpoint)
    delete_checkpoint = _blocking(AsyncClient.delete_checkpoint)
    checkpoints = _blocking(AsyncClient.checkpoints)

    policies = _blocking(AsyncClient.policies)
    set_policy = _blocking(AsyncClient.set_policy)
    delete_policy = _blocking(AsyncClient.delete_policy)
    schedules = _blocking(AsyncClient.schedules)
    schedule = _blocking(AsyncClient.schedule)
    set_schedule = _blocking(AsyncClient.set_schedule)
    delete_schedule = _blocking(AsyncClient.delete_schedule)
    bindings = _blocking(AsyncClient.bindings)
    set_binding = _blocking(AsyncClient.set_binding)
    delete_binding = _blocking(AsyncClient.delete_binding)

    projects = _blocking(AsyncClient.projects)
    project = _blocking(AsyncClient.project)
    set_project = _blocking(AsyncClient.set_project)
    settings = _blocking(AsyncClient.settings)
    change_settings = _blocking(AsyncClient.change_settings)
    issue_token = _blocking(AsyncClient.issue_token)
    tokens = _blocking(AsyncClient.tokens)
    rotate_token = _blocking(AsyncClient.rotate_token)
    revoke_token = _blocking(AsyncClient.revoke_token)
    revoke_token_report = _blocking(AsyncClient.revoke_token_report)
    whoami = _blocking(AsyncClient.whoami)
    cluster = _blocking(AsyncClient.cluster)
    add_node = _blocking(AsyncClient.add_node)
    remove_node = _blocking(AsyncClient.remove_node)
    upgrade = _blocking(AsyncClient.upgrade)
    verify = _blocking(AsyncClient.verify)
    backup = _blocking(AsyncClient.backup)

    def follow(self, id: str) -> Iterator[Status]:
        """Gives a job's status now and after each change, as `AsyncClient.follow` describes."""
        status = self.status(id)
        yield status
        while not status.finished:
            status = _run(self._inner._next_status(id, status))
            yield status

    def work(
        self,
        pattern: str,
        handler: Callable[[LockedMessage[Payload]], object],
        *,
        payload_type: type[Payload] | None = None,
        **options: "Unpack[WorkOptions]",
    ) -> Worker:
        """Starts calling handler for each message under a pattern, as `AsyncClient.work` describes."""
        _check_plain(handler)
        starting = self._inner.work(
            pattern,
            lambda message: handler(LockedMessage(message)),
            payload_type=payload_type_of(handler, payload_type),
            **options,
        )
        return Worker(_run(starting))

    def run(self) -> None:
        """Keeps all workers and subscriptions going until SIGTERM or Ctrl-C, as `AsyncClient.run` describes."""
        _run_until_signal(self._inner._running)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
