"""The settings of signing in. Their environment variables are in docs/security.md."""

import os
import sys
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

OIDC_ID = "oidc"


def read_flag(name: str) -> bool:
    """A yes-or-no environment variable. Any other value ends the program, so a typo cannot turn a protection off."""
    value = os.environ.get(name, "").strip().lower()
    if value in ("1", "yes", "true"):
        return True
    if value in ("", "0", "no", "false"):
        return False
    sys.exit(f"Error: {name} has to be yes or no.")


def read_providers(environment: Mapping[str, str]) -> dict[str, Any]:
    """allauth's `SOCIALACCOUNT_PROVIDERS`, from the variables `COVERSLIP_OIDC_*`."""
    issuer = environment.get("COVERSLIP_OIDC_ISSUER", "").strip()
    client_id = environment.get("COVERSLIP_OIDC_CLIENT_ID", "").strip()
    secret = environment.get("COVERSLIP_OIDC_CLIENT_SECRET", "").strip()
    name = environment.get("COVERSLIP_OIDC_NAME", "").strip()
    if not issuer:
        return {}
    if not (client_id and secret):
        sys.exit("Error: COVERSLIP_OIDC_ISSUER needs COVERSLIP_OIDC_CLIENT_ID and COVERSLIP_OIDC_CLIENT_SECRET.")
    # TLS is all that vouches for the provider's answers.
    if not issuer.startswith("https://") and urlsplit(issuer).hostname not in ("localhost", "127.0.0.1", "::1"):
        sys.exit("Error: COVERSLIP_OIDC_ISSUER has to begin with https://.")
    app = {
        "provider_id": OIDC_ID,
        "name": name or "single sign-on",
        "client_id": client_id,
        "secret": secret,
        "settings": {"server_url": issuer.rstrip("/"), "oauth_pkce_enabled": True},
    }
    return {"openid_connect": {"APP": app}}


REQUIRE_SECOND_FACTOR = read_flag("COVERSLIP_REQUIRE_SECOND_FACTOR")
OIDC_WITHOUT_INVITATION = read_flag("COVERSLIP_OIDC_WITHOUT_INVITATION")
OIDC_WITHOUT_OFFLINE_ACCESS = read_flag("COVERSLIP_OIDC_WITHOUT_OFFLINE_ACCESS")
SESSION_COOKIE_AGE = round(3600 * float(os.environ.get("COVERSLIP_SESSION_HOURS") or 12))
TOKEN_DAYS = float(os.environ.get("COVERSLIP_TOKEN_DAYS") or 90)
SESSION_EXPIRE_AT_BROWSER_CLOSE = True

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["coverslip.accounts.sessions.ModelBackend"]
SESSION_ENGINE = "coverslip.accounts.sessions"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.NumericPasswordValidator"},
]
LOGIN_URL = "sign-in"
LOGOUT_REDIRECT_URL = "sign-in"
LOGIN_REDIRECT_URL = "projects"

ACCOUNT_ADAPTER = "coverslip_site.sign_in.stages.AccountAdapter"
ACCOUNT_EMAIL_VERIFICATION = "none"
MFA_ADAPTER = "coverslip.accounts.second_factor.EncryptingMFAAdapter"
MFA_TOTP_ISSUER = "Coverslip"
MFA_TOTP_TOLERANCE = 1  # the code before and the one after count too: typing takes time, and clocks differ
SOCIALACCOUNT_ADAPTER = "coverslip_site.sign_in.provider.ProviderAdapter"
SOCIALACCOUNT_PROVIDERS = read_providers(os.environ)
