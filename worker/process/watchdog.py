"""Notices a call into the Kafka client that will never return.

A plain commit, and sending offsets to a transaction, heed no time-out. After a broker's restart
either can wait for good on a connection that the client has discarded. The client's threads go on
answering the group meanwhile, so no other worker takes over, and only ending them helps. That is
safe at any moment, as a crash is.
"""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable

from worker.batch.pacing import Stop
from worker.config.settings import Settings

log = logging.getLogger(__name__)

_TIME_OUTS = ("session.timeout.ms", "message.timeout.ms", "delivery.timeout.ms")
_COMPUTING = ("worker.el.", "worker.java.", "worker.rules.", "worker.pipeline.")
"""The packages in which a long call is no hang. A record's work has its own limit, and a restart
would only meet that record again."""


def patience(settings: Settings) -> int:
    """Return a number of seconds that is longer than any wait which the settings allow a healthy
    call."""
    own = (settings.kafka.get(name, "") for name in _TIME_OUTS)
    return 2 * max([10, *(int(value) // 1000 for value in own if value.isdecimal())])


def note_signals() -> Callable[[], bool]:
    """Return a function that says whether SIGTERM or SIGINT has come since. Python runs their
    handlers on the main thread alone, and so not while that hangs."""
    reader, writer = os.pipe()
    for end in reader, writer:
        os.set_blocking(end, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)

    def was_signalled() -> bool:
        try:
            return not {signal.SIGTERM, signal.SIGINT}.isdisjoint(os.read(reader, 65_536))
        except BlockingIOError:
            return False

    return was_signalled


def watch(
    seconds: int, heartbeat: Callable[[], float], on_hang: Callable[[], None], done: Stop
) -> None:
    """Call `on_hang` if the main thread stays in one call and `heartbeat` does not change.

    Time is counted in looks, so that a process that was suspended is not taken for hung.
    """
    last, looks = None, 0
    while not done.wait(1.0):
        frame = sys._current_frames()[threading.main_thread().ident or 0]
        seen = heartbeat(), frame.f_code.co_qualname, frame.f_lasti
        computing = frame.f_globals.get("__name__", "").startswith(_COMPUTING)
        del frame
        last, looks = seen, looks + 1 if seen == last and not computing else 0
        if looks >= seconds:
            log.error("a call in %s has not returned for %d s; restarting", seen[1], seconds)
            on_hang()
