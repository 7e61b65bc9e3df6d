"""Functions that read, print and shift dates (milliseconds) and instants (nanoseconds)."""

from collections.abc import Callable
from dataclasses import replace
from types import EllipsisType

from worker.el.coercions import coerce
from worker.el.context import Context
from worker.el.dateformats import (
    date_format,
    pattern_to_print,
    pattern_to_read,
    verify_parse_pattern,
)
from worker.el.draws import draws
from worker.el.registry import Example, Param, function, in_nifi
from worker.el.values import Date, Instant, Kind, Value
from worker.errors import ExpressionError
from worker.java.numbers import LONG_MAX, LONG_MIN
from worker.java.text import trim
from worker.java.time.defaults import parse_instant_default
from worker.java.time.durations import Duration, parse_duration, shift
from worker.java.time.pattern import DatePattern, compile_date_pattern
from worker.java.time.printing import format_nanos
from worker.java.time.resolving import parse_date
from worker.java.time.zones import Zone, zone_of

_MILLI = 1_000_000

# The file's `dates` applies to a date's pattern and zone, and not to those of an instant.
_DATE_PATTERN = Param("pattern", verify=lambda context, text: date_format(context, text, "UTC"))
_DATE_ZONE = Param("zone", optional=True, verify=lambda context, id_: date_format(context, "", id_))
_READ_PATTERN = Param("pattern", verify=verify_parse_pattern)
_NIFI_PATTERN = Param("pattern", prepare=compile_date_pattern)
_ZONE = Param("zone", prepare=zone_of)
_OPTIONAL_ZONE = Param("zone", optional=True, prepare=zone_of)
_DURATION = Param("duration", prepare=parse_duration)

_SENT = {"sent": "1720000000123"}
_DAY = {"day": "2025-01-31"}

_latest = Date(0)
"""What `now` gave last. Many records share a millisecond, and making a `Date` is half its cost."""


def _zone(context: Context, zone: Zone | None) -> Zone:
    return zone or zone_of(context.timezone)


def _in_64_bits(number: int, unit: str) -> int:
    if not LONG_MIN <= number <= LONG_MAX:
        raise ExpressionError(f"the date is too far from 1970 to count in {unit}", code="overflow")
    return number


def _date(millis: int) -> Date:
    return Date(_in_64_bits(millis, "milliseconds"))


def _shifted(date: Date, duration: Duration, zone: Zone, direction: int) -> Date:
    return _date(shift(date * _MILLI, duration, zone, direction) // _MILLI)


@function(
    "dates",
    subject=None,
    returns=Kind.DATE,
    nullable=False,
    pure=False,
    can_fail=False,
    needs=["context"],
    examples=[Example("${now():format('yyyy-MM-dd')}", None), Example("${now():toNumber()}", None)],
)
def now(context: Context) -> Date:
    """The current date and time, to the millisecond."""
    global _latest
    millis, date = (draws.moment or context.clock()) // _MILLI, _latest
    if millis != date:
        date = _latest = Date(millis)
    return date


def _printer(
    context: Context, pattern: str | None, zone: str | None = None
) -> Callable[[int], str] | None:
    return None if pattern is None else date_format(context, pattern, zone).print


@function(
    "dates",
    subject=Kind.DATE,
    parameters=[_DATE_PATTERN, _DATE_ZONE],
    grows=False,
    needs=["context"],
    specialize=_printer,
    examples=[
        Example("${sent:format('yyyy-MM-dd HH:mm:ss.SSS')}", "2024-07-03 09:46:40.123", _SENT),
        Example("${sent:format('EEE h:mm a z', 'America/Chicago')}", "Wed 4:46 AM CDT", _SENT),
    ],
)
def format_(
    context: Context, subject: Date, pattern: str | None, zone: str | None = None
) -> str | None:
    """Prints a date, or milliseconds since 1970, with a date pattern.

    The zone is the rules file's unless one is given. The pattern follows the file's
    [`dates`](dialects.md#dates-from-nifi-1x).
    """
    printer = _printer(context, pattern, zone)
    return printer(subject) if printer else None


@function(
    "dates",
    subject=Kind.INSTANT,
    parameters=[Param("pattern", prepare=pattern_to_print), _ZONE],
    grows=False,
    needs=["context"],
    examples=[
        Example(
            "${at:formatInstant('HH:mm:ss.SSSSSS', 'Asia/Tokyo')}",
            "18:46:40.123456",
            {"at": "2024-07-03T09:46:40.123456Z"},
        )
    ],
)
def format_instant(
    context: Context, subject: Instant, pattern: DatePattern | None, zone: Zone | None
) -> str | None:
    """Prints an instant with a date pattern, in a zone.

    The subject may also be milliseconds since 1970, or a text that `isValidInstant` accepts.
    """
    return format_nanos(subject, pattern, _zone(context, zone)) if pattern else None


in_nifi("formatInstant", parameters=(_NIFI_PATTERN, _ZONE))(format_instant)


@function(
    "dates",
    subject=Kind.ANY,
    parameters=[replace(_READ_PATTERN, optional=True), _DATE_ZONE],
    returns=Kind.DATE,
    needs=["context"],
    examples=[
        Example("${day:toDate('yyyy-MM-dd'):format('d MMMM')}", "31 January", _DAY),
        Example("${day:toDate('yyyy-MM-dd', 'Europe/Oslo'):toNumber()}", "1738278000000", _DAY),
        Example("${sent:toDate()}", "Wed Jul 03 09:46:40 UTC 2024", _SENT),
    ],
)
def to_date(
    context: Context,
    subject: Value,
    pattern: str | EllipsisType | None = ...,
    zone: str | None = None,
) -> Date | None:
    """Reads a date with a pattern or, with none, from milliseconds since 1970 or ISO 8601.

    Case and leading zeros do not matter, and what the pattern lacks comes from 1970-01-01 00:00.
    A zone or offset in the text wins over the one given, which wins over the rules file's. A text
    that does not fit the pattern is an error: test it first with `isValidDate`. The pattern follows
    the file's [`dates`](dialects.md#dates-from-nifi-1x).
    """
    if pattern is ... and _spells_a_time(subject):
        subject = coerce(subject, Kind.DATE, context)
    return _to_date(context, subject, pattern, zone)


def _spells_a_time(subject: Value) -> bool:
    return isinstance(subject, str) and ":" in subject


@in_nifi("toDate")
def _to_date(
    context: Context,
    subject: Value,
    pattern: str | EllipsisType | None = ...,
    zone: str | None = None,
) -> Date | None:
    if isinstance(subject, str) and pattern is not ...:  # the other kinds are times already
        return None if pattern is None else _date(date_format(context, pattern, zone).read(subject))
    millis = coerce(subject, Kind.WHOLE, context)
    return None if millis is None else Date(millis)


@function(
    "dates",
    subject=Kind.ANY,
    parameters=[Param("pattern", optional=True, prepare=pattern_to_read), _OPTIONAL_ZONE],
    returns=Kind.INSTANT,
    needs=["context"],
    examples=[
        Example(
            "${at:toInstant('yyyy-MM-dd HH:mm:ss.SSSSSS', 'Europe/Oslo')}",
            "2024-07-03T09:46:40.123456Z",
            {"at": "2024-07-03 11:46:40.123456"},
        ),
        Example("${sent:toInstant()}", "2024-07-03T09:46:40.123Z", _SENT),
    ],
)
def to_instant(
    context: Context,
    subject: Value,
    pattern: DatePattern | EllipsisType | None = ...,
    zone: Zone | None = None,
) -> Instant | None:
    """Reads an instant, which keeps nanoseconds, with a pattern, or from milliseconds or ISO 8601.

    It is stricter than `toDate`: the case and the number of digits must be the pattern's.
    """
    if pattern is ... and _spells_a_time(subject):
        subject = coerce(subject, Kind.INSTANT, context)
    if type(subject) is Instant:
        return subject
    return _to_instant(context, subject, pattern, zone, guess=False)


@in_nifi("toInstant", parameters=(replace(_NIFI_PATTERN, optional=True), _OPTIONAL_ZONE))
def _to_instant(
    context: Context,
    subject: Value,
    pattern: DatePattern | EllipsisType | None = ...,
    zone: Zone | None = None,
    guess: bool = True,
) -> Instant | None:
    if isinstance(subject, str) and pattern is not ...:
        if pattern is None:
            return None
        zone = _zone(context, zone)
        return Instant(parse_date(subject, pattern, zone, lenient=False, guess=guess).nanos)
    millis = coerce(subject, Kind.WHOLE, context)
    return None if millis is None else Instant(millis * _MILLI)


@function(
    "dates",
    subject=Kind.WHOLE,
    returns=Kind.INSTANT,
    nullable=False,
    reserved=False,
    examples=[
        Example("${at:fromMicros()}", "2024-02-29T12:34:56.000042Z", {"at": "1709210096000042"})
    ],
)
def from_micros(subject: int) -> Instant:
    """The instant that is so many microseconds after 1970. NiFi has no such function."""
    return Instant(subject * 1000)


@function(
    "dates",
    subject=Kind.WHOLE,
    returns=Kind.INSTANT,
    nullable=False,
    reserved=False,
    examples=[
        Example(
            "${at:fromNanos()}", "2024-02-29T12:34:56.000000042Z", {"at": "1709210096000000042"}
        )
    ],
)
def from_nanos(subject: int) -> Instant:
    """The instant that is so many nanoseconds after 1970. NiFi has no such function."""
    return Instant(subject)


@function(
    "dates",
    subject=Kind.INSTANT,
    returns=Kind.WHOLE,
    nullable=False,
    examples=[Example("${sent:toInstant():toMicros()}", "1720000000123000", _SENT)],
)
def to_micros(subject: Instant) -> int:
    """An instant as microseconds since 1970."""
    return _in_64_bits(subject // 1000 if subject >= 0 else -(-subject // 1000), "microseconds")


@function(
    "dates",
    subject=Kind.INSTANT,
    returns=Kind.WHOLE,
    nullable=False,
    examples=[Example("${sent:toInstant():toNanos()}", "1720000000123000000", _SENT)],
)
def to_nanos(subject: Instant) -> int:
    """An instant as nanoseconds since 1970."""
    return _in_64_bits(int(subject), "nanoseconds")


@function(
    "dates",
    subject=Kind.DATE,
    parameters=[_DURATION, _OPTIONAL_ZONE],
    returns=Kind.DATE,
    needs=["context"],
    examples=[
        Example(
            "${day:toDate('yyyy-MM-dd'):plusDuration('1 month'):format('MM-dd')}", "02-28", _DAY
        )
    ],
)
def plus_duration(
    context: Context, subject: Date, duration: Duration | None, zone: Zone | None = None
) -> Date | None:
    """Moves a date later by a duration such as `3 days`.

    The units are nanoseconds, seconds, minutes, hours, days, weeks, months and years. Days and
    longer units keep the time of day in the zone, which is the rules file's unless one is given.
    """
    return _shifted(subject, duration, _zone(context, zone), 1) if duration else None


@function(
    "dates",
    subject=Kind.DATE,
    parameters=[_DURATION, _OPTIONAL_ZONE],
    returns=Kind.DATE,
    needs=["context"],
    examples=[
        Example("${sent:toDate():minusDuration('2 weeks'):format('MMM d')}", "Jun 19", _SENT)
    ],
)
def minus_duration(
    context: Context, subject: Date, duration: Duration | None, zone: Zone | None = None
) -> Date | None:
    """Moves a date earlier by a duration, in the way of `plusDuration`."""
    return _shifted(subject, duration, _zone(context, zone), -1) if duration else None


@function(
    "dates",
    subject=Kind.INSTANT,
    parameters=[_DURATION],
    returns=Kind.INSTANT,
    examples=[
        Example(
            "${sent:toInstant():plusInstantDuration('90 minutes')}",
            "2024-07-03T11:16:40.123Z",
            _SENT,
        )
    ],
)
def plus_instant_duration(subject: Instant, duration: Duration | None) -> Instant | None:
    """Moves an instant later by a duration such as `3 days`, on the calendar of UTC."""
    return Instant(shift(subject, duration, zone_of("UTC"))) if duration else None


@function(
    "dates",
    subject=Kind.INSTANT,
    parameters=[_DURATION],
    returns=Kind.INSTANT,
    examples=[
        Example(
            "${sent:toInstant():minusInstantDuration('1 year')}", "2023-07-03T09:46:40.123Z", _SENT
        )
    ],
)
def minus_instant_duration(subject: Instant, duration: Duration | None) -> Instant | None:
    """Moves an instant earlier by a duration such as `3 days`, on the calendar of UTC."""
    return Instant(shift(subject, duration, zone_of("UTC"), -1)) if duration else None


@function(
    "logic",
    parameters=[_READ_PATTERN, _DATE_ZONE],
    returns=Kind.BOOLEAN,
    on_null=False,
    nullable=False,
    needs=["context"],
    examples=[
        Example("${day:isValidDate('yyyy-MM-dd')}", "true", _DAY),
        Example("${day:isValidDate('yyyy-MM-dd')}", "false", {"day": "2025-02-31"}),
    ],
)
def is_valid_date(
    context: Context, subject: str, pattern: str | None, zone: str | None = None
) -> bool:
    """Whether the subject, trimmed, fits the pattern and names a real date and time.

    31 February is not one, nor is `24:00` or a time that the zone's clocks skip or repeat.
    29 February with no year is one. A bad pattern or zone that comes from an attribute gives false.
    """
    text = trim(subject)
    try:
        return bool(text and pattern and date_format(context, pattern, zone).is_exact(text))
    except ExpressionError:
        return False


@function(
    "logic",
    returns=Kind.BOOLEAN,
    on_null=False,
    nullable=False,
    can_fail=False,
    examples=[
        Example("${at:isValidInstant()}", "true", {"at": "2024-07-03T11:46:40+02:00"}),
        Example("${day:isValidInstant()}", "false", _DAY),
    ],
)
def is_valid_instant(subject: str) -> bool:
    """Whether the subject is a time in ISO 8601 with an offset, or in RFC 1123 as HTTP has it."""
    return parse_instant_default(trim(subject), exact=True) is not None
