import django.db.models.deletion
import django.db.models.functions.datetime
from django.conf import settings
from django.db import migrations, models

import tenancy.policies


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        ("repos", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Assignment",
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
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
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
            ],
        ),
        migrations.CreateModel(
            name="Issue",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.IntegerField()),
                ("title", models.TextField()),
                ("body", models.TextField(blank=True)),
                (
                    "state",
                    models.TextField(
                        choices=[("open", "Open"), ("closed", "Closed")], default="open"
                    ),
                ),
                ("is_pull", models.BooleanField(default=False)),
                ("merged", models.BooleanField(default=False)),
                ("closed_at", models.DateTimeField(null=True)),
                ("comment_count", models.IntegerField(default=0)),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                (
                    "updated_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                (
                    "assignees",
                    models.ManyToManyField(
                        related_name="+",
                        through="issues.Assignment",
                        through_fields=("issue", "user"),
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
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
                    "repository",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="issues",
                        to="repos.repository",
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
        migrations.AddField(
            model_name="assignment",
            name="issue",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="issues.issue",
            ),
        ),
        migrations.CreateModel(
            name="Label",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                ("slug", models.TextField()),
                ("color", models.TextField()),
                ("description", models.TextField(blank=True)),
                (
                    "repository",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="labels",
                        to="repos.repository",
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
            options={
                "ordering": ["slug"],
            },
        ),
        migrations.CreateModel(
            name="Labeling",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "issue",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="issues.issue",
                    ),
                ),
                (
                    "label",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="issues.label",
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
        migrations.AddField(
            model_name="issue",
            name="labels",
            field=models.ManyToManyField(
                related_name="+", through="issues.Labeling", to="issues.label"
            ),
        ),
        migrations.CreateModel(
            name="Comment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("body", models.TextField()),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                (
                    "updated_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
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
                    "issue",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="comments",
                        to="issues.issue",
                    ),
                ),
            ],
            options={
                "constraints": [
                    tenancy.policies.TenantPolicy(field="workspace", name="issues_comment_tenant"),
                    tenancy.policies.SameWorkspace(
                        field="issue",
                        name="issues_comment_issue",
                        parent_workspace="workspace",
                        workspace="workspace",
                    ),
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="assignment",
            constraint=tenancy.policies.TenantPolicy(
                field="workspace", name="issues_assignment_tenant"
            ),
        ),
        migrations.AddConstraint(
            model_name="assignment",
            constraint=tenancy.policies.SameWorkspace(
                field="issue",
                name="issues_assignment_issue",
                parent_workspace="workspace",
                workspace="workspace",
            ),
        ),
        migrations.AddConstraint(
            model_name="assignment",
            constraint=models.UniqueConstraint(
                fields=("issue", "user"), name="issues_assignment_once"
            ),
        ),
        migrations.AddConstraint(
            model_name="label",
            constraint=tenancy.policies.TenantPolicy(field="workspace", name="issues_label_tenant"),
        ),
        migrations.AddConstraint(
            model_name="label",
            constraint=tenancy.policies.SameWorkspace(
                field="repository",
                name="issues_label_repository",
                parent_workspace="workspace",
                workspace="workspace",
            ),
        ),
        migrations.AddConstraint(
            model_name="label",
            constraint=models.UniqueConstraint(
                fields=("repository", "slug"), name="issues_label_name"
            ),
        ),
        migrations.AddConstraint(
            model_name="labeling",
            constraint=tenancy.policies.TenantPolicy(
                field="workspace", name="issues_labeling_tenant"
            ),
        ),
        migrations.AddConstraint(
            model_name="labeling",
            constraint=tenancy.policies.SameWorkspace(
                field="issue",
                name="issues_labeling_issue",
                parent_workspace="workspace",
                workspace="workspace",
            ),
        ),
        migrations.AddConstraint(
            model_name="labeling",
            constraint=tenancy.policies.SameWorkspace(
                field="label",
                name="issues_labeling_label",
                parent_workspace="workspace",
                workspace="workspace",
            ),
        ),
        migrations.AddConstraint(
            model_name="labeling",
            constraint=models.UniqueConstraint(
                fields=("issue", "label"), name="issues_labeling_once"
            ),
        ),
        migrations.AddConstraint(
            model_name="issue",
            constraint=tenancy.policies.TenantPolicy(field="workspace", name="issues_issue_tenant"),
        ),
        migrations.AddConstraint(
            model_name="issue",
            constraint=tenancy.policies.SameWorkspace(
                field="repository",
                name="issues_issue_repository",
                parent_workspace="workspace",
                workspace="workspace",
            ),
        ),
        migrations.AddConstraint(
            model_name="issue",
            constraint=models.UniqueConstraint(
                fields=("repository", "number"), name="issues_issue_number"
            ),
        ),
    ]
