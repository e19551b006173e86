"""Earlier releases kept no former names, but a team that nobody has named still bears its founder's."""

import re
from datetime import timedelta
from typing import Any

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

AT_ONCE = timedelta(seconds=2)


def recover(apps: Any, schema_editor: Any) -> None:
    log = apps.get_model("accounts", "AuditEntry").objects.order_by("pk")
    former = apps.get_model("accounts", "FormerName").objects
    rows = apps.get_model("accounts", "Registration").objects.select_related("team")

    def was_named(team: Any) -> Any:
        """A renaming that came with a person's own is no choice of a name."""
        last = log.filter(action="team.renamed", detail=f"Team {team.pk}").last()
        later = log.filter(actor=last.actor_id, pk__gt=last.pk) if last else log.none()
        cause = later.exclude(action="team.renamed").first()
        return last and not (cause and cause.action == "person.renamed" and cause.at - last.at < AT_ONCE)

    for row in rows.filter(person__in=log.filter(action="person.renamed").values("person")):
        team = row.team
        name = re.sub(r" \(\d+\)$", "", team.name)
        is_accounted_for = (
            name == f"Team {team.pk}"
            or rows.filter(team=team, person__name=name).exists()
            or team.event.invitations.filter(team_name=name).exists()
        )
        if not (is_accounted_for or was_named(team)):
            former.get_or_create(person_id=row.person_id, name=name)
    # The worker finishes the erasure of anyone who has a former name, and so renames their team's files.
    for row in rows.filter(person__erased_at__isnull=False):
        if rows.filter(team=row.team, person__erased_at=None).exists():
            former.get_or_create(person_id=row.person_id, name="")


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0005_work_stopped_at"),
    ]

    operations = [
        migrations.CreateModel(
            name="FormerName",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(blank=True, max_length=160)),
                (
                    "person",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="former_names",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("person", "name"), name="one_row_per_former_name")
                ],
            },
        ),
        migrations.RunPython(recover, migrations.RunPython.noop),
    ]
