from django.apps import AppConfig
from django.db.models.signals import post_migrate, pre_migrate


class TenancyConfig(AppConfig):
    name = "tenancy"

    def ready(self) -> None:
        from tenancy import checks, database_checks, guards, provisioning  # noqa: F401

        guards.install()
        pre_migrate.connect(provisioning.before_migrating, sender=self)
        post_migrate.connect(provisioning.after_migrating, sender=self)
