import asyncio
import subprocess
import sys

import httpx
import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

import busq
from busq import _opentelemetry
from conftest import PATIENCE, in_event_loop


class Traces:
    def __init__(self) -> None:
        self._exporter = InMemorySpanExporter()
        provider = TracerProvider(ALWAYS_ON, shutdown_on_exit=False)
        provider.add_span_processor(SimpleSpanProcessor(self._exporter))
        self.tracer = provider.get_tracer("test")

    def named(self, name: str) -> list[ReadableSpan]:
        return [span for span in self._exporter.get_finished_spans() if span.name == name]


@pytest.fixture
def traces(api: httpx.Client, monkeypatch: pytest.MonkeyPatch) -> Traces:
    """The global provider cannot be unset, and would trace every later test. So this sets the client's tracer."""
    traces = Traces()
    monkeypatch.setattr(_opentelemetry, "_tracer", traces.tracer)
    return traces


def trace_of(message: busq.Message | busq.BusMessage) -> int:
    return int(message.meta["traceparent"].split("-")[1], 16)


def current_trace() -> int:
    return trace.get_current_span().get_span_context().trace_id


def test_a_handler_runs_in_a_span_that_follows_its_push(client: busq.Client, traces: Traces) -> None:
    def handle(_: busq.LockedMessage) -> None:
        client.push("next")
        raise ValueError("boom")

    with traces.tracer.start_as_current_span("checkout"):
        checkout = current_trace()
        id = client.push("q")
    with traces.tracer.start_as_current_span("start-up"):
        client.work("q", handle, count=1).wait()
    [send], [process] = traces.named("send q"), traces.named("process q")
    assert (send.kind, process.kind) == (trace.SpanKind.PRODUCER, trace.SpanKind.CONSUMER)
    assert process.parent is not None
    assert process.parent.span_id == process.links[0].context.span_id == send.context.span_id
    assert process.status.status_code == trace.StatusCode.ERROR
    assert process.attributes == {
        "messaging.system": "busq",
        "messaging.operation.name": "process",
        "messaging.operation.type": "process",
        "messaging.destination.name": "q",
        "messaging.message.id": id,
        "error.type": "ValueError",
    }
    assert trace_of(client.take("next")[0]) == checkout


@in_event_loop
async def test_merged_calls_carry_their_own_traces(traces: Traces) -> None:
    heard: asyncio.Queue[tuple[int, int]] = asyncio.Queue()

    async def call() -> None:
        with traces.tracer.start_as_current_span("caller"):
            await asyncio.gather(client.push("q", current_trace()), client.send("news", current_trace()))

    async with busq.AsyncClient() as client:
        await client.subscribe("news", lambda message: heard.put_nowait((message.payload, current_trace())))
        await asyncio.gather(*(call() for _ in range(10)))
        pairs = [(m.payload, trace_of(m)) for m in await client.take("q", max=10)]
        pairs += [await heard.get() for _ in range(10)]
    assert [sent == carried for sent, carried in pairs] == [True] * 20


def test_batches_and_requests_carry_the_trace_but_rules_and_imports_do_not(client: busq.Client, traces: Traces) -> None:
    client.respond("ask", lambda _: current_trace())
    with traces.tracer.start_as_current_span("caller"):
        client.push_batch([busq.Draft("q")] * 2)
        client.push("q", key="k")
        client.ask("q")
        assert [trace_of(m) for m in client.lock("q", max=9)] == [current_trace()] * 4
        assert client.request("ask", timeout=PATIENCE) == current_trace()
        client.import_batch([busq.ImportDraft("old")])
        assert not client.set_schedule("s", busq.Draft("q"), every="1h").message.meta
    assert client.take("old")[0].meta == {}


def test_a_key_holds_from_one_trace_to_the_next(client: busq.Client, traces: Traces) -> None:
    assert client.push("q", key="k") == client.push("q", key="k")
    assert client.push_batch([busq.Draft("q")], key="k") == client.push_batch([busq.Draft("q")], key="k")


@pytest.mark.parametrize(
    "meta", [{"traceparent": "mine"}, {str(n): "" for n in range(16)}, {"a": "x" * 4090}], ids=["own", "many", "large"]
)
def test_a_trace_gives_way_to_the_callers_meta(client: busq.Client, traces: Traces, meta: dict[str, str]) -> None:
    client.push("q", meta=meta)
    assert client.take("q")[0].meta == meta


def test_the_global_provider_is_found_and_nothing_optional_is_imported_unasked(client: busq.Client) -> None:
    script = """
import busq, sys
client = busq.Client()
client.push("q")
assert not {"opentelemetry", "pydantic"} & set(sys.modules)
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
client.push("q")
trace.set_tracer_provider(TracerProvider())
client.push("q")
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=PATIENCE)
    assert [list(m.meta) for m in client.take("q", max=9)] == [[], [], ["traceparent"]]
