"""A real SMTP server that keeps the bytes it is sent."""

from email import message_from_bytes, policy

from aiosmtpd.controller import Controller

from tests.support.basics import free_port


class MailServer:
    def __init__(self):
        self.envelopes = []
        self.port = free_port()
        self.controller = Controller(self, "127.0.0.1", self.port, server_hostname="localhost")

    @property
    def messages(self):
        return [message_from_bytes(each.content, policy=policy.default) for each in self.envelopes]

    @property
    def recipients(self):
        return sorted(address for each in self.envelopes for address in each.rcpt_tos)

    async def handle_DATA(self, server, session, envelope):
        self.envelopes.append(envelope)
        return "250 OK"
