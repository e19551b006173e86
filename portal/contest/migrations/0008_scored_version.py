from typing import Any

from django.db import migrations, models


def note_versions(apps: Any, _: Any) -> None:
    """A score was current if it had been saved since its entry last changed."""
    entries = apps.get_model("contest", "FreeEntry").objects.filter(pk=models.OuterRef("entry_id"))
    scores = apps.get_model("contest", "JuryScore").objects
    current = scores.filter(saved_at__gte=models.F("entry__changed_at"))
    current.update(entry_version=models.Subquery(entries.order_by().values("changed_at")))


class Migration(migrations.Migration):
    dependencies = [("contest", "0007_answers_outlast_askers")]

    operations = [
        migrations.AddField(
            model_name="juryscore", name="entry_version", field=models.DateTimeField(blank=True, null=True)
        ),
        migrations.RunPython(note_versions, migrations.RunPython.noop),
    ]
