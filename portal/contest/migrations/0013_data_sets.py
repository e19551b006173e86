from typing import Any

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


def work_fields() -> list[tuple[str, Any]]:
    return [
        ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
        ("due_at", models.DateTimeField(blank=True, db_index=True, editable=False, null=True)),
        ("requests", models.PositiveBigIntegerField(default=0, editable=False)),
        ("lease_until", models.DateTimeField(blank=True, editable=False, null=True)),
        ("lease_holder", models.UUIDField(blank=True, editable=False, null=True)),
    ]


class Migration(migrations.Migration):
    dependencies = [("contest", "0012_board_revisions"), ("testbed", "0011_reservations")]

    operations = [
        migrations.AddField("problemversion", "data_checksums", models.JSONField(blank=True, default=list)),
        migrations.CreateModel(
            "DataFile",
            [
                *work_fields(),
                ("sha256", models.CharField(max_length=64, unique=True)),
                ("size", models.PositiveBigIntegerField(default=0)),
                ("error", models.TextField(blank=True)),
                ("unneeded_since", models.DateTimeField(blank=True, null=True)),
            ],
            options={"abstract": False},
        ),
        migrations.CreateModel(
            "DataCopy",
            [
                *work_fields(),
                ("sha256", models.CharField(max_length=64)),
                ("wanted_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("is_unwanted", models.BooleanField(default=False)),
                ("sent", models.PositiveBigIntegerField(default=0)),
                ("placed_at", models.DateTimeField(blank=True, null=True)),
                ("losses", models.PositiveIntegerField(default=0)),
                ("error", models.TextField(blank=True)),
                (
                    "site",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="testbed.site"
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "data copies",
                "constraints": [models.UniqueConstraint(fields=("site", "sha256"), name="one_copy_per_site")],
            },
        ),
    ]
