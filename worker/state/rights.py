"""Finds out what a Redis user may not do, without writing anything."""

from collections.abc import Iterator

from worker.state.link import Command
from worker.state.snapshot import reads
from worker.state.store import Store


def refusals(store: Store) -> Iterator[str]:
    """Return why Redis would refuse each of a worker's commands. Raises if it cannot be used at
    all.

    Redis judges a command when a MULTI queues it, and hanging up throws the queue away.
    """
    layout, link = store.layout, store.link
    state, lock = layout.states, layout.locks
    harmless: list[Command] = [
        *(("GET", layout.format), *reads(layout, [state]), ("UNWATCH",)),
        ("ZSCAN", layout.index, 0, "COUNT", 1),
        *(("SCAN", 0, "MATCH", layout.probe, "COUNT", 1), ("PTTL", state), ("MULTI",), ("EXEC",)),
    ]
    writes: list[Command] = [
        *(("SET", layout.holders, 1), ("MSET", state, 1, lock, 1), ("DEL", layout.turn)),
        *(("ZADD", layout.index, 1, 1), ("ZREM", layout.index, 1), ("UNLINK", layout.index)),
        ("ZINCRBY", layout.batches, 1, 1),
    ]
    replies = link.exchange(*harmless)
    link.close()
    if not isinstance(replies[0], Exception):
        layout.known_format(replies[0])
    if isinstance(link.exchange(("MULTI",))[0], Exception):
        del replies[-1]  # EXEC fails for want of it
    else:
        replies += link.exchange(*writes)
    link.close()
    yield from dict.fromkeys(str(link.failure(r)) for r in replies if isinstance(r, Exception))
