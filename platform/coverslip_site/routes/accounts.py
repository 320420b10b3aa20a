"""None of allauth's own routes is mounted. It finds two of ours by its names for them."""

from django.conf import settings
from django.contrib.auth.views import LogoutView
from django.urls import path

from coverslip.accounts import api, people_api
from coverslip_site.pages import account, people
from coverslip_site.sign_in import codes, password, provider

API = {
    "tokens/": api.Tokens,
    "tokens/<int:pk>/": api.OneToken,
    "people/": people_api.People,
    "people/<int:pk>/": people_api.OnePerson,
    "people/<int:pk>/reset-link/": people_api.Reset,
    "people/<int:pk>/second-factor/": people_api.SecondFactor,
    "people/<int:pk>/tokens/": people_api.PersonTokens,
    "people/<int:pk>/tokens/<int:token_id>/": people_api.OnePersonToken,
}

PAGES = [
    path("sign-in/", password.SignIn.as_view(), name="sign-in"),
    path("sign-in/code/", codes.enter_code, name="mfa_authenticate"),
    path("sign-in/second-factor/", codes.set_up_required, name="required-second-factor"),
    path("sign-in/oidc/", provider.start, name="oidc"),
    path("sign-in/oidc/callback/", provider.callback, {"provider_id": settings.OIDC_ID}, "openid_connect_callback"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
    path("join/<str:secret>/", account.join, name="join"),
    path("reset/<str:reset_secret>/", account.reset, name="reset"),
    path("access-ended/", account.access_ended),
    path("account/", account.account, name="account"),
    path("account/second-factor/", codes.manage, name="second-factor"),
    path("account/oidc/", provider.connection, name="oidc-connection"),
    path("people/", people.people, name="people"),
    path("people/<int:pk>/", people.person, name="person"),
]
