"""Serves files and sounds on loopback as Home Assistant does. A sound comes in chunks, as WAV with no true size."""

import asyncio
from contextlib import asynccontextmanager, suppress

import sound

RATE = 24_000
UNKNOWN_SIZE = b"\xff" * 4


class Web:
    def __init__(self):
        self.origin = None
        self.requests = []
        # The bytes for each path. A request for one that has None is never answered.
        self.files = {}

    def tone(self, hertz, seconds):
        return f"{self.origin}/{hertz}/{seconds}"

    async def answer(self, reader, writer):
        with suppress(ConnectionError, asyncio.CancelledError):
            path = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode()
            self.requests.append(self.origin + path)
            if path in self.files and self.files[path] is None:
                await reader.read()
            elif body := self.files.get(path):
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))
            elif path.startswith("/missing"):
                writer.write(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")
            else:
                await send_tone(writer, *map(int, path.split("/")[1:]))
        writer.close()


async def send_tone(writer, hertz, seconds):
    header = sound.wav(b"", RATE)
    header = header[:4] + UNKNOWN_SIZE + header[8:40] + UNKNOWN_SIZE

    writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: application/octet-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
    for chunk in [header, *[sound.tone(hertz, 1, RATE)] * seconds, b""]:
        writer.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        await writer.drain()


@asynccontextmanager
async def web():
    instance = Web()
    server = await asyncio.start_server(instance.answer, "127.0.0.1", 0)
    instance.origin = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    try:
        yield instance
    finally:
        server.close()
