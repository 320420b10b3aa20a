"""A real SMTP server of the tests' own, on a loopback port."""

import email
import email.policy
import ipaddress
import re
import socket
import ssl
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from django.db.models import F
from django.utils import timezone

from coverslip.mail.delivery import send_due_mail
from coverslip.mail.models import Mail
from coverslip.notifications.models import Notification
from coverslip_ops.announcing import announce_what_is_due
from coverslip_site.mail_settings import read_mail_settings
from tests.support.rig.services import free_port

SITE = "http://slides.hospital.example"
LOOPBACK = "127.0.0.1"


class MailServer:
    """`refusals` has the answers to give in place of taking a mail, by the SMTP command."""

    def __init__(self, **options):
        self.port = free_port()
        self.options = options
        self.messages = []
        self.refusals = {}

    def __enter__(self):
        self.controller = Controller(self, hostname=LOOPBACK, port=self.port, ready_timeout=30, **self.options)
        self.controller.start()
        return self

    def __exit__(self, *error):
        self.controller.stop()

    @contextmanager
    def down(self):
        """The port stays ours, and refuses connections."""
        self.controller.stop()
        try:
            with socket.socket() as holder:
                holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                holder.bind((LOOPBACK, self.port))
                yield
        finally:
            self.__enter__()

    def environment(self, **variables):
        variables = {
            "HOST": LOOPBACK,
            "PORT": self.port,
            "SECURITY": "none",
            "FROM": "slides@hospital.example",
        } | variables
        return {f"COVERSLIP_MAIL_{name}": str(value) for name, value in variables.items()}

    def use_in(self, settings, **variables):
        settings.PUBLIC_URL = SITE
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"  # pytest-django has replaced it
        for name, value in read_mail_settings(self.environment(**variables) | {"COVERSLIP_URL": SITE}).items():
            setattr(settings, name, value)

    async def handle_RCPT(self, server, session, envelope, address, options):
        envelope.rcpt_tos.append(address)
        return self.refusals.get("RCPT", "250 OK")

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        if "DATA" in self.refusals:
            return self.refusals["DATA"].format(link=link_in(message))
        message.recipients = envelope.rcpt_tos
        self.messages.append(message)
        return "250 OK"

    async def handle_QUIT(self, server, session, envelope):
        if "QUIT" in self.refusals:
            server.transport.abort()
        return "221 Bye"

    def after(self, **time):
        """The mails that arrive when a worker looks after this much time has passed."""
        passed = timedelta(**time)
        Notification.objects.update(created_at=F("created_at") - passed, happened_at=F("happened_at") - passed)
        Mail.objects.update(**{field: F(field) - passed for field in ("created_at", "due_at", "sent_at")})
        before = len(self.messages)
        announce_what_is_due()
        send_due_mail()
        return self.messages[before:]


def text_of(message):
    return message.get_content().replace("\r\n", "\n")


def link_in(message, site=SITE):
    """The path of its first link."""
    return re.search(rf"{site}(/\S*)", text_of(message))[1]


def give_addresses(*users):
    for user in users:
        user.email = f"{user.username}@hospital.example"
        user.save()


def tls_context(folder):
    """A server's context with a certificate for the loopback address, and that certificate's file."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=mail")
    lifetime = {"not_valid_before": datetime(2020, 1, 1, tzinfo=UTC), "not_valid_after": timezone.now() + timedelta(1)}
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, **lifetime)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(LOOPBACK))])
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "mail.crt").write_bytes(certificate.public_bytes(pem))
    (folder / "mail.key").write_bytes(private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "mail.crt", folder / "mail.key")
    return context, folder / "mail.crt"


def accepting(user, password):
    def authenticate(server, session, envelope, mechanism, given):
        return AuthResult(success=(given.login, given.password) == (user.encode(), password.encode()), handled=False)

    return authenticate
