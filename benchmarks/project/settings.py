import environ

from benchmarks import driver

SECRET_KEY = "only for the benchmarks"
INSTALLED_APPS = ["tenancy", "outbox", "benchmarks.project"]
DATABASES = {"default": environ.Env.db_url_config(driver.URL)}
globals().update(driver.OPTIONS.get("settings", {}))
