"""A TCP proxy on loopback that delays, cuts, and loses chosen requests or their replies.

proxy.trap(EXEC).lose_reply()       # applied, but the client sees a broken connection
trap = proxy.trap(END_TXN).wait()   # the client is now stuck just before its commit
trap.forward()                      # which arrives late, even if the client has died
"""

import contextlib
import re
import socket
import threading
import time

from tests.servers.processes import HOST, free_port

_CHUNK = 256 * 1024


def chunks(connection):
    while data := connection.recv(_CHUNK):
        yield data


def redis_requests(connection):
    """What a Redis client sends, never split inside a word. A pipeline comes in few pieces."""
    pending = b""
    for data in chunks(connection):
        pending += data
        if pending.endswith(b"\r\n"):
            yield pending
            pending = b""


def kafka_requests(connection):
    with connection.makefile("rb") as stream:
        while len(size := stream.read(4)) == 4:
            yield size + stream.read(int.from_bytes(size))


def redis_command(name):
    return re.compile(rb"(?:\A|\r\n)%b\r\n" % name.encode()).search


def kafka_api(key):
    return lambda request: int.from_bytes(request[4:6]) == key


EXEC = redis_command("EXEC")
WATCH = redis_command("WATCH")
PRODUCE = kafka_api(0)
FETCH = kafka_api(1)
OFFSET_COMMIT = kafka_api(8)
OFFSET_FETCH = kafka_api(9)
HEARTBEAT = kafka_api(12)
ADD_OFFSETS_TO_TXN = kafka_api(25)
END_TXN = kafka_api(26)
TXN_OFFSET_COMMIT = kafka_api(28)


class Trap:
    """Holds one request until it is told what to do with it, which may be told beforehand."""

    def __init__(self, matches, skip, aside):
        self.matches, self.skip, self.aside = matches, skip, aside
        self.request = self.verdict = self.client = None
        self.caught, self.decided, self.done = (threading.Event() for _ in range(3))

    def wait(self, timeout=60):
        """Wait until the request is caught and, if its fate is decided, until it has met it."""
        if not (self.done if self.verdict else self.caught).wait(timeout):
            raise TimeoutError(f"waited {timeout} s for a request to reach the trap")
        return self

    def hang_up(self):
        """Cut the client off now. The caught request is still held, and can yet arrive."""
        _shut(self.client)
        return self

    def forward(self):
        """Let the request through."""
        return self._decide("forward")

    def lose_request(self):
        """Cut the connection before the server sees the request."""
        return self._decide("lose request")

    def lose_reply(self):
        """Let the server carry out the request, then cut the connection in place of the reply."""
        return self._decide("lose reply")

    def withhold_reply(self):
        """Let the server carry out the request, and leave the client waiting for the reply."""
        return self._decide("withhold reply")

    def _decide(self, verdict):
        self.verdict = self.verdict or verdict
        self.decided.set()
        return self


class Proxy:
    """Forwards `address` to a loopback port. `requests` splits a client's bytes for the traps."""

    def __init__(self, target_port, requests=chunks):
        self.delay = 0.0  # seconds added to each request and each piece of a reply
        self.refusing = False  # new connections are closed at once
        self.rewrite = bytes  # changes each piece of a reply, from any target
        self._requests, self._listeners = requests, []
        self._lock = threading.Lock()
        self._armed, self._holding, self._sockets = [], set(), set()
        self.port = self.add_target(target_port)
        self.address = f"{HOST}:{self.port}"

    def add_target(self, target_port, rewrite=bytes):
        """Forward one more port, under the same traps, delay and cuts, and return it.

        `rewrite` changes each piece of a reply, for a server that tells of others' addresses.
        """
        port = free_port()
        self._listeners.append(socket.create_server((HOST, port)))
        _in_background(self._accept, self._listeners[-1], (HOST, target_port), rewrite)
        return port

    def trap(self, matches, skip=0, *, aside=False):
        """Catch the next request for which `matches(bytes)` holds, after `skip` of them.

        It holds up those behind it on its connection, as a transaction's offsets do its outputs.
        They overtake one that is held `aside`, which is then forwarded or else never arrives.
        """
        trap = Trap(matches, skip, aside)
        with self._lock:
            self._armed.append(trap)
        return trap

    def disarm(self, trap):
        """Remove a trap, and say whether it had caught a request."""
        with self._lock:
            if trap in self._armed:
                self._armed.remove(trap)
        return trap.forward().caught.is_set()

    def cut(self):
        """Break every open connection."""
        with self._lock:
            _shut(*self._sockets)

    def close(self):
        for listener in self._listeners:
            _shut(listener)
            listener.close()
        self.cut()
        for trap in list(self._holding):
            trap.lose_request()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _accept(self, listener, target, rewrite):
        with contextlib.suppress(OSError):
            while True:
                _in_background(self._serve, listener.accept()[0], target, rewrite)

    def _serve(self, client, target, rewrite):
        with client, socket.socket() as server:
            if self.refusing or server.connect_ex(target):
                return
            for side in (client, server):
                side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._lock:
                self._sockets |= {client, server}
            muted = threading.Event()
            replies = _in_background(self._pass_replies, server, client, muted, rewrite)
            with contextlib.suppress(OSError):
                self._pass_requests(client, server, muted, replies)
            _finish(server, replies)
            with self._lock:
                self._sockets -= {client, server}

    def _pass_requests(self, client, server, muted, replies):
        sending = threading.Lock()

        def send(request):
            with sending:
                server.sendall(request)

        for request in self._requests(client):
            if self.delay:
                time.sleep(self.delay)
            if not (trap := self._catch(request, client)):
                send(request)
                continue
            if trap.aside:
                _in_background(self._hold_aside, trap, send)
                continue
            trap.decided.wait()
            self._holding.discard(trap)
            try:
                if trap.verdict != "forward":
                    muted.set()
                if trap.verdict != "lose request":
                    send(request)
                if trap.verdict == "forward":
                    continue
                _finish(server, replies)
            finally:
                trap.done.set()
            if trap.verdict == "withhold reply":
                for _ in chunks(client):
                    pass
            _shut(client)
            return

    def _hold_aside(self, trap, send):
        trap.decided.wait()
        self._holding.discard(trap)
        if trap.verdict == "forward":
            with contextlib.suppress(OSError):
                send(trap.request)
        trap.done.set()

    def _pass_replies(self, server, client, muted, rewrite):
        with contextlib.suppress(OSError):
            for data in chunks(server):
                if self.delay:
                    time.sleep(self.delay)
                if not muted.is_set():
                    with contextlib.suppress(OSError):
                        client.sendall(self.rewrite(rewrite(data)))
        if not muted.is_set():
            _shut(client)

    def _catch(self, request, client):
        with self._lock:
            for trap in self._armed:
                if trap.matches(request):
                    trap.skip -= 1
                    if trap.skip < 0:
                        self._armed.remove(trap)
                        self._holding.add(trap)
                        trap.request, trap.client = request, client
                        trap.caught.set()
                        return trap
        return None


def _finish(server, replies):
    """Both servers hang up on a half-closed connection only after serving what came before."""
    with contextlib.suppress(OSError):
        server.shutdown(socket.SHUT_WR)
    replies.join(30)
    _shut(server)


def _shut(*sockets):
    for side in sockets:
        with contextlib.suppress(OSError):
            side.shutdown(socket.SHUT_RDWR)


def _in_background(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread
