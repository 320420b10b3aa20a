"""The settings of mail. Their environment variables are in docs/deployment.md."""

import sys
from collections.abc import Mapping
from email.utils import parseaddr
from typing import Any

USUAL_PORTS = {"starttls": 587, "tls": 465, "none": 25}
LOOPBACK = ("localhost", "127.0.0.1", "::1")
TIMEOUT_SECONDS = 20


def read_mail_settings(environment: Mapping[str, str]) -> dict[str, Any]:
    """Django's settings, from the variables `COVERSLIP_MAIL_*`. A mistake in them ends the program."""
    host = environment.get("COVERSLIP_MAIL_HOST", "").strip()
    if not host:  # Django would try port 25 of this machine
        return {"EMAIL_HOST": "", "EMAIL_BACKEND": "django.core.mail.backends.dummy.EmailBackend"}
    security = environment.get("COVERSLIP_MAIL_SECURITY", "").strip().lower() or "starttls"
    if security not in USUAL_PORTS:
        sys.exit("Error: COVERSLIP_MAIL_SECURITY has to be starttls, tls or none.")
    if not environment.get("COVERSLIP_URL"):
        sys.exit("Error: COVERSLIP_MAIL_HOST needs COVERSLIP_URL, the address to which the links in mails lead.")
    user, password = _credentials(environment)
    if password and security == "none" and host not in LOOPBACK:
        sys.exit("Error: With COVERSLIP_MAIL_SECURITY=none, COVERSLIP_MAIL_PASSWORD would cross the network in clear.")
    return {
        "EMAIL_HOST": host,
        "EMAIL_PORT": _port(environment, USUAL_PORTS[security]),
        "EMAIL_USE_TLS": security == "starttls",
        "EMAIL_USE_SSL": security == "tls",
        "EMAIL_HOST_USER": user,
        "EMAIL_HOST_PASSWORD": password,
        "EMAIL_TIMEOUT": TIMEOUT_SECONDS,
        "DEFAULT_FROM_EMAIL": _sender(environment),
    }


def _port(environment: Mapping[str, str], usual: int) -> int:
    port = environment.get("COVERSLIP_MAIL_PORT", "").strip() or str(usual)
    if not port.isdecimal() or not 0 < int(port) < 2**16:
        sys.exit("Error: COVERSLIP_MAIL_PORT has to be a number from 1 to 65535.")
    return int(port)


def _credentials(environment: Mapping[str, str]) -> tuple[str, str]:
    user = environment.get("COVERSLIP_MAIL_USER", "").strip()
    password = environment.get("COVERSLIP_MAIL_PASSWORD", "")
    if bool(user) != bool(password):
        sys.exit("Error: Set both COVERSLIP_MAIL_USER and COVERSLIP_MAIL_PASSWORD, or neither.")
    if not (user + password).isascii():  # smtplib cannot send others
        sys.exit("Error: COVERSLIP_MAIL_USER and COVERSLIP_MAIL_PASSWORD can hold only ASCII characters.")
    return user, password


def _sender(environment: Mapping[str, str]) -> str:
    sender = environment.get("COVERSLIP_MAIL_FROM", "").strip()
    _, address = parseaddr(sender)
    local_part, _, domain = address.partition("@")
    if not (local_part and domain and sender.isprintable()):
        sys.exit("Error: COVERSLIP_MAIL_FROM has to be the address that mails come from, such as slides@example.org.")
    return f"Coverslip <{address}>" if sender == address else sender
