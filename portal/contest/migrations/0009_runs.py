import django.db.models.deletion
from django.db import migrations, models

MEASUREMENTS = ("judging", "rejudgedentry", "runoff", "validation")


class Migration(migrations.Migration):
    dependencies = [("contest", "0008_scored_version"), ("testbed", "0007_measured_resources")]

    operations = [
        *(
            migrations.AddField(
                model,
                "run",
                models.ForeignKey(
                    "testbed.spanningrun",
                    django.db.models.deletion.PROTECT,
                    null=True,
                    blank=True,
                    related_name="+",
                ),
            )
            for model in (*MEASUREMENTS, "practicerun")
        ),
        *(
            operation
            for model in MEASUREMENTS
            for operation in (
                migrations.RenameField(model, "fault", "fault_message"),
                migrations.AddField(model, "fault_log", models.TextField(blank=True)),
                migrations.AddField(model, "lacks_sites", models.BooleanField(default=False)),
            )
        ),
    ]
