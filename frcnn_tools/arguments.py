"""Turns the failure of a library call into a FrcnnError where its cause is an argument of the wrong type.

Each function checks its own values. Their types are checked here, against its annotations, and only once it has failed.
"""

import inspect
import os
import reprlib
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import wraps
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from .errors import FrcnnError, SettingError

_NUMBERS = {int: Integral, float: Real}  # NumPy's numbers are these too
_LISTS = (Iterable, Sequence, list, tuple)
_WORDS = {
    int: "a whole number",
    float: "a number",
    bool: "True or False",
    str: "a string",
    os.PathLike: "a path",
    Mapping: "a dict",
    Callable: "a function",
    NoneType: "None",
}


def _choices(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def _fits(value: object, hint: Any) -> bool:
    """True also where the annotation is beyond a simple check."""
    if len(choices := _choices(hint)) > 1:
        return any(_fits(value, choice) for choice in choices)
    kind = get_origin(hint) or hint
    if kind is Any or not isinstance(kind, type):
        return True
    if kind in _LISTS and (items := get_args(hint)):
        if isinstance(value, Sequence) and not isinstance(value, str):
            has_length = kind is not tuple or ... in items or len(value) == len(items)
            return has_length and all(_fits(item, items[0]) for item in value)
        # Looking into an iterator would use it up.
        return kind is Iterable and isinstance(value, Iterable) and not isinstance(value, str)
    if getattr(kind, "_is_protocol", False):
        return all(hasattr(value, name) for name in vars(kind) if not name.startswith("_"))
    if kind is str:
        return isinstance(value, str) and "\0" not in value  # which no path can hold
    return isinstance(value, _NUMBERS.get(kind, kind))


def _in_words(hint: Any) -> str:
    def word(choice: Any) -> str:
        kind = get_origin(choice) or choice
        if kind in _LISTS and (items := get_args(choice)):
            count = f"{len(items)} " if kind is tuple and ... not in items else ""
            return f"a list of {count}items that are each {_in_words(items[0])}"
        return _WORDS.get(kind) or str(getattr(kind, "__name__", kind))

    return " or ".join(dict.fromkeys(map(word, _choices(hint))))


def explaining(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` as users get it. A failure that no argument explains passes unchanged."""

    @contextmanager
    def explained(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Iterator[None]:
        try:
            yield
        except FrcnnError:
            raise
        except Exception as error:
            signature = inspect.signature(function)
            for name, value in signature.bind(*arguments, **keywords).arguments.items():
                hint = signature.parameters[name].annotation
                if hint is not signature.empty and not _fits(value, hint):
                    raise SettingError(f"{name} must be {_in_words(hint)}, not {reprlib.repr(value)}") from error
            raise

    def lazily(results: Generator[Any, None, None], *given: Any) -> Generator[Any, None, None]:
        with explained(*given):
            yield from results

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        with explained(arguments, keywords):
            result = function(*arguments, **keywords)
        return lazily(result, arguments, keywords) if isinstance(result, Generator) else result

    return call
