from typing import Any

from django.db import migrations, models


def let_lab_sites_rank(apps: Any, schema_editor: Any) -> None:
    apps.get_model("testbed", "Site").objects.filter(is_lab=True).update(tolerates_load=True)


class Migration(migrations.Migration):
    dependencies = [
        ("testbed", "0004_quiet_nodes"),
    ]

    operations = [
        migrations.AddField(
            model_name="job",
            name="keeps_place",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="site",
            name="tolerates_load",
            field=models.BooleanField(
                default=False,
                help_text="For lab sites only. Rounds count although the machine was busy. Boards say so.",
                verbose_name="rank on a busy machine",
            ),
        ),
        migrations.AddField(
            model_name="spanningrun",
            name="keeps_place",
            field=models.BooleanField(default=False),
        ),
        migrations.RunPython(let_lab_sites_rank, migrations.RunPython.noop),
    ]
