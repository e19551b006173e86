"""Drops what the jobs now hold. PostgreSQL can't alter a table in the transaction that changed its rows."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("testbed", "0009_fill_runs")]

    operations = [
        migrations.DeleteModel("SpanningPart"),
        *(
            migrations.RemoveField("spanningrun", name)
            for name in ("spec", "nodes", "party", "keeps_place", "notify")
        ),
        *(migrations.RemoveField("job", name) for name in ("notify", "reservation")),
        migrations.AlterField(
            "job",
            "run",
            models.ForeignKey("testbed.spanningrun", django.db.models.deletion.CASCADE, related_name="jobs"),
        ),
    ]
