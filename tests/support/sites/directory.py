"""Makes a lab site look as if it had an LDAP directory."""

DIRECTORY = r"""
#include <nss.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>
static enum nss_status answer(int root, int member, struct passwd *result) {
    if (access("/run/ldap-up", F_OK)) return NSS_STATUS_UNAVAIL;
    if (root) *result = (struct passwd){"root", "x", 0, 0, "", "/root", "/bin/sh"};
    else *result = (struct passwd){"gc-ldap", "*", UID, 100, "", "/home/gc-ldap", "/bin/sh"};
    if (!access("/run/ldap-nologin", F_OK)) result->pw_shell = "/usr/sbin/nologin";
    return root || (member && !access("/run/ldap-member", F_OK)) ? NSS_STATUS_SUCCESS : NSS_STATUS_NOTFOUND;
}
enum nss_status _nss_ldap_getpwnam_r(const char *name, struct passwd *result) {
    return answer(!strcmp(name, "root"), !strcmp(name, "gc-ldap"), result);
}
enum nss_status _nss_ldap_getpwuid_r(uid_t uid, struct passwd *result) {
    return answer(uid == 0, uid == UID, result);
}
"""


def join_directory(site, uid):
    site.put("/root/ldap.c", DIRECTORY)
    site.sh(
        f"so=libnss_ldap.so.2; cc -shared -fPIC -DUID={uid} -Wl,-soname,$so -o /usr/local/lib/$so ldap.c;"
        "ldconfig -X; sed -i 's/^passwd:.*/passwd: files ldap/' /etc/nsswitch.conf"
    )
