import environ

env = environ.Env()

SECRET_KEY = "only for the tests"
ALLOWED_HOSTS = ["testserver"]
INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions"]
INSTALLED_APPS += ["shop", "tenancy", *env.str("APPS").split()]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
]
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}]
STATIC_URL = "/static/"
ROOT_URLCONF = "shop.urls"
DATABASES = {"default": env.db("DATABASE_URL"), "eu": env.db("EU_URL")}
DATABASE_ROUTERS = ["tenancy.routers.UnitOfWorkRouter"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
AUTH_USER_MODEL = "shop.Customer"
EMAIL_BACKEND = "django.core.mail.backends.locmem.EmailBackend"
NOTIFICATIONS_HOST = "shop.notifying.ShopHost"
WEBHOOKS_HOST = "shop.hooking.ShopHost"
WEBHOOKS_ALLOWED_NETWORKS = [f"127.0.0.1/32:{env.url('HOOK_URL').port}"]
