"""Limits on guessing passwords and codes."""

import ipaddress
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac

from coverslip.accounts.models import RateLimitCounter, User
from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.wording import duration

TRIES = {"sign-in": 10, "password": 10, "code": 5}
PAUSE = timedelta(minutes=15)


class LockedOut(CoverslipError):
    pass


def address_of(request: HttpRequest) -> str:
    """Behind the proxy, the last entry of X-Forwarded-For: the client may have written those before it."""
    forwarded = request.headers.get("X-Forwarded-For", "") if settings.BEHIND_TLS else ""
    try:
        address = ipaddress.ip_address(forwarded.rpartition(",")[2].strip() or request.META["REMOTE_ADDR"])
    except ValueError:
        return "unknown"
    if isinstance(address, ipaddress.IPv6Address):  # one connection comes with a whole /64
        return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))
    return str(address)


@contextmanager
def attempt(secret: str, name: str, address: str = "") -> Iterator[None]:
    """One try, which has failed if the block raises. Not for use in a transaction, whose rollback would forget it.

    It is counted beforehand, so that tries sent at once cannot pass the limit together.
    """
    tally = _count(name, f"{secret} {address}", TRIES[secret])
    try:
        yield
    except Exception:
        if tally.count == TRIES[secret] and (user := User.objects.filter(username=name).first()):
            record(user, "was locked out", user, at=f"{secret} from {address}" if address else secret)
        raise
    tally.delete()


def is_first_use(name: str, code: str) -> bool:
    try:
        return bool(_count(name, f"used {_hashed(code)}", 1))
    except LockedOut:
        return False


def lift_locks(user: User) -> None:
    RateLimitCounter.objects.filter(name=_hashed(user.username)).exclude(what__startswith="used ").delete()


def _count(name: str, what: str, limit: int) -> RateLimitCounter:
    now = timezone.now()
    RateLimitCounter.objects.filter(ends_at__lte=now).delete()
    with transaction.atomic():
        tallies = RateLimitCounter.objects.select_for_update()
        tally, _ = tallies.get_or_create(name=_hashed(name), what=what, defaults={"ends_at": now + PAUSE})
        if tally.count >= limit:
            raise LockedOut(f"Too many wrong tries. Try again in {duration((tally.ends_at - now).total_seconds())}.")
        tally.count, tally.ends_at = tally.count + 1, now + PAUSE
        tally.save()
    return tally


def _hashed(text: str) -> str:
    return salted_hmac("coverslip.tally", text, algorithm="sha256").hexdigest()
