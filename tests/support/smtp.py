"""A real SMTP server that keeps the bytes it is sent."""

from email import message_from_bytes, policy

from aiosmtpd.controller import Controller

from tests.support.basics import free_port


class MailServer:
    def __init__(self):
        self.envelopes, self.peers = [], set()
        self.refuse = {}  # The reply to RCPT, by address.
        self.after_data = lambda server: "250 OK"
        self.port = free_port()
        self.controller = Controller(
            self,
            "127.0.0.1",
            self.port,
            server_hostname="localhost",
            auth_require_tls=False,
            auth_callback=lambda mechanism, login, password: password == b"right",
        )

    @property
    def messages(self):
        return [message_from_bytes(each.content, policy=policy.default) for each in self.envelopes]

    @property
    def recipients(self):
        return sorted(address for each in self.envelopes for address in each.rcpt_tos)

    async def handle_RCPT(self, server, session, envelope, address, options):
        envelope.rcpt_tos.append(address)
        return self.refuse.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        self.envelopes.append(envelope)
        self.peers.add(session.peer)
        return self.after_data(server)
