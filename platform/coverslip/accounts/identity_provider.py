"""The OpenID Connect provider that is set up, and who is connected to it."""

from allauth.socialaccount.models import SocialAccount
from django.conf import settings

from coverslip.accounts.models import User


def provider_name() -> str:
    """The name that pages show for the provider, or an empty string if none is set up."""
    return settings.SOCIALACCOUNT_PROVIDERS.get("openid_connect", {}).get("APP", {}).get("name", "")


def is_connected(user: User) -> bool:
    return SocialAccount.objects.filter(user=user).exists()
