import uuid

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("contest", "0014_checked_practice"),
        ("testbed", "0017_query_budget"),
    ]

    operations = [
        migrations.AddField(
            model_name="runoff",
            name="further_rounds",
            field=models.PositiveSmallIntegerField(default=40),
        ),
        migrations.AddField(
            model_name="runoff",
            name="promoted",
            field=models.PositiveIntegerField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="runoff",
            name="rounds",
            field=models.PositiveSmallIntegerField(default=10),
        ),
        migrations.AddField(
            model_name="runoff",
            name="secret",
            field=models.UUIDField(default=uuid.uuid4, editable=False),
        ),
        migrations.AddField(
            model_name="runoffentry",
            name="first_report",
            field=models.JSONField(blank=True, default=dict),
        ),
        migrations.AddField(
            model_name="runoffentry",
            name="first_seconds",
            field=models.FloatField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="runoffentry",
            name="first_times",
            field=models.JSONField(blank=True, default=list),
        ),
        migrations.AlterField(
            model_name="runoff",
            name="rules",
            field=models.PositiveSmallIntegerField(default=3),
        ),
        migrations.AlterField(
            model_name="runoff",
            name="wall_seconds",
            field=models.PositiveIntegerField(blank=True, null=True),
        ),
        migrations.CreateModel(
            name="RunoffPiece",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("due_at", models.DateTimeField(blank=True, db_index=True, editable=False, null=True)),
                ("requests", models.PositiveBigIntegerField(default=0, editable=False)),
                ("lease_until", models.DateTimeField(blank=True, editable=False, null=True)),
                ("lease_holder", models.UUIDField(blank=True, editable=False, null=True)),
                ("faults", models.PositiveIntegerField(default=0)),
                ("fault_message", models.TextField(blank=True)),
                ("fault_log", models.TextField(blank=True)),
                (
                    "fault_kind",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("site", "Site"),
                            ("problem", "Problem"),
                            ("disturbed", "Disturbed"),
                            ("platform", "Platform"),
                        ],
                        max_length=10,
                    ),
                ),
                ("disturbances", models.PositiveIntegerField(default=0)),
                ("held", models.BooleanField(default=False)),
                ("lacks_sites", models.BooleanField(default=False)),
                ("entries", models.JSONField()),
                ("rounds_before", models.PositiveSmallIntegerField()),
                ("rounds", models.PositiveSmallIntegerField()),
                ("likely_seconds", models.FloatField(default=0)),
                ("findings", models.JSONField(blank=True, null=True)),
                (
                    "run",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="testbed.run",
                    ),
                ),
                (
                    "runoff",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="pieces",
                        to="contest.runoff",
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
    ]
