import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import tenancy.policies


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Organization",
            fields=[
                (
                    "account_ptr",
                    models.OneToOneField(
                        auto_created=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        parent_link=True,
                        primary_key=True,
                        serialize=False,
                        to="accounts.account",
                    ),
                ),
            ],
            bases=("accounts.account",),
        ),
        migrations.CreateModel(
            name="Membership",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("role", models.TextField(choices=[("member", "Member"), ("admin", "Owner")])),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memberships",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memberships",
                        to="orgs.organization",
                    ),
                ),
            ],
            options={
                "constraints": [
                    tenancy.policies.TenantPolicy(field="workspace", name="orgs_membership_tenant"),
                    tenancy.policies.CapabilityPolicy(
                        capability="forge.own_memberships",
                        commands=["SELECT"],
                        match="user",
                        name="orgs_membership_own",
                    ),
                    tenancy.policies.CapabilityPolicy(
                        capability="forge.check_access",
                        commands=["SELECT"],
                        match="",
                        name="orgs_membership_access",
                    ),
                    models.UniqueConstraint(
                        fields=("workspace", "user"), name="orgs_membership_once"
                    ),
                ],
            },
        ),
    ]
