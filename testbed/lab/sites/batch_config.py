"""The configuration of a site's Grid Engine or HTCondor. Both are tuned to start jobs within seconds."""

from testbed.lab import state

GRID_ENGINE_BOOTSTRAP = """\
admin_user none
default_domain none
ignore_fqdn true
spooling_method berkeleydb
spooling_lib libspoolb
spooling_params /var/spool/gridengine/spooldb
binary_path /usr/sbin
qmaster_spool_dir /var/spool/gridengine/qmaster
security_mode none
listener_threads 2
worker_threads 2
scheduler_threads 1
"""


def grid_engine(record: state.SiteRecord) -> dict[str, str]:
    """The cell that all hosts share. lab-grid-engine makes the rest, which needs a running master."""
    common = "etc/gridengine/default/common"
    return {
        f"{common}/bootstrap": GRID_ENGINE_BOOTSTRAP,
        f"{common}/act_qmaster": f"{record.full_name}\n",
        "etc/default/gridengine": "SGE_ROOT=/var/lib/gridengine\nSGE_CELL=default\n",
    }


def condor(record: state.SiteRecord) -> dict[str, str]:
    # CLAIMTOBE believes any user name, which is safe only because nothing else can reach this network.
    # A node reports a claim a second after it is made. A negotiation before then offers the same claim
    # again, the node refuses it, and the dedicated scheduler forgets the one that it has, so the node stays
    # claimed and idle. NEGOTIATOR_CYCLE_DELAY leaves time for the report. UNUSED_CLAIM_TIMEOUT spans two
    # negotiations, so that a parallel job keeps its first node while it waits for the next.
    return {
        "etc/condor/config.d/lab.conf": f"""\
CONDOR_HOST = {state.FRONT_END_ADDRESS}
NETWORK_INTERFACE = 10.77.0.*
ENABLE_IPV6 = False
CONDOR_DEVELOPERS = NONE
CONDOR_DEVELOPERS_COLLECTOR = NONE
SEC_DEFAULT_AUTHENTICATION = REQUIRED
SEC_DEFAULT_AUTHENTICATION_METHODS = FS, CLAIMTOBE
ALLOW_READ = *
ALLOW_WRITE = *
ALLOW_DAEMON = *
ALLOW_NEGOTIATOR = $(ALLOW_DAEMON)
ALLOW_ADMINISTRATOR = $(ALLOW_DAEMON)
UID_DOMAIN = {state.DOMAIN}
FILESYSTEM_DOMAIN = {state.DOMAIN}
TRUST_UID_DOMAIN = True
BASE_CGROUP =
ENABLE_KERNEL_TUNING = False
RUNBENCHMARKS = False
MAIL = /bin/true
NEGOTIATOR_INTERVAL = 2
SCHEDD_INTERVAL = 2
NEGOTIATOR_CYCLE_DELAY = 4
NEGOTIATOR_MIN_INTERVAL = 1
SCHEDD_MIN_INTERVAL = 1
PERIODIC_EXPR_INTERVAL = 2
UPDATE_INTERVAL = 3
CLASSAD_LIFETIME = 30
NUM_CPUS = {record.cpus_per_node}
use FEATURE : PartitionableSlot
DedicatedScheduler = "DedicatedScheduler@{record.full_name}"
STARTD_ATTRS = DedicatedScheduler
UNUSED_CLAIM_TIMEOUT = 10
JAVA = /usr/bin/java
JAVA_CLASSPATH_DEFAULT = /usr/lib/condor /usr/share/condor .
"""
    }
