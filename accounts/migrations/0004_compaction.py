from typing import Any

from django.db import migrations, models
from django.utils import timezone


def compact_after_earlier_erasures(apps: Any, schema_editor: Any) -> None:
    erased = apps.get_model("accounts", "Person").objects.exclude(erased_at=None)
    if schema_editor.connection.vendor == "sqlite" and erased.exists():
        apps.get_model("accounts", "Installation").objects.update(compaction_requested_at=timezone.now())


class Migration(migrations.Migration):
    dependencies = [("accounts", "0003_token_expiry_and_bulk_mail")]

    operations = [
        migrations.AddField(
            model_name="installation",
            name="compaction_requested_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.RunPython(compact_after_earlier_erasures, migrations.RunPython.noop),
    ]
