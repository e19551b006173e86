"""The campus's configuration, as the manuals of OpenLDAP, SSSD and Slurm advise. All hosts start with it."""

import base64
import hashlib
import secrets

from testbed.lab import state
from testbed.lab.sites.config_files import PAM, Files

SUFFIX = "dc=lab,dc=test"
WRITER = f"cn=provisioner,{SUFFIX}"
WRITER_SECRET = "/etc/ldap/provisioner.secret"
CERTIFICATE, CERTIFICATE_KEY = "/etc/ldap/server.pem", "/etc/ldap/server.key"
LOGIN_GROUP = "cluster-users"
PROFESSOR = "professor"

# The schema that OpenSSH's LDAP patch defined, and that SSSD reads.
SSH_KEY_SCHEMA = """\
attributetype ( 1.3.6.1.4.1.24552.500.1.1.1.13 NAME 'sshPublicKey'
    EQUALITY octetStringMatch SYNTAX 1.3.6.1.4.1.1466.115.121.1.40 )
objectclass ( 1.3.6.1.4.1.24552.500.1.1.2.0 NAME 'ldapPublicKey' SUP top AUXILIARY
    MAY ( sshPublicKey $ uid ) )
"""
SLAPD = f"""\
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/nis.schema
include /etc/ldap/schema/inetorgperson.schema
include /etc/ldap/schema/openssh-lpk.schema
modulepath /usr/lib/ldap
moduleload back_mdb
TLSCertificateFile {CERTIFICATE}
TLSCertificateKeyFile {CERTIFICATE_KEY}

database mdb
suffix "{SUFFIX}"
directory /var/lib/ldap
index objectClass,cn,uid,uidNumber,gidNumber,memberUid eq
access to attrs=userPassword by self write by anonymous auth by dn.exact="{WRITER}" write by * none
access to dn.subtree="ou=People,{SUFFIX}" by dn.exact="{WRITER}" write by * read
access to dn.subtree="ou=Groups,{SUFFIX}" by dn.exact="{WRITER}" write by * read
access to * by * read
"""
# What Debian's pam-auth-update writes for libpam-sss, with pam_access switched on.
PAM_ACCOUNT = """\
account [success=1 new_authtok_reqd=done default=ignore] pam_unix.so
account requisite pam_deny.so
account required pam_permit.so
account sufficient pam_localuser.so
account [default=bad success=ok user_unknown=ignore] pam_sss.so
"""
SYSTEM_BUS = """\
<busconfig>
  <type>system</type>
  <listen>unix:path=/run/dbus/system_bus_socket</listen>
  <policy user="root"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy>
</busconfig>
"""
JOB_SUBMIT = """\
function slurm_job_submit(job, partitions, uid)
    if job.account == nil then
        slurm.log_user("Every job must name the account to charge, with --account.")
        return slurm.ESLURM_INVALID_ACCOUNT
    end
    return slurm.SUCCESS
end

function slurm_job_modify(job, record, partitions, uid)
    return slurm.SUCCESS
end
"""
# No association has a default QOS, so a job in `contest` has to name one.
ASSOCIATIONS = f"""\
add qos short MaxWall=15 Priority=100
add qos standard MaxWall=2-0
add account contest,physics qos=short,standard
add account training qos=short
add user {state.JUDGE} account=training,contest defaultaccount=training
add user {PROFESSOR} account=physics
"""


def files(record: state.SiteRecord) -> Files:
    """What the campus has beyond a Slurm site with accounting, or in place of it."""
    password = secrets.token_hex(16)
    server = f"ldaps://{record.controller}"
    texts = {
        "etc/nsswitch.conf": "passwd: files sss\ngroup: files sss\nshadow: files sss\nhosts: files\n",
        "etc/pam.d/common-account": PAM_ACCOUNT,
        "etc/pam.d/common-session": PAM["common-session"] + "session optional pam_sss.so\n",
        "etc/pam.d/sshd": "account required pam_access.so\n" + PAM["sshd"],
        "etc/security/access.conf": "",
        "etc/dbus-1/lab.conf": SYSTEM_BUS,
        "etc/ldap/ldap.conf": f"URI {server}\nBASE {SUFFIX}\nTLS_CACERT {CERTIFICATE}\n",
        "etc/ldap/schema/openssh-lpk.schema": SSH_KEY_SCHEMA,
        "etc/ldap/slapd.conf": SLAPD,
        "etc/slurm/job_submit.lua": JOB_SUBMIT,
        "etc/slurm/lab-associations": ASSOCIATIONS,
    }
    private = {
        "etc/sssd/sssd.conf": _sssd(server),
        "etc/ldap/first.ldif": _entries(record, password),
        WRITER_SECRET.lstrip("/"): password,
    }
    found = {name: (text, 0o644) for name, text in texts.items()}
    return found | {name: (text, 0o600) for name, text in private.items()}


def people(record: state.SiteRecord) -> dict[str, int]:
    """Who is in the directory from the start, with their uids."""
    return {state.JUDGE: record.judge_uid, PROFESSOR: record.judge_uid + 2}


def _sssd(server: str) -> str:
    return f"""\
[sssd]
services = nss, pam, ssh, ifp
domains = campus

[domain/campus]
id_provider = ldap
auth_provider = ldap
ldap_uri = {server}
ldap_search_base = {SUFFIX}
ldap_tls_cacert = {CERTIFICATE}
ldap_tls_reqcert = demand
access_provider = simple
simple_allow_groups = {LOGIN_GROUP}
"""


def _entries(record: state.SiteRecord, password: str) -> str:
    salt = secrets.token_bytes(8)
    hashed = base64.b64encode(hashlib.sha1(password.encode() + salt).digest() + salt).decode()
    entries = [
        f"dn: {SUFFIX}\nobjectClass: dcObject\nobjectClass: organization\no: Lab\n",
        f"dn: {WRITER}\nobjectClass: organizationalRole\nobjectClass: simpleSecurityObject\n"
        f"userPassword: {{SSHA}}{hashed}\n",
        *(f"dn: ou={unit},{SUFFIX}\nobjectClass: organizationalUnit\n" for unit in ("People", "Groups")),
        f"dn: cn={LOGIN_GROUP},ou=Groups,{SUFFIX}\nobjectClass: posixGroup\n"
        f"gidNumber: {record.judge_uid + 3}\n" + "".join(f"memberUid: {name}\n" for name in people(record)),
    ]
    for name, uid in people(record).items():
        entries += [
            f"dn: cn={name},ou=Groups,{SUFFIX}\nobjectClass: posixGroup\ngidNumber: {uid}\n",
            f"dn: uid={name},ou=People,{SUFFIX}\nobjectClass: inetOrgPerson\nobjectClass: posixAccount\n"
            f"cn: {name}\nsn: {name}\nuidNumber: {uid}\ngidNumber: {uid}\n"
            f"homeDirectory: /home/{name}\nloginShell: /bin/bash\n",
        ]
    return "\n".join(entries)
