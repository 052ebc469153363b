"""Loopback servers that never finish an answer."""

import contextlib
import socket
import threading
import time
from collections.abc import Callable

Manner = Callable[[socket.socket], None]


def silent(connection: socket.socket) -> None:
    while connection.recv(1 << 16):
        pass


def _endless(connection: socket.socket, piece: bytes, pause: float) -> None:
    connection.recv(1 << 16)
    connection.sendall(b'HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n{"header": "')
    while True:
        connection.sendall(piece)
        time.sleep(pause)


def gushing(connection: socket.socket) -> None:
    _endless(connection, b"x" * (1 << 16), 0)


def dripping(connection: socket.socket) -> None:
    _endless(connection, b"x", 0.2)


class Tarpit:
    """Treats each connection in one manner, until the client gives up."""

    def __init__(self, manner: Manner, host: str = "127.0.0.1", port: int = 0) -> None:
        self._manner = manner
        self._listener = socket.create_server((host, port), backlog=1024)
        self.port: int = self._listener.getsockname()[1]
        self.accepted = 0
        self._open: set[socket.socket] = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        with contextlib.suppress(OSError), self._listener:
            while True:
                connection, _ = self._listener.accept()
                self._open.add(connection)
                self.accepted += 1
                threading.Thread(target=self._serve, args=[connection], daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        with contextlib.suppress(OSError), connection:
            self._manner(connection)
        self._open.discard(connection)

    def close(self) -> None:
        for connection in (self._listener, *self._open):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
