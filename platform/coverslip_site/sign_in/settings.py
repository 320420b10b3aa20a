"""The settings of signing in. Their environment variables are in docs/security.md."""

import os
import sys
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

OIDC_ID = "oidc"


def switch(name: str) -> bool:
    """A slip of the pen must not leave a protection off."""
    if (value := os.environ.get(name, "").strip().lower()) not in ("", "0", "no", "false", "1", "yes", "true"):
        sys.exit(f"Error: {name} has to be yes or no.")
    return value in ("1", "yes", "true")


def providers_in(environment: Mapping[str, str]) -> dict[str, Any]:
    issuer, client_id, secret, name = (
        environment.get(f"COVERSLIP_OIDC_{part}", "").strip()
        for part in ("ISSUER", "CLIENT_ID", "CLIENT_SECRET", "NAME")
    )
    if not issuer:
        return {}
    if not (client_id and secret):
        sys.exit("Error: COVERSLIP_OIDC_ISSUER needs COVERSLIP_OIDC_CLIENT_ID and COVERSLIP_OIDC_CLIENT_SECRET.")
    # TLS is all that vouches for the provider's answers.
    if not issuer.startswith("https://") and urlsplit(issuer).hostname not in ("localhost", "127.0.0.1", "::1"):
        sys.exit("Error: COVERSLIP_OIDC_ISSUER has to begin with https://.")
    app = {"provider_id": OIDC_ID, "name": name or "single sign-on", "client_id": client_id, "secret": secret}
    return {
        "openid_connect": {"APP": app | {"settings": {"server_url": issuer.rstrip("/"), "oauth_pkce_enabled": True}}}
    }


REQUIRE_SECOND_FACTOR = switch("COVERSLIP_REQUIRE_SECOND_FACTOR")
OIDC_WITHOUT_INVITATION = switch("COVERSLIP_OIDC_WITHOUT_INVITATION")
SESSION_COOKIE_AGE = round(3600 * float(os.environ.get("COVERSLIP_SESSION_HOURS") or 12))
TOKEN_DAYS = float(os.environ.get("COVERSLIP_TOKEN_DAYS") or 90)
SESSION_EXPIRE_AT_BROWSER_CLOSE = True

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["coverslip.accounts.sessions.ModelBackend"]
SESSION_ENGINE = "coverslip.accounts.sessions"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "sign-in"
LOGIN_REDIRECT_URL = "projects"

ACCOUNT_ADAPTER = "coverslip_site.sign_in.stages.AccountAdapter"
ACCOUNT_EMAIL_VERIFICATION = "none"
MFA_ADAPTER = "coverslip.accounts.second_factor.SealingAdapter"
MFA_TOTP_ISSUER = "Coverslip"
MFA_TOTP_TOLERANCE = 1  # the code before and the one after count too: typing takes time, and clocks differ
SOCIALACCOUNT_ADAPTER = "coverslip_site.sign_in.provider.ProviderAdapter"
SOCIALACCOUNT_PROVIDERS = providers_in(os.environ)
