"""`python -m benchmarks.receiver`: a quick HTTP server on loopback, which tells its port.

POST /hang never answers, /wait/MS answers late, and anything else at once. GET returns when each
body sent to /timed... arrived.
"""

import asyncio
import json
import re
import time

from benchmarks import driver

arrivals = []


class Connection(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.buffer = transport, b""

    def data_received(self, data):
        self.buffer += data
        head, found, body = self.buffer.partition(b"\r\n\r\n")
        length = re.search(rb"(?i)content-length: (\d+)", head)
        if not found or (length and len(body) < int(length[1])):
            return
        self.buffer = b""
        method, path = head.split(maxsplit=2)[:2]
        if method == b"GET":
            self.answer(json.dumps(arrivals).encode())
        elif path.startswith(b"/wait/"):
            asyncio.get_running_loop().call_later(int(path[6:]) / 1000, self.answer)
        elif path != b"/hang":
            if path.startswith(b"/timed"):
                arrivals.append((time.monotonic(), json.loads(body)))
            self.answer()

    def answer(self, body=b""):
        self.transport.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))


async def serve():
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", backlog=2048)
    driver.tell(server.sockets[0].getsockname()[1])
    await asyncio.sleep(900)


if __name__ == "__main__":
    asyncio.run(serve())
