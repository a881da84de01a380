"""For trying things out on one machine."""

import environ

env = environ.Env()

DEBUG = True
SECRET_KEY = "only for the example"
DATABASES = {"default": env.db("DATABASE_URL")}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
AUTH_USER_MODEL = "rates.User"
ROOT_URLCONF = "hotels.urls"
LOGIN_URL = "admin:login"
STATIC_URL = "/static/"
EMAIL_BACKEND = "django.core.mail.backends.console.EmailBackend"

INSTALLED_APPS = [
    "rates",
    "tenancy",
    "outbox",
    "notifications",
    "webhooks",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
]

MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "tenancy.middleware.UnitOfWorkMiddleware",
]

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

TENANCY_RESOLVER = "rates.hosts.resolve"
OUTBOX_WORKSPACE_MODEL = "rates.Workspace"
NOTIFICATIONS_HOST = "rates.hosts.NotificationHost"
WEBHOOKS_HOST = "rates.hosts.WebhookHost"

SITE_URL = "http://127.0.0.1:8000"
CHANNEL_URL = env.str("CHANNEL_URL", default="http://127.0.0.1:8001")
CHANNEL_SECRET = "shared with the channel manager"
