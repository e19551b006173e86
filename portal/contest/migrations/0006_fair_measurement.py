from typing import Any

from django.db import migrations, models

PARTS = {
    "C": "C compiler",
    "C++": "C++ compiler",
    "Fortran": "Fortran compiler",
    "Java": "Java",
    "Python": "Python",
}


def keep_published_ranks(apps: Any, schema_editor: Any) -> None:
    published = apps.get_model("contest", "BoardRules").objects.exclude(published_at=None).values("event")
    apps.get_model("contest", "Runoff").objects.filter(problem__event__in=published).update(rules=1)


def note_platforms(apps: Any, schema_editor: Any) -> None:
    """A board's platform is that of its first times, so a later change of the site is noticed."""
    for problem in apps.get_model("contest", "Problem").objects.all():
        timed = problem.submissions.exclude(seconds=None).order_by("judged_at")
        for language, cpus, cpu, compiler in timed.values_list(
            "language", "report__cpus", "report__cpu", "report__build__compiler"
        ).iterator():
            if cpus and cpu:
                problem.platform.setdefault("CPUs", f"{cpus} × {cpu}")
            if language in PARTS and compiler:
                problem.platform.setdefault(PARTS[language], compiler)
        problem.save(update_fields=["platform"])


def note_lab_results(apps: Any, schema_editor: Any) -> None:
    """Lab sites have always ranked however busy their machine was."""
    results = apps.get_model("contest", "RunoffEntry").objects.filter(runoff__site__is_lab=True)
    results.exclude(verdict="").update(tolerated_load=True)
    results = apps.get_model("contest", "Submission").objects.filter(problem__site__is_lab=True)
    results.exclude(verdict="").update(tolerated_load=True)


class Migration(migrations.Migration):
    dependencies = [
        ("contest", "0005_erased_account_names"),
    ]

    operations = [
        migrations.AddField(
            model_name="judging",
            name="disturbances",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="judging",
            name="fault_kind",
            field=models.CharField(
                blank=True,
                choices=[
                    ("site", "Site"),
                    ("problem", "Problem"),
                    ("disturbed", "Disturbed"),
                    ("platform", "Platform"),
                ],
                max_length=10,
            ),
        ),
        migrations.AddField(
            model_name="judging",
            name="first_seconds",
            field=models.FloatField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="problem",
            name="platform",
            field=models.JSONField(blank=True, default=dict),
        ),
        migrations.AddField(
            model_name="rejudge",
            name="platform",
            field=models.JSONField(blank=True, default=dict),
        ),
        migrations.AddField(
            model_name="rejudgedentry",
            name="disturbances",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="rejudgedentry",
            name="fault_kind",
            field=models.CharField(
                blank=True,
                choices=[
                    ("site", "Site"),
                    ("problem", "Problem"),
                    ("disturbed", "Disturbed"),
                    ("platform", "Platform"),
                ],
                max_length=10,
            ),
        ),
        migrations.AddField(
            model_name="rejudgedentry",
            name="first_seconds",
            field=models.FloatField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="rejudgedentry",
            name="tolerated_load",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="runoff",
            name="disturbances",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="runoff",
            name="fault_kind",
            field=models.CharField(
                blank=True,
                choices=[
                    ("site", "Site"),
                    ("problem", "Problem"),
                    ("disturbed", "Disturbed"),
                    ("platform", "Platform"),
                ],
                max_length=10,
            ),
        ),
        migrations.AddField(
            model_name="runoff",
            name="rules",
            field=models.PositiveSmallIntegerField(default=2),
        ),
        migrations.AddField(
            model_name="runoffentry",
            name="tolerated_load",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="submission",
            name="tolerated_load",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="validation",
            name="disturbances",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="validation",
            name="fault_kind",
            field=models.CharField(
                blank=True,
                choices=[
                    ("site", "Site"),
                    ("problem", "Problem"),
                    ("disturbed", "Disturbed"),
                    ("platform", "Platform"),
                ],
                max_length=10,
            ),
        ),
        migrations.RunPython(keep_published_ranks, migrations.RunPython.noop),
        migrations.RunPython(note_platforms, migrations.RunPython.noop),
        migrations.RunPython(note_lab_results, migrations.RunPython.noop),
    ]
