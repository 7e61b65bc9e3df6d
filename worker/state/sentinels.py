"""Which server is the primary, by the word of the Sentinels."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from ipaddress import ip_address

import redis

from worker.config.settings import Sentinel
from worker.state.connections import Address, Options, Unavailable, ask, denial


def find_primary(settings: Sentinel, options: Options) -> Address:
    """Ask all Sentinels for the primary and believe the latest answer, since one may not have heard
    of a failover yet."""
    with ThreadPoolExecutor(len(settings.nodes)) as pool:
        answers = list(pool.map(partial(_ask, settings, options), settings.nodes))
    if views := [answer for answer in answers if not isinstance(answer, Unavailable)]:
        return max(views)[1]
    failures = [answer for answer in answers if isinstance(answer, Unavailable)]
    denied = next((failure for failure in failures if failure.denied), None)
    raise denied or Unavailable("; ".join(map(str, failures)))


def _ask(settings: Sentinel, options: Options, node: Address) -> tuple[int, Address] | Unavailable:
    """The configuration's epoch and its primary, or why this Sentinel does not tell."""
    password = settings.password and settings.password.get_secret_value()
    own = options | {"db": 0, "username": settings.username, "password": password}
    own.pop("server_name", None)  # a node with a name holds its certificate to that
    with suppress(KeyError, ValueError):
        ip_address(node[0])
        own["server_name"] = options["server_name"]
    where = f"Sentinel at {node[0]}:{node[1]}"
    try:
        listed = ask(own, node, "SENTINEL", "MASTERS")
    except (redis.RedisError, OSError) as error:
        unreachable = Unavailable(f"cannot reach {where}: {error}")
        return denial(where, error, "redis.sentinel") or unreachable
    watched = [dict(zip(flat[::2], flat[1::2], strict=True)) for flat in listed]
    services = {each[b"name"].decode(errors="replace"): each for each in watched}
    if (found := services.get(settings.service)) is None:
        return Unavailable(
            f"{where} does not watch {settings.service!r}; check redis.sentinel.service "
            f"(it watches: {', '.join(services) or 'nothing'})"
        )
    return int(found[b"config-epoch"]), (found[b"ip"].decode(), int(found[b"port"]))
