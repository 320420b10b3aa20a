"""Django's session store and authentication backend, with a fixed end to each session and precompiled queries."""

from datetime import datetime
from typing import Any

from django.contrib.auth import backends
from django.contrib.sessions.backends import db
from django.contrib.sessions.models import Session
from django.db.models import F
from django.utils import timezone

from coverslip.accounts.models import User
from coverslip.queries import filter_by_pk, first_row

ENDS_AT = "ends_at"


class SessionStore(db.SessionStore):
    def load(self) -> dict[str, Any]:
        session = first_row(filter_by_pk, Session, self.session_key) if self.session_key else None
        if session and session.expire_date > timezone.now():
            return self.decode(session.session_data)
        return super().load()

    def get_expiry_date(self, **options: Any) -> datetime:
        """The end that was fixed at sign-in. Django counts from the last change, which allows endless renewal."""
        if ENDS_AT in self:
            return datetime.fromisoformat(self[ENDS_AT])
        return super().get_expiry_date(**options)


class ModelBackend(backends.ModelBackend):
    def get_user(self, user_id: int) -> User | None:
        user = first_row(filter_by_pk, User, user_id)
        return user if user and self.user_can_authenticate(user) else None


def end_sessions(user: User) -> None:
    """End all of the user's sessions, including sign-ins that still wait for her second factor."""
    User.objects.filter(pk=user.pk).update(sign_outs=F("sign_outs") + 1)
    user.refresh_from_db(fields=["sign_outs"])
