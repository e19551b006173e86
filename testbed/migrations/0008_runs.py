"""The first of three steps to one kind of run: the new tables and columns, beside the old ones."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("testbed", "0007_measured_resources")]

    operations = [
        migrations.RenameModel("FollowedPiece", "OutputChunk"),
        migrations.RenameModel("Parcel", "PendingUpload"),
        migrations.AddField("spanningrun", "is_multi_site", models.BooleanField(default=False)),
        migrations.AlterField("spanningrun", "wait_seconds", models.PositiveIntegerField(default=0)),
        migrations.AddField(
            "job",
            "run",
            models.ForeignKey(
                "testbed.spanningrun", django.db.models.deletion.CASCADE, null=True, related_name="jobs"
            ),
        ),
        migrations.AddField("job", "members", models.JSONField(blank=True, default=list)),
        migrations.AddField("job", "loss", models.TextField(blank=True)),
        migrations.AddField("job", "needs_withdrawal", models.BooleanField(default=False)),
        migrations.AlterField(
            "job",
            "state",
            models.CharField(
                choices=[
                    ("planned", "Waiting for the other sites"),
                    ("queued", "Queued"),
                    ("submitted", "In the site's queue"),
                    ("running", "Running"),
                    ("done", "Done"),
                    ("lost", "Lost"),
                    ("rejected", "Rejected"),
                    ("cancelled", "Cancelled"),
                ],
                db_index=True,
                default="queued",
                max_length=10,
            ),
        ),
        migrations.AlterField(
            "outputchunk",
            "job",
            models.ForeignKey("testbed.job", django.db.models.deletion.CASCADE, related_name="chunks"),
        ),
        migrations.AlterField(
            "pendingupload",
            "job",
            models.ForeignKey("testbed.job", django.db.models.deletion.CASCADE, related_name="uploads"),
        ),
    ]
