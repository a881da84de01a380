from benchmarks.project.settings import DATABASES, DEFAULT_AUTO_FIELD, SECRET_KEY

__all__ = ["DATABASES", "DEFAULT_AUTO_FIELD", "SECRET_KEY"]

INSTALLED_APPS = ["procrastinate.contrib.django", "benchmarks.project"]
DATABASES["default"]["CONN_MAX_AGE"] = None
