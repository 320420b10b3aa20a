"""Links in mails. The secret that an admin was shown is stored nowhere, so each mail gets one of its own."""

import secrets

from coverslip.accounts.users import hash_secret
from coverslip.mail.models import LinkAlias


def create_alias(link_digest: str) -> str:
    """A new secret that opens the link for as long as the link's own does."""
    secret = secrets.token_urlsafe(32)
    LinkAlias.objects.create(digest=hash_secret(secret), link_digest=link_digest)
    return secret


def link_digest_of(secret: str) -> str:
    """The hash by which to look up a link, whether the secret is its own or came by mail."""
    digest = hash_secret(secret)
    alias = LinkAlias.objects.filter(digest=digest).first()
    return alias.link_digest if alias else digest
