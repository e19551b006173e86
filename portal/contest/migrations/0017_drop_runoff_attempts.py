from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("contest", "0016_fill_pieces")]

    operations = [
        migrations.RemoveField(model_name="runoff", name=name)
        for name in ("disturbances", "fault_kind", "fault_log", "faults", "lacks_sites", "run")
    ]
