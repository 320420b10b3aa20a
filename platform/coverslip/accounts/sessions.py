"""Django's own sessions and sign-in, with a fixed end, and with the two queries of every request written only once."""

from datetime import datetime
from typing import Any

from django.contrib.auth import backends
from django.contrib.sessions.backends import db
from django.contrib.sessions.models import Session
from django.db.models import F
from django.utils import timezone

from coverslip.accounts.models import User
from coverslip.queries import first_row, with_key

ENDS_AT = "ends_at"


class SessionStore(db.SessionStore):
    def load(self) -> dict[str, Any]:
        session = first_row(with_key, Session, self.session_key) if self.session_key else None
        if session and session.expire_date > timezone.now():
            return self.decode(session.session_data)
        return super().load()

    def get_expiry_date(self, **options: Any) -> datetime:
        """Django counts from the last change, so whoever held a session could renew it for ever."""
        return datetime.fromisoformat(self[ENDS_AT]) if ENDS_AT in self else super().get_expiry_date(**options)


class ModelBackend(backends.ModelBackend):
    def get_user(self, user_id: int) -> User | None:
        user = first_row(with_key, User, user_id)
        return user if user and self.user_can_authenticate(user) else None


def end_sessions(user: User) -> None:
    """Also those that still wait for her second factor."""
    User.objects.filter(pk=user.pk).update(sign_outs=F("sign_outs") + 1)
    user.refresh_from_db(fields=["sign_outs"])
