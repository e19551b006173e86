import uuid

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0001_initial"),
        ("contest", "0002_grid"),
        ("testbed", "0002_grid"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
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
            model_name="problem",
            name="revision",
            field=models.UUIDField(default=uuid.uuid4, editable=False),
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
            name="other_closures",
            field=models.ManyToManyField(related_name="+", to="testbed.siteclosure"),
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
        migrations.AddField(
            model_name="practicerules",
            name="event",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="accounts.event"
            ),
        ),
        migrations.AddField(
            model_name="practicerun",
            name="job",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="testbed.job",
            ),
        ),
        migrations.AddField(
            model_name="practicerun",
            name="person",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="practicerun",
            name="problem",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="contest.problem",
            ),
        ),
        migrations.AddField(
            model_name="practicerun",
            name="site",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="testbed.site"
            ),
        ),
        migrations.AddField(
            model_name="practicerun",
            name="spanning",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="testbed.spanningrun",
            ),
        ),
        migrations.AddField(
            model_name="practicerun",
            name="team",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="practice_runs", to="accounts.team"
            ),
        ),
        migrations.AddConstraint(
            model_name="placedsite",
            constraint=models.UniqueConstraint(fields=("placement", "site"), name="one_place_per_site"),
        ),
        migrations.AddConstraint(
            model_name="practicerun",
            constraint=models.CheckConstraint(
                condition=models.Q(("attached_at", None), ("state", "done"), _connector="OR"),
                name="evidence_ran_to_its_end",
            ),
        ),
    ]
