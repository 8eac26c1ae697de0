"""Storing messages."""

import base64
from collections.abc import Iterable, Mapping

from ._json import Fields, encode_object, encode_payload
from ._locks import Locks, holds_of, receipts_of
from ._messages import Draft, ImportDraft
from ._options import check_entity, duration_text, hops, key_header, meta_header, time_text
from ._records import Pushed, PushedBatch, load
from ._subject import in_path
from ._transport import Call, Transport

# nginx takes 8 KiB in one header, which meta can pass if most of it must be escaped.
_MAX_META_HEADER_BYTES = 8000
_BYTES = (bytes, bytearray, memoryview)


def encode_message(subject: str, payload: object, meta: Mapping[str, str] | None, **options: object) -> bytes:
    fields: Fields = {"subject": subject, "meta": dict(meta) if meta else None, "hops": hops.get(), **options}
    return encode_object(fields, payload=encode_payload(payload))


def encode_draft(draft: Draft, **overrides: object) -> bytes:
    """Writes a message as a batch or a schedule holds it."""
    payload = base64.b64encode(bytes(draft.payload)).decode() if isinstance(draft.payload, _BYTES) else draft.payload
    return encode_message(draft.subject, payload, draft.meta, **_options(draft), **overrides)


def single_call(route: str, draft: Draft, key: str | None, wait: float = 0) -> Call:
    """The call for a route whose body is the payload."""
    path = f"/v1/queues/{in_path(draft.subject)}/{route}"
    body = bytes(draft.payload) if isinstance(draft.payload, _BYTES) else encode_payload(draft.payload)
    query = {**_options(draft), "hops": hops.get()}
    headers = meta_header(draft.meta) | key_header(key)
    return Call("POST", path, body, expect="id", query=query, headers=headers, wait=wait)


async def push_batch(
    transport: Transport, drafts: Iterable[Draft], delete: Locks, key: str | None, importing: bool = False
) -> PushedBatch:
    messages = b",".join(map(encode_draft, drafts))
    body = encode_object({"delete": receipts_of(delete) or None}, messages=b"[%s]" % messages)
    call = Call("POST", "/v1/queues", body, expect="ids", query={"import": importing or None}, headers=key_header(key))
    answer = await transport.call(call)
    for hold in holds_of(delete).values():
        hold.settled = True
    return load(PushedBatch, answer)


async def push(transport: Transport, draft: Draft, key: str | None) -> str:
    call = single_call("messages", draft, key)
    # A batch has its meta in its body. A caller's key cannot go there, since a batch's key is not tied to a subject.
    if not key and len(call.headers.get(b"Busq-Meta", b"")) > _MAX_META_HEADER_BYTES:
        return (await push_batch(transport, [draft], (), None)).ids[0]
    return str((await transport.call(call))["id"])


async def push_report(transport: Transport, draft: Draft, key: str | None) -> Pushed:
    return load(Pushed, await transport.call(single_call("messages", draft, key)))


def _options(draft: Draft) -> Fields:
    options: Fields = {
        "expiry": duration_text(draft.expiry),
        "delay": duration_text(draft.delay),
        "at": time_text("at", draft.at),
        "entity": check_entity(draft.entity),
        "if_waiting": draft.if_waiting,
        "priority": draft.priority,
        "binary": isinstance(draft.payload, _BYTES) or None,
    }
    if isinstance(draft, ImportDraft):
        expires_at = time_text("expires_at", draft.expires_at)
        options.update(dead=draft.dead or None, reason=draft.reason, origin=draft.origin, expires_at=expires_at)
        options.update(been_dead=draft.been_dead or None, retrying=draft.retrying or None)
    return options
