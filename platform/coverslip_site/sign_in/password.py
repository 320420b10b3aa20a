"""The page for signing in with a password."""

from typing import Any

from allauth.account.utils import perform_login
from django import forms
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView
from django.http import HttpResponse

from coverslip.accounts.identity_provider import provider_name
from coverslip.accounts.models import User
from coverslip.accounts.throttling import LockedOut, client_address, limited_attempt


class SignInForm(AuthenticationForm):
    error_messages = {"invalid_login": "The user name or the password is wrong. Capital letters matter in both."}

    def clean(self) -> dict[str, Any]:
        # Django checks no password in an incomplete form, and that must not count as a successful attempt.
        if self.errors or not self.request:
            return self.cleaned_data
        try:
            with limited_attempt("sign-in", self.cleaned_data["username"], client_address(self.request)):
                return super().clean()
        except LockedOut as error:
            raise forms.ValidationError(str(error), "locked") from error


class SignInView(LoginView):
    form_class = SignInForm
    template_name = "sign_in/sign_in.html"

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        restored = User.objects.filter(unconfirmed=True).exists()
        return super().get_context_data(**context) | {"provider": provider_name(), "restored": restored}

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        return perform_login(self.request, form.get_user(), redirect_url=self.get_success_url())

    def form_invalid(self, form: AuthenticationForm) -> HttpResponse:
        status = 429 if form.has_error("__all__", "locked") else 200
        return self.render_to_response(self.get_context_data(form=form), status=status)
