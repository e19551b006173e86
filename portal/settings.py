"""Settings, each with a default in the data folder. docs/reference/settings.md lists the variables."""

import secrets
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext
import environ

from accounts import private_files
from accounts.auth.settings import oidc_providers
from accounts.core import concurrency
from portal.runtime import Runtime

django_stubs_ext.monkeypatch()
env = environ.Env()

PACKAGE_DIR = Path(__file__).resolve().parent
DATA_DIR = Path(env.str("GRIDCHALLENGE_DATA", default="data")).resolve()
DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
_runtime = Runtime.read(DATA_DIR)

SECRET_KEY = private_files.read_or_create(
    DATA_DIR / "keys" / "secret-key", lambda: secrets.token_urlsafe(50).encode()
).decode()
METRICS_TOKEN = (
    private_files.read_or_create(
        DATA_DIR / "keys" / "metrics-token", lambda: secrets.token_urlsafe(32).encode()
    )
    .decode()
    .strip()
)
DEBUG = False
PUBLIC_URL: str = env.str("GRIDCHALLENGE_PUBLIC_URL", default=_runtime.url).rstrip("/")
_public = urlsplit(PUBLIC_URL)
ALLOWED_HOSTS = [f"[{_public.hostname}]" if ":" in str(_public.hostname) else _public.hostname]
ALLOWED_HOSTS += ["localhost", "127.0.0.1", "[::1]", *env.list("GRIDCHALLENGE_HOSTS", default=[])]
CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"]
CSRF_FAILURE_VIEW = "portal.web.posting.refused_forms.csrf_failure"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _public.scheme == "https"
# Behind a proxy, rate limits need the client's address from X-Forwarded-For.
ALLAUTH_TRUSTED_PROXY_COUNT = env.int("GRIDCHALLENGE_PROXIES", default=0)
if _public.scheme == "https" and ALLAUTH_TRUSTED_PROXY_COUNT:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = _public.netloc
    # Browsers' preload lists, which are hard to leave, take a name only from 365 days up.
    SECURE_HSTS_SECONDS = env.int("GRIDCHALLENGE_HSTS_DAYS", default=60) * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

INSTALLED_APPS = [
    "accounts",
    "testbed",
    "portal.contest",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "django_htmx",
    "ninja",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
]
MIDDLEWARE = [
    "portal.server.operations.views.middleware",
    "django.middleware.security.SecurityMiddleware",
    "portal.web.middleware.ContentSecurityPolicyMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.middleware.common.CommonMiddleware",
    "portal.web.middleware.ApiFailureMiddleware",
    "portal.web.middleware.BadRequestMiddleware",
    "portal.web.posting.deduplication.middleware",
    "portal.web.posting.refused_forms.middleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "accounts.middleware.EventMiddleware",
    "accounts.middleware.SecondFactorMiddleware",
    "portal.web.middleware.HugeNumberMiddleware",
    "portal.web.posting.edit_locks.middleware",
]
ROOT_URLCONF = "portal.urls"

# A wheel has the templates inside the package; a checkout has them beside it.
_templates = next(
    path for path in (PACKAGE_DIR / "templates", PACKAGE_DIR.parent / "templates") if path.is_dir()
)
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_templates],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": [
                "accounts.templatetags.pages",
                "portal.web.posting.tags",
                "django.contrib.humanize.templatetags.humanize",
            ],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "portal.web.navigation.context",
            ],
        },
    }
]
FORM_RENDERER = "portal.web.form_renderer.FormRenderer"
STATIC_URL = "/static/"
STATICFILES_DIRS = [PACKAGE_DIR / "static"]
WHITENOISE_USE_FINDERS = True  # No collectstatic step.

DATABASES: dict[str, dict[str, Any]] = {
    "default": env.db_url("DATABASE_URL")
    if "DATABASE_URL" in env
    else {"ENGINE": "django.db.backends.sqlite3", "NAME": str(DATA_DIR / "portal.sqlite3")}
}
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    # A deferred transaction that reads and then writes fails at once with "database is locked".
    DATABASES["default"]["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 90,
        "init_command": "PRAGMA journal_mode=WAL",
    }
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
# Rate limits live in the cache, so every web process has to share the cache.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.filebased.FileBasedCache",
        "LOCATION": DATA_DIR / "cache",
        "OPTIONS": {"MAX_ENTRIES": 5000},
    }
}
MEDIA_ROOT = DATA_DIR / "uploads"  # Never served as static files: views decide who may download.
FILE_UPLOAD_HANDLERS = [
    "django.core.files.uploadhandler.MemoryFileUploadHandler",
    "portal.server.serving.bodies.ScratchFileHandler",
]
TEAM_STORAGE_MB: int = env.int("GRIDCHALLENGE_TEAM_MB", default=2000)
USE_TZ = True
TIME_ZONE = "UTC"
LANGUAGE_CODE = "en"

CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, Any] = {"socket_timeout": 2, "socket_connect_timeout": 2}
if "REDIS_URL" in env:
    CELERY_BROKER_URL = env.str("REDIS_URL")
elif _runtime.redis_socket:
    CELERY_BROKER_URL = f"redis+socket://{_runtime.redis_socket}"
else:
    CELERY_BROKER_URL = "filesystem://"
    CELERY_BROKER_TRANSPORT = "portal.server.spool:Transport"
    CELERY_BROKER_TRANSPORT_OPTIONS = {"folder": str(DATA_DIR / "spool")}
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_PUBLISH_RETRY = False  # portal.dispatch_due replaces any lost message.
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_WORKER_CONCURRENCY = concurrency.THREADS
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_BEAT_SCHEDULE = {
    "dispatch": {"task": "portal.dispatch_due", "schedule": 1.0, "options": {"expires": 10}},
    "periodic": {"task": "portal.run_periodic_tasks", "schedule": 15.0, "options": {"expires": 10}},
}

HEALTH_INTERVAL_SECONDS: float = env.float("GRIDCHALLENGE_HEALTH_SECONDS", default=30)
RECONCILE_INTERVAL_SECONDS: float = env.float("GRIDCHALLENGE_RECONCILE_SECONDS", default=300)

# Mail goes to an outbox in the database first, so a mail server that is down fails no request.
EMAIL_BACKEND = "accounts.core.mail.OutboxBackend"
MAIL_IS_SENT = "EMAIL_URL" in env
if MAIL_IS_SENT:
    _mail = env.email_url("EMAIL_URL")
    MAIL_DELIVERY_BACKEND = _mail.pop("EMAIL_BACKEND")
    vars().update(_mail)
else:
    MAIL_DELIVERY_BACKEND = "django.core.mail.backends.filebased.EmailBackend"
    EMAIL_FILE_PATH = DATA_DIR / "mail"
EMAIL_TIMEOUT = 20
DEFAULT_FROM_EMAIL = env.str("GRIDCHALLENGE_MAIL_FROM", default="Grid Challenge <gridchallenge@localhost>")

from accounts.auth.settings import *  # noqa: E402, F403

ACCOUNT_EMAIL_VERIFICATION = "mandatory" if MAIL_IS_SENT else "optional"
ACCOUNT_DEFAULT_HTTP_PROTOCOL = _public.scheme
SOCIALACCOUNT_PROVIDERS = oidc_providers(env.ENVIRON)

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {
            "class": "portal.server.operations.logs.Formatter",
            "format": "%(asctime)s %(levelname)s %(name)s %(message)s",
        }
    },
    "filters": {"full_disk": {"()": "accounts.core.disk.FullDiskLogFilter"}},
    "handlers": {
        "stderr": {"class": "logging.StreamHandler", "formatter": "plain", "filters": ["full_disk"]}
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        # A site that is down is shown on its page; paramiko would add a traceback for each attempt.
        "paramiko": {"level": "CRITICAL"},
        # This logger warns of every page that isn't found.
        "django.request": {"level": "ERROR"},
        # The client is told of the limit, and anybody could fill the log with these errors.
        **{
            f"django.security.{name}": {"level": "CRITICAL"}
            for name in ("RequestDataTooBig", "FilesTooLarge", "TooManyFieldsSent", "TooManyFilesSent")
        },
    },
}
