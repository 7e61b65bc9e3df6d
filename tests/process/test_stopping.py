"""A worker that is told to stop while it hangs in the Kafka client."""

import subprocess
import sys

import pytest

HANGING = """
import ctypes, os, signal, sys, threading
from types import SimpleNamespace as Stub
from worker.batch.pacing import stop_on_signals
from worker.process import task, watchdog

def patience(settings):
    return 1

def watch(*arguments, watch=watchdog.watch):
    def once_it_hangs():
        if sys._current_frames()[threading.main_thread().ident].f_lineno == hang.line:
            if sys.argv[1:]:
                os.kill(os.getpid(), signal.Signals[sys.argv.pop()])
        return 0
    watch(arguments[0], once_it_hangs, *arguments[2:])

def hang(until, restart):
    lock, mutex = ctypes.CDLL(None).pthread_mutex_lock, ctypes.create_string_buffer(64)
    lock(mutex), lock(mutex)

hang.line = hang.__code__.co_firstlineno + 2
watchdog.patience, watchdog.watch = patience, watch
settings = Stub(batch=Stub(headroom=0))
task.work(Stub(run=hang), settings, stop_on_signals(), lambda low_memory: os._exit(7), True)
"""


@pytest.mark.parametrize(("sent", "status"), [([], 7), (["SIGTERM"], 0), (["SIGINT"], 0)])
def test_it_ends_and_is_not_restarted(sent, status):
    ended = subprocess.run([sys.executable, "-c", HANGING, *sent], timeout=60, check=False)
    assert ended.returncode == status
