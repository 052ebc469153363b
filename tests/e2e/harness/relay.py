"""A loopback TCP relay to one fixed address, which can misbehave, act as a proxy, or demand a client certificate."""

import asyncio
import contextlib
import ssl
import threading


class Relay:
    def __init__(
        self, port: int, proxy: bool = False, front: ssl.SSLContext | None = None, back: ssl.SSLContext | None = None
    ) -> None:
        """Whatever a CONNECT asks for, it gets 127.0.0.1:port. With `front` and `back`, TLS ends here."""
        self.connections = 0
        self.asked_for: list[str] = []
        self.client_names: list[str] = []
        self.cut_after: int | None = None  # bytes from the server, after which one connection is cut
        self._swallowed = 0
        self._target, self._proxy, self._back = port, proxy, back
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=front))
        self.port = self._server.sockets[0].getsockname()[1]
        self._writers: list[asyncio.StreamWriter] = []
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def swallow(self) -> None:
        """The connections so far stay open but carry nothing more. Later ones work."""
        self._swallowed = self.connections

    def cut(self) -> None:
        asyncio.run_coroutine_threadsafe(self._cut(), self._loop).result()

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _cut(self) -> None:
        while self._writers:
            self._writers.pop().transport.abort()

    async def _close(self) -> None:
        self._server.close()
        await self._cut()
        await asyncio.gather(*(asyncio.all_tasks() - {asyncio.current_task()}), return_exceptions=True)

    async def _serve(self, client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        self.connections += 1
        number = self.connections
        self._writers.append(to_client)
        if certificate := to_client.get_extra_info("peercert"):
            self.client_names.append(certificate["subject"][0][0][1])
        with contextlib.closing(to_client), contextlib.suppress(OSError, EOFError):
            if self._proxy:
                self.asked_for.append((await client.readuntil(b"\r\n\r\n")).split()[1].decode())
                to_client.write(b"HTTP/1.1 200 OK\r\n\r\n")
            server, to_server = await asyncio.open_connection("127.0.0.1", self._target, ssl=self._back)
            self._writers.append(to_server)
            await asyncio.gather(self._pump(number, client, to_server), self._pump(number, server, to_client, True))

    async def _pump(
        self, number: int, source: asyncio.StreamReader, sink: asyncio.StreamWriter, from_server: bool = False
    ) -> None:
        with contextlib.suppress(OSError):
            while data := await source.read(16384):
                if from_server and self.cut_after is not None:
                    self.cut_after -= len(data)
                    if self.cut_after < 0:
                        self.cut_after = None
                        break
                if number > self._swallowed:
                    sink.write(data)
                    await sink.drain()
        if number > self._swallowed:
            sink.close()
