"""Makes a new database's tables in one step each. Replaying their history takes several times as long."""

import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


def _id() -> models.BigAutoField:
    return models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")


class Migration(migrations.Migration):
    replaces = [
        ("contest", "0001_initial"),
        ("contest", "0002_grid"),
        ("contest", "0003_grid"),
        ("contest", "0004_quotas_and_extensions"),
        ("contest", "0005_erased_account_names"),
        ("contest", "0006_fair_measurement"),
        ("contest", "0007_answers_outlast_askers"),
        ("contest", "0008_scored_version"),
        ("contest", "0009_runs"),
        ("contest", "0010_fill_runs"),
        ("contest", "0011_drop_job_keys"),
        ("contest", "0012_board_revisions"),
    ]

    initial = True

    dependencies = [
        ("accounts", "0002_quotas_and_extensions"),
        ("testbed", "0011_reservations"),
    ]

    operations = [
        migrations.CreateModel(
            name="Announcement",
            fields=[
                ("id", _id()),
                ("title", models.CharField(max_length=200)),
                ("text", models.TextField()),
                ("posted_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("edited_at", models.DateTimeField(blank=True, null=True)),
                (
                    "event",
                    models.ForeignKey(
                        on_delete=models.CASCADE, related_name="announcements", to="accounts.event"
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
            },
        ),
        migrations.CreateModel(
            name="BoardRules",
            fields=[
                ("id", _id()),
                (
                    "visibility",
                    models.CharField(
                        choices=[
                            ("public", "Public"),
                            ("members", "Members only"),
                            ("pseudonymous", "Public, under pseudonyms"),
                        ],
                        default="public",
                        max_length=12,
                    ),
                ),
                ("freezes_at", models.DateTimeField(blank=True, null=True)),
                ("published_at", models.DateTimeField(blank=True, null=True)),
                (
                    "event",
                    models.OneToOneField(on_delete=models.CASCADE, related_name="+", to="accounts.event"),
                ),
                ("daily_quota", models.PositiveIntegerField(blank=True, default=20, null=True)),
            ],
            options={
                "verbose_name_plural": "board rules",
            },
        ),
        migrations.CreateModel(
            name="Criterion",
            fields=[
                ("id", _id()),
                ("name", models.CharField(max_length=60)),
                ("description", models.CharField(blank=True, max_length=300)),
                ("weight", models.PositiveSmallIntegerField()),
                (
                    "event",
                    models.ForeignKey(on_delete=models.CASCADE, related_name="criteria", to="accounts.event"),
                ),
            ],
            options={
                "verbose_name_plural": "criteria",
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Disqualification",
            fields=[
                ("id", _id()),
                ("reason", models.TextField()),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "team",
                    models.OneToOneField(
                        on_delete=models.CASCADE, related_name="disqualification", to="accounts.team"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="FreeEntry",
            fields=[
                ("id", _id()),
                ("title", models.CharField(max_length=200)),
                ("abstract", models.TextField()),
                ("proposed_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("changed_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("has_report", models.BooleanField(default=False)),
                (
                    "team",
                    models.OneToOneField(
                        on_delete=models.PROTECT, related_name="free_entry", to="accounts.team"
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "free entries",
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="FreeRoutine",
            fields=[
                ("id", _id()),
                ("proposal_deadline", models.DateTimeField(blank=True, null=True)),
                ("entry_deadline", models.DateTimeField(blank=True, null=True)),
                ("published_at", models.DateTimeField(blank=True, null=True)),
                (
                    "event",
                    models.OneToOneField(on_delete=models.CASCADE, related_name="+", to="accounts.event"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Phase",
            fields=[
                ("id", _id()),
                (
                    "kind",
                    models.CharField(
                        choices=[("preliminary", "Preliminary phase"), ("final", "Final phase")],
                        max_length=12,
                    ),
                ),
                ("opens_at", models.DateTimeField()),
                ("closes_at", models.DateTimeField()),
                ("quota", models.PositiveIntegerField(blank=True, null=True)),
                ("daily_quota", models.PositiveIntegerField(blank=True, default=20, null=True)),
                (
                    "event",
                    models.ForeignKey(on_delete=models.CASCADE, related_name="phases", to="accounts.event"),
                ),
            ],
            options={
                "ordering": ["opens_at"],
                "constraints": [
                    models.UniqueConstraint(fields=("event", "kind"), name="one_phase_per_kind"),
                    models.CheckConstraint(
                        condition=models.Q(("closes_at__gt", models.F("opens_at"))),
                        name="phase_closes_after_it_opens",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Problem",
            fields=[
                ("id", _id()),
                ("name", models.SlugField()),
                ("title", models.CharField(max_length=200)),
                ("package_file", models.CharField(max_length=64)),
                ("is_open", models.BooleanField(default=False)),
                (
                    "event",
                    models.ForeignKey(on_delete=models.CASCADE, related_name="problems", to="accounts.event"),
                ),
                (
                    "site",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=models.PROTECT,
                        related_name="problems",
                        to="testbed.site",
                    ),
                ),
                ("platform", models.JSONField(blank=True, default=dict)),
            ],
            options={
                "ordering": ["pk"],
                "constraints": [
                    models.UniqueConstraint(fields=("event", "name"), name="one_problem_per_name")
                ],
            },
        ),
        migrations.CreateModel(
            name="Question",
            fields=[
                ("id", _id()),
                ("text", models.TextField()),
                ("asked_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("answer", models.TextField(blank=True)),
                ("answered_at", models.DateTimeField(blank=True, null=True)),
                ("public_text", models.TextField(blank=True)),
                (
                    "asker",
                    models.ForeignKey(
                        on_delete=models.PROTECT, related_name="questions", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "event",
                    models.ForeignKey(
                        on_delete=models.CASCADE, related_name="questions", to="accounts.event"
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            ("public_text", ""), models.Q(("answer", ""), _negated=True), _connector="OR"
                        ),
                        name="public_questions_are_answered",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="JuryConflict",
            fields=[
                ("id", _id()),
                ("reason", models.CharField(blank=True, max_length=300)),
                (
                    "juror",
                    models.ForeignKey(
                        on_delete=models.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=models.CASCADE, related_name="jury_conflicts", to="accounts.team"
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
                "constraints": [
                    models.UniqueConstraint(fields=("team", "juror"), name="one_conflict_per_juror")
                ],
            },
        ),
        migrations.CreateModel(
            name="PracticeRules",
            fields=[
                ("id", _id()),
                ("daily_quota", models.PositiveIntegerField(default=50)),
                ("at_once", models.PositiveIntegerField(default=2)),
                ("max_seconds", models.PositiveIntegerField(default=120)),
                ("max_memory_mb", models.PositiveIntegerField(default=2048)),
                ("allows_network", models.BooleanField(default=False)),
                (
                    "event",
                    models.OneToOneField(on_delete=models.CASCADE, related_name="+", to="accounts.event"),
                ),
            ],
            options={
                "verbose_name_plural": "practice rules",
            },
        ),
        migrations.CreateModel(
            name="BoardRevision",
            fields=[
                ("id", _id()),
                ("problem_id", models.BigIntegerField()),
                ("is_of_names", models.BooleanField()),
                ("revision", models.UUIDField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("problem_id", "is_of_names"), name="one_revision")
                ],
            },
        ),
        migrations.CreateModel(
            name="EarlierAbstract",
            fields=[
                ("id", _id()),
                ("title", models.CharField(max_length=200)),
                ("abstract", models.TextField()),
                ("replaced_at", models.DateTimeField()),
                (
                    "entry",
                    models.ForeignKey(
                        on_delete=models.CASCADE, related_name="earlier_abstracts", to="contest.freeentry"
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
            },
        ),
        migrations.CreateModel(
            name="JuryScore",
            fields=[
                ("id", _id()),
                ("feedback", models.TextField(blank=True)),
                ("saved_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("is_published", models.BooleanField(default=False)),
                (
                    "entry",
                    models.ForeignKey(
                        on_delete=models.CASCADE, related_name="scores", to="contest.freeentry"
                    ),
                ),
                (
                    "juror",
                    models.ForeignKey(
                        on_delete=models.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
                ("entry_version", models.DateTimeField(blank=True, null=True)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("entry", "juror"), name="one_score_per_juror")
                ],
            },
        ),
        migrations.CreateModel(
            name="FreeFile",
            fields=[
                ("id", _id()),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("proposal", "Proposal"),
                            ("report", "Report"),
                            ("code", "Code"),
                            ("figure", "Figure"),
                        ],
                        max_length=10,
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("sha256", models.CharField(max_length=64)),
                ("size", models.PositiveIntegerField()),
                ("image_type", models.CharField(blank=True, max_length=20)),
                ("received_at", models.DateTimeField()),
                ("is_current", models.BooleanField(default=True)),
                (
                    "entry",
                    models.ForeignKey(on_delete=models.CASCADE, related_name="files", to="contest.freeentry"),
                ),
            ],
            options={
                "ordering": ["pk"],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("is_current", True), models.Q(("kind", "figure"), _negated=True)),
                        fields=("entry", "kind"),
                        name="one_current_file_per_kind",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Extension",
            fields=[
                ("id", _id()),
                ("closes_at", models.DateTimeField(blank=True, null=True)),
                ("extra_entries", models.PositiveIntegerField(default=0)),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=models.CASCADE, related_name="extensions", to="accounts.team"
                    ),
                ),
                (
                    "phase",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=models.CASCADE,
                        related_name="extensions",
                        to="contest.phase",
                    ),
                ),
                (
                    "routine",
                    models.CharField(
                        choices=[("regular", "Regular routine"), ("free", "Free routine")],
                        default="regular",
                        max_length=12,
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
                "constraints": [
                    models.UniqueConstraint(fields=("phase", "team"), name="one_extension_per_phase"),
                    models.UniqueConstraint(
                        condition=models.Q(("phase", None)),
                        fields=("routine", "team"),
                        name="one_extension_per_routine",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Finalist",
            fields=[
                ("id", _id()),
                ("promoted_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("team", models.ForeignKey(on_delete=models.CASCADE, related_name="+", to="accounts.team")),
                (
                    "problem",
                    models.ForeignKey(
                        on_delete=models.CASCADE, related_name="finalists", to="contest.problem"
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("problem", "team"), name="one_finalist_per_team")
                ],
            },
        ),
        migrations.CreateModel(
            name="ProblemVersion",
            fields=[
                ("id", _id()),
                ("number", models.PositiveIntegerField()),
                ("package_file", models.CharField(max_length=64)),
                ("digest", models.CharField(max_length=64)),
                ("added_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("needs_validation", models.BooleanField(default=True)),
                (
                    "problem",
                    models.ForeignKey(
                        on_delete=models.CASCADE, related_name="versions", to="contest.problem"
                    ),
                ),
            ],
            options={
                "ordering": ["-number"],
                "constraints": [
                    models.UniqueConstraint(fields=("problem", "number"), name="one_version_per_number"),
                    models.UniqueConstraint(fields=("problem", "digest"), name="one_version_per_digest"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Runoff",
            fields=[
                ("id", _id()),
                ("due_at", models.DateTimeField(blank=True, db_index=True, editable=False, null=True)),
                ("requests", models.PositiveBigIntegerField(default=0, editable=False)),
                ("lease_until", models.DateTimeField(blank=True, editable=False, null=True)),
                ("lease_holder", models.UUIDField(blank=True, editable=False, null=True)),
                ("faults", models.PositiveIntegerField(default=0)),
                ("held", models.BooleanField(default=False)),
                (
                    "stage",
                    models.CharField(
                        choices=[("live", "Live"), ("promotion", "Promotion"), ("final", "Final")],
                        max_length=10,
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("running", "Running"),
                            ("done", "Done"),
                            ("cancelled", "Cancelled"),
                            ("replaced", "Replaced"),
                        ],
                        default="running",
                        max_length=10,
                    ),
                ),
                ("wall_seconds", models.PositiveIntegerField()),
                ("closes_site", models.BooleanField(default=False)),
                ("closing_since", models.DateTimeField(blank=True, null=True)),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                (
                    "closure",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=models.SET_NULL,
                        related_name="+",
                        to="testbed.siteclosure",
                    ),
                ),
                (
                    "problem",
                    models.ForeignKey(on_delete=models.PROTECT, related_name="runoffs", to="contest.problem"),
                ),
                ("site", models.ForeignKey(on_delete=models.PROTECT, related_name="+", to="testbed.site")),
                ("other_closures", models.ManyToManyField(related_name="+", to="testbed.siteclosure")),
                ("disturbances", models.PositiveIntegerField(default=0)),
                (
                    "fault_kind",
                    models.CharField(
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
                ("rules", models.PositiveSmallIntegerField(default=2)),
                (
                    "run",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=models.PROTECT,
                        related_name="+",
                        to="testbed.spanningrun",
                    ),
                ),
                ("fault_message", models.TextField(blank=True)),
                ("fault_log", models.TextField(blank=True)),
                ("lacks_sites", models.BooleanField(default=False)),
            ],
            options={
                "ordering": ["-pk"],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("state", "running")),
                        fields=("problem",),
                        name="one_running_runoff",
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("state", "done")),
                        fields=("problem", "stage"),
                        name="one_runoff_counts",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Submission",
            fields=[
                ("id", _id()),
                (
                    "verdict",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("accepted", "Accepted"),
                            ("wrong_answer", "Wrong answer"),
                            ("build_failed", "Build failed"),
                            ("crashed", "Crashed"),
                            ("time_limit", "Time limit"),
                            ("memory_limit", "Memory limit"),
                            ("output_limit", "Output limit"),
                        ],
                        max_length=16,
                    ),
                ),
                ("seconds", models.FloatField(blank=True, null=True)),
                ("times", models.JSONField(blank=True, default=list)),
                ("reference_seconds", models.FloatField(blank=True, null=True)),
                ("is_isolated", models.BooleanField(default=True)),
                ("judged_at", models.DateTimeField(blank=True, null=True)),
                ("report", models.JSONField(blank=True, default=dict)),
                (
                    "phase",
                    models.CharField(
                        blank=True,
                        choices=[("preliminary", "Preliminary phase"), ("final", "Final phase")],
                        max_length=12,
                    ),
                ),
                ("received_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("file_name", models.CharField(max_length=200)),
                ("sha256", models.CharField(max_length=64)),
                ("language", models.CharField(max_length=60)),
                ("suffix", models.CharField(blank=True, max_length=8)),
                ("is_nominated", models.BooleanField(default=False)),
                (
                    "person",
                    models.ForeignKey(
                        on_delete=models.PROTECT, related_name="submissions", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "problem",
                    models.ForeignKey(
                        on_delete=models.PROTECT, related_name="submissions", to="contest.problem"
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=models.PROTECT, related_name="submissions", to="accounts.team"
                    ),
                ),
                ("tolerated_load", models.BooleanField(default=False)),
            ],
            options={
                "ordering": ["-received_at", "-pk"],
                "indexes": [models.Index(fields=["problem", "team", "seconds"], name="best_entry_of_a_team")],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(("seconds__isnull", False), ("verdict", "accepted")),
                            models.Q(
                                models.Q(("verdict", "accepted"), _negated=True), ("seconds__isnull", True)
                            ),
                            _connector="OR",
                        ),
                        name="only_accepted_entries_have_a_time",
                    ),
                    models.UniqueConstraint(
                        fields=("problem", "team", "sha256", "suffix"), name="identical_bytes_are_one_entry"
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("is_nominated", True)),
                        fields=("problem", "team"),
                        name="one_nomination",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="PracticeRun",
            fields=[
                ("id", _id()),
                ("due_at", models.DateTimeField(blank=True, db_index=True, editable=False, null=True)),
                ("requests", models.PositiveBigIntegerField(default=0, editable=False)),
                ("lease_until", models.DateTimeField(blank=True, editable=False, null=True)),
                ("lease_holder", models.UUIDField(blank=True, editable=False, null=True)),
                ("file_name", models.CharField(max_length=200)),
                ("sha256", models.CharField(max_length=64)),
                ("input_kind", models.CharField(blank=True, max_length=100)),
                ("other_sites", models.JSONField(blank=True, default=list)),
                ("minimum", models.PositiveIntegerField(blank=True, null=True)),
                ("wait_seconds", models.PositiveIntegerField(blank=True, null=True)),
                ("job_type", models.CharField(default="single", max_length=10)),
                ("count", models.PositiveIntegerField(default=1)),
                ("node_count", models.PositiveIntegerField(default=1)),
                ("arguments", models.JSONField(blank=True, default=list)),
                ("environment", models.JSONField(blank=True, default=dict)),
                ("untimed", models.BooleanField(default=False)),
                ("time_limit", models.FloatField()),
                ("memory_mb", models.PositiveIntegerField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                            ("build_failed", "Build failed"),
                            ("cancelled", "Cancelled"),
                            ("fault", "Site fault"),
                        ],
                        default="queued",
                        max_length=12,
                    ),
                ),
                ("cancel_requested", models.BooleanField(default=False)),
                ("uses_quota", models.BooleanField(default=True)),
                ("received_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                ("detail", models.TextField(blank=True)),
                ("fault", models.TextField(blank=True)),
                ("exit_status", models.IntegerField(blank=True, null=True)),
                ("seconds", models.FloatField(blank=True, null=True)),
                ("measured", models.JSONField(blank=True, default=dict)),
                ("build_log", models.TextField(blank=True)),
                ("output_sha256", models.CharField(blank=True, max_length=64)),
                ("tasks_sha256", models.CharField(blank=True, max_length=64)),
                ("attached_at", models.DateTimeField(blank=True, null=True)),
                (
                    "person",
                    models.ForeignKey(
                        on_delete=models.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "problem",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=models.SET_NULL,
                        related_name="+",
                        to="contest.problem",
                    ),
                ),
                ("site", models.ForeignKey(on_delete=models.PROTECT, related_name="+", to="testbed.site")),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=models.PROTECT, related_name="practice_runs", to="accounts.team"
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=models.PROTECT,
                        related_name="+",
                        to="testbed.spanningrun",
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("attached_at", None), ("state", "done"), _connector="OR"),
                        name="evidence_ran_to_its_end",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Mark",
            fields=[
                ("id", _id()),
                ("points", models.PositiveSmallIntegerField()),
                (
                    "criterion",
                    models.ForeignKey(
                        on_delete=models.RESTRICT, related_name="marks", to="contest.criterion"
                    ),
                ),
                (
                    "score",
                    models.ForeignKey(on_delete=models.CASCADE, related_name="marks", to="contest.juryscore"),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("score", "criterion"), name="one_mark_per_criterion"),
                    models.CheckConstraint(
                        condition=models.Q(("points__lte", 10)), name="mark_is_on_the_scale"
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Validation",
            fields=[
                ("id", _id()),
                ("due_at", models.DateTimeField(blank=True, db_index=True, editable=False, null=True)),
                ("requests", models.PositiveBigIntegerField(default=0, editable=False)),
                ("lease_until", models.DateTimeField(blank=True, editable=False, null=True)),
                ("lease_holder", models.UUIDField(blank=True, editable=False, null=True)),
                ("faults", models.PositiveIntegerField(default=0)),
                ("held", models.BooleanField(default=False)),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("has_passed", models.BooleanField(default=False)),
                ("report", models.JSONField(blank=True, default=dict)),
                ("site", models.ForeignKey(on_delete=models.CASCADE, related_name="+", to="testbed.site")),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=models.CASCADE, related_name="validations", to="contest.problemversion"
                    ),
                ),
                ("disturbances", models.PositiveIntegerField(default=0)),
                (
                    "fault_kind",
                    models.CharField(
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
                (
                    "run",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=models.PROTECT,
                        related_name="+",
                        to="testbed.spanningrun",
                    ),
                ),
                ("fault_message", models.TextField(blank=True)),
                ("fault_log", models.TextField(blank=True)),
                ("lacks_sites", models.BooleanField(default=False)),
            ],
            options={
                "ordering": ["-pk"],
                "constraints": [
                    models.UniqueConstraint(fields=("version", "site"), name="one_validation_per_site")
                ],
            },
        ),
        migrations.CreateModel(
            name="Rejudge",
            fields=[
                ("id", _id()),
                ("package_file", models.CharField(max_length=64)),
                (
                    "state",
                    models.CharField(
                        choices=[("open", "Open"), ("applied", "Applied"), ("discarded", "Discarded")],
                        default="open",
                        max_length=10,
                    ),
                ),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                (
                    "problem",
                    models.ForeignKey(
                        on_delete=models.PROTECT, related_name="rejudges", to="contest.problem"
                    ),
                ),
                (
                    "site",
                    models.ForeignKey(
                        blank=True, null=True, on_delete=models.PROTECT, related_name="+", to="testbed.site"
                    ),
                ),
                (
                    "only",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=models.PROTECT,
                        related_name="+",
                        to="contest.submission",
                    ),
                ),
                ("platform", models.JSONField(blank=True, default=dict)),
            ],
            options={
                "ordering": ["-pk"],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("state", "open")), fields=("problem",), name="one_open_rejudge"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="RunoffEntry",
            fields=[
                ("id", _id()),
                (
                    "verdict",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("accepted", "Accepted"),
                            ("wrong_answer", "Wrong answer"),
                            ("build_failed", "Build failed"),
                            ("crashed", "Crashed"),
                            ("time_limit", "Time limit"),
                            ("memory_limit", "Memory limit"),
                            ("output_limit", "Output limit"),
                        ],
                        max_length=16,
                    ),
                ),
                ("seconds", models.FloatField(blank=True, null=True)),
                ("times", models.JSONField(blank=True, default=list)),
                ("reference_seconds", models.FloatField(blank=True, null=True)),
                ("is_isolated", models.BooleanField(default=True)),
                ("judged_at", models.DateTimeField(blank=True, null=True)),
                ("report", models.JSONField(blank=True, default=dict)),
                (
                    "runoff",
                    models.ForeignKey(on_delete=models.CASCADE, related_name="entries", to="contest.runoff"),
                ),
                (
                    "submission",
                    models.ForeignKey(
                        on_delete=models.PROTECT, related_name="runoff_entries", to="contest.submission"
                    ),
                ),
                ("tolerated_load", models.BooleanField(default=False)),
            ],
            options={
                "verbose_name_plural": "runoff entries",
                "ordering": ["submission__received_at", "submission"],
                "constraints": [
                    models.UniqueConstraint(fields=("runoff", "submission"), name="once_in_a_runoff")
                ],
            },
        ),
        migrations.CreateModel(
            name="Judging",
            fields=[
                ("id", _id()),
                ("due_at", models.DateTimeField(blank=True, db_index=True, editable=False, null=True)),
                ("requests", models.PositiveBigIntegerField(default=0, editable=False)),
                ("lease_until", models.DateTimeField(blank=True, editable=False, null=True)),
                ("lease_holder", models.UUIDField(blank=True, editable=False, null=True)),
                ("faults", models.PositiveIntegerField(default=0)),
                ("held", models.BooleanField(default=False)),
                (
                    "submission",
                    models.OneToOneField(
                        on_delete=models.CASCADE, related_name="judging", to="contest.submission"
                    ),
                ),
                ("disturbances", models.PositiveIntegerField(default=0)),
                (
                    "fault_kind",
                    models.CharField(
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
                ("first_seconds", models.FloatField(blank=True, null=True)),
                (
                    "run",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=models.PROTECT,
                        related_name="+",
                        to="testbed.spanningrun",
                    ),
                ),
                ("fault_message", models.TextField(blank=True)),
                ("fault_log", models.TextField(blank=True)),
                ("lacks_sites", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="RejudgedEntry",
            fields=[
                ("id", _id()),
                ("due_at", models.DateTimeField(blank=True, db_index=True, editable=False, null=True)),
                ("requests", models.PositiveBigIntegerField(default=0, editable=False)),
                ("lease_until", models.DateTimeField(blank=True, editable=False, null=True)),
                ("lease_holder", models.UUIDField(blank=True, editable=False, null=True)),
                (
                    "verdict",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("accepted", "Accepted"),
                            ("wrong_answer", "Wrong answer"),
                            ("build_failed", "Build failed"),
                            ("crashed", "Crashed"),
                            ("time_limit", "Time limit"),
                            ("memory_limit", "Memory limit"),
                            ("output_limit", "Output limit"),
                        ],
                        max_length=16,
                    ),
                ),
                ("seconds", models.FloatField(blank=True, null=True)),
                ("times", models.JSONField(blank=True, default=list)),
                ("reference_seconds", models.FloatField(blank=True, null=True)),
                ("is_isolated", models.BooleanField(default=True)),
                ("judged_at", models.DateTimeField(blank=True, null=True)),
                ("report", models.JSONField(blank=True, default=dict)),
                ("faults", models.PositiveIntegerField(default=0)),
                ("held", models.BooleanField(default=False)),
                ("is_started", models.BooleanField(default=False)),
                ("replaced_report", models.JSONField(blank=True, default=dict)),
                (
                    "rejudge",
                    models.ForeignKey(on_delete=models.CASCADE, related_name="entries", to="contest.rejudge"),
                ),
                (
                    "submission",
                    models.ForeignKey(
                        on_delete=models.PROTECT, related_name="rejudged", to="contest.submission"
                    ),
                ),
                ("disturbances", models.PositiveIntegerField(default=0)),
                (
                    "fault_kind",
                    models.CharField(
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
                ("first_seconds", models.FloatField(blank=True, null=True)),
                ("tolerated_load", models.BooleanField(default=False)),
                (
                    "run",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=models.PROTECT,
                        related_name="+",
                        to="testbed.spanningrun",
                    ),
                ),
                ("fault_message", models.TextField(blank=True)),
                ("fault_log", models.TextField(blank=True)),
                ("lacks_sites", models.BooleanField(default=False)),
            ],
            options={
                "verbose_name_plural": "rejudged entries",
                "ordering": ["pk"],
                "constraints": [
                    models.UniqueConstraint(fields=("rejudge", "submission"), name="once_in_a_rejudge")
                ],
            },
        ),
        migrations.CreateModel(
            name="Placement",
            fields=[
                ("id", _id()),
                (
                    "problem",
                    models.ForeignKey(
                        on_delete=models.CASCADE, related_name="placements", to="contest.problem"
                    ),
                ),
                (
                    "rejudge",
                    models.OneToOneField(
                        blank=True,
                        null=True,
                        on_delete=models.CASCADE,
                        related_name="placement",
                        to="contest.rejudge",
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
            },
        ),
        migrations.CreateModel(
            name="PlacedSite",
            fields=[
                ("id", _id()),
                ("site", models.ForeignKey(on_delete=models.PROTECT, related_name="+", to="testbed.site")),
                (
                    "placement",
                    models.ForeignKey(
                        on_delete=models.CASCADE, related_name="places", to="contest.placement"
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
                "constraints": [
                    models.UniqueConstraint(fields=("placement", "site"), name="one_place_per_site")
                ],
            },
        ),
    ]
