import django.db.models.deletion
import django.db.models.functions.datetime
import django.db.models.functions.text
from django.db import migrations, models

import tenancy.policies


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Repository",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                (
                    "slug",
                    models.GeneratedField(
                        db_persist=True,
                        expression=django.db.models.functions.text.Lower("name"),
                        output_field=models.TextField(),
                    ),
                ),
                ("description", models.TextField(blank=True)),
                ("private", models.BooleanField(default=True)),
                ("last_number", models.IntegerField(default=0)),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="repositories",
                        to="accounts.account",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "repositories",
                "constraints": [
                    tenancy.policies.TenantPolicy(
                        field="workspace", name="repos_repository_tenant"
                    ),
                    tenancy.policies.CapabilityPolicy(
                        capability="forge.check_access",
                        commands=["SELECT"],
                        match="",
                        name="repos_repository_access",
                    ),
                    models.UniqueConstraint(
                        fields=("workspace", "slug"), name="repos_repository_name"
                    ),
                ],
            },
        ),
    ]
