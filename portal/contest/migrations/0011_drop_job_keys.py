from django.db import migrations

MEASUREMENTS = ("judging", "rejudgedentry", "runoff", "validation")


class Migration(migrations.Migration):
    dependencies = [("contest", "0010_fill_runs")]

    operations = [
        *(migrations.RemoveField(model, name) for model in MEASUREMENTS for name in ("job", "spanning_run")),
        *(migrations.RemoveField("practicerun", name) for name in ("job", "spanning")),
    ]
