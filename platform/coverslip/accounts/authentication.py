"""Authenticating API requests by token."""

from allauth.mfa.models import Authenticator
from rest_framework import authentication
from rest_framework.exceptions import AuthenticationFailed

from coverslip.accounts.identity_provider import needs_new_sign_in, provider_name
from coverslip.accounts.models import Token, User
from coverslip.accounts.users import hash_secret


class TokenAuthentication(authentication.TokenAuthentication):
    def authenticate_credentials(self, key: str) -> tuple[User, Token]:
        token = Token.objects.select_related("user").filter(digest=hash_secret(key), user__is_active=True).first()
        if token is None:
            raise AuthenticationFailed("This token is unknown or was revoked.")
        if token.expired:
            raise AuthenticationFailed("This token has expired. Sign in and create a new one on your account page.")
        if token.user.must_have_second_factor and not _made_with_second_factor(token):
            raise AuthenticationFailed(
                "A second factor is required here, and this token was made before its owner had her present one. "
                "Sign in and create a new token on your account page."
            )
        if needs_new_sign_in(token.user):
            raise AuthenticationFailed(
                f"This token is paused, because {provider_name()} no longer confirms its owner. It works again once "
                "she has signed in."
            )
        return token.user, token


def _made_with_second_factor(token: Token) -> bool:
    """Whether the token is newer than its owner's second factor. An older one needed only her password."""
    authenticators = Authenticator.objects.filter(user=token.user, type=Authenticator.Type.TOTP)
    return authenticators.filter(created_at__lte=token.created_at).exists()
