from uuid import uuid4

from django.contrib.auth.models import AbstractUser
from django.db import models

from tenancy.capabilities import Capability
from tenancy.policies import CapabilityPolicy, SameWorkspace, TenantPolicy

ROUTE = Capability("rates.route")


class Workspace(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4)
    name = models.TextField()

    def __str__(self) -> str:
        return self.name


class User(AbstractUser):
    id = models.UUIDField(primary_key=True, default=uuid4)
    workspaces = models.ManyToManyField(Workspace, related_name="members")


class Property(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE)
    name = models.TextField()
    channel_id = models.TextField(unique=True)  # What the channel manager calls it.

    class Meta:
        constraints = [
            TenantPolicy(name="property_tenant"),
            CapabilityPolicy(
                name="property_route",
                capability=ROUTE.name,
                commands=["SELECT"],
                match="channel_id",
            ),
        ]


class Room(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE)
    property = models.ForeignKey(Property, models.CASCADE)
    name = models.TextField()
    rate = models.IntegerField()  # In cents a night.

    class Meta:
        constraints = [
            TenantPolicy(name="room_tenant"),
            SameWorkspace(name="room_property", field="property"),
        ]


class ChannelChange(models.Model):
    """A rate that the channel manager has yet to be told."""

    workspace = models.ForeignKey(Workspace, models.CASCADE)
    room = models.ForeignKey(Room, models.CASCADE)
    rate = models.IntegerField()

    class Meta:
        constraints = [
            TenantPolicy(name="change_tenant"),
            SameWorkspace(name="change_room", field="room"),
        ]


class Booking(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE)
    property = models.ForeignKey(Property, models.CASCADE)
    reference = models.TextField()
    guest = models.TextField()

    class Meta:
        constraints = [
            TenantPolicy(name="booking_tenant"),
            SameWorkspace(name="booking_property", field="property"),
            models.UniqueConstraint(name="booking_once", fields=["property", "reference"]),
        ]
