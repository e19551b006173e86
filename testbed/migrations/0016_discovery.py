import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("testbed", "0015_provisioning_login_nodes"),
    ]

    operations = [
        migrations.AddField(
            model_name="site",
            name="is_provisional",
            field=models.BooleanField(default=False, editable=False),
        ),
        migrations.CreateModel(
            name="Discovery",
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
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("looking", "Looking at the front end"),
                            ("examining", "Finding what the toolchain needs"),
                            ("trying", "Trying the settings in a job"),
                            ("done", "Done"),
                        ],
                        default="looking",
                        max_length=10,
                    ),
                ),
                ("found", models.JSONField(blank=True, default=dict)),
                ("tries", models.PositiveIntegerField(default=0)),
                ("changed_at", models.DateTimeField(blank=True, null=True)),
                (
                    "run",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="testbed.run",
                    ),
                ),
                (
                    "site",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="discovery",
                        to="testbed.site",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
    ]
