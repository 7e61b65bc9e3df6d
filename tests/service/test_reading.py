"""Reading a batch's slots ahead."""

import itertools
import time

from tests.pipeline.rig import INPUT, message, pipeline
from worker.config.settings import RedisSettings
from worker.metrics.instruments import Metrics
from worker.service.reading import StateReader
from worker.state.store import Store


def test_a_rehearsal_leaves_the_rules_half_of_their_time(start_redis, monkeypatch):
    built = pipeline({"state": {"initial": "", "key": "${k}"}, "set": {"seen": "yes"}})
    messages = {INPUT: [message([("k", b"%d" % n)], offset=n) for n in range(2000)]}
    reader = StateReader(Store(RedisSettings(url=start_redis().url), "ns"), Metrics([INPUT[0]]))
    # Each look at this clock takes a millisecond, and the loop looks once for each record.
    monkeypatch.setitem(built.compiled.args[0].__globals__, "clock", ticks := ticking())
    monkeypatch.setattr(time, "monotonic", ticks)
    _, ledger = reader.begin(built, messages, [], 0.4)
    assert 150 < built.run(messages, ledger, {}, time.monotonic() + 0.4).size <= 200


def ticking():
    return itertools.count(time.monotonic(), 0.001).__next__
