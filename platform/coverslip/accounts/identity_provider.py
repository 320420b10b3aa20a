"""The OpenID Connect provider that is set up, and who is connected to it."""

from datetime import timedelta

from allauth.socialaccount.models import SocialAccount
from django.conf import settings

from coverslip.accounts.models import ProviderGrant, User
from coverslip.recency import is_recent

# Raised when the provider is down or does not speak OpenID Connect. The errors of `requests` are OSErrors.
PROVIDER_ERRORS = (OSError, KeyError, ValueError)
WORD_HOLDS_FOR = timedelta(hours=24)


def provider_name() -> str:
    """The name that pages show for the provider, or an empty string if none is set up."""
    return settings.SOCIALACCOUNT_PROVIDERS.get("openid_connect", {}).get("APP", {}).get("name", "")


def is_connected(user: User) -> bool:
    return SocialAccount.objects.filter(user=user).exists()


def needs_new_sign_in(user: User) -> bool:
    """Whether the provider has refused her since she signed in or, if it is her only way in, has long been silent."""
    if not provider_name() or not is_connected(user):
        return False
    grant = ProviderGrant.objects.filter(account__user=user).order_by("checked_at").last()
    if grant and grant.refused_at:
        return user.last_login is None or user.last_login <= grant.refused_at
    if user.has_usable_password():
        return False
    confirmed_at = grant.confirmed_at if grant else user.last_login
    return confirmed_at is None or not is_recent(confirmed_at, WORD_HOLDS_FOR)
