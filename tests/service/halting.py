"""`python -m` this instead of `worker`, and the worker signals itself at one point of a batch.

HALT_AT names the point, HALT_WITH the signal, or HANG to never return. It happens once: with
HALT_IN=closing, in the first batch that closes states. QUIET_AFTER is the flow clock's.
LOW_MEMORY_FOR shortens the time for which a worker runs with low memory, and RULES_IN_A_TURN that
which the rules may take in one turn. With LOST_CLIENT, the first process has a client that finds no
broker at that address.
"""

import os
import signal
import threading

from worker.batch import clock, publisher
from worker.batch.delivery import Delivery
from worker.batch.protocol import StateProtocol
from worker.batch.reader import StateReader
from worker.batch.repair import Repair
from worker.batch.tickets import Tickets
from worker.cli import main
from worker.kafka import outages
from worker.kafka.sink import Sink
from worker.kafka.source import Source
from worker.pipeline import Pipeline
from worker.process import memory, watchdog
from worker.state.locks import Lock

OF_A_BATCH = {
    "state read": (StateReader, "evaluate"),
    "locked": (Lock, "take"),
    "ticket sent": (Tickets, "send"),
    "outputs produced": (Sink, "_produce"),
    "offsets sent": (Sink, "_send_offsets"),
    "checked": (StateProtocol, "_check"),
    "committed": (Sink, "commit"),
    "stored": (Lock, "store"),
}
OF_A_REPAIR = {
    "holders settled": (Repair, "_settle_holders"),
    "page copied": (Repair, "_publish"),
    "filled": (Repair, "_fill_if_new"),
    "wiped": (Repair, "_wipe"),
    "replayed": (Repair, "_replay"),
}
OF_AN_UPGRADE = {
    "journal published": (Delivery, "publish"),
    "journal closed": (Delivery, "start_at"),
}
WITHOUT_TRANSACTIONS = {
    "about to lock": (StateProtocol, "_holder"),
    "offsets committed": (Source, "commit"),
}
POINTS = OF_A_BATCH | OF_A_REPAIR | OF_AN_UPGRADE | WITHOUT_TRANSACTIONS


def once_after(owner, name, action):
    original = getattr(owner, name)

    def patched(*arguments, **options):
        result = original(*arguments, **options)
        setattr(owner, name, original)
        action(*arguments)
        return result

    setattr(owner, name, patched)


def halt_at(point, how):
    def halt(*arguments):
        if point == "outputs produced":
            arguments[1].flush()
        elif point == "ticket sent":
            arguments[0]._servers.sink.flush()
        print('{"message": "halting"}', flush=True)
        if how == "HANG":
            threading.Event().wait()
        os.kill(os.getpid(), signal.Signals[how])

    def arm(*_):
        once_after(*POINTS[point], halt)

    def arm_batch(*_):
        if POINTS[point][0] in (Sink, Source):  # the start and the ticket pass these too
            once_after(Tickets, "send", arm)
        else:
            arm()

    if os.environ.get("HALT_IN") == "closing":
        once_after(Pipeline, "close", arm_batch)
    else:
        arm_batch()


def lose_a_client(clients, address, kept):
    kept.append(clients.consumer(**{"bootstrap.servers": address}))
    clients.reachable = False
    clients.outages.note()


if __name__ == "__main__":
    if address := os.environ.pop("LOST_CLIENT", None):
        outages.SETTLED_AFTER, kept = 1, []
        once_after(Source, "__init__", lambda own, *_: lose_a_client(own._clients, address, kept))
    if point := os.environ.pop("HALT_AT", None):
        halt_at(point, os.environ["HALT_WITH"])
        if os.environ["HALT_WITH"] == "HANG":
            watchdog.patience = lambda settings: 3
    memory.LOW_MEMORY_FOR = float(os.environ.get("LOW_MEMORY_FOR", memory.LOW_MEMORY_FOR))
    clock.QUIET_AFTER = float(os.environ.get("QUIET_AFTER", clock.QUIET_AFTER))
    publisher._RULES_IN_A_TURN = float(
        os.environ.get("RULES_IN_A_TURN", publisher._RULES_IN_A_TURN)
    )
    main()
