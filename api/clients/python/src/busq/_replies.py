"""Answers to requests, on the bus or queued."""

import traceback
from dataclasses import dataclass

from ._answer import NO_CONTENT, refusal
from ._errors import Error, message_of
from ._json import Fields, encode_object, encode_payload
from ._merging import GO_ALONE, GoAlone, Merger, Outcomes, one_each
from ._subject import id_in_path
from ._transport import Call, Transport

_MAX_TRACEBACK_CHARACTERS = 8000


class Replier:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        # They are kept apart since they go to different nodes, and a reply on the bus need not wait for a disk.
        self._on_bus: _Replies | None = None  # gathers the replies of this turn of the event loop
        self._queued = _Replies(transport, bus=False)

    async def reply(self, reply_to: str, payload: object) -> None:
        await self._post(reply_to, b'"payload":%s' % encode_payload(payload))

    async def reject(self, reply_to: str, failure: BaseException, source: str | None = None) -> None:
        """With a source, the details also say where the failure was raised."""
        code = "rejected"
        details = None
        if isinstance(failure, Error):
            details = failure.details
            # An error that the cluster gave the handler is a reason like any other, whatever its code.
            if failure.status == 0 and failure.code in ("no_reply", "receiver_busy"):
                code = failure.code
        if source is not None and code == "rejected" and isinstance(details, dict | None):
            trace = "".join(traceback.format_exception(failure))[-_MAX_TRACEBACK_CHARACTERS:]
            origin = {"source": {"name": source}, "traceback": trace.encode(errors="replace").decode()}
            details = origin | (details or {})
        encoded = {} if details is None else {"details": encode_payload(details)}
        await self._post(
            reply_to, b'"error":%s' % encode_object({"code": code, "message": message_of(failure)}, **encoded)
        )

    async def _post(self, reply_to: str, member: bytes) -> None:
        merger = self._gather_on_bus() if reply_to.startswith("b") else self._queued
        await merger.submit(_Reply(id_in_path(reply_to), member))

    def _gather_on_bus(self) -> "_Replies":
        """A reply lasts until it reaches its asker's node, which may be frozen. So none waits for an earlier turn's."""
        if self._on_bus is None:
            self._on_bus = _Replies(self._transport, bus=True)
            self._on_bus.gather(self._stop_gathering)
        return self._on_bus

    def _stop_gathering(self) -> None:
        self._on_bus = None


@dataclass(slots=True)
class _Reply:
    reply_to: str
    member: bytes
    """The payload or the error, as a member of a JSON object."""
    doubted: bool = False
    """Whether a shared call may have delivered it."""


class _Replies(Merger[_Reply, None]):
    def __init__(self, transport: Transport, bus: bool) -> None:
        super().__init__(transport)
        self._bus = bus

    def _encode(self, item: _Reply) -> bytes:
        return b'{"reply_to":"%s",%s}' % (item.reply_to.encode(), item.member)

    async def _send_alone(self, item: _Reply, retry_for: float | None) -> None:
        path = f"/v1/replies/{item.reply_to}"
        body = b"{%s}" % item.member
        call = Call("POST", path, body, expect=NO_CONTENT, bus=self._bus, retry_for=retry_for, doubted=item.doubted)
        try:
            await self._transport.call(call)
        except Error as failure:
            if call.doubted and failure.code == "request_gone":
                raise _perhaps_delivered() from failure
            raise

    async def _send_together(self, items: list[_Reply], encoded: bytes, retry_for: float | None) -> Outcomes[None]:
        body = b'{"replies":%s}' % encoded
        call = Call("POST", "/v1/replies", body, expect="outcomes", bus=self._bus, retry_for=retry_for)
        answer = await self._call_shared(call)
        if answer is None:
            return None
        reported: list[Fields] = one_each(answer, "outcomes", len(items))
        problems = {outcome["index"]: outcome.get("error") for outcome in reported}
        return [_outcome(item, problems[index], call.doubted) for index, item in enumerate(items)]


def _outcome(item: _Reply, problem: Fields | None, doubted: bool) -> Error | GoAlone | None:
    if problem is None:
        return None
    failure = refusal(problem, problem["status"])
    if failure.transient:
        item.doubted = doubted or failure.code == "outcome_unknown"
        return GO_ALONE
    return _perhaps_delivered() if doubted and failure.code == "request_gone" else failure


def _perhaps_delivered() -> Error:
    return Error("the reply got no answer, and the request has ended since", code="outcome_unknown")
