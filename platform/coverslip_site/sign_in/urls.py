"""None of allauth's own routes is mounted. It finds two of ours by its names for them."""

from django.conf import settings
from django.contrib.auth.views import LogoutView
from django.urls import path

from coverslip_site.sign_in import codes, password, provider

urlpatterns = [
    path("sign-in/", password.SignIn.as_view(), name="sign-in"),
    path("sign-in/code/", codes.enter_code, name="mfa_authenticate"),
    path("sign-in/second-factor/", codes.set_up_required, name="required-second-factor"),
    path("sign-in/oidc/", provider.start, name="oidc"),
    path(
        "sign-in/oidc/callback/", provider.callback, {"provider_id": settings.OIDC_ID}, name="openid_connect_callback"
    ),
    path("account/second-factor/", codes.manage, name="second-factor"),
    path("account/oidc/", provider.connection, name="oidc-connection"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
]
