"""The pages of the second factor."""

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
from coverslip.web.pages import user_of
from coverslip_site.sign_in.stages import SetUpStage


@login_not_required
@require_http_methods(["GET", "POST"])
def enter_code(request: HttpRequest) -> HttpResponse:
    if not (stage := LoginStageController.enter(request, LoginStageKey.MFA_AUTHENTICATE.value)):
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
def set_up_required(request: HttpRequest) -> HttpResponse:
    if not (stage := LoginStageController.enter(request, SetUpStage.key)):
        return redirect("sign-in")
    user, problem = stage.login.user, ""
    if request.method == "POST":
        try:
            codes = _add(request, user)
            return _show_codes(request, codes, then=stage.exit().url)
        except CoverslipError as error:
            problem = str(error)
    return _set_up_page(request, user, problem, required=True)


@require_http_methods(["GET", "POST"])
def manage(request: HttpRequest) -> HttpResponse:
    user, problem = user_of(request), ""
    if not user.has_usable_password():
        return redirect("account")
    has_one = second_factor.has_second_factor(user)
    if request.method == "POST":
        try:
            confirm_password(user, request.POST.get("password", ""))
            return _change(request, user, has_one)
        except CoverslipError as error:
            problem = str(error)
    if not has_one:
        return _set_up_page(request, user, problem, required=False)
    context = {"problem": problem, "left": second_factor.recovery_codes_left(user)}
    return render(request, "sign_in/second_factor.html", context)


def _change(request: HttpRequest, user: User, has_one: bool) -> HttpResponse:
    """The action is named, so that sending a form twice does not replace the codes that she has just noted."""
    action = request.POST.get("action")
    if action == "add" and not has_one:
        codes = _add(request, user)
        update_session_auth_hash(request, user)
        return _show_codes(request, codes, then=reverse("account"))
    if action == "renew" and has_one:
        return _show_codes(request, second_factor.renew_recovery_codes(user=user), then=reverse("account"))
    if action == "remove":
        second_factor.remove_second_factor(user=user, by=user)
        if user.must_have_second_factor:
            logout(request)
            return perform_login(request, user, redirect_url=reverse("account"))  # which has her set up the next
        update_session_auth_hash(request, user)
    return redirect("account")


def _new_secret(request: HttpRequest, user: User) -> str:
    """It stays the same while she reloads the page, since she may have scanned it already."""
    adapter = get_adapter()
    return adapter.decrypt(request.session.setdefault(f"new-secret-{user.pk}", adapter.encrypt(generate_totp_secret())))


def _add(request: HttpRequest, user: User) -> list[str]:
    secret, code = _new_secret(request, user), request.POST.get("code", "")
    codes = second_factor.add_second_factor(user=user, secret=secret, code=code)
    del request.session[f"new-secret-{user.pk}"]
    return codes


def _set_up_page(request: HttpRequest, user: User, problem: str, *, required: bool) -> HttpResponse:
    adapter, secret = get_adapter(), _new_secret(request, user)
    picture = b64encode(adapter.build_totp_svg(adapter.build_totp_url(user, secret)).encode()).decode()
    context = {"key": " ".join(wrap(secret, 4)), "picture": picture, "problem": problem, "required": required}
    return render(request, "sign_in/second_factor_set_up.html", context)


def _show_codes(request: HttpRequest, codes: list[str], then: str) -> HttpResponse:
    return render(request, "sign_in/recovery_codes.html", {"codes": codes, "then": then})
