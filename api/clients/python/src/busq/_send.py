"""Sends and requests on the bus."""

from . import _tracing
from ._json import encode_object, encode_payload
from ._merging import Merger, Outcomes, one_each
from ._messages import Reply
from ._options import Duration, Meta, Scope, check_meta, duration_text, hops, meta_header, seconds
from ._subject import in_path
from ._transport import Call, Repeat


class Sender(Merger[bytes, int]):
    """Concurrent sends share a batch, which a node delivers in order."""

    async def send(self, subject: str, payload: object, scope: Scope | None, meta: Meta | None) -> int:
        with _tracing.span("send", in_path(subject)) as span:
            carried = span.carry(check_meta(meta))
            fields = {"subject": subject, "scope": scope, "meta": carried or None, "hops": hops.get()}
            return await self.submit(encode_object(fields, payload=encode_payload(payload)))

    async def request(
        self, subject: str, payload: object, timeout: Duration, scope: Scope | None, meta: Meta | None
    ) -> Reply:
        with _tracing.span("request", in_path(subject)) as span:
            call = Call(
                "POST",
                f"/v1/bus/{in_path(subject)}/request",
                encode_payload(payload),
                expect="payload",
                query={"scope": scope, "timeout": duration_text(timeout), "hops": hops.get()},
                headers=meta_header(span.carry(check_meta(meta))),
                repeat=Repeat.IF_UNSENT,
                bus=True,
                held=seconds(timeout),
                retry_for=min(seconds(timeout), self._transport.retry_for),
            )
            return Reply(await self._transport.call(call))

    def _encode(self, item: bytes) -> bytes:
        return item

    async def _send_alone(self, item: bytes, retry_for: float | None) -> int:
        answer = await self._transport.call(_send_call(b"[%s]" % item, retry_for))
        return int(answer["receivers"][0])

    async def _send_together(self, items: list[bytes], encoded: bytes, retry_for: float | None) -> Outcomes[int]:
        answer = await self._call_shared(_send_call(encoded, retry_for))
        return None if answer is None else one_each(answer, "receivers", len(items))


def _send_call(messages: bytes, retry_for: float | None) -> Call:
    body = b'{"messages":%s}' % messages
    return Call("POST", "/v1/bus", body, expect="receivers", bus=True, repeat=Repeat.IF_UNAPPLIED, retry_for=retry_for)
