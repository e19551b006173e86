from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("testbed", "0012_rename_run")]

    operations = [migrations.AddField("job", "gpus", models.PositiveIntegerField(default=0))]
