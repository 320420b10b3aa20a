"""Django's own sessions and sign-in, with the two queries that every request makes written only once."""

from typing import Any

from django.contrib.auth import backends
from django.contrib.sessions.backends import db
from django.contrib.sessions.models import Session
from django.db.models import F
from django.utils import timezone

from coverslip.accounts.models import User
from coverslip.queries import first_row, with_key


class SessionStore(db.SessionStore):
    def load(self) -> dict[str, Any]:
        session = first_row(with_key, Session, self.session_key) if self.session_key else None
        if session and session.expire_date > timezone.now():
            return self.decode(session.session_data)
        return super().load()


class ModelBackend(backends.ModelBackend):
    def get_user(self, user_id: int) -> User | None:
        user = first_row(with_key, User, user_id)
        return user if user and self.user_can_authenticate(user) else None


def end_sessions(user: User) -> None:
    """Also those that still wait for her second factor."""
    User.objects.filter(pk=user.pk).update(sign_outs=F("sign_outs") + 1)
    user.refresh_from_db(fields=["sign_outs"])
