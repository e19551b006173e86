import uuid

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Job",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.UUIDField(default=uuid.uuid4, editable=False, unique=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("submitted", "In the site's queue"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("lost", "Lost"),
                            ("rejected", "Rejected"),
                            ("cancelled", "Cancelled"),
                        ],
                        db_index=True,
                        default="queued",
                        max_length=10,
                    ),
                ),
                ("spec", models.JSONField()),
                ("wall_seconds", models.PositiveIntegerField()),
                ("memory_mb", models.PositiveIntegerField(blank=True, null=True)),
                ("is_test", models.BooleanField(default=False)),
                ("notify", models.CharField(blank=True, max_length=100)),
                ("cancel_requested", models.BooleanField(default=False)),
                ("interrupted", models.BooleanField(default=False)),
                ("native_id", models.CharField(blank=True, max_length=100)),
                ("progress", models.JSONField(blank=True, default=dict)),
                ("result", models.JSONField(blank=True, null=True)),
                ("message", models.TextField(blank=True)),
                ("node_seconds", models.FloatField(default=0)),
                ("queued_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("submitted_at", models.DateTimeField(blank=True, null=True)),
                ("started_at", models.DateTimeField(blank=True, null=True)),
                ("missing_since", models.DateTimeField(blank=True, null=True)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                ("left_on_site", models.BooleanField(default=False)),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Monitoring",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("due_at", models.DateTimeField(blank=True, db_index=True, editable=False, null=True)),
                ("requests", models.PositiveBigIntegerField(default=0, editable=False)),
                ("lease_until", models.DateTimeField(blank=True, editable=False, null=True)),
                ("lease_holder", models.UUIDField(blank=True, editable=False, null=True)),
                ("webhook", models.CharField(blank=True, max_length=500)),
                ("required_software", models.TextField(blank=True, default="ssh\ngcc")),
            ],
            options={
                "constraints": [models.CheckConstraint(condition=models.Q(("id", 1)), name="one_monitoring")],
            },
        ),
        migrations.CreateModel(
            name="Site",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        help_text="Short: people will type ssh NAME.",
                        max_length=32,
                        unique=True,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[a-z][a-z0-9-]*\\Z",
                                "Use lower-case letters, digits and hyphens; start with a letter.",
                            )
                        ],
                    ),
                ),
                ("institution", models.CharField(blank=True, max_length=150, verbose_name="run by")),
                (
                    "note",
                    models.TextField(
                        blank=True,
                        help_text="A VPN that they need, say.",
                        verbose_name="note for participants",
                    ),
                ),
                ("enabled", models.BooleanField(default=True, help_text="A disabled site is not contacted.")),
                ("identity", models.UUIDField(default=uuid.uuid4, editable=False, unique=True)),
                ("is_lab", models.BooleanField(default=False, editable=False)),
                (
                    "host",
                    models.CharField(
                        max_length=253,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[A-Za-z0-9:][A-Za-z0-9_.:-]*\\Z",
                                "Give a host name or address alone, without user@.",
                            )
                        ],
                        verbose_name="front end",
                    ),
                ),
                (
                    "port",
                    models.PositiveIntegerField(
                        default=22,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(65535),
                        ],
                    ),
                ),
                ("host_key", models.TextField(blank=True, editable=False)),
                ("changed_host_key", models.TextField(blank=True, editable=False)),
                (
                    "jump_host",
                    models.CharField(
                        blank=True,
                        max_length=253,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[A-Za-z0-9:][A-Za-z0-9_.:-]*\\Z",
                                "Give a host name or address alone, without user@.",
                            )
                        ],
                    ),
                ),
                (
                    "jump_port",
                    models.PositiveIntegerField(
                        default=22,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(65535),
                        ],
                    ),
                ),
                (
                    "jump_user",
                    models.CharField(
                        blank=True,
                        help_text="Logs in with the portal's judge key.",
                        max_length=64,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[A-Za-z0-9_][A-Za-z0-9_.@-]*\\Z", "This is not a Unix user name."
                            )
                        ],
                    ),
                ),
                ("jump_host_key", models.TextField(blank=True, editable=False)),
                (
                    "judge_user",
                    models.CharField(
                        default="gcjudge",
                        help_text="An ordinary account that no participant can use. Checks, builds and runs use it.",
                        max_length=64,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[A-Za-z0-9_][A-Za-z0-9_.@-]*\\Z", "This is not a Unix user name."
                            )
                        ],
                        verbose_name="judge account",
                    ),
                ),
                (
                    "agent_user",
                    models.CharField(
                        blank=True,
                        help_text="root, or a user who gets a sudo rule for the agent alone. Empty for a judge-only site.",
                        max_length=64,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[A-Za-z0-9_][A-Za-z0-9_.@-]*\\Z", "This is not a Unix user name."
                            )
                        ],
                        verbose_name="agent's login",
                    ),
                ),
                (
                    "mode",
                    models.CharField(
                        choices=[
                            ("automatic", "Automatic: the portal applies each change at once"),
                            ("approve", "Approve each plan: changes wait for a person, revocations too"),
                            ("manual", "Manual: the administrator runs the agent by hand"),
                        ],
                        default="automatic",
                        max_length=12,
                        verbose_name="changes to accounts",
                    ),
                ),
                (
                    "scheduler",
                    models.CharField(
                        choices=[("fork", "None: run on the front end (fork)"), ("slurm", "Slurm")],
                        default="fork",
                        max_length=16,
                    ),
                ),
                (
                    "queue",
                    models.CharField(
                        blank=True,
                        max_length=100,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[A-Za-z0-9_][A-Za-z0-9_.,@:+-]*\\Z", "Give one word, without blanks."
                            )
                        ],
                    ),
                ),
                (
                    "project",
                    models.CharField(
                        blank=True,
                        max_length=100,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[A-Za-z0-9_][A-Za-z0-9_.,@:+-]*\\Z", "Give one word, without blanks."
                            )
                        ],
                    ),
                ),
                (
                    "qos",
                    models.CharField(
                        blank=True,
                        max_length=100,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[A-Za-z0-9_][A-Za-z0-9_.,@:+-]*\\Z", "Give one word, without blanks."
                            )
                        ],
                        verbose_name="QOS",
                    ),
                ),
                (
                    "directives",
                    models.TextField(
                        blank=True, help_text="One on each line.", verbose_name="further directives"
                    ),
                ),
                (
                    "slots",
                    models.PositiveIntegerField(
                        default=1,
                        help_text="The most jobs that the portal has there at once.",
                        validators=[django.core.validators.MinValueValidator(1)],
                    ),
                ),
                (
                    "nodes",
                    models.TextField(
                        blank=True, help_text="Compute nodes' names, one on each line, or as node[01-16]."
                    ),
                ),
                (
                    "cpus_per_node",
                    models.PositiveIntegerField(blank=True, null=True, verbose_name="CPUs per node"),
                ),
                (
                    "private_nodes",
                    models.BooleanField(default=False, verbose_name="nodes have private addresses"),
                ),
                (
                    "gatekeeper",
                    models.CharField(
                        blank=True,
                        help_text="HOST or HOST:PORT.",
                        max_length=260,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[A-Za-z0-9:][A-Za-z0-9_.:-]*\\Z",
                                "Give a host name or address alone, without user@.",
                            )
                        ],
                        verbose_name="Globus gatekeeper",
                    ),
                ),
                ("catalogue_settings", models.JSONField(blank=True, default=dict, editable=False)),
                (
                    "work_dir",
                    models.CharField(
                        default="gridchallenge-work",
                        help_text="Shared with the nodes. A relative path starts at the judge's home.",
                        max_length=255,
                        verbose_name="work folder",
                    ),
                ),
                (
                    "python",
                    models.CharField(default="python3", help_text="Version 3.9 or later.", max_length=255),
                ),
                (
                    "preamble",
                    models.TextField(
                        blank=True, help_text="Bash lines that run first, such as module load gcc."
                    ),
                ),
                (
                    "extra_paths",
                    models.TextField(
                        blank=True,
                        help_text="Folders that the sandbox may read besides /usr, one on each line.",
                    ),
                ),
                (
                    "machine_lock",
                    models.CharField(
                        blank=True,
                        help_text="Fork sites on one machine take turns by naming the same file.",
                        max_length=255,
                    ),
                ),
                (
                    "trusts_entries",
                    models.BooleanField(
                        default=False,
                        help_text="Entries can then do all that the judge account can. Boards say so.",
                        verbose_name="run entries without a sandbox",
                    ),
                ),
                (
                    "administrators",
                    models.ManyToManyField(
                        blank=True, related_name="administered_sites", to=settings.AUTH_USER_MODEL
                    ),
                ),
                ("events", models.ManyToManyField(blank=True, related_name="sites", to="accounts.event")),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Repair",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("account", models.CharField(max_length=64)),
                ("action", models.CharField(max_length=40)),
                ("detail", models.TextField(blank=True)),
                (
                    "site",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="repairs", to="testbed.site"
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
            },
        ),
        migrations.CreateModel(
            name="Provisioning",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("due_at", models.DateTimeField(blank=True, db_index=True, editable=False, null=True)),
                ("requests", models.PositiveBigIntegerField(default=0, editable=False)),
                ("lease_until", models.DateTimeField(blank=True, editable=False, null=True)),
                ("lease_holder", models.UUIDField(blank=True, editable=False, null=True)),
                ("access_revision", models.PositiveBigIntegerField(default=0)),
                ("generation", models.PositiveBigIntegerField(default=0)),
                ("desired_digest", models.CharField(blank=True, max_length=64)),
                ("newer_generation", models.PositiveBigIntegerField(blank=True, null=True)),
                ("agent_version", models.CharField(blank=True, max_length=40)),
                ("policy", models.JSONField(blank=True, default=dict)),
                ("reconciled_at", models.DateTimeField(blank=True, null=True)),
                ("failures", models.PositiveIntegerField(default=0)),
                ("error", models.TextField(blank=True)),
                ("waiting_since", models.DateTimeField(blank=True, null=True)),
                ("told_of_revocation", models.BooleanField(default=False)),
                ("plan", models.JSONField(blank=True, default=list)),
                ("plan_digest", models.CharField(blank=True, max_length=64)),
                ("approved_digest", models.CharField(blank=True, max_length=64)),
                ("unlisted", models.JSONField(blank=True, default=list)),
                ("disowned", models.JSONField(blank=True, default=list)),
                ("preflight", models.JSONField(blank=True, default=list)),
                ("preflight_at", models.DateTimeField(blank=True, null=True)),
                ("preflight_due_at", models.DateTimeField(blank=True, null=True)),
                ("usage_at", models.DateTimeField(blank=True, null=True)),
                (
                    "probe",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="testbed.job",
                    ),
                ),
                (
                    "site",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="provisioning",
                        to="testbed.site",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="ManualRequest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.UUIDField(default=uuid.uuid4, editable=False, unique=True)),
                ("verb", models.CharField(max_length=16)),
                ("generation", models.PositiveBigIntegerField()),
                ("context", models.JSONField(blank=True, default=dict)),
                ("answered_at", models.DateTimeField(blank=True, null=True)),
                (
                    "site",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="manual_requests",
                        to="testbed.site",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="KeyChange",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("due_at", models.DateTimeField(blank=True, db_index=True, editable=False, null=True)),
                ("requests", models.PositiveBigIntegerField(default=0, editable=False)),
                ("lease_until", models.DateTimeField(blank=True, editable=False, null=True)),
                ("lease_holder", models.UUIDField(blank=True, editable=False, null=True)),
                ("goal", models.PositiveIntegerField()),
                ("oldest", models.PositiveIntegerField()),
                ("judge", models.PositiveIntegerField()),
                ("agent", models.PositiveIntegerField()),
                ("jump", models.PositiveIntegerField()),
                ("message", models.TextField(blank=True)),
                (
                    "site",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="key_change",
                        to="testbed.site",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="JobQueue",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("due_at", models.DateTimeField(blank=True, db_index=True, editable=False, null=True)),
                ("requests", models.PositiveBigIntegerField(default=0, editable=False)),
                ("lease_until", models.DateTimeField(blank=True, editable=False, null=True)),
                ("lease_holder", models.UUIDField(blank=True, editable=False, null=True)),
                ("error", models.TextField(blank=True)),
                ("node_seconds", models.FloatField(default=0)),
                (
                    "site",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="job_queue",
                        to="testbed.site",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="job",
            name="site",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="jobs", to="testbed.site"
            ),
        ),
        migrations.CreateModel(
            name="Health",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("due_at", models.DateTimeField(blank=True, db_index=True, editable=False, null=True)),
                ("requests", models.PositiveBigIntegerField(default=0, editable=False)),
                ("lease_until", models.DateTimeField(blank=True, editable=False, null=True)),
                ("lease_holder", models.UUIDField(blank=True, editable=False, null=True)),
                (
                    "seen",
                    models.CharField(
                        choices=[
                            ("down", "Down"),
                            ("stale", "Stale"),
                            ("warning", "Warning"),
                            ("unknown", "Not checked yet"),
                            ("ok", "Healthy"),
                            ("disabled", "Disabled"),
                        ],
                        default="unknown",
                        max_length=10,
                    ),
                ),
                ("checked_at", models.DateTimeField(blank=True, null=True)),
                ("checks", models.JSONField(blank=True, default=list)),
                ("nodes", models.JSONField(blank=True, default=list)),
                ("software", models.JSONField(blank=True, default=list)),
                ("load", models.FloatField(blank=True, null=True)),
                ("jobs_waiting", models.PositiveIntegerField(blank=True, null=True)),
                ("paused", models.BooleanField(default=False)),
                ("settings_digest", models.CharField(blank=True, max_length=64)),
                ("software_checked_at", models.DateTimeField(blank=True, null=True)),
                ("test_job_due_at", models.DateTimeField(blank=True, null=True)),
                ("sandbox_failed_at", models.DateTimeField(blank=True, null=True)),
                (
                    "alerted_state",
                    models.CharField(
                        choices=[
                            ("down", "Down"),
                            ("stale", "Stale"),
                            ("warning", "Warning"),
                            ("unknown", "Not checked yet"),
                            ("ok", "Healthy"),
                            ("disabled", "Disabled"),
                        ],
                        default="ok",
                        max_length=10,
                    ),
                ),
                ("alerted_checks", models.JSONField(blank=True, default=list)),
                (
                    "site",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="health", to="testbed.site"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="SiteClosure",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("reason", models.TextField()),
                ("closed_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("confirmed_at", models.DateTimeField(blank=True, null=True)),
                ("reopened_at", models.DateTimeField(blank=True, null=True)),
                (
                    "site",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="closures",
                        to="testbed.site",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SiteMonitoring",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("webhook", models.CharField(blank=True, max_length=500)),
                ("webhook_may_be_private", models.BooleanField(default=False, editable=False)),
                ("required_software", models.TextField(blank=True)),
                ("probes_nodes", models.BooleanField(default=False, verbose_name="probe the nodes")),
                (
                    "site",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="testbed.site"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Survey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("due_at", models.DateTimeField(blank=True, db_index=True, editable=False, null=True)),
                ("requests", models.PositiveBigIntegerField(default=0, editable=False)),
                ("lease_until", models.DateTimeField(blank=True, editable=False, null=True)),
                ("lease_holder", models.UUIDField(blank=True, editable=False, null=True)),
                (
                    "site",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="survey", to="testbed.site"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Teardown",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("names", models.JSONField()),
                ("requested_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                ("gone", models.JSONField(blank=True, default=list)),
                ("remains", models.JSONField(blank=True, default=list)),
                ("error", models.TextField(blank=True)),
                (
                    "site",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="teardowns",
                        to="testbed.site",
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
            },
        ),
        migrations.CreateModel(
            name="WebhookMessage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("due_at", models.DateTimeField(blank=True, db_index=True, editable=False, null=True)),
                ("requests", models.PositiveBigIntegerField(default=0, editable=False)),
                ("lease_until", models.DateTimeField(blank=True, editable=False, null=True)),
                ("lease_holder", models.UUIDField(blank=True, editable=False, null=True)),
                ("text", models.TextField()),
                ("queued_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("error", models.TextField(blank=True)),
                (
                    "site",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="testbed.site",
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Reading",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("start", models.DateTimeField(db_index=True)),
                ("checks", models.PositiveIntegerField(default=0)),
                ("down", models.PositiveIntegerField(default=0)),
                ("warnings", models.PositiveIntegerField(default=0)),
                ("answered", models.PositiveIntegerField(default=0)),
                ("load", models.FloatField(default=0)),
                ("busy_nodes", models.FloatField(default=0)),
                ("jobs_waiting", models.FloatField(default=0)),
                (
                    "site",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="readings",
                        to="testbed.site",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("site", "start"), name="one_reading_per_period")
                ],
            },
        ),
        migrations.CreateModel(
            name="MaintenanceWindow",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("starts_at", models.DateTimeField(verbose_name="starts")),
                ("ends_at", models.DateTimeField(verbose_name="ends")),
                (
                    "note",
                    models.CharField(
                        blank=True, help_text="Shown on the public status page.", max_length=200
                    ),
                ),
                (
                    "site",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="maintenance_windows",
                        to="testbed.site",
                    ),
                ),
            ],
            options={
                "ordering": ["starts_at"],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("ends_at__gt", models.F("starts_at"))),
                        name="maintenance_ends_after_it_starts",
                        violation_error_message="The window has to end after it starts.",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Incident",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("down", "Down"),
                            ("stale", "Stale"),
                            ("warning", "Warning"),
                            ("unknown", "Not checked yet"),
                            ("ok", "Healthy"),
                            ("disabled", "Disabled"),
                        ],
                        max_length=10,
                    ),
                ),
                ("detail", models.TextField(blank=True)),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("ended_at", models.DateTimeField(blank=True, null=True)),
                (
                    "site",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="incidents",
                        to="testbed.site",
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("ended_at", None)),
                        fields=("site",),
                        name="one_open_incident_per_site",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="SiteAccount",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=64)),
                ("uid", models.PositiveBigIntegerField(blank=True, null=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("ready", "Ready"),
                            ("suspended", "Closed"),
                            ("conflict", "Conflict"),
                            ("failed", "Failed"),
                        ],
                        default="pending",
                        max_length=12,
                    ),
                ),
                ("answered_digest", models.CharField(blank=True, max_length=64)),
                ("message", models.TextField(blank=True)),
                ("subject_conflicts", models.TextField(blank=True)),
                ("unverified", models.TextField(blank=True)),
                ("selftest_due_at", models.DateTimeField(blank=True, null=True)),
                ("selftest_at", models.DateTimeField(blank=True, null=True)),
                ("selftest_ok", models.BooleanField(blank=True, null=True)),
                ("selftest_steps", models.JSONField(blank=True, default=list)),
                ("cpu_seconds", models.FloatField(default=0)),
                ("batch_cpu_seconds", models.FloatField(blank=True, null=True)),
                ("disk_bytes", models.PositiveBigIntegerField(blank=True, null=True)),
                ("processes", models.JSONField(blank=True, null=True)),
                (
                    "person",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="site_accounts",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "site",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="accounts",
                        to="testbed.site",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("site", "person"), name="one_account_per_person_and_site"
                    ),
                    models.UniqueConstraint(fields=("site", "name"), name="one_person_per_account"),
                ],
            },
        ),
        migrations.CreateModel(
            name="SiteSuspension",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("reason", models.TextField()),
                ("by_organiser", models.BooleanField()),
                (
                    "person",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="site_suspensions",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "site",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="suspensions",
                        to="testbed.site",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("site", "person"), name="one_suspension_per_site")
                ],
            },
        ),
    ]
