"""Spans by OpenTelemetry's conventions for messaging. A trace travels in meta, as W3C traceparent and tracestate."""

from types import TracebackType

from opentelemetry import context, trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from ._errors import Error, describe
from ._options import Meta
from ._tracing import Operation, Span

_MAX_META_ENTRIES = 16
_MAX_META_BYTES = 4096
_KINDS = {"send": trace.SpanKind.PRODUCER, "request": trace.SpanKind.CLIENT, "process": trace.SpanKind.CONSUMER}

_tracer = trace.get_tracer("busq")
_propagator = TraceContextTextMapPropagator()


class RecordedSpan(Span):
    def __init__(self, operation: Operation, subject: str | None, received: Meta | None) -> None:
        name = "process" if operation == "process" else "send"
        attributes = {"messaging.system": "busq", "messaging.operation.name": name, "messaging.operation.type": name}
        if subject is not None:
            attributes["messaging.destination.name"] = subject
            name = f"{name} {subject}"
        parent = context.get_current()
        links = []
        if received is not None:
            # A handler follows its message, and never the span in which its worker happened to be started.
            parent = _propagator.extract(received, context.Context())
            sender = trace.get_current_span(parent).get_span_context()
            links = [trace.Link(sender)] if sender.is_valid else []
        self._span = _tracer.start_span(name, parent, _KINDS[operation], attributes, links)
        self._context = trace.set_span_in_context(self._span, parent)

    def carry(self, meta: dict[str, str]) -> dict[str, str]:
        """The caller's own traceparent wins, and a trace is left out rather than have its message refused."""
        if "traceparent" in meta:
            return meta
        entries: dict[str, str] = {}
        _propagator.inject(entries, self._context)
        if _fits(entries | meta):
            return entries | meta
        entries.pop("tracestate", None)
        return entries | meta if _fits(entries | meta) else meta

    def set_message_id(self, id: str | None) -> None:
        if id is not None:
            self._span.set_attribute("messaging.message.id", id)

    def set_batch_size(self, size: int) -> None:
        self._span.set_attribute("messaging.batch.message_count", size)

    def __enter__(self) -> Span:
        self._attachment = context.attach(self._context)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, failure: BaseException | None, trace_back: TracebackType | None
    ) -> None:
        # A coroutine that is collected while it waits is closed in another context than its own.
        if kind is not GeneratorExit:
            context.detach(self._attachment)
        if isinstance(failure, Exception):
            code = failure.code if isinstance(failure, Error) else ""
            self._span.set_attribute("error.type", code or type(failure).__qualname__)
            self._span.set_status(trace.Status(trace.StatusCode.ERROR, describe(failure)))
            self._span.record_exception(failure)
        self._span.end()


def _fits(meta: Meta) -> bool:
    size = sum(len(name.encode()) + len(value.encode()) for name, value in meta.items())
    return len(meta) <= _MAX_META_ENTRIES and size <= _MAX_META_BYTES
