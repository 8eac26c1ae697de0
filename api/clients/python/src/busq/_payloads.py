"""Payloads of a user's own types: dataclasses, Pydantic models, and the standard types that their fields have.

Pydantic is never imported. A model is recognised by its methods.
"""

import dataclasses
import enum
import functools
import inspect
import json
import types
from collections import abc
from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints, is_typeddict
from uuid import UUID

from ._errors import Error, describe

Decoder = Callable[[Any], Any]
"""Turns decoded JSON, or the bytes of a binary payload, into a value of one type."""

_Converter = Callable[[Any, str], Any]
"""Takes a value and where it is in the payload, and raises _MismatchError if the value does not fit."""

_FROM_TEXT: dict[type, Callable[[str], object]] = {
    datetime: lambda text: datetime.fromisoformat(text.replace("Z", "+00:00")),
    date: date.fromisoformat,
    time: time.fromisoformat,
    UUID: UUID,
    Decimal: Decimal,
}


@dataclasses.dataclass(frozen=True)
class Raw:
    """JSON text to send as a payload, byte for byte: `Raw("1.10")`, or `Raw(message.raw)` to pass one on."""

    text: str


class _MismatchError(Exception):
    def __init__(self, where: str, wanted: str, value: object) -> None:
        # The value itself is left out, since this text ends up in logs.
        found = "missing" if value is dataclasses.MISSING else "null" if value is None else type(value).__name__
        super().__init__(f"{where} must be {wanted}, and is {found}")


def to_json(value: Any) -> object:
    """Gives what stands in JSON for a value that the json module does not know."""
    if isinstance(value, Raw):
        raise TypeError("busq.Raw stands for a whole payload, and cannot be a part of one")
    if not isinstance(value, type):
        if hasattr(value, "model_dump"):
            return value.model_dump(mode="json", by_alias=True, round_trip=True)
        if dataclasses.is_dataclass(value):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, UUID | Decimal):
        return str(value)
    raise TypeError(f"JSON has no form for {type(value).__name__}")


def decoder_for(kind: Any) -> Decoder | None:
    """Gives None if no type is asked for. Raises at once for a type that no payload could be turned into."""
    if kind is None or kind is Any or isinstance(kind, TypeVar):
        return None
    convert = _converter(kind, {})

    def decode(value: Any) -> Any:
        try:
            return convert(value, "payload")
        except Exception as failure:
            why = failure if isinstance(failure, _MismatchError) else describe(failure)
            raise Error(f"the payload does not fit {_name(kind)}: {why}", code="invalid_payload") from failure

    return decode


def declared_payload_type(handler: Callable[..., object], message_class: type) -> Any:
    """Gives the T of a handler whose first parameter is annotated as in `LockedMessage[T]`, or None."""
    try:
        parameters = list(inspect.signature(handler).parameters.values())
    except (TypeError, ValueError):
        return None  # some built-in functions have no signature
    annotation = parameters[0].annotation if parameters else None
    if isinstance(annotation, str) and "Message[" in annotation:
        annotation = _resolve(annotation, handler)
    origin = get_origin(annotation)
    if not (isinstance(origin, type) and issubclass(origin, message_class)):
        return None
    return _resolve(get_args(annotation)[0], handler)


def _resolve(annotation: Any, handler: Any) -> Any:
    """Evaluates what is text in an annotation, among the names of the handler's module."""
    while isinstance(handler, functools.partial):
        handler = handler.func
    function = inspect.unwrap(handler if inspect.isroutine(handler) else type(handler).__call__)
    holder = types.SimpleNamespace(__annotations__={"message": annotation})
    try:
        return get_type_hints(holder, getattr(function, "__globals__", {}))["message"]
    except NameError as failure:
        raise Error(
            f"the handler's annotation cannot be read ({failure}); pass the type as payload_type",
            code="invalid_request",
        ) from failure


def _name(kind: Any) -> str:
    return kind.__name__ if isinstance(kind, type) and not get_args(kind) else str(kind)


def _converter(kind: Any, known: dict[Any, _Converter]) -> _Converter:
    """`known` holds the classes that are being looked at, so that one may contain itself."""
    origin = get_origin(kind) or kind
    arguments = get_args(kind)
    if kind in (Any, object) or isinstance(kind, TypeVar):
        return lambda value, where: value
    if hasattr(kind, "model_validate_json"):
        # A strict model takes a time as text only from JSON.
        return lambda value, where: kind.model_validate_json(json.dumps(value))
    if origin is Annotated:
        return _converter(arguments[0], known)
    if hasattr(kind, "__supertype__"):  # a NewType
        return _converter(kind.__supertype__, known)
    if origin in (Union, types.UnionType):
        return _union(kind, [_converter(argument, known) for argument in arguments])
    if origin is Literal:
        return _choice({getattr(choice, "value", choice): choice for choice in arguments})
    if isinstance(kind, enum.EnumMeta):
        return _choice({member.value: member for member in kind.__members__.values()})  # type: ignore[var-annotated]
    if dataclasses.is_dataclass(origin) or is_typeddict(origin):
        return known.get(origin) or _record(origin, known)
    if origin is tuple and arguments and arguments[-1] is not ...:
        return _row([_converter(argument, known) for argument in arguments])
    if origin in (list, tuple, abc.Sequence):
        return _list(tuple if origin is tuple else list, _converter(arguments[0] if arguments else Any, known))
    if origin in (dict, abc.Mapping):
        name_kind, value_kind = arguments or (str, Any)
        return _mapping(int if name_kind is int else str, _converter(value_kind, known))
    if kind in _FROM_TEXT:
        return _parsed(kind)
    if kind in (str, int, float, bool, bytes, types.NoneType):
        return _plain(kind)
    raise Error(
        f"a payload cannot be turned into {_name(kind)}; use a dataclass, a Pydantic model or a type that JSON has",
        code="invalid_request",
    )


def _plain(kind: type) -> _Converter:
    def convert(value: Any, where: str) -> Any:
        if kind is float and type(value) is int:
            return float(value)
        if type(value) is not kind:
            raise _MismatchError(where, kind.__name__, value)
        return value

    return convert


def _parsed(kind: type) -> _Converter:
    def convert(value: Any, where: str) -> Any:
        try:
            return _FROM_TEXT[kind](str(value) if kind is Decimal else value)
        except (ValueError, TypeError, AttributeError, ArithmeticError):
            raise _MismatchError(where, f"the text of a {kind.__name__}", value) from None

    return convert


def _choice(choices: dict[object, object]) -> _Converter:
    def convert(value: Any, where: str) -> Any:
        if not isinstance(value, abc.Hashable) or value not in choices:
            raise _MismatchError(where, f"one of {list(choices)}", value)
        return choices[value]

    return convert


def _union(kind: Any, alternatives: list[_Converter]) -> _Converter:
    def convert(value: Any, where: str) -> Any:
        failures = []
        for alternative in alternatives:
            try:
                return alternative(value, where)
            except (_MismatchError, ValueError) as failure:
                failures.append(failure)
        # An optional value is best explained by its one real alternative.
        raise failures[0] if get_args(kind)[1:] == (types.NoneType,) else _MismatchError(where, str(kind), value)

    return convert


def _list(build: Callable[[Any], object], convert_item: _Converter) -> _Converter:
    def convert(value: Any, where: str) -> Any:
        if not isinstance(value, list):
            raise _MismatchError(where, "a list", value)
        return build(convert_item(item, f"{where}[{index}]") for index, item in enumerate(value))

    return convert


def _row(converters: list[_Converter]) -> _Converter:
    def convert(value: Any, where: str) -> Any:
        if not isinstance(value, list) or len(value) != len(converters):
            raise _MismatchError(where, f"a list of {len(converters)}", value)
        return tuple(converters[index](item, f"{where}[{index}]") for index, item in enumerate(value))

    return convert


def _mapping(convert_name: Callable[[str], object], convert_item: _Converter) -> _Converter:
    def convert(value: Any, where: str) -> Any:
        if not isinstance(value, dict):
            raise _MismatchError(where, "an object", value)
        return {convert_name(name): convert_item(item, f"{where}.{name}") for name, item in value.items()}

    return convert


def _record(kind: Any, known: dict[Any, _Converter]) -> _Converter:
    """Converts to a dataclass or a TypedDict. Members that it lacks are passed over, so producers can add some."""
    fields: dict[str, _Converter] = {}

    def convert(value: Any, where: str) -> Any:
        if not isinstance(value, dict):
            raise _MismatchError(where, "an object", value)
        for name in required:
            if name not in value:
                raise _MismatchError(f"{where}.{name}", _name(hints[name]), dataclasses.MISSING)
        return kind(**{name: fields[name](item, f"{where}.{name}") for name, item in value.items() if name in fields})

    try:
        hints = get_type_hints(kind)
    except NameError as failure:
        raise Error(f"the fields of {_name(kind)} cannot be read: {failure}", code="invalid_request") from failure
    if is_typeddict(kind):
        names = list(hints)
        required = sorted(kind.__required_keys__)
    else:
        given = [field for field in dataclasses.fields(kind) if field.init]
        names = [field.name for field in given]
        required = [field.name for field in given if field.default is field.default_factory is dataclasses.MISSING]
    known[kind] = convert
    fields.update({name: _converter(hints[name], known) for name in names})
    return convert
