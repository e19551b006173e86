import uuid

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0001_initial"),
        ("testbed", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="SpanningRun",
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
                ("spec", models.JSONField()),
                ("nodes", models.PositiveIntegerField(default=1)),
                ("minimum", models.PositiveIntegerField(blank=True, null=True)),
                ("wait_seconds", models.PositiveIntegerField()),
                ("wall_seconds", models.PositiveIntegerField()),
                ("party", models.CharField(blank=True, max_length=40)),
                ("notify", models.CharField(blank=True, max_length=100)),
                ("cancel_requested", models.BooleanField(default=False)),
                ("is_stalled", models.BooleanField(default=False)),
                ("message", models.TextField(blank=True)),
                ("queued_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("gathering_since", models.DateTimeField(blank=True, null=True)),
                ("started_at", models.DateTimeField(blank=True, null=True)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.AddField(
            model_name="health",
            name="across_nodes_tested_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="health",
            name="one_node_tested_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="health",
            name="types_across_nodes",
            field=models.JSONField(blank=True, default=dict),
        ),
        migrations.AddField(
            model_name="health",
            name="types_on_one_node",
            field=models.JSONField(blank=True, default=dict),
        ),
        migrations.AddField(
            model_name="job",
            name="alone",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="job",
            name="count",
            field=models.PositiveIntegerField(default=1),
        ),
        migrations.AddField(
            model_name="job",
            name="job_type",
            field=models.CharField(default="single", max_length=10),
        ),
        migrations.AddField(
            model_name="job",
            name="node_count",
            field=models.PositiveIntegerField(default=1),
        ),
        migrations.AddField(
            model_name="job",
            name="party",
            field=models.CharField(blank=True, max_length=40),
        ),
        migrations.AddField(
            model_name="job",
            name="reservation",
            field=models.CharField(blank=True, max_length=100),
        ),
        migrations.AddField(
            model_name="job",
            name="staged",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="job",
            name="timed",
            field=models.BooleanField(default=True),
        ),
        migrations.AlterField(
            model_name="site",
            name="scheduler",
            field=models.CharField(
                choices=[
                    ("fork", "None: run on the front end (fork)"),
                    ("slurm", "Slurm"),
                    ("pbs", "PBS: Torque or OpenPBS (hasn't met a live server)"),
                    ("sge", "Grid Engine"),
                    ("condor", "HTCondor"),
                ],
                default="fork",
                max_length=16,
            ),
        ),
        migrations.CreateModel(
            name="Block",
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
                        on_delete=django.db.models.deletion.CASCADE, related_name="blocks", to="testbed.site"
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.AddField(
            model_name="job",
            name="block",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="jobs",
                to="testbed.block",
            ),
        ),
        migrations.CreateModel(
            name="BlockSettings",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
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
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="block_settings",
                        to="testbed.site",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Booking",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("made_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("starts_at", models.DateTimeField()),
                ("ends_at", models.DateTimeField(db_index=True)),
                ("cancelled_at", models.DateTimeField(blank=True, null=True)),
                ("reason", models.CharField(blank=True, max_length=200)),
                ("node_seconds", models.PositiveBigIntegerField()),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="bookings",
                        to="accounts.team",
                    ),
                ),
            ],
            options={
                "ordering": ["starts_at", "pk"],
            },
        ),
        migrations.CreateModel(
            name="BookingRules",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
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
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="booking_rules",
                        to="accounts.event",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="FollowedPiece",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("end", models.PositiveIntegerField()),
                ("data", models.BinaryField()),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="followed", to="testbed.job"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Hold",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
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
                ("reservation", models.CharField(blank=True, max_length=100)),
                ("message", models.TextField(blank=True)),
                (
                    "booking",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="holds",
                        to="testbed.booking",
                    ),
                ),
                (
                    "site",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="holds", to="testbed.site"
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="InteractivePolicy",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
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
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="interactive_policy",
                        to="testbed.site",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Parcel",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("data", models.BinaryField()),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="parcels", to="testbed.job"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SiteCalendar",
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
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="calendar",
                        to="testbed.site",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="SpanningPart",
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
                            ("waiting", "Getting nodes"),
                            ("ready", "At the barrier"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("lost", "Lost"),
                            ("released", "Released"),
                        ],
                        default="waiting",
                        max_length=10,
                    ),
                ),
                ("members", models.JSONField(blank=True, default=list)),
                ("message", models.TextField(blank=True)),
                (
                    "job",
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
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="testbed.site"
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="parts",
                        to="testbed.spanningrun",
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.AddConstraint(
            model_name="booking",
            constraint=models.CheckConstraint(
                condition=models.Q(("ends_at__gt", models.F("starts_at"))),
                name="booking_ends_after_it_starts",
            ),
        ),
        migrations.AddConstraint(
            model_name="followedpiece",
            constraint=models.UniqueConstraint(fields=("job", "name", "end"), name="one_piece_at_an_offset"),
        ),
        migrations.AddConstraint(
            model_name="hold",
            constraint=models.UniqueConstraint(
                fields=("booking", "site"), name="one_hold_per_booking_and_site"
            ),
        ),
        migrations.AddConstraint(
            model_name="hold",
            constraint=models.CheckConstraint(condition=models.Q(("nodes__gt", 0)), name="a_hold_has_nodes"),
        ),
        migrations.AddConstraint(
            model_name="spanningpart",
            constraint=models.UniqueConstraint(fields=("run", "site"), name="one_part_per_site"),
        ),
    ]
