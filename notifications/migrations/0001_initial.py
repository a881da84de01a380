import django.db.models.deletion
import django.db.models.functions.datetime
from django.conf import settings
from django.db import migrations, models

import tenancy.policies


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Message",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("workspace", models.TextField()),
                ("scope", models.TextField()),
                ("thread", models.TextField()),
                ("title", models.TextField()),
                ("url", models.TextField()),
                ("text", models.TextField()),
                (
                    "created_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), db_index=True
                    ),
                ),
            ],
            options={
                "constraints": [
                    tenancy.policies.TenantPolicy(
                        field="workspace", name="notifications_message_tenant"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Notification",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("workspace", models.TextField()),
                ("scope", models.TextField()),
                ("thread", models.TextField()),
                ("title", models.TextField()),
                ("url", models.TextField()),
                (
                    "reason",
                    models.TextField(
                        choices=[
                            ("assign", "you were assigned"),
                            ("author", "you started the thread"),
                            ("comment", "you commented"),
                            ("manual", "you subscribed to the thread"),
                            ("mention", "you were mentioned"),
                            ("review_requested", "your review was requested"),
                            ("state_change", "you changed the thread's state"),
                            ("subscribed", "you are watching"),
                        ]
                    ),
                ),
                (
                    "state",
                    models.TextField(
                        choices=[("unread", "Unread"), ("read", "Read"), ("done", "Done")],
                        db_default="unread",
                    ),
                ),
                ("updated_at", models.DateTimeField()),
                (
                    "user",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [
                    tenancy.policies.TenantPolicy(
                        field="workspace", name="notifications_notification_tenant"
                    ),
                    tenancy.policies.CapabilityPolicy(
                        capability="notifications.own_inbox",
                        commands=["SELECT", "UPDATE"],
                        match="user",
                        name="notifications_notification_own",
                    ),
                    models.UniqueConstraint(
                        fields=("workspace", "thread", "user"),
                        name="notifications_notification_once",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Subscription",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("workspace", models.TextField()),
                ("scope", models.TextField()),
                ("thread", models.TextField()),
                (
                    "reason",
                    models.TextField(
                        choices=[
                            ("assign", "you were assigned"),
                            ("author", "you started the thread"),
                            ("comment", "you commented"),
                            ("manual", "you subscribed to the thread"),
                            ("mention", "you were mentioned"),
                            ("review_requested", "your review was requested"),
                            ("state_change", "you changed the thread's state"),
                            ("subscribed", "you are watching"),
                        ]
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [
                    tenancy.policies.TenantPolicy(
                        field="workspace", name="notifications_subscription_tenant"
                    ),
                    models.UniqueConstraint(
                        fields=("workspace", "thread", "user"),
                        name="notifications_subscription_once",
                    ),
                ],
            },
        ),
    ]
