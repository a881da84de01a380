from django.contrib.auth.base_user import AbstractBaseUser
from django.db import models

from tenancy.policies import TenantPolicy


class Customer(AbstractBaseUser):
    address = models.EmailField(primary_key=True)
    USERNAME_FIELD = EMAIL_FIELD = "address"


class Order(models.Model):
    shop = models.TextField()  # Named after the database that it is in.
    item = models.TextField()
    shipped = models.BooleanField(default=False)

    class Meta:
        constraints = [TenantPolicy(name="order_tenant", field="shop")]
