import environ

from benchmarks import driver

SECRET_KEY = "only for the benchmarks"
INSTALLED_APPS = ["tenancy", "outbox", "benchmarks.project"]
DATABASES = {"default": environ.Env.db_url_config(driver.URL)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
globals().update(driver.OPTIONS.get("settings", {}))
