"""Users, API tokens, password reset links, and the counters that limit guessing."""

from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils import timezone


class User(AbstractUser):
    """A superuser is a site admin: she creates projects and is an admin of all of them."""

    guest = models.BooleanField(default=False, help_text="Has no password: a link signs her in, to read one study.")
    sign_outs = models.PositiveIntegerField(default=0, help_text="Raising it ends all her sessions.")
    unconfirmed = models.BooleanField(default=False, help_text="Inactive since a restore, until she is confirmed.")
    wants_mail = models.BooleanField(default=True, help_text="Notifications and reminders go to her address too.")

    def __str__(self) -> str:
        return self.get_full_name() or self.username

    @property
    def must_have_second_factor(self) -> bool:
        return bool(settings.REQUIRE_SECOND_FACTOR) and self.has_usable_password()

    def get_session_auth_hash(self) -> str:
        """Django ends a session when this hash changes: after a forced sign-out, or once a second factor is due."""
        return f"{super().get_session_auth_hash()}:{self.sign_outs}:{self.must_have_second_factor:d}"


class Token(models.Model):
    """An API token. Only its hash is stored."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name

    @property
    def expires_at(self) -> datetime:
        return self.created_at + timedelta(days=settings.TOKEN_DAYS)

    @property
    def expired(self) -> bool:
        return self.expires_at <= timezone.now()


class ProviderGrant(models.Model):
    """What the identity provider has last said about a connected account, and the means to ask it again."""

    account = models.OneToOneField("socialaccount.SocialAccount", models.CASCADE, related_name="+")
    refresh_token = models.TextField(blank=True, help_text="Encrypted.")
    checked_at = models.DateTimeField()
    confirmed_at = models.DateTimeField()
    refused_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"Grant {self.pk}"


class ResetLink(models.Model):
    """Lets one person choose a new password, once. Only its hash is stored."""

    user = models.OneToOneField(User, models.CASCADE, related_name="reset_link")
    digest = models.CharField(max_length=64, unique=True)
    created_by = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Reset link for {self.user}"


class RateLimitCounter(models.Model):
    """Recent attempts at a user's password or code. It is in the database so that all web processes share it."""

    name = models.CharField(max_length=64, help_text="A keyed hash, since people type passwords into the name field.")
    what = models.CharField(max_length=100)
    count = models.PositiveIntegerField(default=0)
    ends_at = models.DateTimeField(db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["name", "what"], name="one_tally")]

    def __str__(self) -> str:
        return f"{self.count} at {self.what}"
