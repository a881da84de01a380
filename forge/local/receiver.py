"""The demo's webhook receiver. It verifies signatures as an outside program would."""

import hmac
import json
import time
from base64 import b64decode, b64encode
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any, Self

from webhooks.signing import new_secret

MAX_BODY = 1024 * 1024

PATH = "/demo-receiver"


class Receiver(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}{PATH}"
        self.network = f"127.0.0.1/32:{self.server_port}"
        self.secret = new_secret()
        self.last_comment_id: int | None = None

    def __enter__(self) -> Self:
        Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *args: object) -> None:
        self.shutdown()
        self.server_close()

    def verifies(self, headers: Message, body: bytes) -> bool:
        timestamp = headers.get("webhook-timestamp", "")
        if not timestamp.isdecimal() or abs(time.time() - int(timestamp)) > 300:
            return False
        signed = f"{headers['webhook-id']}.{timestamp}.".encode() + body
        digest = hmac.digest(b64decode(self.secret.removeprefix("whsec_")), signed, "sha256")
        offered = headers.get("webhook-signature", "").encode().split()
        return any(hmac.compare_digest(each, b"v1," + b64encode(digest)) for each in offered)


class _Handler(BaseHTTPRequestHandler):
    server: Receiver

    def do_POST(self) -> None:
        body = self.rfile.read(min(int(self.headers.get("Content-Length", 0)), MAX_BODY))
        verified = self.server.verifies(self.headers, body)
        if verified and (comment := json.loads(body).get("comment")):
            self.server.last_comment_id = comment["id"]
        self.send_response(204 if verified else 401)
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass
