"""JSON in which every value is exact, or refused."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation
from json.encoder import encode_basestring
from typing import Any

from .errors import NotJson
from .records import camel_case


@dataclass(frozen=True, slots=True)
class Encoded:
    """JSON text that is sent as it stands. A number beyond even `Decimal` arrives as one."""

    text: str = field(repr=False)


def encode(value: object) -> Encoded:
    try:
        return Encoded(_text(value))
    except RecursionError:
        raise NotJson("the value contains itself, or is nested too deeply") from None


def record(**members: object) -> Encoded:
    """An object of the protocol: names become camelCase, and `None` is left out. For null, pass `encode(None)`."""
    return encode({camel_case(name): value for name, value in members.items() if value is not None})


def decode(text: str) -> Any:
    return _DECODER.decode(text)


def _text(value: object) -> str:
    if isinstance(value, str):
        return _string(value)
    if isinstance(value, Encoded):
        return value.text
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        # Unlike `str`, this has no limit on the digits.
        return str(Decimal(value))
    if isinstance(value, float) and math.isfinite(value):
        return float.__repr__(value)
    if isinstance(value, Decimal) and value.is_finite():
        return str(value)
    if isinstance(value, (list, tuple)):
        return f"[{','.join([_text(item) for item in value])}]"
    if isinstance(value, Mapping):
        return f"{{{','.join([f'{_key(key)}:{_text(item)}' for key, item in value.items()])}}}"
    what = value if isinstance(value, (float, Decimal)) else f"a value of type {type(value).__qualname__}"
    raise NotJson(f"{what} is not JSON")


def _key(key: object) -> str:
    if not isinstance(key, str):
        raise NotJson(f"a key of type {type(key).__qualname__} is not JSON, whose keys are strings")
    return _string(key)


def _string(text: str) -> str:
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            raise NotJson("a string with a lone surrogate is not JSON") from None
    return encode_basestring(text)


def _read_integer(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        return int(Decimal(text))


def _read_fraction(text: str) -> float | Decimal | Encoded:
    nearest = float(text)
    if repr(nearest) == text:
        return nearest
    try:
        exact = Decimal(text)
    except InvalidOperation:
        return Encoded(text)
    return nearest if Decimal(repr(nearest)) == exact else exact


_DECODER = json.JSONDecoder(parse_int=_read_integer, parse_float=_read_fraction)
