"""Answers to requests, on the bus or queued."""

import traceback

from ._answer import NO_CONTENT
from ._errors import Error, reason_of
from ._json import encode_object, encode_payload
from ._subject import id_in_path
from ._transport import Call, Transport

_MAX_TRACEBACK_CHARACTERS = 8000


async def reply(transport: Transport, reply_to: str, payload: object) -> None:
    await _post(transport, reply_to, encode_object({}, payload=encode_payload(payload)))


async def reject(transport: Transport, reply_to: str, failure: BaseException, source: str | None = None) -> None:
    """With a source, the details also say where the failure was raised."""
    code, details = "rejected", None
    if isinstance(failure, Error):
        details = failure.details
        # An error that the cluster gave the handler is a reason like any other, whatever its code.
        if failure.status == 0 and failure.code in ("no_reply", "receiver_busy"):
            code = failure.code
    if source is not None and code == "rejected" and isinstance(details, dict | None):
        trace = "".join(traceback.format_exception(failure))[-_MAX_TRACEBACK_CHARACTERS:]
        details = {"source": {"name": source}, "traceback": trace.encode(errors="replace").decode(), **(details or {})}
    error = {"code": code, "message": reason_of(failure), **({} if details is None else {"details": details})}
    await _post(transport, reply_to, encode_object({"error": error}))


async def _post(transport: Transport, reply_to: str, body: bytes) -> None:
    call = Call("POST", f"/v1/replies/{id_in_path(reply_to)}", body, expect=NO_CONTENT, bus=reply_to.startswith("b"))
    try:
        await transport.call(call)
    except Error as failure:
        if call.doubted and failure.code == "request_gone":
            raise Error("the reply got no answer, and the request has ended since", code="outcome_unknown") from failure
        raise
