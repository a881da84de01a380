import django.db.models.deletion
import django.db.models.functions.datetime
from django.conf import settings
from django.db import migrations, models

import tenancy.policies


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        ("issues", "0001_initial"),
        ("repos", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="PullRequest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("head_owner", models.TextField()),
                ("head_ref", models.TextField()),
                ("head_sha", models.TextField()),
                ("base_ref", models.TextField()),
                ("base_sha", models.TextField()),
                ("draft", models.BooleanField(default=False)),
                ("merge_commit_sha", models.TextField(blank=True)),
                (
                    "head_repository",
                    models.ForeignKey(
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="repos.repository",
                    ),
                ),
                (
                    "issue",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="pull",
                        to="issues.issue",
                    ),
                ),
                (
                    "merged_by",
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
            ],
        ),
        migrations.CreateModel(
            name="ReviewRequest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "pull",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="pulls.pullrequest",
                    ),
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
        migrations.AddField(
            model_name="pullrequest",
            name="requested_reviewers",
            field=models.ManyToManyField(
                related_name="+",
                through="pulls.ReviewRequest",
                through_fields=("pull", "user"),
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.CreateModel(
            name="Review",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "state",
                    models.TextField(
                        choices=[
                            ("commented", "reviewed"),
                            ("approved", "approved these changes"),
                            ("changes_requested", "requested changes"),
                        ]
                    ),
                ),
                ("body", models.TextField(blank=True)),
                ("commit_id", models.TextField()),
                (
                    "created_at",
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
                    "pull",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="reviews",
                        to="pulls.pullrequest",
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
                "constraints": [
                    tenancy.policies.TenantPolicy(field="workspace", name="pulls_review_tenant"),
                    tenancy.policies.SameWorkspace(
                        field="pull",
                        name="pulls_review_pull",
                        parent_workspace="workspace",
                        workspace="workspace",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="ReviewComment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("body", models.TextField()),
                ("commit_id", models.TextField()),
                ("path", models.TextField()),
                ("side", models.TextField()),
                ("line", models.IntegerField()),
                ("diff_hunk", models.TextField()),
                (
                    "created_at",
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
                    "pull",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="review_comments",
                        to="pulls.pullrequest",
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
                "constraints": [
                    tenancy.policies.TenantPolicy(
                        field="workspace", name="pulls_reviewcomment_tenant"
                    ),
                    tenancy.policies.SameWorkspace(
                        field="pull",
                        name="pulls_reviewcomment_pull",
                        parent_workspace="workspace",
                        workspace="workspace",
                    ),
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="reviewrequest",
            constraint=tenancy.policies.TenantPolicy(
                field="workspace", name="pulls_reviewrequest_tenant"
            ),
        ),
        migrations.AddConstraint(
            model_name="reviewrequest",
            constraint=tenancy.policies.SameWorkspace(
                field="pull",
                name="pulls_reviewrequest_pull",
                parent_workspace="workspace",
                workspace="workspace",
            ),
        ),
        migrations.AddConstraint(
            model_name="reviewrequest",
            constraint=models.UniqueConstraint(
                fields=("pull", "user"), name="pulls_reviewrequest_once"
            ),
        ),
        migrations.AddConstraint(
            model_name="pullrequest",
            constraint=tenancy.policies.TenantPolicy(
                field="workspace", name="pulls_pullrequest_tenant"
            ),
        ),
        migrations.AddConstraint(
            model_name="pullrequest",
            constraint=tenancy.policies.CapabilityPolicy(
                capability="forge.pulls_from_head",
                commands=["SELECT"],
                match="head_repository",
                name="pulls_pullrequest_head",
            ),
        ),
        migrations.AddConstraint(
            model_name="pullrequest",
            constraint=tenancy.policies.SameWorkspace(
                field="issue",
                name="pulls_pullrequest_issue",
                parent_workspace="workspace",
                workspace="workspace",
            ),
        ),
    ]
