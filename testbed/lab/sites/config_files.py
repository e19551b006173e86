"""The configuration files of a new site."""

import os
import secrets

from testbed.lab import state
from testbed.lab.model import SYSTEM_PATH
from testbed.lab.sites import batch_config

Files = dict[str, tuple[str, int]]

# Debian's PAM rules, without the modules that need a login manager or this machine's directory service.
PAM = {
    "common-auth": "auth required pam_unix.so\n",
    "common-account": "account required pam_unix.so\n",
    "common-password": "password required pam_unix.so\n",
    "common-session": "session required pam_unix.so\n",
    "common-session-noninteractive": "session required pam_unix.so\n",
    "sshd": "@include common-auth\naccount required pam_nologin.so\n@include common-account\n"
    "@include common-session\nsession required pam_limits.so\n",
}
KEYS_FROM_FILES = "AuthorizedKeysFile /etc/ssh/keys/%u .ssh/authorized_keys"
KEYS_FROM_SSSD = "AuthorizedKeysCommand /usr/bin/sss_ssh_authorizedkeys\nAuthorizedKeysCommandUser nobody"
SLURM_POLICY = """\
TaskPlugin=task/none
SelectTypeParameters=CR_CPU
PartitionName=batch Nodes=ALL Default=YES State=UP
"""
CAMPUS_SLURM_POLICY = """\
TaskPlugin=task/affinity
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU={memory_per_cpu}
JobAcctGatherType=jobacct_gather/linux
JobSubmitPlugins=lua
PriorityType=priority/multifactor
PriorityWeightQOS=1000
PartitionName=debug Nodes=ALL Default=YES MaxNodes=1 MaxTime=15 AllowQos=short
PartitionName=compute Nodes=ALL DefaultTime=60 MaxTime=2-0 AllowAccounts=contest,physics AllowQos=standard
PartitionName=physics Nodes=ALL MaxTime=7-0 AllowAccounts=physics
"""
SUDOERS = f"""\
Defaults env_reset
Defaults secure_path="{SYSTEM_PATH}"
root ALL=(ALL:ALL) ALL
%sudo ALL=(ALL:ALL) ALL
@includedir /etc/sudoers.d
"""


def files(record: state.SiteRecord) -> Files:
    """Return each file's text and mode, by its path in the site."""
    texts = {
        "etc/environment": "",
        "etc/hostname": f"{record.name}\n",
        "etc/hosts": _hosts(record),
        "etc/nsswitch.conf": "".join(f"{table}: files\n" for table in ("passwd", "group", "shadow", "hosts")),
        "etc/security/limits.conf": "",
        "etc/ssh/sshd_config": _sshd_config(record),
        "etc/ssh/ssh_known_hosts": "".join(
            f"{name},{address} {record.key_of(name)}\n" for name, address in record.addresses.items()
        ),
    } | {f"etc/pam.d/{name}": text for name, text in PAM.items()}
    if record.spec.scheduler == "sge":
        texts |= batch_config.grid_engine(record)
    if record.spec.scheduler == "condor":
        texts |= batch_config.condor(record)
    if record.system != "/":
        # The tree's newer sshd bans an address after failed logins, and all clients have the relay's.
        texts["etc/ssh/sshd_config.d/relay.conf"] = "PerSourcePenalties no\n"
    found = {name: (text, 0o644) for name, text in texts.items()} | {"etc/sudoers": (SUDOERS, 0o440)}
    if record.spec.scheduler == "slurm":
        found |= _slurm(record)
    if record.spec.gatekeeper:
        found["etc/grid-security/grid-mapfile"] = ("", 0o644)
    return found


def _hosts(record: state.SiteRecord) -> str:
    front_end = state.FRONT_END_ADDRESS if record.has_own_network else "127.0.0.1"
    lines = ["127.0.0.1 localhost", f"{front_end} {record.full_name} {record.name}"]
    lines += [f"{address} {name}" for name, address in record.addresses.items() if name != record.name]
    return "\n".join(lines) + "\n"


def _sshd_config(record: state.SiteRecord) -> str:
    return f"""\
Include /etc/ssh/sshd_config.d/*.conf
ListenAddress {"0.0.0.0:22" if record.has_own_network else f"127.0.0.1:{record.port}"}
HostKey /{state.HOST_KEY}
{KEYS_FROM_SSSD if record.spec.campus else KEYS_FROM_FILES}
PermitRootLogin prohibit-password
PasswordAuthentication no
KbdInteractiveAuthentication no
UsePAM yes
PrintMotd no
MaxStartups 100
# This key exchange would take most of the CPU time of each login.
KexAlgorithms -sntrup*
Subsystem sftp internal-sftp
"""


def _slurm(record: state.SiteRecord) -> Files:
    memory_mb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
    gres = f" Gres=gpu:{record.spec.gpus}" if record.spec.gpus else ""
    policy = CAMPUS_SLURM_POLICY if record.spec.campus else SLURM_POLICY
    configuration = f"""\
ClusterName=lab
SlurmctldHost={record.controller}
SlurmUser={_slurm_user(record)}
StateSaveLocation=/var/spool/slurmctld
SlurmdSpoolDir=/var/spool/slurmd
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
SlurmctldLogFile=/var/log/slurmctld.log
SlurmdLogFile=/var/log/slurmd.log
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
MailProg=/bin/true
JobCompType=jobcomp/filetxt
JobCompLoc=/var/log/slurm-jobcomp.txt
SlurmdParameters=config_overrides
# Start jobs, and notice dead and returning nodes, in seconds.
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=2
SlurmdTimeout=20
MessageTimeout=5
KillWait=2
ReturnToService=2
NodeName={",".join(record.back_ends)} CPUs={record.cpus_per_node} RealMemory={memory_mb}{gres}
{policy.format(memory_per_cpu=memory_mb // record.cpus_per_node)}"""
    found = {
        # No cgroup is used, but slurmd exits if it has to guess the version from a fresh /sys.
        "etc/slurm/cgroup.conf": ("CgroupPlugin=cgroup/v1\n", 0o644),
        "etc/munge/munge.key": (secrets.token_hex(64), 0o600),
    }
    if gpus := record.spec.gpus:
        configuration += "GresTypes=gpu\n"
        devices = "".join(f"Name=gpu File=/dev/nvidia{minor}\n" for minor in range(gpus))
        found["etc/slurm/gres.conf"] = (devices, 0o644)
    if record.spec.accounting:
        configuration += f"""\
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost={record.controller}
AccountingStorageEnforce=associations,qos{",limits,safe" if record.spec.campus else ""}
"""
        found["etc/slurm/slurmdbd.conf"] = (_slurmdbd(record), 0o600)
    return found | {"etc/slurm/slurm.conf": (configuration, 0o644)}


def _slurm_user(record: state.SiteRecord) -> str:
    return "slurm" if record.spec.campus else "root"


def _slurmdbd(record: state.SiteRecord) -> str:
    return f"""\
DbdHost={record.controller}
SlurmUser={_slurm_user(record)}
PidFile=/run/slurmdbd.pid
LogFile=/var/log/slurmdbd.log
StorageType=accounting_storage/mysql
StorageHost=localhost
StorageUser={_slurm_user(record)}
"""
