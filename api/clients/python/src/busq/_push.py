"""Storing messages."""

import base64
import json
from collections.abc import Iterable
from dataclasses import dataclass

from . import _tracing
from ._errors import Error
from ._json import Fields, encode_object, encode_payload
from ._keywords import BatchOptions, check_keywords
from ._locks import Locks, holds_of, receipts_of
from ._merging import Merger, Outcomes, one_each
from ._messages import Answer, Draft, ImportDraft
from ._options import check_entity, check_meta, duration_text, hops, meta_header, new_key, time_text
from ._progress import encode_progress
from ._records import Checkpoint, Pushed, PushedBatch, load
from ._subject import in_path
from ._transport import Call, Transport

# nginx takes 8 KiB in one header, which meta can pass if most of it must be escaped.
_MAX_META_HEADER_BYTES = 8000
_BYTES = (bytes, bytearray, memoryview)


@dataclass(slots=True)
class Outgoing:
    """A draft that has been checked and encoded, so that nothing which its caller does later can change it."""

    subject: str
    payload: bytes
    meta: dict[str, str]
    options: Fields

    def in_batch(self) -> bytes:
        """Writes the message as a batch or a schedule holds it."""
        payload = b'"%s"' % base64.b64encode(self.payload) if self.options["binary"] else self.payload
        return encode_object({"subject": self.subject, "meta": self.meta or None, **self.options}, payload=payload)

    def single_call(self, route: str, key: str | None, wait: float = 0) -> Call:
        """The call for a route whose body is the payload."""
        return Call(
            "POST",
            f"/v1/queues/{in_path(self.subject)}/{route}",
            self.payload,
            expect="id",
            query=self.options,
            headers=meta_header(self.meta),
            key=key or new_key(),
            wait=wait,
        )


def prepare(draft: Draft, span: _tracing.Span = _tracing.NO_SPAN) -> Outgoing:
    payload = bytes(draft.payload) if isinstance(draft.payload, _BYTES) else encode_payload(draft.payload)
    options: Fields = {
        "expiry": duration_text(draft.expiry),
        "delay": duration_text(draft.delay),
        "at": time_text("at", draft.at),
        "entity": check_entity(draft.entity),
        "if_waiting": draft.if_waiting,
        "priority": draft.priority,
        "max_attempts": draft.max_attempts,
        "retry_delay": duration_text(draft.retry_delay),
        "max_run": duration_text(draft.max_run),
        "children": draft.children,
        "parent": draft.parent,
        "binary": isinstance(draft.payload, _BYTES) or None,
        "hops": hops.get(),
    }
    if isinstance(draft, ImportDraft):
        expires_at = time_text("expires_at", draft.expires_at)
        options.update(dead=draft.dead or None, reason=draft.reason, origin=draft.origin, expires_at=expires_at)
        options.update(been_dead=draft.been_dead or None, retrying=draft.retrying or None)
        options["progress"] = None if draft.progress is None else json.loads(encode_progress(draft.progress))
    return Outgoing(draft.subject, payload, span.carry(check_meta(draft.meta)), options)


def _prepare_alone(draft: Draft, span: _tracing.Span) -> Outgoing:
    """A position means nothing outside a batch. In a merged call it would name another caller's message."""
    if not isinstance(draft.parent, str | None):
        raise Error("parent is a message's id; only in a batch may it be a position", code="invalid_request")
    return prepare(draft, span)


def encode_scheduled(draft: Draft) -> bytes:
    """Each run of a schedule starts a chain of hops and a trace of its own, whatever handler made the schedule."""
    message = prepare(_checked(draft))
    message.options["hops"] = None
    return message.in_batch()


def encode_checkpoint(checkpoint: Checkpoint, *, named: bool) -> bytes:
    """A batch has the checkpoint's name in its body, and a PUT has it in its path."""
    if not isinstance(checkpoint, Checkpoint):
        raise Error(f"a checkpoint is a busq.Checkpoint, not {type(checkpoint).__name__}", code="invalid_request")
    fields = {"name": checkpoint.name if named else None, "version": checkpoint.version}
    return encode_object(fields, value=encode_payload(checkpoint.value))


class Pusher(Merger[Outgoing, str]):
    """Makes the calls that store messages. Concurrent plain pushes share a batch, under one idempotency key."""

    async def push(self, draft: Draft, key: str | None) -> str:
        if key:
            # A batch's key is not tied to a subject, so the caller's key needs the route of one message.
            return (await self.push_report(draft, key)).id
        with _tracing.span("send", in_path(draft.subject)) as span:
            id = await self.submit(_prepare_alone(draft, span))
            span.set_message_id(id)
            return id

    async def push_report(self, draft: Draft, key: str | None) -> Pushed:
        with _tracing.span("send", in_path(draft.subject)) as span:
            pushed = load(Pushed, await self._transport.call(_prepare_alone(draft, span).single_call("messages", key)))
            span.set_message_id(pushed.id)
            return pushed

    async def ask(self, draft: Draft, key: str | None, wait: float) -> Answer:
        with _tracing.span("request", in_path(draft.subject)) as span:
            answer = Answer(await self._transport.call(_prepare_alone(draft, span).single_call("request", key, wait)))
            span.set_message_id(answer.id)
            return answer

    async def push_batch(self, drafts: Iterable[Draft], delete: Locks, options: BatchOptions) -> PushedBatch:
        check_keywords(options, BatchOptions)
        checkpoint = options.get("checkpoint")
        members = {} if checkpoint is None else {"checkpoint": encode_checkpoint(checkpoint, named=True)}
        checked = [_checked(draft) for draft in drafts]
        subjects = {draft.subject for draft in checked}
        with _tracing.span("send", subjects.pop() if len(subjects) == 1 else None) as span:
            span.set_batch_size(len(checked))
            messages = _encode_drafts(checked, span)
            body = encode_object({"delete": receipts_of(delete) or None}, messages=messages, **members)
            query = {"requests": options.get("requests") or None}
            call = Call("POST", "/v1/queues", body, expect="ids", query=query, key=options.get("key") or new_key())
            answer = await self._transport.call(call)
        for hold in holds_of(delete).values():
            hold.settled = True
        return load(PushedBatch, answer)

    def _encode(self, item: Outgoing) -> bytes:
        return item.in_batch()

    async def _send_alone(self, item: Outgoing, retry_for: float | None) -> str:
        call = item.single_call("messages", None)
        if len(call.headers) > _MAX_META_HEADER_BYTES:
            call = _batch_call(b"[%s]" % item.in_batch())  # a batch has its meta in its body
        call.retry_for = retry_for
        answer = await self._transport.call(call)
        return str(answer["id"] if call.expect == "id" else answer["ids"][0])

    async def _send_together(self, items: list[Outgoing], encoded: bytes, retry_for: float | None) -> Outcomes[str]:
        call = _batch_call(encoded)
        call.retry_for = retry_for
        answer = await self._call_shared(call)
        return None if answer is None else one_each(answer, "ids", len(items))


async def import_batch(transport: Transport, drafts: Iterable[Draft], key: str | None) -> list[str]:
    """Imported messages keep the meta that they had, with no trace added."""
    call = _batch_call(_encode_drafts([_checked(draft) for draft in drafts], _tracing.NO_SPAN), key)
    call.query = {"import": True}
    return list((await transport.call(call))["ids"])


def _batch_call(messages: bytes, key: str | None = None) -> Call:
    return Call("POST", "/v1/queues", b'{"messages":%s}' % messages, expect="ids", key=key or new_key())


def _encode_drafts(drafts: list[Draft], span: _tracing.Span) -> bytes:
    encoded = []
    for position, draft in enumerate(drafts, 1):
        try:
            encoded.append(prepare(draft, span).in_batch())
        except Error as failure:
            raise Error(f"message {position}: {failure}", code=failure.code) from failure
    return b"[%s]" % b",".join(encoded)


def _checked(draft: object) -> Draft:
    if not isinstance(draft, Draft):
        raise Error(f"a message is a busq.Draft, not {type(draft).__name__}", code="invalid_request")
    in_path(draft.subject)
    return draft
