"""Look up names that people type, and suggest the nearest when one is misspelt."""

import difflib
import functools
import inspect
import re
from collections.abc import Callable, Iterable, Mapping

_MOST_CHOICES = 30
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    choices = sorted(known)
    nearest = difflib.get_close_matches(str(name).lower(), choices, n=1)
    if nearest:
        return f"unknown {kind} {name!r}; did you mean {nearest[0]!r}?"
    listed = ", ".join(choices[:_MOST_CHOICES]) + ", ..." * (len(choices) > _MOST_CHOICES)
    return f"unknown {kind} {name!r}; " + (f"choose from {listed}" if choices else "there are none")


def printable(text: str) -> str:
    """With control characters spelt out, which a terminal would obey and a workbook refuse."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def look_up[Value](kind: str, name: str, table: Mapping[str, Value]) -> Value:
    """Case is ignored, and so is the difference between - and _."""
    if not isinstance(name, str):
        raise TypeError(unknown(kind, name, table))
    for spelling in (name, name.lower().replace("-", "_"), name.lower().replace("_", "-")):
        if spelling in table:
            return table[spelling]
    raise ValueError(unknown(kind, name, table))


def suggests_options[**Arguments, Value](
    function: Callable[Arguments, Value],
) -> Callable[Arguments, Value]:
    """Name the nearest keyword when an unknown one is passed."""
    known = inspect.signature(function).parameters

    @functools.wraps(function)
    def checked(*arguments: Arguments.args, **options: Arguments.kwargs) -> Value:
        for name in options:
            if name not in known:
                raise TypeError(unknown(f"option of {function.__name__}", name, known))
        return function(*arguments, **options)

    return checked
