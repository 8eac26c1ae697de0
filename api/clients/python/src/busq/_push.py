"""Storing messages, and keeping a caller's idempotency key to its subject.

The route for one message sees to that. Meta that a proxy might drop from headers must go in a batch, whose key belongs
to the token alone.
"""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from time import monotonic

from ._errors import Error
from ._json import Fields, Raw, encode_object, encode_payload
from ._locks import Locks, holds_of, receipts_of
from ._messages import Draft
from ._options import duration_text, hops, key_header, meta_headers, passes_any_proxy
from ._subject import in_path
from ._transport import Call, Transport

# How long, in seconds, a node remembers a key.
_KEY_LIFE = 600


def encode_message(subject: str, payload: object, meta: Mapping[str, str] | None, **options: object) -> bytes:
    fields: Fields = {"subject": subject, "meta": dict(meta) if meta else None, "hops": hops.get(), **options}
    return encode_object(fields, payload=encode_payload(payload))


async def push_batch(transport: Transport, drafts: Iterable[Draft], delete: Locks, key: str | None) -> list[str]:
    messages = b",".join(encode_message(d.subject, d.payload, d.meta, **_timing(d)) for d in drafts)
    body = encode_object({"delete": receipts_of(delete) or None}, messages=b"[%s]" % messages)
    answer = await transport.call(Call("POST", "/v1/queues", body, expect="ids", headers=key_header(key)))
    for hold in holds_of(delete).values():
        hold.settled = True
    return list(answer["ids"])


async def push(transport: Transport, draft: Draft, key: str | None) -> str:
    if not key:
        return (await push_batch(transport, [draft], (), None))[0]
    path, payload = f"/v1/queues/{in_path(draft.subject)}/messages", encode_payload(draft.payload)
    draft = replace(draft, payload=Raw(payload.decode()))  # now, since the caller may change it
    if await _used_for_batch(transport, draft.subject, key):
        return (await push_batch(transport, [draft], (), key))[0]
    if not passes_any_proxy(draft.meta):
        scoped = hashlib.sha256(f"{draft.subject} {key}".encode()).hexdigest()
        return (await push_batch(transport, [draft], (), scoped))[0]
    query, headers = {**_timing(draft), "hops": hops.get()}, meta_headers(draft.meta) | key_header(key)
    return str((await transport.call(Call("POST", path, payload, expect="id", query=query, headers=headers)))["id"])


def _timing(draft: Draft) -> dict[str, str | None]:
    return {"expiry": duration_text(draft.expiry), "delay": duration_text(draft.delay)}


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
