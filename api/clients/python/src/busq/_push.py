"""Storing messages, and keeping a caller's idempotency key to its subject.

The route for one message sees to that. Meta that a proxy might drop from headers must go in a batch, whose key belongs
to the token alone.
"""

import base64
import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from time import monotonic

from ._errors import Error
from ._json import Fields, Raw, encode_object, encode_payload
from ._locks import Locks, holds_of, receipts_of
from ._messages import Draft, ImportDraft
from ._options import (
    check_entity,
    duration_text,
    hops,
    key_header,
    meta_form,
    meta_headers,
    passes_any_proxy,
    time_text,
)
from ._records import Pushed, PushedBatch, load
from ._subject import in_path
from ._transport import Call, Transport

# How long, in seconds, a node remembers a key.
_KEY_LIFE = 600
_BYTES = (bytes, bytearray, memoryview)


def encode_message(subject: str, payload: object, meta: Mapping[str, str] | None, **options: object) -> bytes:
    fields: Fields = {"subject": subject, "meta": dict(meta) if meta else None, "hops": hops.get(), **options}
    return encode_object(fields, payload=encode_payload(payload))


def encode_draft(draft: Draft, **overrides: object) -> bytes:
    """Writes a message as a batch or a schedule holds it."""
    payload = base64.b64encode(bytes(draft.payload)).decode() if isinstance(draft.payload, _BYTES) else draft.payload
    return encode_message(draft.subject, payload, draft.meta, **_options(draft), **overrides)


def single_call(route: str, draft: Draft, headers: dict[bytes, bytes], key: str | None, wait: float = 0) -> Call:
    """The call for a route whose body is the payload."""
    path = f"/v1/queues/{in_path(draft.subject)}/{route}"
    body = bytes(draft.payload) if isinstance(draft.payload, _BYTES) else encode_payload(draft.payload)
    query = {**_options(draft), "hops": hops.get()}
    return Call("POST", path, body, expect="id", query=query, headers=headers | key_header(key), wait=wait)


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
    single = passes_any_proxy(draft.meta) and (bool(key) or isinstance(draft.payload, _BYTES))
    if key:
        draft = _sealed(draft)
        if await _used_for_batch(transport, in_path(draft.subject), key):
            single = False
        elif not single:
            key = hashlib.sha256(f"{draft.subject} {key}".encode()).hexdigest()
    if single:
        return str((await transport.call(single_call("messages", draft, meta_headers(draft.meta), key)))["id"])
    return (await push_batch(transport, [draft], (), key)).ids[0]


async def push_report(transport: Transport, draft: Draft, key: str | None) -> Pushed:
    """Only the route for one message names its copies, so all meta must travel in a header. A node of the first release
    would ignore that header; a priority makes it refuse the call instead."""
    call = single_call("messages", replace(draft, priority=draft.priority or 0), meta_form(draft.meta), key)
    return load(Pushed, await transport.call(call))


def _sealed(draft: Draft) -> Draft:
    """Fixes the payload, which the caller may go on to change."""
    payload = draft.payload
    return replace(
        draft, payload=bytes(payload) if isinstance(payload, _BYTES) else Raw(encode_payload(payload).decode())
    )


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
    return options


async def _used_for_batch(transport: Transport, subject: str, key: str) -> bool:
    """Whether a key is in use on the batch's route, by which the first release of this client made every push. A
    program that has just been upgraded may be repeating such a push. The question is a batch that can store nothing,
    since its receipt holds nothing, and whose key is looked at first."""
    if monotonic() - transport.started_at > _KEY_LIFE:
        return False
    try:
        await push_batch(transport, [Draft(subject)], ["none"], key)
    except Error as failure:
        if failure.code == "outcome_unknown":
            failure.code = "unavailable"
        if failure.transient or failure.status == 0:
            raise
        return failure.code == "key_reused"
    return False
