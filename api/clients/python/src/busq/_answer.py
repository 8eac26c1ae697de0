"""Believes an answer only if it is whole and busq's own."""

import json

import httpx

from ._errors import Error
from ._json import Fields, decode_answer

NO_CONTENT = ""
"""What a call expects that has no answer but its status."""


def media_type(response: httpx.Response) -> str:
    return str(response.headers.get("Content-Type", "")).partition(";")[0]


def read_answer(url: str, response: httpx.Response, body: bytes, expect: str | None) -> Fields:
    """`expect` is a field that a successful answer must have. With None any object will do, and is decoded whole."""
    status = response.status_code
    if status == httpx.codes.NO_CONTENT and not expect:
        return {}
    try:
        fields = json.loads(body) if expect is None else decode_answer(body.decode())
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise foreign(url, response)
    if response.is_success and (expect is None or expect in fields):
        return fields
    if response.is_success or media_type(response) != "application/problem+json" or "code" not in fields:
        raise foreign(url, response)
    code, detail = fields["code"], str(fields.get("detail"))
    # A node calls this the request's fault, but it is the link's.
    if code == "invalid_request" and detail.startswith(("the body stalled", "the body broke off")):
        code = "unavailable"
    raise Error(detail, code=code, details=fields.get("details"), status=status, moved=fields.get("moved"))


def foreign(url: str, response: httpx.Response) -> Error:
    """The failure for an answer that came from something before the node, or was cut short. Only a refusal of the
    request's size is final: whatever else a proxy says, it may not say tomorrow."""
    status = response.status_code
    answered = f"{url} answered {status} {response.reason_phrase}"
    if status in (httpx.codes.REQUEST_ENTITY_TOO_LARGE, httpx.codes.REQUEST_HEADER_FIELDS_TOO_LARGE):
        return Error(f"a proxy at {answered}; send less at once, or raise its limit", code="too_large", status=status)
    code = "overloaded" if status == httpx.codes.TOO_MANY_REQUESTS else ""
    if response.is_success or response.is_server_error:
        code = "outcome_unknown"  # nothing says how far the call got
    return Error(f"{answered}, which is not an answer of busq's", code=code, status=status)
