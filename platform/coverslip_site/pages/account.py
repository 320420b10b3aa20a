"""Joining, and the account page."""

from django import forms
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import PasswordChangeForm
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from coverslip.accounts.models import User
from coverslip.accounts.users import create_user, digest_of
from coverslip.errors import CoverslipError
from coverslip.projects.members import accept_invitation, open_invitations
from coverslip_site.pages.common import user_of


class JoinForm(forms.Form):
    full_name = forms.CharField(label="Your name", max_length=150)
    username = forms.CharField(label="Choose a user name", max_length=150)
    password = forms.CharField(label="Choose a password", strip=False, widget=forms.PasswordInput)
    again = forms.CharField(label="The password again", strip=False, widget=forms.PasswordInput)


@login_not_required
@require_http_methods(["GET", "POST"])
def join(request: HttpRequest, secret: str) -> HttpResponse:
    invitation = open_invitations().filter(digest=digest_of(secret)).first()
    if invitation is None:
        text = "This invitation has been used or has expired. Ask the project's admin for a new link."
        return render(request, "pages/message.html", {"title": "The link no longer works", "text": text}, status=404)
    form, problem, account = JoinForm(request.POST or None), "", account_of(request)
    if request.method == "POST" and (account or form.is_valid()):
        try:
            with transaction.atomic():
                user = account or _sign_up(**form.cleaned_data)
                accept_invitation(invitation=invitation, user=user)
            login(request, user)
            return redirect("projects")
        except CoverslipError as error:
            problem = str(error)
    context = {"invitation": invitation, "form": form, "problem": problem, "account": account}
    return render(request, "pages/join.html", context)


def account_of(request: HttpRequest) -> User | None:
    """Who is signed in, unless by a reader's link: such a link must never come to open more than its study."""
    return user_of(request) if request.user.is_authenticated and not user_of(request).guest else None


def _sign_up(*, full_name: str, username: str, password: str, again: str) -> User:
    if password != again:
        raise CoverslipError("The two passwords differ.")
    return create_user(username=username, password=password, full_name=full_name)


@require_http_methods(["GET", "POST"])
def account(request: HttpRequest) -> HttpResponse:
    form = PasswordChangeForm(user_of(request), request.POST or None)
    form.fields["old_password"].widget.attrs.pop("autofocus")
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        return redirect(f"{request.path}?changed=1")
    return render(request, "pages/account.html", {"form": form})


def form_expired(request: HttpRequest, reason: str = "") -> HttpResponse:
    text = "The form was open for too long, or cookies are blocked. Go back, reload the page and try again."
    return render(request, "pages/message.html", {"title": "Please try again", "text": text}, status=403)
