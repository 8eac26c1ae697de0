"""JSON that keeps payloads byte for byte.

A payload in an answer is cut out as text and decoded only when it is asked for. So one that Python cannot hold, such
as an integer of 5,000 digits, fails its own handler and not the whole batch.
"""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

from ._errors import Error

Fields = dict[str, Any]


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode
_decoder = json.JSONDecoder()
_skipper = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=_refuse_constant)
_MARK = re.compile(r"[ \t\r\n]*([\[\]{}:,]?)[ \t\r\n]*")


@dataclass(frozen=True)
class Raw:
    """JSON text to send as a payload, byte for byte: `Raw("1.10")`, or `Raw(message.raw)` to pass one on."""

    text: str


def encode_payload(payload: object) -> bytes:
    try:
        if not isinstance(payload, Raw):
            return _encode(payload).encode()
        _skipper.decode(payload.text)  # it is spliced into an envelope, so it must be exactly one value
        return payload.text.encode()
    except (TypeError, ValueError, RecursionError) as failure:
        raise Error(f"the payload cannot be sent as JSON: {failure}", code="invalid_payload") from failure


def encode_object(fields: Mapping[str, object], **encoded: bytes) -> bytes:
    """Encodes the fields that are not None, and adds members that are JSON already."""
    try:
        plain = _encode({name: value for name, value in fields.items() if value is not None}).encode()[1:-1]
    except (TypeError, ValueError) as failure:
        raise Error(f"an option cannot be sent as JSON: {failure}", code="invalid_request") from failure
    members = [plain, *(b'"%s":%s' % (name.encode(), value) for name, value in encoded.items())]
    return b"{%s}" % b",".join(filter(None, members))


def decode_answer(text: str) -> Fields:
    """Decodes an object in which `payload`, also that of each message in it, stays text. Raises ValueError."""
    reader = _Reader(text)
    fields = reader.read_object()
    if reader.at != len(text):
        raise ValueError(f"text follows the answer at {reader.at}")
    return fields


class _Reader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0

    def read_object(self) -> Fields:
        return dict(self._read_list("{", "}", self._read_member))

    def _read_member(self) -> tuple[str, Any]:
        name = self._read_value(_decoder)
        if not isinstance(name, str):
            raise ValueError(f"expected a name before {self.at}")
        self._expect(":")
        if name == "message":
            return name, self.read_object()
        if name in ("messages", "schedules"):
            return name, self._read_list("[", "]", self.read_object)
        if name == "payload":
            start = self.at
            self._read_value(_skipper)
            return name, self.text[start : self.at]
        return name, self._read_value(_decoder)

    def _read_value(self, decoder: json.JSONDecoder) -> Any:
        value, self.at = decoder.raw_decode(self.text, self.at)
        return value

    def _read_list(self, opening: str, closing: str, read_item: Callable[[], Any]) -> list[Any]:
        self._expect(opening)
        items: list[Any] = []
        while not self._accept(closing):
            if items:
                self._expect(",")
            items.append(read_item())
        return items

    def _accept(self, mark: str) -> bool:
        found = _MARK.match(self.text, self.at)
        if not found or found[1] != mark:
            return False
        self.at = found.end()
        return True

    def _expect(self, mark: str) -> None:
        if not self._accept(mark):
            raise ValueError(f"expected {mark!r} at {self.at}")
