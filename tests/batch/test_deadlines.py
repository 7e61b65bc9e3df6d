"""The order in which states close into later steps' windows."""

from types import SimpleNamespace
from unittest.mock import Mock

from worker.batch.clock import FlowTime
from worker.batch.deadlines import Timekeeper

TIMINGS = dict.fromkeys(["minute", "hour", "day"], SimpleNamespace(wait=0))
PIPELINE = SimpleNamespace(chain=SimpleNamespace(timings=TIMINGS))


def closed_in_a_tick(slots, holders=()):
    """A function that has the timekeeper look once more, and gives the batches so far."""
    clock, state, batches = Mock(first_partition=0), Mock(), []
    clock.read.return_value = FlowTime(10, 10)
    state.reader.look.return_value.holders = holders or {}
    state.store.closing = lambda *_: list(slots)
    state.store.scan_closing.return_value, state.store.values.return_value = (b"0", []), {}
    state.store.layout.slot = lambda key: key

    def close(page, *_):
        batches.append(page)
        del slots[: len(page)]

    timekeeper = Timekeeper(clock, state, Mock(close=close, running_time=-1), Mock())

    def tick():
        timekeeper._look.set(0)
        timekeeper.tick(PIPELINE, [0], lambda: None)
        return batches

    return tick


def test_a_day_waits_for_the_hours_that_minutes_open():
    first, day = [("minute", "a"), ("hour", "a"), ("minute", "b")], [("day", "a")]
    assert closed_in_a_tick(first + day)() == [first, day]


def test_an_hour_waits_for_the_minutes_of_a_batch_that_is_committed_and_not_stored():
    tick = closed_in_a_tick([("hour", "a")], holders := {"dead": 1})
    assert tick() == tick() == []
    holders["next"] = holders.pop("dead")
    assert tick() == [[("hour", "a")]]
