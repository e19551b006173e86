from django.db import migrations, models


class Migration(migrations.Migration):
    """Revisions only tell a running process that its cache is old, so none needs to be kept."""

    dependencies = [("contest", "0021_reports")]

    operations = [
        migrations.DeleteModel("BoardRevision"),
        migrations.CreateModel(
            name="BoardRevision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("problem_id", models.BigIntegerField()),
                ("team_id", models.BigIntegerField(default=0)),
                ("source", models.CharField(max_length=40)),
                ("revision", models.UUIDField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("problem_id", "team_id", "source"), name="one_revision")
                ]
            },
        ),
    ]
