"""Reads the server's JSON objects into dataclasses and enums."""

import dataclasses
from collections.abc import Callable
from datetime import datetime
from enum import StrEnum
from functools import cache
from types import NoneType, UnionType
from typing import Any, Self, TypeVar, get_args, get_origin, get_type_hints

T = TypeVar("T")


class OpenEnum(StrEnum):
    """An enum that keeps a value which a newer server added."""

    @classmethod
    def _missing_(cls, value: object) -> Self:
        member = str.__new__(cls, value)
        member._name_, member._value_ = str(value).upper(), str(value)
        return member


def read(shape: type[T], value: Any) -> T:
    record: T = _reader(shape)(value)
    return record


@cache
def camel_case(name: str) -> str:
    first, *others = name.split("_")
    return first + "".join(word.title() for word in others)


def _reader(shape: Any) -> Callable[[Any], Any]:
    if get_origin(shape) is UnionType:
        (present,) = (option for option in get_args(shape) if option is not NoneType)
        return _reader(present)
    if get_origin(shape) is tuple:
        read_item = _reader(get_args(shape)[0])
        return lambda items: tuple(map(read_item, items))
    if shape is datetime:
        return datetime.fromisoformat
    if isinstance(shape, type) and issubclass(shape, StrEnum):
        return shape
    if hasattr(shape, "__dataclass_fields__"):
        return _dataclass_reader(shape)
    return lambda value: value


@cache
def _dataclass_reader(shape: Any) -> Callable[[Any], Any]:
    hints = get_type_hints(shape)
    fields = [
        (field.name, field.metadata.get("wire", camel_case(field.name)), _reader(hints[field.name]))
        for field in dataclasses.fields(shape)
    ]
    return lambda members: shape(
        **{name: read_field(members[key]) for name, key, read_field in fields if members.get(key) is not None}
    )
