"""allauth's own routes are not mounted. Two of these have the names under which allauth looks for its own."""

from django.conf import settings
from django.contrib.auth.views import LogoutView
from django.urls import path

from coverslip_site.sign_in import password, provider, second_factor_views

urlpatterns = [
    path("sign-in/", password.SignInView.as_view(), name="sign-in"),
    path("sign-in/code/", second_factor_views.enter_code, name="mfa_authenticate"),
    path("sign-in/second-factor/", second_factor_views.set_up_required_factor, name="required-second-factor"),
    path("sign-in/oidc/", provider.start_sign_in, name="oidc"),
    path(
        "sign-in/oidc/callback/", provider.callback, {"provider_id": settings.OIDC_ID}, name="openid_connect_callback"
    ),
    path("account/second-factor/", second_factor_views.manage_second_factor, name="second-factor"),
    path("account/oidc/", provider.change_connection, name="oidc-connection"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
]
