import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("contest", "0022_revisions_of_teams"),
    ]

    operations = [
        migrations.CreateModel(
            name="NodeHourQuota",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("node_hours", models.FloatField(blank=True, null=True)),
                ("daily_node_hours", models.FloatField(blank=True, null=True)),
            ],
        ),
        migrations.RemoveConstraint(
            model_name="submission",
            name="identical_bytes_are_one_entry",
        ),
        migrations.AddField(
            model_name="placedsite",
            name="nodes",
            field=models.PositiveIntegerField(default=1),
        ),
        migrations.AddField(
            model_name="practicerun",
            name="deal",
            field=models.JSONField(blank=True, default=dict),
        ),
        migrations.AddField(
            model_name="practicerun",
            name="site_nodes",
            field=models.JSONField(blank=True, default=list),
        ),
        migrations.AddField(
            model_name="rejudgedentry",
            name="measured_shape",
            field=models.JSONField(blank=True, default=dict),
        ),
        migrations.AddField(
            model_name="runoffentry",
            name="measured_shape",
            field=models.JSONField(blank=True, default=dict),
        ),
        migrations.AddField(
            model_name="submission",
            name="asked_shape",
            field=models.JSONField(blank=True, default=dict),
        ),
        migrations.AddField(
            model_name="submission",
            name="charged_node_seconds",
            field=models.FloatField(default=0),
        ),
        migrations.AddField(
            model_name="submission",
            name="measured_shape",
            field=models.JSONField(blank=True, default=dict),
        ),
        migrations.AddField(
            model_name="submission",
            name="shape_digest",
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AddConstraint(
            model_name="submission",
            constraint=models.UniqueConstraint(
                fields=("problem", "team", "sha256", "suffix", "shape_digest"),
                name="identical_bytes_are_one_entry",
            ),
        ),
        migrations.AddField(
            model_name="nodehourquota",
            name="problem",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="contest.problem"
            ),
        ),
    ]
