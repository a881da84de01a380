from django.db import migrations


class Migration(migrations.Migration):
    """Nothing but a reason to run `migrate`, which replaces the functions that insert rows."""

    dependencies = [("outbox", "0001_initial")]
