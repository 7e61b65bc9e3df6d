"""Bare connections to Redis servers and Sentinels, made from the settings."""

from socket import socket
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.connection import AbstractConnection, parse_url
from redis.retry import Retry

from worker.config.settings import RedisSettings
from worker.errors import ServiceError, TransientError

Address = tuple[str, int]
Options = dict[str, Any]

_TIMEOUT = 5.0


class Unavailable(TransientError):
    """Redis did not answer, or said no. The connection, and so any WATCH, is gone."""

    def __init__(self, message: str, *, denied: bool = False) -> None:
        super().__init__(message)
        self.denied = denied
        """Whether the cause is a setting, such as a password, which waiting does not mend."""


class _NamedTls(redis.SSLConnection):
    """Holds the certificate to a given name, where redis-py knows only the host that it dials."""

    def __init__(self, server_name: str, **options: Any) -> None:
        super().__init__(**options)
        self._server_name = server_name

    def _wrap_socket_with_ssl(self, sock: socket) -> Any:
        dialled: str = self.host
        self.host = self._server_name
        try:
            return super()._wrap_socket_with_ssl(sock)  # type: ignore[no-untyped-call]
        finally:
            self.host = dialled


def connection_to(options: Options, address: Address | None = None) -> AbstractConnection:
    """Return a connection to the address, or else to the one in the options. It connects on first
    use."""
    options = dict(options)
    if address:
        options["host"], options["port"] = address
    kind = options.pop("connection_class")
    connection: AbstractConnection = (_NamedTls if "server_name" in options else kind)(**options)
    return connection


def ask(options: Options, address: Address, *command: Any) -> Any:
    """Run one command on a connection of its own."""
    connection = connection_to(options, address)
    try:
        connection.send_command(*command, check_health=False)
        return connection.read_response()
    finally:
        connection.disconnect()


def denial(where: str, error: Exception, login: str) -> Unavailable | None:
    """Return the error in words, if a setting is its cause. `login` is the section with the
    password."""
    text = str(error)
    if isinstance(error, redis.AuthenticationError) or "without any password" in text:
        message = f"{where} refuses the user or password; check {login}.password: {text}"
    elif isinstance(error, redis.exceptions.NoPermissionError):
        message = f"a permission is missing on {where}: {text}"
    elif "mismatch, certificate is not valid for" in text:
        message = (
            f"TLS with {where} failed; set redis.tls.server_name to a name "
            f"that the certificate holds: {text}"
        )
    elif "CERTIFICATE" in text.upper():
        message = f"TLS with {where} failed; check the files in redis.tls: {text}"
    else:
        return None
    return Unavailable(message, denied=True)


def options_for(settings: RedisSettings) -> Options:
    try:
        options = _options(settings)
        connection_to(options)
    except (TypeError, ValueError, redis.RedisError) as error:
        raise ServiceError(f"redis.url has an option that the client refuses: {error}") from None
    return options


def _options(settings: RedisSettings) -> Options:
    options: Options = {
        "connection_class": redis.Connection,
        "socket_timeout": _TIMEOUT,
        "socket_connect_timeout": 2.0,
        **parse_url(settings.url.get_secret_value()),
        "protocol": 2,
        "retry": Retry(NoBackoff(), 0),
        "decode_responses": False,
    }
    if "path" not in options:
        options = {"host": "localhost", "port": 6379, **options}
    tls = settings.tls
    given = {
        "username": settings.username,
        "password": settings.password and settings.password.get_secret_value(),
        "ssl_ca_certs": tls.ca_file,
        "ssl_certfile": tls.cert_file,
        "ssl_keyfile": tls.key_file,
        "server_name": tls.server_name,
    }
    return options | {name: str(value) for name, value in given.items() if value}
