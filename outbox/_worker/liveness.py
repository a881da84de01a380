"""Tells systemd, or whatever watches a file, that the supervisor is alive."""

import os
import socket
from contextlib import suppress
from pathlib import Path


def show_alive(file: str | None) -> None:
    notify_systemd("WATCHDOG=1")
    if file:
        with suppress(OSError):  # The probe will fail, and whatever runs it decides what follows.
            Path(file).touch()


def notify_systemd(message: str) -> None:
    """The sd_notify protocol: one datagram for each message."""
    address = os.environ.get("NOTIFY_SOCKET")
    if not address:
        return
    if address.startswith("@"):
        address = "\0" + address[1:]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, suppress(OSError):
        channel.sendto(message.encode(), socket.MSG_DONTWAIT, address)
