"""Lets an evaluation that was given up half way be repeated with the same random values.

Drawing them anew would bend the odds: a sample of one in ten that only the second evaluation can
handle would have to be drawn twice, and so be one in a hundred.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

_Value = TypeVar("_Value")

_MOST_KEPT = 1000


class _Draws(threading.local):
    def __init__(self) -> None:
        self.made: list[tuple[object, Any]] = []
        """The draws that have been made. A caller that may give an evaluation up clears the list
        beforehand."""
        self.again: list[tuple[object, Any]] = []
        self.moment: int | None = None
        """The nanoseconds since 1970 at which `now()` stands still, if it does."""

    def __enter__(self) -> None:
        """Inside `with`, the draws that were `made` come again, in their order."""
        self.again = self.made[::-1]

    def __exit__(self, *_: object) -> None:
        self.again = []

    @contextmanager
    def aside(self, again: Sequence[tuple[object, Any]], moment: int | None) -> Iterator[None]:
        """Give these draws and this moment to an evaluation that interrupts another, and leave the
        other's as they are."""
        before = self.made, self.again, self.moment
        self.made, self.again, self.moment = [], list(reversed(again)), moment
        try:
            yield
        finally:
            self.made, self.again, self.moment = before


draws = _Draws()


def draw(function: Callable[..., _Value], *arguments: Any) -> _Value:
    """Call a function that gives another value each time."""
    call, again, made = (function, arguments), draws.again, draws.made
    value: _Value = again.pop()[1] if again and again[-1][0] == call else function(*arguments)
    if len(made) < _MOST_KEPT:
        made.append((call, value))
    return value
