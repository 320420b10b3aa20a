"""Signing in through OpenID Connect. allauth speaks the protocol; who gets which account is decided here."""

import logging
from typing import Any

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter, get_adapter
from allauth.socialaccount.models import SocialAccount, SocialLogin
from allauth.socialaccount.providers.base import AuthProcess
from allauth.socialaccount.providers.oauth2.client import OAuth2Error
from allauth.socialaccount.providers.openid_connect import views
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_GET, require_POST

from coverslip.accounts.identity_provider import PROVIDER_ERRORS, provider_name
from coverslip.accounts.models import User
from coverslip.accounts.passwords import confirm_password
from coverslip.accounts.users import create_provider_user, hash_secret
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.mail.addresses import is_address
from coverslip.mail.aliases import link_digest_of
from coverslip.mail.personal import change_mail_settings
from coverslip.projects.members import accept_invitation, open_invitations
from coverslip.web.pages import render_message, request_user
from coverslip_site.sign_in.rechecking import keep_grant

logger = logging.getLogger(__name__)


@login_not_required
@require_POST
def start_sign_in(request: HttpRequest) -> HttpResponse:
    next_url: str | None = request.POST.get("next", "")
    if not url_has_allowed_host_and_scheme(next_url, request.get_host()):
        next_url = None
    invitation_digest = link_digest_of(request.POST.get("invitation", ""))
    return _send_to_provider(request, AuthProcess.LOGIN, next_url, invitation=invitation_digest)


@require_POST
def change_connection(request: HttpRequest) -> HttpResponse:
    """Connect the user's account to the provider, or disconnect it.

    It asks for her password, which rules out guests and anybody who would be left with no way to sign in.
    """
    user = request_user(request)
    try:
        confirm_password(user, request.POST.get("password", ""))
    except CoverslipError as error:
        return render_message(request, "Nothing was changed", f"{error} Go back to your account page.", 400)
    if request.POST.get("action") == "connect":
        return _send_to_provider(request, AuthProcess.CONNECT, reverse("account"), user=user.pk)
    with transaction.atomic():
        deleted, _ = SocialAccount.objects.filter(user=user).delete()
        if deleted:
            record_event(user, "disconnected identity provider", user)
    return redirect("account")


def _send_to_provider(request: HttpRequest, process: str, next_url: str | None, **data: object) -> HttpResponse:
    """A page that forwards to the provider. The policy `form-action 'self'` would block a redirect to its hosts."""
    if not provider_name():
        return redirect("sign-in")
    try:
        provider = get_adapter().get_provider(request, settings.OIDC_ID)
        url = provider.redirect(request, process, next_url, data, scope=_scopes(request, provider)).url
    except PROVIDER_ERRORS as error:
        return _render_failure(request, error)
    page = render(request, "sign_in/leaving.html", {"url": url, "provider": provider_name()})
    page.headers["Refresh"] = f"0; url={url}"
    return page


def _scopes(request: HttpRequest, provider: Any) -> list[str]:
    """`offline_access` asks for a refresh token that outlives her session at the provider."""
    offered = provider.get_oauth2_adapter(request).openid_config.get("scopes_supported", [])
    scopes: list[str] = provider.get_scope()
    if "offline_access" in offered and not settings.OIDC_WITHOUT_OFFLINE_ACCESS:
        scopes.append("offline_access")
    return scopes


@login_not_required
@require_GET
def callback(request: HttpRequest, provider_id: str) -> HttpResponse:
    if not provider_name():
        return redirect("sign-in")
    try:
        return views.callback(request, provider_id)
    except PROVIDER_ERRORS as error:
        return _render_failure(request, error)


def _render_failure(request: HttpRequest, error: Exception) -> HttpResponse:
    logger.warning("Signing in through the identity provider failed", exc_info=error)
    text = f"There was no usable answer from {provider_name()}. Try again; the server's log has the cause."
    return render_message(request, "You are not signed in", text, 502)


class ProviderAdapter(DefaultSocialAccountAdapter):
    def populate_user(self, request: HttpRequest, sociallogin: SocialLogin, data: dict[str, Any]) -> User:
        """Identify the account by issuer and subject together, since a subject is unique only within its issuer."""
        token = sociallogin.account.extra_data.get("id_token", {})
        if token.get("sub") != sociallogin.account.uid:
            raise OAuth2Error("The ID token is missing, or is about somebody else than the user info.")
        sociallogin.account.uid = hash_secret(f"{token['iss']} {token['sub']}")
        return sociallogin.user

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        try:
            if sociallogin.state["process"] == AuthProcess.CONNECT:
                _connect_account(request, sociallogin)
                keep_grant(sociallogin)
                raise ImmediateHttpResponse(redirect("account"))
            if not sociallogin.is_existing:
                _create_account(request, sociallogin)
            keep_grant(sociallogin)
        except CoverslipError as error:
            raise ImmediateHttpResponse(render_message(request, "That did not work", str(error), 403)) from error

    def on_authentication_error(
        self, request: HttpRequest, provider: Any, exception: Exception | None = None, **details: Any
    ) -> None:
        if exception:
            raise ImmediateHttpResponse(_render_failure(request, exception))
        text = f"Signing in with {provider_name()} was cancelled or refused, or took over ten minutes. Try again."
        raise ImmediateHttpResponse(render_message(request, "You are not signed in", text, 400))


@transaction.atomic
def _connect_account(request: HttpRequest, sociallogin: SocialLogin) -> None:
    if request.user.pk != sociallogin.state["data"]["user"]:
        raise CoverslipError("You have been signed out meanwhile. Sign in and try again.")
    if not sociallogin.is_existing:
        user = request_user(request)
        sociallogin.connect(request, user)
        record_event(user, "connected identity provider", user)
        change_mail_settings(user=user, by=user, email=user.email or _claimed_address(_claims(sociallogin)))
    elif sociallogin.user != request.user:
        raise CoverslipError(f"That identity at {provider_name()} belongs to another account here. Ask a site admin.")


@transaction.atomic
def _create_account(request: HttpRequest, sociallogin: SocialLogin) -> None:
    """Give an unknown identity a new account. A matching name or email address is no claim to an existing one."""
    invitation = open_invitations().filter(digest=sociallogin.state["data"]["invitation"]).first()
    if not (invitation or settings.OIDC_WITHOUT_INVITATION):
        raise CoverslipError(
            f"No account here is connected to your identity at {provider_name()}. If you have one, sign in with its "
            "password and connect it on your account page. If not, ask a project's admin for an invitation link."
        )
    claims = _claims(sociallogin)
    wanted_name = claims.get("preferred_username") or claims.get("email") or claims.get("name") or ""
    user = create_provider_user(
        wanted_name=wanted_name, full_name=claims.get("name") or "", email=_claimed_address(claims)
    )
    sociallogin.connect(request, user)
    if invitation:
        accept_invitation(invitation=invitation, user=user)
        sociallogin.state.pop("next", None)  # it leads back to the link, which is used up now


def _claims(sociallogin: SocialLogin) -> dict[str, Any]:
    extra_data = sociallogin.account.extra_data
    return extra_data["id_token"] | extra_data.get("userinfo", {})


def _claimed_address(claims: dict[str, Any]) -> str:
    """Her mail address, unless the provider says that it is unverified. Some providers never say either."""
    address = claims.get("email")
    is_unverified = claims.get("email_verified") in (False, "false")
    return address if isinstance(address, str) and is_address(address) and not is_unverified else ""
