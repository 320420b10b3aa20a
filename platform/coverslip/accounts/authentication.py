from rest_framework import authentication
from rest_framework.exceptions import AuthenticationFailed

from coverslip.accounts.models import Token, User
from coverslip.accounts.users import digest_of


class TokenAuthentication(authentication.TokenAuthentication):
    def authenticate_credentials(self, key: str) -> tuple[User, Token]:
        token = Token.objects.select_related("user").filter(digest=digest_of(key), user__is_active=True).first()
        if token is None:
            raise AuthenticationFailed("This token is unknown or was revoked.")
        return token.user, token
