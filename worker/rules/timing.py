"""States that close: `window` and `idle`. All times are in milliseconds since 1970.

Both are one mechanism. A state's variables say when its deadline is, and once the flow's time has
passed that, the state is deleted and a FlowFile is made of it.
"""

import re
from abc import ABC, abstractmethod
from datetime import UTC, datetime, timedelta, timezone
from typing import NamedTuple

from worker.config.rules import StateSpec
from worker.errors import ExpressionError
from worker.flowfile import RETRY_HEADERS, FlowFile, clone_uuid
from worker.flowfile.variables import Slot, Variables
from worker.java.codecs import to_utf8
from worker.java.time.zones import Zone
from worker.rules.ledger import Ledger
from worker.rules.record import KAFKA_KEY, KAFKA_TIMESTAMP, YEAR_10000
from worker.rules.windows import bounds

STATE_KEY, STATE_LAST = "state.key", "state.last"
WINDOW_START, WINDOW_END = "window.start", "window.end"
CLOSED_UNTIL = "closed.until"
"""The variable of a windowed state's own slot: no window that ends by then opens again."""

LATE = "late"

_NOT_ATTRIBUTES = {KAFKA_KEY, KAFKA_TIMESTAMP, "uuid", *RETRY_HEADERS}
_SKEW = 60_000
"""By how much a record's time may be ahead of the clock and still be believed."""
_DIGITS_OF_SECONDS = 10
"""The number of digits in a time in seconds from 2001 to 2286. As milliseconds, those times would
all lie in early 1970."""
_EPOCH, _MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)


class Closing(NamedTuple):
    """A state that has closed, and the FlowFile that was made of it."""

    state: str
    flowfile: FlowFile


class Overdue(Exception):
    """A record lies beyond the deadline of its key's state, which must close first."""

    def __init__(self, slot: Slot) -> None:
        self.slot = slot


class Timing(ABC):
    def __init__(self, name: str, zone: Zone, wait: timedelta, delay: int) -> None:
        """The `delay` lets the windows of earlier steps close, and reach this step in time."""
        self.name = name
        self._zone = zone
        self.wait = wait // _MILLISECOND + delay
        """The milliseconds from a state's own time to its deadline."""

    @abstractmethod
    def enter(self, ledger: Ledger, key: str | None, at: int) -> tuple[Slot, Variables]:
        """The slot for a record of this key and time, and the variables that it must be given.

        It changes nothing. It raises `ExpressionError` if the record is late, or `Overdue`.
        """

    @abstractmethod
    def _own_time(self, variables: Variables) -> str:
        """Return the time that a slot's variables hold, or the empty text if the slot is not
        open."""

    @abstractmethod
    def _closed(self, ledger: Ledger, key: str | None, own: int) -> tuple[str | None, int]:
        """Note that a slot has closed. Returns the state's key, and the time of its FlowFile."""

    def deadline(self, variables: Variables) -> int | None:
        """Return when the slot closes, or None if it is not open."""
        own = self._own_time(variables)
        return int(own) + self.wait if _is_time(own) else None

    def close(self, ledger: Ledger, slot: Slot) -> Closing:
        """Delete a slot that has a `deadline`."""
        variables = ledger[slot]
        ledger.delete(slot)
        key, at = self._closed(ledger, slot[1], int(self._own_time(variables)))
        attributes = {name: text for name, text in variables.items() if name not in _NOT_ATTRIBUTES}
        if key is not None:
            attributes[STATE_KEY] = key
        return closing_of(self.name, attributes, None if key is None else to_utf8(key), at)

    def time_of(self, text: str) -> int:
        """Convert the text that `state.time` gave to milliseconds. A time that names no zone is in
        the file's."""
        if _is_time(text):
            if len(text) == _DIGITS_OF_SECONDS:
                message = "the record's time is in seconds; multiply(1000) gives milliseconds"
                raise ExpressionError(message, code="bad-time")
            return int(text)
        if with_fraction := re.fullmatch(r"([0-9]{10,15})\.[0-9]+", text):
            return self.time_of(with_fraction[1])
        try:
            if text.isdigit():
                raise ValueError(text)
            moment = datetime.fromisoformat(text.strip())
            if moment.tzinfo is None:
                local = (moment.replace(tzinfo=UTC) - _EPOCH) // timedelta(seconds=1)
                offset = timedelta(seconds=local - self._zone.to_second(local))
                moment = moment.replace(tzinfo=timezone(offset))
            if 0 <= (at := (moment - _EPOCH) // _MILLISECOND) < YEAR_10000:
                return at
        except (ValueError, OverflowError):
            pass
        if not text:
            raise ExpressionError("the record's time is missing or empty", code="bad-time")
        raise ExpressionError(
            "the record's time must be milliseconds since 1970 or ISO 8601, from 1970 to 9999; "
            "toDate(pattern):toNumber() reads any other form",
            code="bad-time",
        )


class Windows(Timing):
    """The timing of a state with a `window`. Each key and window has a slot, whose own key is
    `KEY@START/END`."""

    def __init__(
        self, name: str, zone: Zone, size: timedelta, grace: timedelta, delay: int
    ) -> None:
        super().__init__(name, zone, grace, delay)
        self._size = size // _MILLISECOND
        self._last: tuple[int, int, str, Variables] = 0, 0, "", {}
        """The window of the last record, which is most likely that of the next."""

    def enter(self, ledger: Ledger, key: str | None, at: int) -> tuple[Slot, Variables]:
        start, end, suffix, stamp = self._last
        if not start <= at < end:
            start, end = bounds(at, self._size, self._zone)
            suffix, stamp = f"@{start}/{end}", {WINDOW_START: str(start), WINDOW_END: str(end)}
            self._last = start, end, suffix, stamp
        slot = self.name, key + suffix if key else suffix
        if WINDOW_END not in ledger[slot] and (
            end + self.wait < ledger.flow_time or end <= self._closed_until(ledger)
        ):
            raise ExpressionError("the record is late: its window has closed", code=LATE)
        return slot, stamp

    def _own_time(self, variables: Variables) -> str:
        return variables.get(WINDOW_END, "")

    def _closed(self, ledger: Ledger, key: str | None, own: int) -> tuple[str | None, int]:
        if own > self._closed_until(ledger):
            ledger.replace((self.name, None), {CLOSED_UNTIL: str(own)})
        return key_of_window(key or ""), own - 1

    def _closed_until(self, ledger: Ledger) -> int:
        until = ledger[self.name, None].get(CLOSED_UNTIL, "")
        return int(until) if _is_time(until) else 0


class Silence(Timing):
    def enter(self, ledger: Ledger, key: str | None, at: int) -> tuple[Slot, Variables]:
        slot = self.name, key
        stored = ledger[slot].get(STATE_LAST, "")
        last = int(stored) if _is_time(stored) else -1
        if at > ledger.now + _SKEW:  # the key is alive, but nobody knows when
            at = max(last, ledger.latest, ledger.flow_time, ledger.running_time)
            at = at if at >= 0 else ledger.now
        # The FlowFiles of one input came together, whatever their times say.
        elif last >= 0 and at > last + self.wait and not ledger.has_changed(slot):
            raise Overdue(slot)
        return slot, {STATE_LAST: str(at) if at > last else stored}

    def _own_time(self, variables: Variables) -> str:
        return variables.get(STATE_LAST, "")

    def _closed(self, ledger: Ledger, key: str | None, own: int) -> tuple[str | None, int]:
        return key, own + self.wait


def timing_of(name: str, state: StateSpec, zone: Zone, delay: int) -> Timing | None:
    if state.window:
        return Windows(name, zone, state.window.size, state.window.grace, delay)
    return Silence(name, zone, state.idle.after, delay) if state.idle else None


def timestamp_of(flowfile: FlowFile) -> int:
    """The time of a FlowFile in a step that has no `state.time`."""
    origin = flowfile.origin
    at = flowfile.timestamp if flowfile.timestamp is not None else origin and origin.timestamp
    if at is None or not 0 <= at < YEAR_10000:
        message = "the record has no timestamp, and the step has no state.time"
        raise ExpressionError(message, code="bad-time")
    return at


def closing_of(state: str, attributes: Variables, key: bytes | None, at: int) -> Closing:
    """Make the FlowFile of a closed state. Its uuid is the same whoever makes it, and after a
    redrive."""
    identity = clone_uuid(state, f"{key!a}@{at}")
    return Closing(state, FlowFile(attributes, key=key, identity=identity, timestamp=at))


def is_window(stored: str) -> bool:
    """Whether this is the key of a window's slot."""
    return re.search(r"@-?[0-9]+/[0-9]+\Z", stored) is not None


def key_of_window(stored: str) -> str | None:
    """Return the state's key that the key of a window's slot contains."""
    return stored.rpartition("@")[0] or None


def _is_time(text: str) -> bool:
    return len(text) < 16 and text.isascii() and text.isdigit() and int(text) < YEAR_10000
