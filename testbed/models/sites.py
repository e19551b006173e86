import uuid

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.urls import reverse

from accounts.models import Event, Person
from testbed import ssh
from testbed.formats import node_lists
from testbed.models import identities
from testbed.schedulers.adapter import Adapter
from testbed.schedulers.registry import ADAPTERS, FORK

GATEKEEPER_PORT = 2119
LONGEST_JOB_MINUTES = 30
MOST_QUERIES_PER_MINUTE = 12
LAB_QUERIES_PER_MINUTE = 60_000  # A lab's scheduler serves nobody else.

# These values go into ssh configurations and command lines, so none may look like an option or have a blank.
site_name = RegexValidator(
    r"^[a-z][a-z0-9-]*\Z", "Use lower-case letters, digits and hyphens; start with a letter."
)
host_name = RegexValidator(
    r"^[A-Za-z0-9:][A-Za-z0-9_.:-]*\Z", "Give a host name or address alone, without user@."
)
user_name = RegexValidator(r"^[A-Za-z0-9_][A-Za-z0-9_.@-]*\Z", "This is not a Unix user name.")
one_word = RegexValidator(r"^[A-Za-z0-9_][A-Za-z0-9_.,@:+-]*\Z", "Give one word, without blanks.")
port_range = [MinValueValidator(1), MaxValueValidator(65535)]


class SiteQuerySet(models.QuerySet["Site"]):
    def contactable(self) -> "SiteQuerySet":
        return self.filter(enabled=True).exclude(host_key="")

    def managed_by(self, person: Person) -> "SiteQuerySet":
        return self.all() if person.is_organiser else self.filter(administrators=person)


class Site(models.Model):
    class Mode(models.TextChoices):
        AUTOMATIC = "automatic", "Automatic: the portal applies each change at once"
        APPROVE = "approve", "Approve each plan: changes wait for a person, revocations too"
        MANUAL = "manual", "Manual: the administrator runs the agent by hand"

    class KeyType(models.TextChoices):
        ED25519 = "ed25519", "Ed25519"
        ECDSA = "ecdsa", "ECDSA"
        RSA = "rsa", "RSA"

    class MpiLauncher(models.TextChoices):
        HYDRA = "hydra", "Hydra's mpiexec (MPICH, Intel MPI, MVAPICH)"
        OPEN_MPI = "openmpi", "Open MPI's mpiexec"
        SRUN_PMIX = "srun-pmix", "srun --mpi=pmix"

    name = models.CharField(
        max_length=32, unique=True, validators=[site_name], help_text="Short: people will type ssh NAME."
    )
    institution = models.CharField("run by", max_length=150, blank=True)
    note = models.TextField("note for participants", blank=True, help_text="A VPN that they need, say.")
    enabled = models.BooleanField(default=True, help_text="A disabled site is not contacted.")
    events = models.ManyToManyField(Event, blank=True, related_name="sites")
    administrators = models.ManyToManyField(Person, blank=True, related_name="administered_sites")
    identity = models.UUIDField(default=uuid.uuid4, unique=True, editable=False)  # Seeds its SSH keys.
    # Discovery has changed its settings, and nobody has confirmed them yet. It takes only test jobs.
    is_provisional = models.BooleanField(default=False, editable=False)
    is_lab = models.BooleanField(default=False, editable=False)

    host = models.CharField("front end", max_length=253, validators=[host_name])
    port = models.PositiveIntegerField(default=22, validators=port_range)
    # One or more lines, each a key or "@cert-authority KEY". So is `jump_host_key`.
    host_key = models.TextField(blank=True, editable=False)
    # A key that the site or its jump host offered in place of the pinned one. It stops all contact.
    changed_host_key = models.TextField(blank=True, editable=False)
    jump_host = models.CharField(max_length=253, blank=True, validators=[host_name])
    jump_port = models.PositiveIntegerField(default=22, validators=port_range)
    jump_user = models.CharField(
        max_length=64, blank=True, validators=[user_name], help_text="Logs in with the portal's judge key."
    )
    jump_host_key = models.TextField(blank=True, editable=False)
    judge_user = models.CharField(
        "judge account",
        max_length=64,
        default="gcjudge",
        validators=[user_name],
        help_text="An ordinary account that no participant can use. Checks, builds and runs use it.",
    )
    agent_user = models.CharField(
        "agent's login",
        max_length=64,
        blank=True,
        validators=[user_name],
        help_text="root, or a user who gets a sudo rule for the agent alone. Empty for a judge-only site.",
    )
    key_type = models.CharField(
        "type of the portal's keys",
        max_length=8,
        choices=KeyType,
        default=KeyType.ED25519,
        help_text="Choose another if the site refuses Ed25519, as under a FIPS policy.",
    )
    mode = models.CharField("changes to accounts", max_length=12, choices=Mode, default=Mode.AUTOMATIC)

    scheduler = models.CharField(max_length=16, default=FORK)
    queue = models.CharField(max_length=100, blank=True, validators=[one_word])
    project = models.CharField(max_length=100, blank=True, validators=[one_word])
    qos = models.CharField("QOS", max_length=100, blank=True, validators=[one_word])
    directives = models.TextField("further directives", blank=True, help_text="One on each line.")
    slots = models.PositiveIntegerField(
        default=1,
        validators=[MinValueValidator(1)],
        help_text="The most jobs that the portal has there at once.",
    )
    queries_per_minute = models.PositiveIntegerField(
        "scheduler queries a minute",
        default=MOST_QUERIES_PER_MINUTE,
        validators=[MinValueValidator(1), MaxValueValidator(LAB_QUERIES_PER_MINUTE)],
        help_text="The most that the portal asks of the scheduler. With fewer, it notices changes later.",
    )
    longest_job_minutes = models.PositiveIntegerField(
        "longest job of a final, in minutes",
        default=LONGEST_JOB_MINUTES,
        validators=[MinValueValidator(2), MaxValueValidator(7 * 24 * 60)],
        help_text="A promotion or final is cut into jobs that ask for no more than this.",
    )
    nodes = models.TextField(
        blank=True, help_text="Compute nodes' names, one on each line, or as node[01-16]."
    )
    cpus_per_node = models.PositiveIntegerField("CPUs per node", null=True, blank=True)
    private_nodes = models.BooleanField("nodes have private addresses", default=False)
    gatekeeper = models.CharField(
        "Globus gatekeeper",
        max_length=260,
        blank=True,
        validators=[host_name],
        help_text="HOST or HOST:PORT.",
    )
    catalogue_settings = models.JSONField(default=dict, blank=True, editable=False)  # Kept for export.
    work_dir = models.CharField(
        "work folder",
        max_length=255,
        default="gridchallenge-work",
        help_text="Shared with the nodes. A relative path starts at the judge's home.",
    )
    python = models.CharField(max_length=255, default="python3", help_text="Version 3.9 or later.")
    preamble = models.TextField(blank=True, help_text="Bash lines that run first, such as module load gcc.")
    extra_paths = models.TextField(
        blank=True, help_text="Folders that the sandbox may read besides /usr, one on each line."
    )
    variables = models.TextField(
        blank=True,
        help_text="Further variables that builds and runs get, one on each line, as MKLROOT or CRAY_*.",
    )
    mpi_launcher = models.CharField(
        "MPI launcher",
        max_length=16,
        blank=True,
        choices=MpiLauncher,
        help_text="If none is chosen, each job recognises the MPI by its mpiexec.",
    )
    machine_lock = models.CharField(
        max_length=255, blank=True, help_text="Fork sites on one machine take turns by naming the same file."
    )
    trusts_entries = models.BooleanField(
        "run entries without a sandbox",
        default=False,
        help_text="Entries can then do all that the judge account can. Boards say so.",
    )

    tolerates_load = models.BooleanField(
        "rank on a busy machine",
        default=False,
        help_text="For lab sites only. Rounds count although the machine was busy. Boards say so.",
    )

    objects = SiteQuerySet.as_manager()

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("site", args=[self.name])

    def clean(self) -> None:
        if not self.is_lab and (self.queries_per_minute or 0) > MOST_QUERIES_PER_MINUTE:
            raise ValidationError({"queries_per_minute": f"Give 1 to {MOST_QUERIES_PER_MINUTE}."})

    @property
    def adapter(self) -> Adapter | None:
        """None until the scheduler is detected, and for an imported site whose scheduler has no adapter."""
        return ADAPTERS.get(self.scheduler)

    @property
    def is_fork(self) -> bool:
        """Whether the site has no batch system, and runs jobs on its front end."""
        return self.scheduler == FORK

    @property
    def is_judge_only(self) -> bool:
        return not self.agent_user

    @property
    def is_manual(self) -> bool:
        return not self.is_judge_only and self.mode == self.Mode.MANUAL

    @property
    def node_names(self) -> list[str]:
        try:
            return node_lists.expand(self.nodes)
        except ValueError:  # The form refuses such a list.
            return []

    @property
    def extra_path_list(self) -> list[str]:
        return [line.strip() for line in self.extra_paths.splitlines() if line.strip()]

    @property
    def variable_list(self) -> list[str]:
        return self.variables.split()

    @property
    def gatekeeper_address(self) -> tuple[str, int]:
        host, _, port = self.gatekeeper.rpartition(":")
        return (host, int(port)) if host and port.isdecimal() else (self.gatekeeper, GATEKEEPER_PORT)

    def is_managed_by(self, person: Person) -> bool:
        return person.is_organiser or self.administrators.filter(pk=person.pk).exists()

    def portal_key(self, role: identities.Role, serial: int | None = None) -> str:
        """The public key that this site is to authorise."""
        return identities.public_key(self.identity, role, serial, self.key_type)

    def target(self, role: identities.Role) -> ssh.Target:
        user = self.judge_user if role == "judge" else self.agent_user
        key, *spare = identities.private_keys(self.identity, role, self._key_serial(role), self.key_type)
        return ssh.Target(self.host, self.port, user, self.host_key, key, self.jump_target(), (*spare,))

    def jump_target(self) -> ssh.Target | None:
        if not self.jump_host:
            return None
        key, *spare = identities.private_keys(self.identity, "judge", self._key_serial("jump"), self.key_type)
        return ssh.Target(
            self.jump_host, self.jump_port, self.jump_user, self.jump_host_key, key, None, (*spare,)
        )

    def _key_serial(self, login: str) -> int | None:
        """The serial of the key that this login still uses during a rotation. None means the newest key."""
        return Site.objects.filter(pk=self.pk).values_list(f"key_change__{login}", flat=True).first()
