"""What lies between a right password, or the provider's word, and a session. allauth's `perform_login` walks it."""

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
from coverslip.accounts.throttling import address_of
from coverslip.audit.events import record
from coverslip.web.pages import message


class SetUpStage(LoginStage):
    """Somebody who must have a second factor gets no session without one, so no later request needs to check."""

    key = "set_up_second_factor"

    def handle(self) -> tuple[HttpResponse | None, bool]:
        lacks_it = self.login.user.must_have_second_factor and not has_second_factor(self.login.user)
        return redirect("required-second-factor") if lacks_it else None, True


class AccountAdapter(DefaultAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def get_login_stages(self) -> list[str]:
        return ["allauth.mfa.stages.AuthenticateStage", f"{__name__}.SetUpStage"]

    def respond_user_inactive(self, request: HttpRequest, user: User) -> HttpResponse:
        return message(request, "Your account is deactivated", "A site admin can reactivate it.", 403)

    def post_login(self, request: HttpRequest, user: User, **login: Any) -> HttpResponse:
        way = "identity provider" if "sociallogin" in (login["signal_kwargs"] or {}) else "password"
        record(user, "signed in", user, way=way, second_factor=has_second_factor(user), address=address_of(request))
        request.session[ENDS_AT] = (timezone.now() + timedelta(seconds=settings.SESSION_COOKIE_AGE)).isoformat()
        request.session.clear_expired()
        return super().post_login(request, user, **login)
