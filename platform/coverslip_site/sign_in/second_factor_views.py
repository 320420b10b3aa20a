"""The pages of the second factor: entering a code, setting it up, and managing it."""

from base64 import b64encode
from textwrap import wrap

from allauth.account.stages import LoginStageController
from allauth.account.utils import perform_login
from allauth.mfa.adapter import get_adapter
from allauth.mfa.internal.constants import LoginStageKey
from allauth.mfa.totp.internal.auth import generate_totp_secret
from django.contrib.auth import logout, update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods

from coverslip.accounts import second_factor
from coverslip.accounts.models import User
from coverslip.accounts.passwords import confirm_password
from coverslip.accounts.throttling import LockedOut
from coverslip.errors import CoverslipError
from coverslip.web.pages import request_user
from coverslip_site.sign_in.stages import SecondFactorSetUpStage


@login_not_required
@require_http_methods(["GET", "POST"])
def enter_code(request: HttpRequest) -> HttpResponse:
    stage = LoginStageController.enter(request, LoginStageKey.MFA_AUTHENTICATE.value)
    if not stage:
        return redirect("sign-in")
    if request.method == "GET":
        return render(request, "sign_in/code.html")
    try:
        second_factor.check_code(stage.login.user, request.POST.get("code", ""))
    except CoverslipError as error:
        status = 429 if isinstance(error, LockedOut) else 200
        return render(request, "sign_in/code.html", {"problem": error}, status=status)
    return stage.exit()


@login_not_required
@require_http_methods(["GET", "POST"])
def set_up_required_factor(request: HttpRequest) -> HttpResponse:
    """The step of signing in at which a user sets up the second factor that she must have."""
    stage = LoginStageController.enter(request, SecondFactorSetUpStage.key)
    if not stage:
        return redirect("sign-in")
    user = stage.login.user
    problem = ""
    if request.method == "POST":
        try:
            codes = _activate_pending_secret(request, user)
            return _render_recovery_codes(request, codes, next_url=stage.exit().url)
        except CoverslipError as error:
            problem = str(error)
    return _render_set_up(request, user, problem, required=True)


@require_http_methods(["GET", "POST"])
def manage_second_factor(request: HttpRequest) -> HttpResponse:
    """The page on which a signed-in user adds or removes her second factor, or renews her recovery codes."""
    user = request_user(request)
    if not user.has_usable_password():
        return redirect("account")
    has_factor = second_factor.has_second_factor(user)
    problem = ""
    if request.method == "POST":
        try:
            confirm_password(user, request.POST.get("password", ""))
            return _perform_action(request, user, has_factor)
        except CoverslipError as error:
            problem = str(error)
    if not has_factor:
        return _render_set_up(request, user, problem, required=False)
    context = {"problem": problem, "left": second_factor.recovery_codes_left(user)}
    return render(request, "sign_in/second_factor.html", context)


def _perform_action(request: HttpRequest, user: User, has_factor: bool) -> HttpResponse:
    # The form names its action, so that sending it twice does not replace the codes that she has just noted.
    action = request.POST.get("action")
    if action == "add" and not has_factor:
        codes = _activate_pending_secret(request, user)
        update_session_auth_hash(request, user)
        return _render_recovery_codes(request, codes, next_url=reverse("account"))
    if action == "renew" and has_factor:
        codes = second_factor.renew_recovery_codes(user=user)
        return _render_recovery_codes(request, codes, next_url=reverse("account"))
    if action == "remove":
        second_factor.remove_second_factor(user=user, by=user)
        if user.must_have_second_factor:
            logout(request)
            return perform_login(request, user, redirect_url=reverse("account"))  # which has her set up the next
        update_session_auth_hash(request, user)
    return redirect("account")


def _session_key(user: User) -> str:
    return f"new-secret-{user.pk}"


def _pending_secret(request: HttpRequest, user: User) -> str:
    """The secret that is being set up. It survives a reload of the page, since she may have scanned it already."""
    adapter = get_adapter()
    encrypted = request.session.setdefault(_session_key(user), adapter.encrypt(generate_totp_secret()))
    return adapter.decrypt(encrypted)


def _activate_pending_secret(request: HttpRequest, user: User) -> list[str]:
    """Check the posted code, add the second factor, and return the recovery codes."""
    secret = _pending_secret(request, user)
    codes = second_factor.add_second_factor(user=user, secret=secret, code=request.POST.get("code", ""))
    del request.session[_session_key(user)]
    return codes


def _render_set_up(request: HttpRequest, user: User, problem: str, *, required: bool) -> HttpResponse:
    adapter = get_adapter()
    secret = _pending_secret(request, user)
    qr_code = adapter.build_totp_svg(adapter.build_totp_url(user, secret))
    context = {
        "key": " ".join(wrap(secret, 4)),
        "picture": b64encode(qr_code.encode()).decode(),
        "problem": problem,
        "required": required,
    }
    return render(request, "sign_in/second_factor_set_up.html", context)


def _render_recovery_codes(request: HttpRequest, codes: list[str], next_url: str) -> HttpResponse:
    return render(request, "sign_in/recovery_codes.html", {"codes": codes, "then": next_url})
