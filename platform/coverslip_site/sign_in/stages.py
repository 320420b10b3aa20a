"""The steps between a correct password, or the provider's answer, and a session. `perform_login` runs them."""

from datetime import timedelta
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.stages import LoginStage
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone

from coverslip.accounts.models import User
from coverslip.accounts.second_factor import has_second_factor
from coverslip.accounts.sessions import ENDS_AT
from coverslip.accounts.throttling import client_address
from coverslip.audit.events import record_event
from coverslip.web.pages import render_message


class SecondFactorSetUpStage(LoginStage):
    """Has a user set up a required second factor before she gets a session, so no later request needs to check."""

    key = "set_up_second_factor"

    def handle(self) -> tuple[HttpResponse | None, bool]:
        """A response that interrupts the sign-in, if any, and whether the sign-in can be resumed after it."""
        user = self.login.user
        if user.must_have_second_factor and not has_second_factor(user):
            return redirect("required-second-factor"), True
        return None, True


class AccountAdapter(DefaultAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def get_login_stages(self) -> list[str]:
        return ["allauth.mfa.stages.AuthenticateStage", f"{__name__}.SecondFactorSetUpStage"]

    def respond_user_inactive(self, request: HttpRequest, user: User) -> HttpResponse:
        return render_message(request, "Your account is deactivated", "A site admin can reactivate it.", 403)

    def post_login(self, request: HttpRequest, user: User, **login: Any) -> HttpResponse:
        """Record the sign-in and fix the time at which its session ends."""
        signal_kwargs = login["signal_kwargs"] or {}
        way = "identity provider" if "sociallogin" in signal_kwargs else "password"
        record_event(
            user, "signed in", user, way=way, second_factor=has_second_factor(user), address=client_address(request)
        )
        ends_at = timezone.now() + timedelta(seconds=settings.SESSION_COOKIE_AGE)
        request.session[ENDS_AT] = ends_at.isoformat()
        request.session.clear_expired()
        return super().post_login(request, user, **login)
