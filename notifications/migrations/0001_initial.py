import django.db.models.deletion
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
            name="Preference",
            fields=[
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "email",
                    models.TextField(
                        choices=[
                            ("all", "Everything in my inbox"),
                            ("participating", "Only threads that I take part in"),
                            ("none", "Nothing"),
                        ],
                        default="all",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("workspace", models.TextField()),
                ("scope", models.TextField()),
                ("thread", models.TextField()),
                ("item", models.TextField()),
                ("event_id", models.BigIntegerField()),
                ("created_at", models.DateTimeField(db_index=True)),
                ("sender", models.TextField()),
                ("place", models.TextField()),
                ("title", models.TextField()),
                ("url", models.TextField()),
                ("text", models.TextField()),
                ("html", models.TextField()),
                ("not_for", models.JSONField(null=True)),
                ("told_up_to", models.TextField(blank=True)),
            ],
            options={
                "default_permissions": (),
                "indexes": [
                    models.Index(fields=["workspace", "scope"], name="notifications_message_scope")
                ],
                "constraints": [
                    tenancy.policies.TenantPolicy(
                        field="workspace", name="notifications_message_tenant"
                    ),
                    tenancy.policies.CapabilityPolicy(
                        capability="outbox.work",
                        commands=["SELECT", "UPDATE", "DELETE"],
                        match="",
                        name="notifications_message_prune",
                    ),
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
                ("place", models.TextField()),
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
                            ("owner", "you are an owner"),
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
                ("read_at", models.DateTimeField(null=True)),
                (
                    "user",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "indexes": [
                    models.Index(fields=["user", "state", "updated_at"], name="notifications_inbox")
                ],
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
                        fields=("workspace", "scope", "thread", "user"),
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
                ("thread", models.TextField(blank=True)),
                (
                    "reason",
                    models.TextField(
                        choices=[
                            ("assign", "you were assigned"),
                            ("author", "you started the thread"),
                            ("comment", "you commented"),
                            ("manual", "you subscribed to the thread"),
                            ("mention", "you were mentioned"),
                            ("owner", "you are an owner"),
                            ("review_requested", "your review was requested"),
                            ("state_change", "you changed the thread's state"),
                            ("subscribed", "you are watching"),
                        ]
                    ),
                ),
                ("muted", models.BooleanField(default=False)),
                ("changed_at", models.DateTimeField()),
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
                "default_permissions": (),
                "constraints": [
                    tenancy.policies.TenantPolicy(
                        field="workspace", name="notifications_subscription_tenant"
                    ),
                    models.UniqueConstraint(
                        fields=("workspace", "scope", "thread", "user"),
                        name="notifications_subscription_once",
                    ),
                ],
            },
        ),
    ]
