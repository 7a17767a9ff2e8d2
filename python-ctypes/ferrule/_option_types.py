"""Each option's type, read from its keyword's annotation. A test compares them with the option table."""

import collections.abc
import functools
import types
import typing
from typing import Any, NamedTuple

from . import _keywords

_KEYWORDS: dict[str, type] = {
    "session": _keywords.SessionOptions,
    "run": _keywords.RunKeywords,
    "process": _keywords.ProcessKeywords,
    "image": _keywords.ImageKeywords,
    "package": _keywords.PackageKeywords,
}


class OptionType(NamedTuple):
    scalar: type = str
    """The type of the value, or of a list's items: bool, int, float or str."""
    is_list: bool = False
    is_blob: bool = False
    is_file: bool = False
    """Whether it takes either a path or the file's bytes."""


@functools.lru_cache(maxsize=1024)
def type_of(scope: str, key: str) -> OptionType | None:
    """None for a key that has no keyword."""
    keyword, dot, member = key.partition(".")
    if (scope, keyword) == ("session", "image"):
        return type_of("image", member)
    choices = _choices(_KEYWORDS[scope].__annotations__.get(keyword))
    families = [choice for choice in choices if typing.get_origin(choice) is collections.abc.Mapping]
    choices = [choice for choice in choices if choice not in families]
    if dot:
        # A member of a family, such as `dim.batch`, has the type of the innermost dict's values.
        choices = [choice for family in families for choice in _choices(_innermost_value(family))]
    if not choices:
        return None
    lists = [choice for choice in choices if typing.get_origin(choice) is collections.abc.Sequence]
    scalars = _choices(typing.get_args(lists[0])[0]) if lists else choices
    scalar = scalars[0] if scalars in ([bool], [int], [float]) else str
    return OptionType(scalar, is_list=bool(lists), is_blob=Any in choices, is_file=bytes in choices)


def _choices(annotation: Any) -> list[Any]:
    """The members of a union, or else the one type."""
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        return list(typing.get_args(annotation))
    return [] if annotation is None else [annotation]


def _innermost_value(annotation: Any) -> Any:
    while typing.get_origin(annotation) is collections.abc.Mapping:
        annotation = typing.get_args(annotation)[1]
    return annotation
