"""JSON that keeps payloads byte for byte.

A payload in an answer is cut out as text and decoded only when it is asked for. So one that Python cannot hold, such
as an integer of 5,000 digits, fails its own handler and not the whole batch.
"""

import json
import re
from collections.abc import Mapping
from typing import Any, NoReturn

from ._errors import Error, describe
from ._payloads import Raw, to_json

Fields = dict[str, Any]


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=to_json).encode
_skipper = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=_refuse_constant)
# Inside a string a quote is escaped, so with no backslash before it this can only be the name of a member.
_PAYLOAD_NAME = re.compile(r'"payload"(?<!\\"payload")[ \t\r\n]*:[ \t\r\n]*')


def encode_payload(payload: object) -> bytes:
    try:
        if not isinstance(payload, Raw):
            return _encode(payload).encode()
        _skipper.decode(payload.text)  # it is spliced into an envelope, so it must be exactly one value
        return payload.text.encode()
    except Exception as failure:  # a model's serializer or a property may raise anything
        raise Error(f"the payload cannot be sent as JSON: {describe(failure)}", code="invalid_payload") from failure


def encode_object(fields: Mapping[str, object], **encoded: bytes) -> bytes:
    """Encodes the fields that are not None, and adds members that are JSON already."""
    try:
        plain = _encode({name: value for name, value in fields.items() if value is not None}).encode()[1:-1]
    except (TypeError, ValueError) as failure:
        raise Error(f"an option cannot be sent as JSON: {failure}", code="invalid_request") from failure
    members = [plain] if plain else []
    for name, value in encoded.items():
        members.append(b'"%s":%s' % (name.encode(), value))
    return b"{%s}" % b",".join(members)


def decode_answer(text: str) -> Fields:
    """Decodes an object in which `payload`, also that of each message in it, stays text. Raises ValueError."""
    outline, payloads = _cut_out_payloads(text)
    fields = json.loads(outline)
    if not isinstance(fields, dict):
        raise ValueError("the answer is not an object")
    if payloads and _put_back_as_text(fields, payloads) < len(payloads):
        _put_back_decoded(fields, payloads)
    return fields


def _cut_out_payloads(text: str) -> tuple[str, list[str]]:
    """Gives the text with a position in place of each member named payload, and the texts at those positions."""
    outline = []
    payloads: list[str] = []
    end = 0
    name = _PAYLOAD_NAME.search(text)
    while name:
        start = name.end()
        outline.append(f"{text[end:start]}{len(payloads)} ")
        _, end = _skipper.raw_decode(text, start)
        payloads.append(text[start:end])
        name = _PAYLOAD_NAME.search(text, end)
    outline.append(text[end:])
    return "".join(outline), payloads


def _put_back_as_text(fields: object, payloads: list[str]) -> int:
    """Gives an answer and its messages their payloads, and returns how many those were."""
    if not isinstance(fields, dict):
        raise ValueError("a message is not an object")
    count = 0
    if "payload" in fields:
        fields["payload"] = _payload_at(fields["payload"], payloads)
        count += 1
    if "message" in fields:
        count += _put_back_as_text(fields["message"], payloads)
    for name in ("messages", "schedules"):
        if isinstance(fields.get(name), list):
            count += sum([_put_back_as_text(item, payloads) for item in fields[name]])
    return count


def _put_back_decoded(value: object, payloads: list[str]) -> None:
    """Restores the members that merely share the name, as one in meta or in a rejection's details may."""
    if isinstance(value, list):
        for item in value:
            _put_back_decoded(item, payloads)
    elif isinstance(value, dict):
        for name, member in value.items():
            if name == "payload" and isinstance(member, int):
                value[name] = json.loads(_payload_at(member, payloads))
            else:
                _put_back_decoded(member, payloads)


def _payload_at(position: object, payloads: list[str]) -> str:
    if not (isinstance(position, int) and 0 <= position < len(payloads)):
        raise ValueError("the name payload is written with escapes")
    return payloads[position]
