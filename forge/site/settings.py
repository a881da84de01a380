from urllib.parse import urlsplit

from forge.local.postgres import Cluster
from forge.site import environment
from forge.site.environment import variable, variable_list

environment.read_env_file()

DEBUG = False
DATA_DIR = environment.data_dir()
SECRET_KEY = environment.secret_key()
SECRET_KEY_FALLBACKS = variable_list("SECRET_KEY_FALLBACKS")

INSTALLED_APPS = [
    "forge",
    "forge.local",
    "forge.accounts",
    "forge.orgs",
    "forge.repos",
    "forge.issues",
    "forge.pulls",
    "forge.api",
    "forge.web",
    "notifications",
    "webhooks",
    "outbox",
    "tenancy",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "forge.site.security.security_middleware",
    "forge.site.bodies.WholeBodyMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "tenancy.middleware.UnitOfWorkMiddleware",
]

ROOT_URLCONF = "forge.site.urls"
TIME_ZONE = "UTC"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

# The database

if variable("DATABASE_URL"):
    _database = environment.database_config("DATABASE_URL")
else:
    _database = Cluster(DATA_DIR / "postgres").django_config()
DATABASES = {
    "default": {
        "CONN_MAX_AGE": 600,
        "CONN_HEALTH_CHECKS": True,
        "DISABLE_SERVER_SIDE_CURSORS": True,
        **_database,
    }
}
OUTBOX_LISTEN_URLS = {"default": variable("LISTEN_DATABASE_URL")}

# The site's address

SITE_URL = environment.site_url()
_host = urlsplit(SITE_URL).hostname or ""
ALLOWED_HOSTS = [f"[{_host}]" if ":" in _host else _host, "127.0.0.1", "localhost"]
CSRF_TRUSTED_ORIGINS = [SITE_URL]
if SITE_URL.startswith("https://"):
    # gunicorn takes the scheme from X-Forwarded-Proto, and only from a proxy that it trusts.
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

# Accounts

AUTH_USER_MODEL = "accounts.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
AUTHENTICATION_BACKENDS = ["forge.accounts.throttling.ThrottledBackend"]
PASSWORD_RESET_TIMEOUT = 6 * 3600
ALLOW_SIGNUP = environment.switch("ALLOW_SIGNUP")
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = LOGOUT_REDIRECT_URL = "home"

# Mail

if variable("EMAIL_URL"):
    globals().update(environment.email_config())
else:
    EMAIL_BACKEND = "django.core.mail.backends.filebased.EmailBackend"
    EMAIL_FILE_PATH = DATA_DIR / "mail"
EMAIL_TIMEOUT = 20
DEFAULT_FROM_EMAIL = variable(
    "EMAIL_FROM", f"Forge <forge@{'localhost' if _host[-1].isdigit() else _host}>"
)

# What the four libraries ask of their host

TENANCY_RESOLVER = "forge.site.resolver.resolve"
OUTBOX_WORKSPACE_MODEL = "accounts.Account"
OUTBOX_METRICS_TOKEN = variable("METRICS_TOKEN")
NOTIFICATIONS_HOST = "forge.consumers.notification_host.ForgeHost"
WEBHOOKS_HOST = "forge.consumers.webhook_host.ForgeHost"
WEBHOOKS_ALLOWED_NETWORKS = variable_list("WEBHOOKS_ALLOWED_NETWORKS")

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "INFO"},
    "loggers": {"django": {"handlers": [], "level": "ERROR"}},
}
