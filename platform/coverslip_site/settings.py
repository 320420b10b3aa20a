"""Settings. An installation changes them through the environment variables in docs/deployment.md."""

import os
import secrets
import sqlite3
import stat
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import dj_database_url
import django_stubs_ext
import filelock
import platformdirs
from csp.constants import NONE, SELF

from coverslip.discovery import template_folders
from coverslip.storage.files import atomic_write
from coverslip_site.mail_settings import read_mail_settings
from coverslip_site.sign_in.settings import *  # noqa: F403

django_stubs_ext.monkeypatch()

HOME = Path(os.environ.get("COVERSLIP_HOME") or platformdirs.user_data_dir("coverslip")).expanduser().absolute()
HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
_home_is_open_to_all = HOME.stat().st_mode & stat.S_IRWXO
if _home_is_open_to_all and all(path.name == "lost+found" for path in HOME.iterdir()):
    with suppress(PermissionError):  # it is empty, so somebody has made it for Coverslip
        HOME.chmod(stat.S_IMODE(HOME.stat().st_mode) & ~stat.S_IRWXO)
(HOME / "uploads").mkdir(exist_ok=True)

MAX_SLIDE_BYTES = int(os.environ.get("COVERSLIP_MAX_SLIDE_BYTES", 50 * 10**9))
MAX_UNTILED_PIXELS = int(os.environ.get("COVERSLIP_MAX_UNTILED_PIXELS", 500 * 10**6))
MAX_SHAPE_VERTICES = int(os.environ.get("COVERSLIP_MAX_SHAPE_VERTICES", 100_000))
MAX_ANNOTATION_BYTES = int(os.environ.get("COVERSLIP_MAX_ANNOTATION_BYTES", 500 * 10**6))
MAX_FILE_SHAPES = int(os.environ.get("COVERSLIP_MAX_FILE_SHAPES", 10**6))
MAX_VOTES = int(os.environ.get("COVERSLIP_MAX_VOTES", 5 * 10**6))
MIN_FREE_BYTES = int(os.environ.get("COVERSLIP_MIN_FREE_BYTES", 500 * 10**6))
WATCH_SECONDS = float(os.environ.get("COVERSLIP_WATCH_SECONDS", 60))
JOB_STALE_SECONDS = int(os.environ.get("COVERSLIP_JOB_STALE_SECONDS", 30))
_web_processes = min(4, os.cpu_count() or 1) if os.environ.get("DATABASE_URL") else 1
WEB_PROCESSES = int(os.environ.get("COVERSLIP_WEB_PROCESSES") or _web_processes)
ROUND_AFTER = int(os.environ.get("COVERSLIP_ROUND_AFTER", 5))  # the corrections that start a round in a new project
SHOW_NAMES = os.environ.get("COVERSLIP_SHOW_NAMES", "off").lower() in ("on", "1", "yes", "true")  # in a new project
LIVE_HELP = os.environ.get("COVERSLIP_LIVE_HELP", "on").lower() not in ("off", "0", "no", "false")
ASSISTANT_PORT = int(os.environ.get("COVERSLIP_ASSISTANT_PORT", 0))  # which `serve` sets for its web processes
METRICS_TOKEN = os.environ.get("COVERSLIP_METRICS_TOKEN", "")


def _secret_key() -> str:
    path = HOME / "secret-key"
    if path.exists():  # without the lock, which a home folder that has turned read-only would refuse
        return path.read_text()
    with filelock.FileLock(HOME / "secret-key.lock"):
        if not path.exists():
            with atomic_write(path) as scratch:
                scratch.touch(mode=0o600)
                scratch.write_text(secrets.token_urlsafe(50))
    return path.read_text()


def _wal_is_safe() -> bool:
    """Other versions of SQLite have a rare bug that corrupts a write-ahead log."""
    version = sqlite3.sqlite_version_info
    return version >= (3, 51, 3) or (3, 50, 7) <= version < (3, 51) or (3, 44, 6) <= version < (3, 45)


def _sqlite_database() -> dict[str, Any]:
    journal_mode = "WAL" if _wal_is_safe() else "TRUNCATE"
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": HOME / "coverslip.sqlite3",
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            # A transaction that starts as a read cannot wait for the write lock later, only fail.
            "transaction_mode": "IMMEDIATE",
            "timeout": 60,
            "init_command": f"PRAGMA journal_mode={journal_mode};PRAGMA secure_delete=ON",
        },
    }


def _postgres_options(from_url: dict[str, Any]) -> dict[str, Any]:
    """Both ends drop a connection that has gone silent, well before a job counts as lost.

    Otherwise a client would wait for a quarter of an hour, and the server would keep that client's locks for two hours.
    """
    probe_seconds = max(1, JOB_STALE_SECONDS // 6)
    silence_ms = max(2000, 1000 * JOB_STALE_SECONDS // 2)
    client = {
        "connect_timeout": 5,
        "keepalives_idle": probe_seconds,
        "keepalives_interval": probe_seconds,
        "tcp_user_timeout": silence_ms,
    }
    server = [
        f"-c tcp_keepalives_idle={probe_seconds}",
        f"-c tcp_keepalives_interval={probe_seconds}",
        f"-c tcp_user_timeout={silence_ms}",
        "-c jit=off",  # compiling a page's query takes longer than running it
        from_url.get("options", ""),
    ]
    return client | from_url | {"options": " ".join(server)}


def _database_from_url(url: str) -> dict[str, Any]:
    database: dict[str, Any] = dict(dj_database_url.parse(url, conn_max_age=600, conn_health_checks=True))
    if "postgresql" in database["ENGINE"]:
        database["OPTIONS"] = _postgres_options(database.get("OPTIONS", {}))
    return database


SECRET_KEY = _secret_key()
PUBLIC_URL = os.environ.get("COVERSLIP_URL", "").rstrip("/")
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *filter(None, [urlsplit(PUBLIC_URL).hostname])]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL] if PUBLIC_URL else []
BEHIND_TLS = PUBLIC_URL.startswith("https://")
SESSION_COOKIE_SECURE = BEHIND_TLS
CSRF_COOKIE_SECURE = BEHIND_TLS
if BEHIND_TLS:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = urlsplit(PUBLIC_URL).netloc
    SECURE_REDIRECT_EXEMPT = ["^healthz$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = True
    SECURE_HSTS_PRELOAD = True

globals().update(read_mail_settings(os.environ))

_database_url = os.environ.get("DATABASE_URL")
DATABASES = {"default": _database_from_url(_database_url) if _database_url else _sqlite_database()}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

CELERY_BROKER_URL = os.environ.get("BROKER_URL") or f"sqla+sqlite:///{quote(str(HOME / 'broker.sqlite3'))}"
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
if CELERY_BROKER_URL.startswith("redis"):  # a request must not wait for it: workers find a job without its message too
    CELERY_BROKER_TRANSPORT_OPTIONS = {
        "max_retries": 0,
        "socket_connect_timeout": 2,
        "socket_timeout": 5,
        "health_check_interval": 5,
    }

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "coverslip.accounts",
    "coverslip.audit",
    "coverslip.projects",
    "coverslip.jobs",
    "coverslip.slides",
    "coverslip.mail",
    "coverslip.notifications",
    "annotations",
    "training",
    "studies",
    "coverslip_site",
]
MIDDLEWARE = [
    "coverslip_site.monitoring.metrics.observe_requests",
    "django.middleware.security.SecurityMiddleware",
    "csp.middleware.CSPMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.http.ConditionalGetMiddleware",  # answers 304 only after the view has checked access
    "coverslip.web.middleware.stamp_arrival_time",
    "coverslip.web.middleware.keep_out_of_caches",
    "coverslip.web.middleware.refuse_large_bodies",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "coverslip.slides.names.insert_names",
]
ROOT_URLCONF = "coverslip_site.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": template_folders(),
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
            ],
            "builtins": ["coverslip_site.filters", "django.templatetags.static"],
        },
    }
]
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # the wheel holds the built files, so nothing needs collecting
WHITENOISE_MAX_AGE = 0

ACCOUNT_DEFAULT_HTTP_PROTOCOL = "https" if BEHIND_TLS else "http"
CSRF_FAILURE_VIEW = "coverslip.accounts.views.form_expired"
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [NONE],
        "script-src": [SELF],
        "style-src": [SELF],
        "img-src": [SELF, "data:"],
        "connect-src": [SELF],
        "form-action": [SELF],
        "base-uri": [NONE],
        "frame-ancestors": [NONE],
    }
}

FILE_UPLOAD_HANDLERS = ["coverslip.web.upload_handler.AdminsUploadHandler"]
FILE_UPLOAD_TEMP_DIR = HOME / "uploads"
DATA_UPLOAD_MAX_NUMBER_FILES = 501  # each is an open file; one more for the manifest
DATA_UPLOAD_MAX_MEMORY_SIZE = 2**20 + 60 * MAX_SHAPE_VERTICES

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "coverslip.accounts.authentication.TokenAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "coverslip.web.negotiation.AnyAcceptNegotiation",
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "coverslip.web.api.handle_exception",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Coverslip",
    "VERSION": "1",
    "DESCRIPTION": "Coordinates are level-0 pixels, y down. Create a token on your account page.",
    "SERVE_PERMISSIONS": ["rest_framework.permissions.IsAuthenticated"],
    "SERVE_INCLUDE_SCHEMA": False,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None},
    "COMPONENT_SPLIT_REQUEST": True,
}

TIME_ZONE = os.environ.get("COVERSLIP_TIME_ZONE", "UTC")
USE_I18N = False
_log_level = os.environ.get("COVERSLIP_LOG_LEVEL", "warning").upper()
_quiet_loggers = ("django", "pyvips", "tifffile", "timm", "huggingface_hub")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "coverslip_site.monitoring.logs.JsonLogFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        **{name: {"level": "ERROR", "handlers": []} for name in _quiet_loggers},
        **{name: {"level": _log_level, "handlers": []} for name in ("coverslip", "gunicorn.error")},
    },
}
