import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("contest", "0002_grid"),
        ("testbed", "0002_grid"),
    ]

    operations = [
        migrations.AddField(
            model_name="judging",
            name="spanning_run",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="testbed.spanningrun",
            ),
        ),
        migrations.AddField(
            model_name="rejudgedentry",
            name="spanning_run",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="testbed.spanningrun",
            ),
        ),
        migrations.AddField(
            model_name="runoff",
            name="spanning_run",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="testbed.spanningrun",
            ),
        ),
        migrations.AddField(
            model_name="validation",
            name="spanning_run",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="testbed.spanningrun",
            ),
        ),
        migrations.AddField(
            model_name="placedsite",
            name="site",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="testbed.site"
            ),
        ),
        migrations.AddField(
            model_name="placement",
            name="problem",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="placements", to="contest.problem"
            ),
        ),
        migrations.AddField(
            model_name="placement",
            name="rejudge",
            field=models.OneToOneField(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="placement",
                to="contest.rejudge",
            ),
        ),
        migrations.AddField(
            model_name="placedsite",
            name="placement",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="places", to="contest.placement"
            ),
        ),
        migrations.AddConstraint(
            model_name="placedsite",
            constraint=models.UniqueConstraint(fields=("placement", "site"), name="one_place_per_site"),
        ),
    ]
