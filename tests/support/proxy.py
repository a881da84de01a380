"""A TCP proxy in front of PostgreSQL that cuts the connection at a chosen statement, or stalls."""

import select
import socket
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread


class CuttingProxy(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128  # After an outage, every client connects at once.

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target_port = target_port  # Change it to send new connections elsewhere.
        self.port = self.server_address[1]
        self.cuts = 0
        self.is_down = False
        self.stalls = 0
        self._plan = None

    def stall(self):
        """Have the connections that are open now carry nothing more. New ones work."""
        self.stalls += 1

    def cut(self, statement, *, delivered, after=b""):
        """Cut at the first `statement` that follows `after`, before or after the server runs it."""
        self._plan = {"statement": statement, "delivered": delivered, "after": after}

    def verdict(self, data, history):
        plan = self._plan
        if plan and plan["statement"] in data and plan["after"] in history:
            self._plan = None
            self.cuts += 1
            return plan
        return None

    def __enter__(self):
        Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *args):
        self.is_down = True
        self.shutdown()
        self.server_close()


class _Relay(BaseRequestHandler):
    def handle(self):
        client, proxy, history = self.request, self.server, b""
        stalls = proxy.stalls
        with (
            suppress(OSError),
            socket.create_connection(("127.0.0.1", proxy.target_port)) as server,
        ):
            for each in (client, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while not proxy.is_down:
                for source in select.select([client, server], [], [], 0.05)[0]:
                    if not (data := source.recv(65536)):
                        return
                    if proxy.stalls > stalls:
                        continue
                    if source is server:
                        client.sendall(data)
                        continue
                    history = history[-100_000:] + data
                    if plan := proxy.verdict(data, history):
                        if plan["delivered"]:
                            server.sendall(data)
                            server.recv(65536)
                        return
                    server.sendall(data)
