from django.db import models

from tenancy.capabilities import Capability
from tenancy.policies import CapabilityPolicy, SameWorkspace, TenantPolicy

ROUTE_NOTE = Capability("lab.route_note")


class Org(models.Model):
    name = models.TextField()


class Note(models.Model):
    org = models.ForeignKey(Org, models.CASCADE)
    text = models.TextField()
    words = models.IntegerField(default=0)

    class Meta:
        constraints = [
            TenantPolicy(name="note_tenant", field="org"),
            CapabilityPolicy(
                name="note_route", capability=ROUTE_NOTE.name, commands=["SELECT"], match="text"
            ),
        ]


class Reply(models.Model):
    org = models.ForeignKey(Org, models.CASCADE)
    note = models.ForeignKey(Note, models.CASCADE)

    class Meta:
        constraints = [
            TenantPolicy(name="reply_tenant", field="org"),
            SameWorkspace(name="reply_note", field="note", workspace="org"),
        ]


class Room(models.Model):
    hotel = models.UUIDField(db_column="Hotel Key")

    class Meta:
        constraints = [TenantPolicy(name="room_tenant", field="hotel")]


class Tag(models.Model):
    team = models.CharField(max_length=8)

    class Meta:
        constraints = [TenantPolicy(name="tag_tenant", field="team")]


class Trace(models.Model):
    """Proof that a consumer or a job ran."""

    workspace = models.TextField()
    by = models.TextField()
    number = models.IntegerField()

    allows_default_workspace = True

    class Meta:
        constraints = [TenantPolicy(name="trace_tenant")]
