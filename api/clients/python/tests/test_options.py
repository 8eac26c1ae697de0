import dataclasses
import pickle
from datetime import timedelta
from pathlib import Path

import pytest

import busq
from busq._keywords import DraftOptions
from busq._options import duration_text


@pytest.mark.parametrize(
    ("duration", "text"),
    [(0, "0"), (1.5, "1500ms"), (1e-9, "1ms"), (timedelta(minutes=1), "60000ms"), ("1m30s5ms", "90005ms")],
)
def test_durations_are_sent_in_milliseconds(duration: busq.Duration, text: str) -> None:
    assert duration_text(duration) == text


@pytest.mark.parametrize("duration", ["30", "", "1 h", "-1s", "soon", -1, float("nan"), float("inf")])
def test_what_is_not_a_duration_is_refused(duration: busq.Duration) -> None:
    with pytest.raises(busq.Error, match="is not a duration"):
        duration_text(duration)


@pytest.mark.parametrize(
    ("name", "subject"), [("Motor Start", "Motor_Start"), (" Line 1 . a/*b..", "Line_1.a_b"), ("ok-1", "ok-1")]
)
def test_free_names_become_subjects(name: str, subject: str) -> None:
    assert busq.to_subject(name) == busq.toSubject(name) == subject


@pytest.mark.parametrize("name", [" . ", "x" * 201, "a." * 17])
def test_a_name_that_gives_no_subject_is_refused(name: str) -> None:
    with pytest.raises(busq.Error) as raised:
        busq.to_subject(name)
    assert raised.value.code == "invalid_subject"


@pytest.mark.parametrize(
    ("url", "token"),
    [
        ("localhost:7420", "hunter2"),
        ("http://me:hunter2@localhost", "t"),
        (",", "t"),
        ("http://localhost", "hunter2\n1"),
    ],
)
def test_bad_settings_are_refused_without_showing_a_secret(url: str, token: str) -> None:
    with pytest.raises(busq.Error) as raised:
        busq.Client(url, token)
    assert "hunter2" not in str(raised.value)


def test_a_missing_token_names_its_variable(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delenv("BUSQ_TOKEN", raising=False)
    monkeypatch.delenv("BUSQ_TOKEN_FILE", raising=False)
    with pytest.raises(busq.SystemCallError, match="BUSQ_TOKEN"):
        busq.Client()


def test_an_error_can_cross_processes() -> None:
    copy = pickle.loads(pickle.dumps(busq.Error("no", code="timeout", details=[1])))
    assert (str(copy), copy.code, copy.details) == ("no", "timeout", [1])


def test_a_token_file_that_is_missing_or_empty_fails_at_the_start(tmp_path: Path) -> None:
    with pytest.raises(busq.Error, match="cannot read the token file"):
        busq.Client(token=tmp_path / "token")
    (tmp_path / "token").write_text("\n")
    with pytest.raises(busq.Error, match="is empty"):
        busq.Client(token=tmp_path / "token")


def test_a_push_takes_the_options_of_a_draft() -> None:
    of_draft = [field.name for field in dataclasses.fields(busq.Draft) if field.kw_only]
    assert of_draft == list(DraftOptions.__annotations__)


def test_a_misspelt_option_fails_the_type_check_and_the_call(client: busq.Client) -> None:
    # In strict mode, mypy reports an ignore that hides nothing.
    calls = [
        lambda: client.push("q", entiy="a"),  # type: ignore[call-arg]
        lambda: client.lock("q", entiy="a"),  # type: ignore[call-arg]
        lambda: client.work("q", print, entiy="a"),  # type: ignore[call-arg]
        lambda: client.request("q", entiy="a"),  # type: ignore[call-arg]
        lambda: client.subscribe("q", print, entiy="a"),  # type: ignore[call-arg]
        lambda: client.purge("q", "all", entiy="a"),  # type: ignore[call-arg]
        lambda: client.move("q", "r", "all", entiy="a"),  # type: ignore[call-arg]
    ]
    for call in calls:
        with pytest.raises(TypeError, match="entiy"):
            call()  # type: ignore[no-untyped-call]
