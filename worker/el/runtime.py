"""What generated code calls, besides the functions themselves."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from worker.el import coercions, limits, values
from worker.el.context import Context
from worker.el.failures import ExpressionSource, discreet
from worker.errors import ExpressionError, WorldError
from worker.errors.budget import check_time
from worker.flowfile import FlowFile
from worker.java import codecs, numbers, text

_FEW = 8


def look_up(
    context: Context, attributes: Mapping[str, str], flowfile: FlowFile, name: str | None
) -> str | None:
    """What `${name}` reads."""
    if name is None:
        return None
    if not name:
        raise ExpressionError("an attribute's name cannot be empty", code="empty-name")
    value = attributes.get(name)
    if value is not None and not (context.dialect == "strict" and flowfile.knows(name)):
        return value
    if (value := flowfile.implicit(name)) is not None:
        return value
    return fallback(context, name)


def key_to_compare(
    context: Context, attributes: Mapping[str, str], flowfile: FlowFile
) -> str | None:
    """What `${kafka.key}` reads in the strict dialect, with no replacement noticed."""
    if flowfile.key is None or flowfile.reading.key:
        return look_up(context, attributes, flowfile, "kafka.key")
    return codecs.to_compare(flowfile.key)


def content_to_compare(context: Context, attributes: Mapping[str, str], flowfile: FlowFile) -> str:
    """What `content()` reads, with no replacement noticed."""
    return codecs.to_compare(flowfile.readable).removeprefix("\ufeff")


def fallback(context: Context, name: str) -> str | None:
    return context.variables.get(name, context.environment.get(name))


def go_through(
    items: Sequence[str | None],
    each: Callable[[str | None], Any],
    cost: int,
    gather: Callable[[Any], Any],
) -> Any:
    """Apply a chain to many values. With none, NiFi applies it once, to null."""
    with limits.repeating(len(items) * cost):
        return gather(map(each, _in_time(items) if len(items) > _FEW else items or [None]))


def _in_time(items: Sequence[str | None]) -> Iterator[str | None]:
    for item in items:
        check_time()
        yield item


def locate(
    error: Exception,
    places: Sequence[tuple[int, int]],
    context: Context,
    source: ExpressionSource | None,
) -> Exception:
    """Turn a failure in generated code into an error at the call that its line stands for."""
    if isinstance(error, WorldError):
        return error
    span = places[error.__traceback__.tb_lineno] if error.__traceback__ else places[0]
    return at_span(error, span, context, source)


def at_span(
    error: Exception, span: tuple[int, int], context: Context, source: ExpressionSource | None
) -> ExpressionError:
    """Turn a failure into an error at this part of the expression's text."""
    start, end = span
    if isinstance(error, ExpressionError):
        message, code, hint = error.message, error.code, error.hint
    else:  # Even a defect must cost only this record, and not stop its partition.
        message, hint = f"{type(error).__name__}: {error}", None
        code = "too-much-work" if isinstance(error, RecursionError | MemoryError) else "internal"
    placed = discreet(ExpressionError(message, code=code, start=start, end=end, hint=hint), context)
    return source.blame(placed) if source else placed


NAMES: Mapping[str, Any] = {
    "look_up": look_up,
    "go_through": go_through,
    "locate": locate,
    "too_large": limits.too_large,
    "check_long": limits.check_long,
    "check_time": check_time,
    "coerce": coercions.coerce,
    "to_text": values.to_text,
    "to_boolean": coercions.to_boolean,
    "wrap_long": numbers.wrap_long,
    "well_formed": text.well_formed,
    "BLANKS": text.BLANKS,
    "WHITESPACE": text.WHITESPACE,
}
"""The globals of generated code."""
