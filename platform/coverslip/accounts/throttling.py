"""Limits on guessing passwords and codes."""

import ipaddress
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from urllib.parse import urlsplit

from django.conf import settings
from django.db import transaction
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac

from coverslip.accounts.models import RateLimitCounter, User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.wording import duration

MAX_ATTEMPTS = {"sign-in": 10, "password": 10, "code": 5}
LOCKOUT = timedelta(minutes=15)


class LockedOut(CoverslipError):
    """Too many attempts have failed."""


def client_address(request: HttpRequest) -> str:
    """The client's IP address. For IPv6 it is the /64 network, all of which one connection can use."""
    forwarded = request.headers.get("X-Forwarded-For", "") if settings.BEHIND_TLS else ""
    added_by_proxy = forwarded.rpartition(",")[2].strip()  # the client may have written the entries before it
    address = _parse_address(added_by_proxy) or _parse_address(request.META["REMOTE_ADDR"])
    if address is None:
        return "unknown"
    if isinstance(address, ipaddress.IPv4Address):
        return str(address)
    if address.ipv4_mapped:
        return str(address.ipv4_mapped)
    return str(ipaddress.IPv6Network((int(address), 64), strict=False))


def _parse_address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """Some proxies add the client's port, as in `192.0.2.1:50123` and `[2001:db8::1]:50123`."""
    is_bare_ipv6 = text.count(":") > 1 and not text.startswith("[")
    try:
        return ipaddress.ip_address(text if is_bare_ipv6 else urlsplit(f"//{text}").hostname or "")
    except ValueError:
        return None


@contextmanager
def limited_attempt(kind: str, username: str, address: str = "") -> Iterator[None]:
    """Count the block as one attempt, which has failed if the block raises. Past the limit, raise `LockedOut`.

    The attempt is counted beforehand, so that simultaneous ones cannot pass the limit together. Do not use this in a
    transaction, whose rollback would undo the count.
    """
    limit = MAX_ATTEMPTS[kind]
    counter = _increment(username, f"{kind} {address}", limit)
    try:
        yield
    except Exception:
        if counter.count == limit:
            _record_lockout(username, kind, address)
        raise
    counter.delete()


def claim_code(username: str, code: str) -> bool:
    """Mark a one-time code as used. Returns False if it had been used already."""
    try:
        _increment(username, f"used {_keyed_hash(code)}", limit=1)
    except LockedOut:
        return False
    return True


def lift_lockouts(user: User) -> None:
    """Forget the user's failed attempts. Used codes stay used."""
    RateLimitCounter.objects.filter(name=_keyed_hash(user.username)).exclude(what__startswith="used ").delete()


def _record_lockout(username: str, kind: str, address: str) -> None:
    user = User.objects.filter(username=username).first()
    if user:
        record_event(user, "was locked out", user, at=f"{kind} from {address}" if address else kind)


def _increment(username: str, what: str, limit: int) -> RateLimitCounter:
    now = timezone.now()
    RateLimitCounter.objects.filter(ends_at__lte=now).delete()
    # Otherwise a lock-out would last as much longer as the clock has been set back. Used codes stay used.
    RateLimitCounter.objects.filter(ends_at__gt=now + 2 * LOCKOUT).exclude(what__startswith="used ").delete()
    with transaction.atomic():
        counters = RateLimitCounter.objects.select_for_update()
        counter, _ = counters.get_or_create(name=_keyed_hash(username), what=what, defaults={"ends_at": now + LOCKOUT})
        if counter.count >= limit:
            seconds_left = (counter.ends_at - now).total_seconds()
            raise LockedOut(f"Too many wrong tries. Try again in {duration(seconds_left)}.")
        counter.count += 1
        counter.ends_at = now + LOCKOUT
        counter.save()
    return counter


def _keyed_hash(text: str) -> str:
    return salted_hmac("coverslip.tally", text, algorithm="sha256").hexdigest()
