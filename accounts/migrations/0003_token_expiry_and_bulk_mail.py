from datetime import timedelta
from typing import Any

from django.db import migrations, models
from django.utils import timezone


def give_expiry(apps: Any, schema_editor: Any) -> None:
    """A whole lifetime from the upgrade, so that no script stops unannounced in a running event.

    A token that is older than its owner's password ends now: the password may have been changed to end it.
    """
    tokens, now = apps.get_model("accounts", "ApiToken").objects, timezone.now()
    tokens.update(expires_at=now + timedelta(days=90))
    later_passwords = apps.get_model("accounts", "AuditEntry").objects.filter(
        action__in=["password.changed", "password.reset"],
        person=models.OuterRef("person"),
        at__gt=models.OuterRef("created_at"),
    )
    tokens.filter(models.Exists(later_passwords)).update(expires_at=now)


class Migration(migrations.Migration):
    dependencies = [("accounts", "0002_quotas_and_extensions")]

    operations = [
        migrations.AddField(
            model_name="outgoingmail", name="is_bulk", field=models.BooleanField(default=False)
        ),
        migrations.AddField(
            model_name="apitoken",
            name="expires_at",
            field=models.DateTimeField(default=timezone.now),
            preserve_default=False,
        ),
        migrations.RunPython(give_expiry, migrations.RunPython.noop),
    ]
