import uuid

import django.db.models.deletion
import django.db.models.functions.datetime
import django.db.models.functions.text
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
                ("forked_from_private", models.BooleanField(default=False)),
                ("default_branch", models.TextField(default="main")),
                ("folder", models.UUIDField(default=uuid.uuid4, editable=False)),
                ("last_number", models.IntegerField(default=0)),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                (
                    "parent",
                    models.ForeignKey(
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="repos.repository",
                    ),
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
            },
        ),
        migrations.CreateModel(
            name="Release",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("tag_name", models.TextField()),
                ("target_commitish", models.TextField(blank=True)),
                ("name", models.TextField(blank=True)),
                ("body", models.TextField(blank=True)),
                ("draft", models.BooleanField(default=False)),
                ("prerelease", models.BooleanField(default=False)),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                ("published_at", models.DateTimeField(null=True)),
                (
                    "author",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="accounts.account",
                    ),
                ),
                (
                    "repository",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="releases",
                        to="repos.repository",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Ref",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                ("sha", models.TextField()),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="accounts.account",
                    ),
                ),
                (
                    "repository",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="refs",
                        to="repos.repository",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="PushIntent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "pusher",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="accounts.account",
                    ),
                ),
                (
                    "repository",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="repos.repository",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Star",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                (
                    "repository",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="stars",
                        to="repos.repository",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="stars",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="accounts.account",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="repository",
            constraint=tenancy.policies.TenantPolicy(
                field="workspace", name="repos_repository_tenant"
            ),
        ),
        migrations.AddConstraint(
            model_name="repository",
            constraint=tenancy.policies.CapabilityPolicy(
                capability="forge.check_access",
                commands=["SELECT"],
                match="",
                name="repos_repository_access",
            ),
        ),
        migrations.AddConstraint(
            model_name="repository",
            constraint=models.UniqueConstraint(
                fields=("workspace", "slug"), name="repos_repository_name"
            ),
        ),
        migrations.AddConstraint(
            model_name="release",
            constraint=tenancy.policies.TenantPolicy(
                field="workspace", name="repos_release_tenant"
            ),
        ),
        migrations.AddConstraint(
            model_name="release",
            constraint=tenancy.policies.SameWorkspace(
                field="repository",
                name="repos_release_repository",
                parent_workspace="workspace",
                workspace="workspace",
            ),
        ),
        migrations.AddConstraint(
            model_name="release",
            constraint=models.UniqueConstraint(
                fields=("repository", "tag_name"), name="repos_release_tag"
            ),
        ),
        migrations.AddConstraint(
            model_name="ref",
            constraint=tenancy.policies.TenantPolicy(field="workspace", name="repos_ref_tenant"),
        ),
        migrations.AddConstraint(
            model_name="ref",
            constraint=tenancy.policies.SameWorkspace(
                field="repository",
                name="repos_ref_repository",
                parent_workspace="workspace",
                workspace="workspace",
            ),
        ),
        migrations.AddConstraint(
            model_name="ref",
            constraint=models.UniqueConstraint(
                fields=("repository", "name"), name="repos_ref_name"
            ),
        ),
        migrations.AddConstraint(
            model_name="pushintent",
            constraint=tenancy.policies.TenantPolicy(
                field="workspace", name="repos_pushintent_tenant"
            ),
        ),
        migrations.AddConstraint(
            model_name="pushintent",
            constraint=tenancy.policies.SameWorkspace(
                field="repository",
                name="repos_pushintent_repository",
                parent_workspace="workspace",
                workspace="workspace",
            ),
        ),
        migrations.AddConstraint(
            model_name="star",
            constraint=tenancy.policies.TenantPolicy(field="workspace", name="repos_star_tenant"),
        ),
        migrations.AddConstraint(
            model_name="star",
            constraint=tenancy.policies.CapabilityPolicy(
                capability="forge.check_access",
                commands=["SELECT"],
                match="",
                name="repos_star_access",
            ),
        ),
        migrations.AddConstraint(
            model_name="star",
            constraint=tenancy.policies.SameWorkspace(
                field="repository",
                name="repos_star_repository",
                parent_workspace="workspace",
                workspace="workspace",
            ),
        ),
        migrations.AddConstraint(
            model_name="star",
            constraint=models.UniqueConstraint(
                fields=("repository", "user"), name="repos_star_once"
            ),
        ),
    ]
