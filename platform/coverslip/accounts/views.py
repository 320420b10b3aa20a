"""Joining by an invitation, the account page, and choosing a password by a reset link."""

from allauth.account.utils import perform_login
from django import forms
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_safe

from coverslip.accounts.identity_provider import is_connected, provider_name
from coverslip.accounts.models import User
from coverslip.accounts.passwords import change_password, confirm_password, use_reset_link, working_reset_links
from coverslip.accounts.second_factor import has_second_factor
from coverslip.accounts.users import create_user
from coverslip.errors import CoverslipError
from coverslip.mail.addresses import address_form_field
from coverslip.mail.aliases import link_digest_of
from coverslip.mail.outbox import mail_is_set_up
from coverslip.projects.letters import invited_address
from coverslip.projects.members import accept_invitation, open_invitations
from coverslip.web.pages import render_message, request_user


class JoinForm(forms.Form):
    full_name = forms.CharField(label="Your name", max_length=150)
    email = address_form_field("Your mail address, optional")
    username = forms.CharField(label="Choose a user name", max_length=150)
    password = forms.CharField(label="Choose a password", strip=False, widget=forms.PasswordInput)
    again = forms.CharField(label="The password again", strip=False, widget=forms.PasswordInput)


@login_not_required
@require_http_methods(["GET", "POST"])
def join(request: HttpRequest, secret: str) -> HttpResponse:
    """Accept an invitation, with the account that is signed in or with a new one."""
    invitation = open_invitations().filter(digest=link_digest_of(secret)).first()
    account = signed_in_account(request)
    if invitation is None and account:  # as when she goes back after joining
        text = f"You are signed in as {account}. If you have just joined with it, the project is on your first page."
        return render_message(request, "This link has been used or has expired", text, 404)
    if invitation is None:
        text = "This invitation has been used or has expired. Ask the project's admin for a new link."
        return render_message(request, "The link no longer works", text, 404)
    form = JoinForm(request.POST or None, initial={"email": invited_address(invitation)})
    if not mail_is_set_up():
        del form.fields["email"]
    problem = ""
    if request.method == "POST" and (account or form.is_valid()):
        try:
            with transaction.atomic():
                user = account or _sign_up(**form.cleaned_data)
                accept_invitation(invitation=invitation, user=user)
            return redirect("projects") if account else perform_login(request, user)
        except CoverslipError as error:
            problem = str(error)
    context = {
        "invitation": invitation,
        "form": form,
        "problem": problem,
        "account": account,
        "secret": secret,
        "provider": provider_name(),
    }
    return render(request, "accounts/join.html", context)


def signed_in_account(request: HttpRequest) -> User | None:
    """The signed-in user, or None. A guest counts as None, since a reader's link must open only its study."""
    if not request.user.is_authenticated:
        return None
    user = request_user(request)
    return None if user.guest else user


def _sign_up(*, full_name: str, username: str, password: str, again: str, email: str = "") -> User:
    if password != again:
        raise CoverslipError("The two passwords differ.")
    return create_user(username=username, password=password, full_name=full_name, email=email, by_herself=True)


class ChangePasswordForm(PasswordChangeForm):
    def clean_old_password(self) -> str:
        try:
            confirm_password(self.user, self.cleaned_data["old_password"])
        except CoverslipError as error:
            raise forms.ValidationError(str(error)) from error
        return self.cleaned_data["old_password"]


@require_http_methods(["GET", "POST"])
def account(request: HttpRequest) -> HttpResponse:
    user = request_user(request)
    form = ChangePasswordForm(user, request.POST or None)
    form.fields["old_password"].widget.attrs.pop("autofocus")
    if form.is_valid():
        change_password(user=user, password=form.cleaned_data["new_password1"])
        update_session_auth_hash(request, user)
        return redirect(f"{request.path}?changed=1")
    context = {
        "form": form,
        "second_factor": has_second_factor(user),
        "connected": is_connected(user),
        "provider": provider_name(),
    }
    return render(request, "accounts/account.html", context)


@login_not_required
@require_http_methods(["GET", "POST"])
def choose_password(request: HttpRequest, reset_secret: str) -> HttpResponse:
    """The page of a reset link. It does not sign the user in, so her second factor is still asked for."""
    link = working_reset_links().filter(digest=link_digest_of(reset_secret)).first()
    if link is None:
        text = "It has been used, replaced or has expired. Ask a site admin for a new one."
        return render_message(request, "The link no longer works", text, 404)
    form = SetPasswordForm(link.user, request.POST or None)
    if form.is_valid():
        try:
            use_reset_link(link=link, password=form.cleaned_data["new_password1"])
            return redirect(reverse("sign-in", query={"reset": 1}))
        except CoverslipError as error:
            form.add_error(None, str(error))
    return render(request, "accounts/reset.html", {"form": form, "person": link.user})


@require_safe
def access_ended(request: HttpRequest) -> HttpResponse:
    """The page to which an open page goes when its user has been removed from the project."""
    text = "This project is no longer open to you. What you had saved stays in it. Its admin can add you again."
    return render_message(request, "Your access has ended", text)


def form_expired(request: HttpRequest, reason: str = "") -> HttpResponse:
    """The page for a failed CSRF check."""
    text = "The form was open for too long, or cookies are blocked. Go back, reload the page and try again."
    return render_message(request, "Please try again", text, 403)
