"""A real SMTP server on loopback, with no TLS and no login."""

from email import message_from_bytes, policy

from aiosmtpd.controller import Controller

from tests.support.ports import free_port
from tests.support.waiting import until


class Mailbox:
    """Use it in a `with`. `Server(**mailbox.env)` mails each person at USERNAME@example.com."""

    def __init__(self):
        self._controller = Controller(self, "127.0.0.1", free_port(), server_hostname="localhost", ready_timeout=60)
        self.url = f"mailto://127.0.0.1:{self._controller.port}?from=allotment@example.com"
        self.env = {"ALLOT_MAIL_URL": self.url, "ALLOT_MAIL_DOMAIN": "example.com"}
        self.refused = set()
        """Addresses that get 550."""
        self.received = []
        """Each recipient of each envelope, with its `EmailMessage`."""

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()

    async def handle_DATA(self, server, session, envelope):
        if self.refused.intersection(envelope.rcpt_tos):
            return "550 No such person"
        message = message_from_bytes(envelope.content.replace(b"\r\n", b"\n"), policy=policy.default)
        self.received += [(address, message) for address in envelope.rcpt_tos]
        return "250 OK"

    def to(self, address):
        """Read each with `mail["Subject"]` and `mail.get_content()`."""
        return [message for recipient, message in self.received if recipient == address]

    def wait_for(self, address, text=""):
        """The first mail to this address whose body holds the text."""
        found = until(f"{address} is mailed {text!r}", lambda: [m for m in self.to(address) if text in m.get_content()])
        return found[0]
