"""Believes an answer only if it is whole and busq's own."""

import json
from http import HTTPStatus

from ._connection import Exchange
from ._errors import Error
from ._json import Fields, decode_answer

NO_CONTENT = ""
"""What a call expects that has no answer but its status."""


def read_answer(url: str, exchange: Exchange, body: bytes, expect: str | None) -> Fields:
    """`expect` is a field that a successful answer must have. With None any object will do, and is decoded whole."""
    status = exchange.status
    if status == HTTPStatus.NO_CONTENT and not expect:
        return {}
    try:
        fields = json.loads(body) if expect is None else decode_answer(body.decode())
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise foreign(url, exchange)
    if exchange.succeeded and (expect is None or expect in fields):
        return fields
    if exchange.succeeded or exchange.media_type != b"application/problem+json" or "code" not in fields:
        raise foreign(url, exchange)
    raise refusal(fields, status)


def refusal(problem: Fields, status: int) -> Error:
    """The error for a problem that a node has reported."""
    code = problem["code"]
    detail = str(problem.get("detail"))
    # A node calls this the request's fault, but it is the link's.
    if code == "invalid_request" and detail.startswith(("the body stalled", "the body broke off")):
        code = "unavailable"
    return Error(detail, code=code, details=problem.get("details"), status=status, moved=problem.get("moved"))


def foreign(url: str, exchange: Exchange) -> Error:
    """The failure for an answer that came from something before the node, or was cut short. Only a refusal of the
    request's size is final: whatever else a proxy says, it may not say tomorrow."""
    status = exchange.status
    answered = f"{url} answered {status} {exchange.reason.decode('ascii', 'replace'):.100}"
    if status in (HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE):
        return Error(f"a proxy at {answered}; send less at once, or raise its limit", code="too_large", status=status)
    code = "overloaded" if status == HTTPStatus.TOO_MANY_REQUESTS else ""
    if exchange.succeeded or status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        code = "outcome_unknown"  # nothing says how far the call got
    return Error(f"{answered}, which is not an answer of busq's", code=code, status=status)
