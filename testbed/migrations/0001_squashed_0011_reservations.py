"""Makes a new database's tables in one step each. Replaying their history takes several times as long."""

import uuid

import django.core.validators
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


def _id() -> models.BigAutoField:
    return models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")


class Migration(migrations.Migration):
    replaces = [
        ("testbed", "0001_initial"),
        ("testbed", "0002_grid"),
        ("testbed", "0003_job_indexes"),
        ("testbed", "0004_quiet_nodes"),
        ("testbed", "0005_repeats_and_load"),
        ("testbed", "0006_fit_bookings"),
        ("testbed", "0007_measured_resources"),
        ("testbed", "0008_runs"),
        ("testbed", "0009_fill_runs"),
        ("testbed", "0010_drop_parts"),
        ("testbed", "0011_reservations"),
    ]

    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Site",
            fields=[
                ("id", _id()),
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
                ("scheduler", models.CharField(default="fork", max_length=16)),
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
                (
                    "tolerates_load",
                    models.BooleanField(
                        default=False,
                        help_text="For lab sites only. Rounds count although the machine was busy. Boards say so.",
                        verbose_name="rank on a busy machine",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="SpanningRun",
            fields=[
                ("id", _id()),
                ("due_at", models.DateTimeField(blank=True, db_index=True, editable=False, null=True)),
                ("requests", models.PositiveBigIntegerField(default=0, editable=False)),
                ("lease_until", models.DateTimeField(blank=True, editable=False, null=True)),
                ("lease_holder", models.UUIDField(blank=True, editable=False, null=True)),
                ("key", models.UUIDField(default=uuid.uuid4, editable=False, unique=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting for its turn"),
                            ("gathering", "Gathering nodes"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("failed", "The sites failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        db_index=True,
                        default="waiting",
                        max_length=10,
                    ),
                ),
                ("minimum", models.PositiveIntegerField(blank=True, null=True)),
                ("wait_seconds", models.PositiveIntegerField(default=0)),
                ("wall_seconds", models.PositiveIntegerField()),
                ("cancel_requested", models.BooleanField(default=False)),
                ("is_stalled", models.BooleanField(default=False)),
                ("message", models.TextField(blank=True)),
                ("queued_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("gathering_since", models.DateTimeField(blank=True, null=True)),
                ("started_at", models.DateTimeField(blank=True, null=True)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                ("is_multi_site", models.BooleanField(default=False)),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Monitoring",
            fields=[
                ("id", _id()),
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
            name="Booking",
            fields=[
                ("id", _id()),
                ("made_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("starts_at", models.DateTimeField()),
                ("ends_at", models.DateTimeField(db_index=True)),
                ("cancelled_at", models.DateTimeField(blank=True, null=True)),
                ("reason", models.CharField(blank=True, max_length=200)),
                ("node_seconds", models.PositiveBigIntegerField()),
                (
                    "team",
                    models.ForeignKey(on_delete=models.CASCADE, related_name="bookings", to="accounts.team"),
                ),
            ],
            options={
                "ordering": ["starts_at", "pk"],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("ends_at__gt", models.F("starts_at"))),
                        name="booking_ends_after_it_starts",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="BookingRules",
            fields=[
                ("id", _id()),
                (
                    "node_hours",
                    models.PositiveIntegerField(
                        default=8,
                        help_text="For the whole event. With 0, nobody can book. Bookings that exist are kept.",
                        validators=[django.core.validators.MaxValueValidator(1000000)],
                        verbose_name="node-hours for each team",
                    ),
                ),
                (
                    "longest_minutes",
                    models.PositiveIntegerField(
                        default=120,
                        validators=[
                            django.core.validators.MinValueValidator(5),
                            django.core.validators.MaxValueValidator(1440),
                        ],
                        verbose_name="longest booking, in minutes",
                    ),
                ),
                (
                    "event",
                    models.OneToOneField(
                        on_delete=models.CASCADE, related_name="booking_rules", to="accounts.event"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Repair",
            fields=[
                ("id", _id()),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("account", models.CharField(max_length=64)),
                ("action", models.CharField(max_length=40)),
                ("detail", models.TextField(blank=True)),
                (
                    "site",
                    models.ForeignKey(on_delete=models.CASCADE, related_name="repairs", to="testbed.site"),
                ),
            ],
            options={
                "ordering": ["-pk"],
            },
        ),
        migrations.CreateModel(
            name="ManualRequest",
            fields=[
                ("id", _id()),
                ("key", models.UUIDField(default=uuid.uuid4, editable=False, unique=True)),
                ("verb", models.CharField(max_length=16)),
                ("generation", models.PositiveBigIntegerField()),
                ("context", models.JSONField(blank=True, default=dict)),
                ("answered_at", models.DateTimeField(blank=True, null=True)),
                (
                    "site",
                    models.ForeignKey(
                        on_delete=models.CASCADE, related_name="manual_requests", to="testbed.site"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="KeyChange",
            fields=[
                ("id", _id()),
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
                        on_delete=models.CASCADE, related_name="key_change", to="testbed.site"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="JobQueue",
            fields=[
                ("id", _id()),
                ("due_at", models.DateTimeField(blank=True, db_index=True, editable=False, null=True)),
                ("requests", models.PositiveBigIntegerField(default=0, editable=False)),
                ("lease_until", models.DateTimeField(blank=True, editable=False, null=True)),
                ("lease_holder", models.UUIDField(blank=True, editable=False, null=True)),
                ("error", models.TextField(blank=True)),
                ("node_seconds", models.FloatField(default=0)),
                (
                    "site",
                    models.OneToOneField(
                        on_delete=models.CASCADE, related_name="job_queue", to="testbed.site"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Health",
            fields=[
                ("id", _id()),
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
                    models.OneToOneField(on_delete=models.CASCADE, related_name="health", to="testbed.site"),
                ),
                ("across_nodes_tested_at", models.DateTimeField(blank=True, null=True)),
                ("one_node_tested_at", models.DateTimeField(blank=True, null=True)),
                ("types_across_nodes", models.JSONField(blank=True, default=dict)),
                ("types_on_one_node", models.JSONField(blank=True, default=dict)),
                ("resources", models.JSONField(blank=True, default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="SiteClosure",
            fields=[
                ("id", _id()),
                ("reason", models.TextField()),
                ("closed_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("confirmed_at", models.DateTimeField(blank=True, null=True)),
                ("reopened_at", models.DateTimeField(blank=True, null=True)),
                (
                    "site",
                    models.ForeignKey(on_delete=models.CASCADE, related_name="closures", to="testbed.site"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SiteMonitoring",
            fields=[
                ("id", _id()),
                ("webhook", models.CharField(blank=True, max_length=500)),
                ("webhook_may_be_private", models.BooleanField(default=False, editable=False)),
                ("required_software", models.TextField(blank=True)),
                ("probes_nodes", models.BooleanField(default=False, verbose_name="probe the nodes")),
                ("site", models.OneToOneField(on_delete=models.CASCADE, related_name="+", to="testbed.site")),
            ],
        ),
        migrations.CreateModel(
            name="Survey",
            fields=[
                ("id", _id()),
                ("due_at", models.DateTimeField(blank=True, db_index=True, editable=False, null=True)),
                ("requests", models.PositiveBigIntegerField(default=0, editable=False)),
                ("lease_until", models.DateTimeField(blank=True, editable=False, null=True)),
                ("lease_holder", models.UUIDField(blank=True, editable=False, null=True)),
                (
                    "site",
                    models.OneToOneField(on_delete=models.CASCADE, related_name="survey", to="testbed.site"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Teardown",
            fields=[
                ("id", _id()),
                ("names", models.JSONField()),
                ("requested_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                ("gone", models.JSONField(blank=True, default=list)),
                ("remains", models.JSONField(blank=True, default=list)),
                ("error", models.TextField(blank=True)),
                (
                    "site",
                    models.ForeignKey(on_delete=models.CASCADE, related_name="teardowns", to="testbed.site"),
                ),
            ],
            options={
                "ordering": ["-pk"],
            },
        ),
        migrations.CreateModel(
            name="WebhookMessage",
            fields=[
                ("id", _id()),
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
                        null=True, on_delete=models.CASCADE, related_name="+", to="testbed.site"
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
                ("id", _id()),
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
                    models.ForeignKey(on_delete=models.CASCADE, related_name="readings", to="testbed.site"),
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
                ("id", _id()),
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
                        on_delete=models.CASCADE, related_name="maintenance_windows", to="testbed.site"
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
                ("id", _id()),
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
                    models.ForeignKey(on_delete=models.CASCADE, related_name="incidents", to="testbed.site"),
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
                ("id", _id()),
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
                        on_delete=models.PROTECT, related_name="site_accounts", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "site",
                    models.ForeignKey(on_delete=models.CASCADE, related_name="accounts", to="testbed.site"),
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
                ("id", _id()),
                ("reason", models.TextField()),
                ("by_organiser", models.BooleanField()),
                (
                    "person",
                    models.ForeignKey(
                        on_delete=models.CASCADE, related_name="site_suspensions", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "site",
                    models.ForeignKey(
                        on_delete=models.CASCADE, related_name="suspensions", to="testbed.site"
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("site", "person"), name="one_suspension_per_site")
                ],
            },
        ),
        migrations.CreateModel(
            name="Block",
            fields=[
                ("id", _id()),
                ("key", models.UUIDField(default=uuid.uuid4, editable=False, unique=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("planned", "Being submitted"),
                            ("submitted", "In the site's queue"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("lost", "Lost"),
                            ("failed", "Failed"),
                        ],
                        db_index=True,
                        default="planned",
                        max_length=10,
                    ),
                ),
                ("node_count", models.PositiveIntegerField()),
                ("workers_per_node", models.PositiveIntegerField()),
                ("wall_seconds", models.PositiveIntegerField()),
                ("memory_mb", models.PositiveIntegerField()),
                ("reservation", models.CharField(blank=True, max_length=100)),
                ("setup", models.CharField(blank=True, max_length=64)),
                ("native_id", models.CharField(blank=True, max_length=100)),
                ("closing", models.BooleanField(default=False)),
                ("interrupted", models.BooleanField(default=False)),
                ("registered", models.PositiveIntegerField(default=0)),
                ("busy", models.PositiveIntegerField(default=0)),
                ("message", models.TextField(blank=True)),
                ("node_seconds", models.FloatField(default=0)),
                ("planned_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("started_at", models.DateTimeField(blank=True, null=True)),
                ("idle_since", models.DateTimeField(blank=True, null=True)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                ("left_on_site", models.BooleanField(default=True)),
                (
                    "site",
                    models.ForeignKey(
                        db_index=False, on_delete=models.CASCADE, related_name="blocks", to="testbed.site"
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
                "indexes": [
                    models.Index(fields=["site", "state"], name="blocks_by_state"),
                    models.Index(fields=["site", "planned_at"], name="blocks_by_age"),
                    models.Index(fields=["site", "setup", "finished_at"], name="blocks_by_end"),
                    models.Index(
                        condition=models.Q(("left_on_site", True)),
                        fields=["site"],
                        name="blocks_left_on_site",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="BlockSettings",
            fields=[
                ("id", _id()),
                (
                    "enabled",
                    models.BooleanField(
                        default=True,
                        help_text="Otherwise each run is a job of its own.",
                        verbose_name="pack waiting runs into blocks",
                    ),
                ),
                (
                    "max_nodes",
                    models.PositiveIntegerField(
                        default=1,
                        help_text="Swift's maxNodes.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000),
                        ],
                        verbose_name="most nodes in a block",
                    ),
                ),
                (
                    "node_granularity",
                    models.PositiveIntegerField(
                        default=1,
                        help_text="A block's nodes are a multiple of this.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000),
                        ],
                    ),
                ),
                (
                    "workers_per_node",
                    models.PositiveIntegerField(
                        default=1,
                        help_text="For untimed work. A timed run always has its node alone.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1024),
                        ],
                    ),
                ),
                (
                    "max_seconds",
                    models.PositiveIntegerField(
                        default=3600,
                        help_text="Swift's maxTime. Keep it within the queue's time limit.",
                        validators=[
                            django.core.validators.MinValueValidator(120),
                            django.core.validators.MaxValueValidator(31104000),
                        ],
                        verbose_name="longest block, in seconds",
                    ),
                ),
                (
                    "low_overallocation",
                    models.FloatField(
                        default=10,
                        help_text="A block asks for this many times the wall time of a very short run.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000),
                        ],
                        verbose_name="over-allocation for short runs",
                    ),
                ),
                (
                    "high_overallocation",
                    models.FloatField(
                        default=1,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000),
                        ],
                        verbose_name="over-allocation for long runs",
                    ),
                ),
                (
                    "overallocation_decay",
                    models.FloatField(
                        default=0.001,
                        help_text="Per second of a run's wall time: how soon the first factor gives way to the second.",
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000),
                        ],
                        verbose_name="over-allocation decay",
                    ),
                ),
                (
                    "idle_seconds",
                    models.PositiveIntegerField(
                        default=20,
                        help_text="After that, an idle block gives its nodes back.",
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(3600),
                        ],
                        verbose_name="seconds to wait for more work",
                    ),
                ),
                (
                    "site",
                    models.OneToOneField(
                        on_delete=models.CASCADE, related_name="block_settings", to="testbed.site"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="InteractivePolicy",
            fields=[
                ("id", _id()),
                (
                    "place",
                    models.CharField(
                        choices=[
                            ("anywhere", "Anywhere"),
                            ("front_end", "On the front end only"),
                            ("scheduler", "Only through the scheduler"),
                        ],
                        max_length=12,
                        verbose_name="interactive use",
                    ),
                ),
                (
                    "minutes",
                    models.PositiveIntegerField(
                        default=60,
                        help_text="For one shell, build or debugging session.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1440),
                        ],
                        verbose_name="time limit in minutes",
                    ),
                ),
                (
                    "process_cap",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Threads count, so Java needs at least 32. The agent sets it. Empty for no cap.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(32),
                            django.core.validators.MaxValueValidator(1000000),
                        ],
                        verbose_name="processes per person",
                    ),
                ),
                (
                    "site",
                    models.OneToOneField(
                        on_delete=models.CASCADE, related_name="interactive_policy", to="testbed.site"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SiteCalendar",
            fields=[
                ("id", _id()),
                ("due_at", models.DateTimeField(blank=True, db_index=True, editable=False, null=True)),
                ("requests", models.PositiveBigIntegerField(default=0, editable=False)),
                ("lease_until", models.DateTimeField(blank=True, editable=False, null=True)),
                ("lease_holder", models.UUIDField(blank=True, editable=False, null=True)),
                (
                    "bookable_nodes",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Left empty, all of them. With 0, the site takes no bookings.",
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(1000000)],
                        verbose_name="nodes that can be booked",
                    ),
                ),
                (
                    "stretch_minutes",
                    models.PositiveIntegerField(
                        default=240,
                        help_text="Bookings that overlap or follow one another may last this long together.",
                        validators=[
                            django.core.validators.MinValueValidator(5),
                            django.core.validators.MaxValueValidator(1440),
                        ],
                        verbose_name="longest run of bookings, in minutes",
                    ),
                ),
                (
                    "break_minutes",
                    models.PositiveIntegerField(
                        default=30,
                        help_text="Nothing is booked then, so that ranked runs get their turn. On a batch site, make it longer than a ranked job's time limit.",
                        validators=[
                            django.core.validators.MinValueValidator(10),
                            django.core.validators.MaxValueValidator(1440),
                        ],
                        verbose_name="break after it, in minutes",
                    ),
                ),
                (
                    "named_reservation",
                    models.CharField(
                        blank=True,
                        help_text="One that you made for the event. The portal's jobs run in it, so it has to admit the judge account. Bookings then share it out, and are advisory.",
                        max_length=100,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[A-Za-z0-9_][A-Za-z0-9_.,@:+-]*\\Z", "Give one word, without blanks."
                            )
                        ],
                        verbose_name="the site's own reservation",
                    ),
                ),
                ("generation", models.PositiveBigIntegerField(default=0, editable=False)),
                ("has_reservations", models.BooleanField(default=False, editable=False)),
                ("error", models.TextField(blank=True, editable=False)),
                (
                    "site",
                    models.OneToOneField(
                        on_delete=models.CASCADE, related_name="calendar", to="testbed.site"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Reservation",
            fields=[
                ("id", _id()),
                ("nodes", models.PositiveIntegerField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("pending", "Asking the scheduler"),
                            ("reserved", "Reserved"),
                            ("advisory", "Advisory"),
                        ],
                        default="pending",
                        max_length=10,
                    ),
                ),
                ("message", models.TextField(blank=True)),
                (
                    "booking",
                    models.ForeignKey(
                        on_delete=models.CASCADE, related_name="reservations", to="testbed.booking"
                    ),
                ),
                (
                    "site",
                    models.ForeignKey(
                        on_delete=models.CASCADE, related_name="reservations", to="testbed.site"
                    ),
                ),
                ("name", models.CharField(blank=True, max_length=100)),
            ],
            options={
                "ordering": ["pk"],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("booking", "site"), name="one_reservation_per_booking_and_site"
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("nodes__gt", 0)), name="a_reservation_has_nodes"
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                ("id", _id()),
                ("key", models.UUIDField(default=uuid.uuid4, editable=False, unique=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("planned", "Waiting for the other sites"),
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
                (
                    "site",
                    models.ForeignKey(
                        db_index=False, on_delete=models.PROTECT, related_name="jobs", to="testbed.site"
                    ),
                ),
                ("alone", models.BooleanField(default=False)),
                ("count", models.PositiveIntegerField(default=1)),
                ("job_type", models.CharField(default="single", max_length=10)),
                ("node_count", models.PositiveIntegerField(default=1)),
                ("party", models.CharField(blank=True, max_length=40)),
                ("staged", models.BooleanField(default=False)),
                ("timed", models.BooleanField(default=True)),
                (
                    "block",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=models.SET_NULL,
                        related_name="jobs",
                        to="testbed.block",
                    ),
                ),
                ("keeps_place", models.BooleanField(default=False)),
                ("least_seconds", models.PositiveIntegerField(blank=True, null=True)),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=models.CASCADE, related_name="jobs", to="testbed.spanningrun"
                    ),
                ),
                ("members", models.JSONField(blank=True, default=list)),
                ("loss", models.TextField(blank=True)),
                ("needs_withdrawal", models.BooleanField(default=False)),
            ],
            options={
                "ordering": ["pk"],
                "indexes": [
                    models.Index(fields=["site", "state"], name="jobs_by_state"),
                    models.Index(fields=["site", "queued_at"], name="jobs_by_age"),
                    models.Index(fields=["site", "submitted_at"], name="jobs_by_submission"),
                    models.Index(fields=["site", "finished_at"], name="jobs_by_end"),
                    models.Index(
                        condition=models.Q(("left_on_site", True)), fields=["site"], name="jobs_left_on_site"
                    ),
                    models.Index(condition=models.Q(("is_test", True)), fields=["site"], name="test_jobs"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Provisioning",
            fields=[
                ("id", _id()),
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
                        blank=True, null=True, on_delete=models.SET_NULL, related_name="+", to="testbed.job"
                    ),
                ),
                (
                    "site",
                    models.OneToOneField(
                        on_delete=models.CASCADE, related_name="provisioning", to="testbed.site"
                    ),
                ),
                ("quiet_due_at", models.DateTimeField(blank=True, null=True)),
                ("unwatched", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="OutputChunk",
            fields=[
                ("id", _id()),
                ("name", models.CharField(max_length=100)),
                ("end", models.PositiveIntegerField()),
                ("data", models.BinaryField()),
                ("job", models.ForeignKey(on_delete=models.CASCADE, related_name="chunks", to="testbed.job")),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("job", "name", "end"), name="one_piece_at_an_offset")
                ],
            },
        ),
        migrations.CreateModel(
            name="PendingUpload",
            fields=[
                ("id", _id()),
                ("name", models.CharField(max_length=100)),
                ("data", models.BinaryField()),
                (
                    "job",
                    models.ForeignKey(on_delete=models.CASCADE, related_name="uploads", to="testbed.job"),
                ),
            ],
        ),
    ]
