"""`python -m benchmarks.receiver [PORTS]`: a quick HTTP server on loopback, which tells its ports.

POST /hang never answers, /wait/MS answers late, and anything else at once. GET returns, and then
forgets, each body that was sent to /timed and when it arrived.
"""

import asyncio
import json
import re
import resource
import sys
import time
from contextlib import contextmanager
from urllib.request import ProxyHandler, build_opener

from benchmarks import driver
from benchmarks.harness import child, hear

_arrivals = []


@contextmanager
def receiver(ports=1):
    with child("benchmarks.receiver", str(ports)) as process:
        yield hear(process)


def arrivals(port):
    answer = build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}")
    return [(at, json.loads(body)) for at, body in json.load(answer)]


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
            self.answer(json.dumps(_arrivals).encode())
            _arrivals.clear()
        elif path.startswith(b"/wait/"):
            asyncio.get_running_loop().call_later(int(path[6:]) / 1000, self.answer)
        elif path != b"/hang":
            if path == b"/timed":
                _arrivals.append((time.monotonic(), body.decode()))
            self.answer()

    def answer(self, body=b""):
        self.transport.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))


async def serve(ports):
    listen = asyncio.get_running_loop().create_server
    servers = [await listen(Connection, "127.0.0.1", backlog=2048) for _ in range(ports)]
    driver.tell([server.sockets[0].getsockname()[1] for server in servers])
    await asyncio.sleep(900)


if __name__ == "__main__":
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65536), most_files))
    asyncio.run(serve(int(sys.argv[1])))
