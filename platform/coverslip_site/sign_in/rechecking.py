"""Asks the identity provider again and again whether people may still come in, by using their refresh tokens."""

import logging
from datetime import timedelta
from typing import Any

from allauth.socialaccount.adapter import get_adapter
from allauth.socialaccount.models import SocialLogin
from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from coverslip.accounts.identity_provider import PROVIDER_ERRORS, provider_name
from coverslip.accounts.models import ProviderGrant, Token
from coverslip.accounts.second_factor import EncryptingMFAAdapter
from coverslip.accounts.sessions import end_sessions
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.recency import outdated, recent

logger = logging.getLogger(__name__)
RECHECK_AFTER = timedelta(minutes=5)
LOOK_SECONDS = 60


def keep_grant(sociallogin: SocialLogin) -> None:
    """The provider has just let her in. Not every provider gives a refresh token."""
    now = timezone.now()
    refresh_token = sociallogin.token.token_secret
    sealed = EncryptingMFAAdapter().encrypt(refresh_token) if refresh_token else ""
    fields = {"refresh_token": sealed, "confirmed_at": now, "checked_at": now, "refused_at": None}
    ProviderGrant.objects.update_or_create(account=sociallogin.account, defaults=fields)


def recheck_provider_grants() -> None:
    if not provider_name():
        return
    try:
        for grant in _due_grants():
            _recheck(grant)
    except PROVIDER_ERRORS as error:  # the others would wait as long, and fail too
        logger.warning("The identity provider could not be asked about its people", exc_info=error)


def _due_grants() -> QuerySet[ProviderGrant]:
    """Of the people who may have a session or a token."""
    token_owners = Token.objects.filter(recent("created_at", timedelta(days=settings.TOKEN_DAYS))).values("user")
    signed_in = recent("account__user__last_login", timedelta(seconds=settings.SESSION_COOKIE_AGE))
    grants = ProviderGrant.objects.filter(signed_in | Q(account__user__in=token_owners))
    return grants.filter(outdated("checked_at", RECHECK_AFTER)).exclude(refresh_token="").order_by("checked_at")


def _recheck(grant: ProviderGrant) -> None:
    # A refresh token may work only once, so only one worker must use it. A sign-in meanwhile has the last word.
    now = timezone.now()
    if not ProviderGrant.objects.filter(pk=grant.pk, checked_at=grant.checked_at).update(checked_at=now):
        return
    unchanged = ProviderGrant.objects.filter(pk=grant.pk, checked_at=now)
    cipher = EncryptingMFAAdapter()
    try:
        refresh_token = cipher.decrypt(grant.refresh_token)
    except CoverslipError:  # the secret key has changed
        unchanged.update(refresh_token="")
        return
    answer = _refresh(refresh_token)
    if "access_token" in answer:
        unchanged.update(confirmed_at=now, refresh_token=cipher.encrypt(answer.get("refresh_token") or refresh_token))
    elif answer["error"] == "invalid_grant":
        with transaction.atomic():
            if unchanged.update(refused_at=now, refresh_token=""):
                end_sessions(grant.account.user)
                record_event(None, "was refused by identity provider", grant.account.user)
    else:
        logger.warning("The identity provider gave no verdict on a refresh token")


def _refresh(refresh_token: str) -> dict[str, Any]:
    provider = get_adapter().get_provider(None, settings.OIDC_ID)
    endpoints = provider.get_oauth2_adapter(None)
    form = {"grant_type": "refresh_token", "refresh_token": refresh_token}
    basic_auth = None
    if endpoints.basic_auth:
        basic_auth = (provider.app.client_id, provider.app.secret)
    else:
        form |= {"client_id": provider.app.client_id, "client_secret": provider.app.secret}
    with get_adapter().get_requests_session() as session:
        return dict(session.post(endpoints.access_token_url, form, auth=basic_auth).json())
