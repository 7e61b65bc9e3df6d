"""One connection to the Redis that holds the namespace, whatever the topology.

redis-py's pipelines reconnect, retry, and report a lost reply to EXEC as a conflict. The first two
lose a WATCH and the last hides a lock that was taken, so commands go over a bare connection and
every failure surfaces.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import redis
from redis.connection import AbstractConnection
from redis.crc import key_slot
from redis.exceptions import AskError, ClusterDownError, TryAgainError

from worker.config.settings import RedisSettings
from worker.state.connections import Address, ask, connection_to, denial, options_for
from worker.state.connections import Unavailable as Unavailable
from worker.state.layout import foreign_content
from worker.state.sentinels import find_primary

Command = tuple[Any, ...]


class Link:
    def __init__(self, settings: RedisSettings, any_key: bytes) -> None:
        self._settings = settings
        self._slot = key_slot(any_key)
        self._options = options = options_for(settings)
        self.connection: AbstractConnection | None = None
        """The open connection. A WATCH lasts only as long as that does."""
        self._unread = 0
        self._cluster_nodes: list[Address] = []
        self.address = options.get("path") or f"{options['host']}:{options['port']}"
        if sentinel := settings.sentinel:
            self.address = f"{sentinel.service} (Sentinel {', '.join(sentinel.addresses)})"

    def call(self, *commands: Command) -> list[Any]:
        """Run the commands and return their replies. Raises `Unavailable` if one is an error or is
        missing."""
        return self.checked(commands, self.exchange(*commands))

    def checked(self, commands: Sequence[Command], replies: list[Any]) -> list[Any]:
        """Return the replies, or raise if one is an error. A key of the wrong type is named."""
        for command, reply in zip(commands, replies, strict=True):
            if isinstance(reply, Exception):
                if str(reply).startswith("WRONGTYPE"):
                    raise foreign_content(command[1], reply)
                raise self.failure(reply)
        return replies

    def exchange(self, *commands: Command) -> list[Any]:
        """Run the commands and return the replies, with an error in the place of each command that
        Redis refused."""
        self.send(*commands)
        unread, self._unread = self._unread, 0
        return [self._reply() for _ in range(unread)][unread - len(commands) :]

    def send(self, *commands: Command) -> None:
        """Send commands whose replies nobody waits for. Redis runs them before any that are sent
        later on this connection."""
        try:
            self.connection = connection = self.connection or self._open()
            connection.send_packed_command(connection.pack_commands(commands), check_health=False)
        except (redis.RedisError, OSError) as error:
            raise self.failure(error) from None
        self._unread += len(commands)

    def failure(self, error: Exception) -> Unavailable:
        """Hang up, so that the next command looks for the primary afresh, and name the cause."""
        self.close()
        where = f"Redis at {self.address}"
        if denied := denial(where, error, "redis"):
            return denied
        if isinstance(error, AskError) and not self._settings.cluster:
            return Unavailable(f"{where} is a Cluster node: set redis.cluster", denied=True)
        if isinstance(error, AskError | TryAgainError):
            return Unavailable(
                f"{where} is moving the namespace's hash slot, {self._slot}, to another node; "
                "it can be used again once the resharding has ended"
            )
        if isinstance(error, redis.ResponseError):
            return Unavailable(f"{where} says: {error}")
        return Unavailable(f"cannot reach {where}: {error}")

    def close(self) -> None:
        if self.connection:
            self.connection.disconnect()
        self.connection, self._unread = None, 0

    def _reply(self) -> Any:
        assert self.connection
        try:
            return self.connection.read_response()
        except redis.ResponseError as error:
            return error
        except (redis.RedisError, OSError) as error:
            raise self.failure(error) from None

    def _open(self) -> AbstractConnection:
        """Return a connection to the primary. It connects on first use."""
        if self._settings.sentinel:
            return connection_to(
                self._options, find_primary(self._settings.sentinel, self._options)
            )
        return connection_to(self._options, self._ask_cluster() if self._settings.cluster else None)

    def _ask_cluster(self) -> Address:
        """Return the node that serves the namespace, according to the first node that answers."""
        seed = self._options.get("host", ""), self._options.get("port", 0)
        *others, last = dict.fromkeys([seed, *self._cluster_nodes])
        for node in others:
            with suppress(redis.RedisError, OSError):
                return self._ask_node(node)
        return self._ask_node(last)

    def _ask_node(self, node: Address) -> Address:
        owner, nodes = None, []
        for first, last, *servers in ask(self._options, node, "CLUSTER", "SLOTS"):
            # No host stands for the one that was asked.
            found = [((host or b"").decode() or node[0], port) for host, port, *_ in servers]
            nodes += found
            if first <= self._slot <= last:
                owner = found[0]
        if owner is None:
            raise redis.ResponseError(f"no node serves the hash slot {self._slot}")
        self._cluster_nodes = nodes
        return owner


def is_elsewhere(error: object) -> bool:
    """Whether an error says only that this Cluster node does not serve the keys just now."""
    return isinstance(error, AskError | ClusterDownError | TryAgainError)
