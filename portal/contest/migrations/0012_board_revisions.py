from django.db import migrations, models


class Migration(migrations.Migration):
    # The contest's squashed migration needs all of the testbed's, so an interrupted upgrade must end them first.
    dependencies = [("contest", "0011_drop_job_keys"), ("testbed", "0011_reservations")]

    operations = [
        migrations.RemoveField("problem", "revision"),
        migrations.CreateModel(
            "BoardRevision",
            [
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("problem_id", models.BigIntegerField()),
                ("is_of_names", models.BooleanField()),
                ("revision", models.UUIDField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("problem_id", "is_of_names"), name="one_revision")
                ]
            },
        ),
    ]
