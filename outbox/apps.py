import django
from django.apps import AppConfig
from django.conf import settings
from django.db.models.signals import pre_migrate
from django.utils.module_loading import autodiscover_modules, import_string


class OutboxConfig(AppConfig):
    name = "outbox"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from outbox._queue.inserts import create_functions

        pre_migrate.connect(create_functions, sender=self)
        autodiscover_modules("events", "consumers", "jobs")
        # Before Django 6, a setting called TASKS is somebody else's.
        backends = getattr(settings, "TASKS", {}) if django.VERSION >= (6,) else {}
        for alias, config in backends.items():
            backend = import_string(config["BACKEND"])
            if hasattr(backend, "declare_jobs"):
                backend(alias, config).declare_jobs()
