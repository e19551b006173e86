import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("contest", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="PlacedSite",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Placement",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
            },
        ),
        migrations.CreateModel(
            name="PracticeRules",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("daily_quota", models.PositiveIntegerField(default=50)),
                ("at_once", models.PositiveIntegerField(default=2)),
                ("max_seconds", models.PositiveIntegerField(default=120)),
                ("max_memory_mb", models.PositiveIntegerField(default=2048)),
                ("allows_network", models.BooleanField(default=False)),
            ],
            options={
                "verbose_name_plural": "practice rules",
            },
        ),
        migrations.CreateModel(
            name="PracticeRun",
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
                ("file_name", models.CharField(max_length=200)),
                ("sha256", models.CharField(max_length=64)),
                ("input_kind", models.CharField(blank=True, max_length=100)),
                ("other_sites", models.JSONField(blank=True, default=list)),
                ("minimum", models.PositiveIntegerField(blank=True, null=True)),
                ("wait_seconds", models.PositiveIntegerField(blank=True, null=True)),
                ("job_type", models.CharField(default="single", max_length=10)),
                ("count", models.PositiveIntegerField(default=1)),
                ("node_count", models.PositiveIntegerField(default=1)),
                ("arguments", models.JSONField(blank=True, default=list)),
                ("environment", models.JSONField(blank=True, default=dict)),
                ("untimed", models.BooleanField(default=False)),
                ("time_limit", models.FloatField()),
                ("memory_mb", models.PositiveIntegerField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                            ("build_failed", "Build failed"),
                            ("cancelled", "Cancelled"),
                            ("fault", "Site fault"),
                        ],
                        default="queued",
                        max_length=12,
                    ),
                ),
                ("cancel_requested", models.BooleanField(default=False)),
                ("uses_quota", models.BooleanField(default=True)),
                ("received_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                ("detail", models.TextField(blank=True)),
                ("fault", models.TextField(blank=True)),
                ("exit_status", models.IntegerField(blank=True, null=True)),
                ("seconds", models.FloatField(blank=True, null=True)),
                ("measured", models.JSONField(blank=True, default=dict)),
                ("build_log", models.TextField(blank=True)),
                ("output_sha256", models.CharField(blank=True, max_length=64)),
                ("tasks_sha256", models.CharField(blank=True, max_length=64)),
                ("attached_at", models.DateTimeField(blank=True, null=True)),
            ],
            options={
                "ordering": ["-pk"],
            },
        ),
    ]
