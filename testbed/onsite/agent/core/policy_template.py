"""The policy file as `install` first writes it."""

TEMPLATE = """\
# What the Grid Challenge portal may do on this site. It is read for every request; upgrades keep it.
# To stop the portal for a while: touch /etc/gridchallenge/pause

[policy]
# Without apply, the portal can only show you its plan. Without teardown, it can't delete a home.
# Without quiet, participants' processes aren't paused for timed runs, and entries wait for a quiet node.
verbs = {verbs}
# The portal can create only accounts with this prefix, and gets a uid from this range for each.
prefix = {prefix}
uid_range = {uid_range}
max_accounts = {max_accounts}
# The last day of access, as YYYY-MM-DD. Accounts expire after it, and the portal can then only remove.
end_date = {end_date}
# Accounts that stay suspended whatever the portal says. To act at once: gridchallenge-agent enforce
vetoed = {vetoed}
# Caps on the portal's own batch jobs: how many at a time, and node-hours in all. Empty means no cap.
max_jobs = {max_jobs}
max_node_hours = {max_node_hours}
# The highest limit on each participant's processes that the portal may put in limits.d. With 0 it sets none.
max_process_cap = {max_process_cap}

# Slurm reservations for teams' bookings: the most nodes at one time (with 0, bookings are advisory), the
# longest, how many may exist, and in which partitions (empty means any).
max_reserved_nodes = {max_reserved_nodes}
max_reservation_minutes = {max_reservation_minutes}
max_reservations = {max_reservations}
reservation_partitions = {reservation_partitions}

homes = {homes}
shell = {shell}
# Groups that you may put participants in. They are taken out of sudo and its like, and any other is reported.
allowed_groups = {allowed_groups}
# One of sshd's AuthorizedKeysFile entries: an absolute path with %u, or a path inside the home.
keys_file = {keys_file}
sshd_config = {sshd_config}
# A path, or none.
grid_mapfile = {grid_mapfile}
# Whose spelling of certificate subjects Globus looks up here: auto, 1.1 or 3.
openssl = {openssl}
# No name or uid is taken to be free while your directory service is down. If it isn't behind SSSD or winbind
# and doesn't list its users, name any account that is in it, for the agent to look up.
directory_user = {directory_user}
# The SSSD domains that have to be online. Empty means all of them.
sssd_domains = {sssd_domains}
# Where a suspended account's jobs are cancelled: none, slurm, gridengine, condor or pbs.
scheduler = {scheduler}
# The compute nodes' host names. Empty means those that the scheduler lists and the portal's partition has.
nodes = {nodes}
# Folders from which a teardown deletes the accounts' files, here and on the compute nodes.
scratch = {scratch}
# How often all nodes, and the login rules for each account, are looked at when nothing has changed.
recheck_minutes = {recheck_minutes}
# An address that participants come from, if your login rules admit only some. Empty means any address.
login_from = {login_from}
# All the login nodes, if there are several. Root must be able to ssh between them. This sets on_node, below.
# After adding one, run install again.
login_nodes = {login_nodes}

# These turn on the hooks that come with the agent. A hook that you set below takes the place of that one.
# Accounts in LDAP. Only root may read the password's file. ldap:// uses StartTLS, unless ldap_tls is no.
ldap_uri = {ldap_uri}
ldap_base = {ldap_base}
ldap_bind_dn = {ldap_bind_dn}
ldap_password_file = {ldap_password_file}
ldap_tls = {ldap_tls}
# Where new entries go. Empty means ou=People and ou=Groups under ldap_base.
ldap_people = {ldap_people}
ldap_group_base = {ldap_group_base}
# Existing groups that an account is in while it is active, such as the one that may log in.
ldap_groups = {ldap_groups}
# Where root is squashed: a host that root can ssh to, and the folder that homes is there, as HOST:FOLDER.
home_server = {home_server}
# The Slurm account that each account is associated with, and optionally its QOS. The first is the default.
slurm_account = {slurm_account}
slurm_qos = {slurm_qos}

[hooks]
# Your own commands. They run as root, with no shell, for at most two minutes, and must be safe to repeat.
# {{name}}, {{uid}}, {{home}}, {{shell}} and {{expires}} (end_date, or never) are filled in. They also make the judge.

# Instead of the agent's editing of /etc/passwd, /etc/shadow, /etc/group and /etc/gshadow:
# create_account = useradd --no-create-home --uid {{uid}} --home-dir {{home}} --shell {{shell}} {{name}}
# remove_account = userdel {{name}}
# For accounts in a directory service, which the agent can't expire itself:
# suspend_account = /usr/local/sbin/ldap-disable {{name}}
# resume_account = /usr/local/sbin/ldap-enable {{name}}

# Instead of making and deleting the folder here, as when NFS squashes root:
# create_home = ssh fileserver install -d -m 700 -o {{uid}} -g {{uid}} {{home}}
# remove_home = ssh fileserver rm -rf --one-file-system {{home}}

# Once for each account, after it is created and before it is deleted:
# add_accounting = sh -c 'sacctmgr -nP show user "$1" | grep -q . || sacctmgr -i add user "$1" account=contest' - {{name}}
# remove_accounting = sh -c '! sacctmgr -nP show user "$1" | grep -q . || sacctmgr -i delete user "$1"' - {{name}}

# Once after any change to accounts or keys, to copy them to the compute nodes:
# push = make -C /var/yp
# Gives a root shell on {{node}}. With it the agent checks accounts there, ends suspended ones' processes,
# deletes their files in a teardown, and keeps the node quiet for timed runs.
# on_node = ssh -o BatchMode=yes -o ConnectTimeout=5 {{node}} sh

[environment]
# For hooks, scheduler commands and the self-test's compiler.
# PATH = /opt/slurm/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
# SGE_ROOT = /opt/sge
"""  # noqa: E501
