# shellcheck shell=bash
# What the scripts share: finding Python, installing system packages, and filling .venv.
# Messages go to stderr, so that stdout belongs to the program that a script starts.
#
# PYTHON                     the Python that .venv is made from
# GRIDCHALLENGE_INSTALL=yes  install missing system packages without asking
# GRIDCHALLENGE_INSTALL=no   install none, and go on with what is there

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
VENV=$ROOT/.venv
PATH=$PATH:/usr/sbin:/sbin

# Debian's names. PACKAGE:COMMAND is not needed where that command is already there.
DEMO_PACKAGES=(
    bubblewrap:bwrap g++:g++ gcc:gcc iproute2:ip libc6-dev make:make mount:mount openssh-client:ssh
    openssh-server:sshd passwd:useradd procps:ps python3:/usr/bin/python3 redis-server:redis-server sudo:sudo
    uidmap:newuidmap util-linux:unshare
    munge:munged slurm-client:sbatch slurmctld:slurmctld slurmd:slurmd # For the private site.
)
# The rest of the campus's software is never installed: see testbed/lab/campus/software.py.
CAMPUS_PACKAGES=(mariadb-server:mariadbd openssl:openssl slurmdbd:slurmdbd)
# shellcheck disable=SC2034  # The scripts that source this file use it.
TEST_PACKAGES=(
    "${DEMO_PACKAGES[@]}" "${CAMPUS_PACKAGES[@]}"
    chromium-headless-shell fonts-dejavu-core fonts-liberation git:git hyperfine:hyperfine
    default-jdk-headless:javac gfortran:gfortran libmpich-dev mpich environment-modules libomp5
    age:age cargo cmake:cmake linux-perf rustc
    gdb:gdb gdbserver:gdbserver gridengine-client gridengine-exec gridengine-master nginx:nginx postgresql
    systemd:systemd-analyze
    globus-gatekeeper globus-gram-client-tools globus-gram-job-manager globus-gram-job-manager-fork-setup-poll
    globus-gsi-cert-utils-progs globus-proxy-utils libglobus-gss-assist3
)

say() { printf '%s\n' "$@" >&2; }
die() { say "$@"; exit 1; }
has() { command -v "$1" >/dev/null; }

is_recent_python() { "$1" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; }

has_usable_venv() {
    # An environment stops working when its folder is moved, since its commands name their own paths.
    [[ ! -f $VENV/made-for || $(<"$VENV/made-for") == "$ROOT" ]] &&
        is_recent_python "$VENV/bin/python" && [[ -e $VENV/bin/pip ]]
}

find_python() {
    if [[ -n ${PYTHON:-} ]]; then
        is_recent_python "$PYTHON" || die "PYTHON is set to $PYTHON, which is not Python 3.11 or later."
        return
    fi
    for PYTHON in python3 python3.11 python3.12 python3.13 python3.14; do
        is_recent_python "$PYTHON" && return
    done
    die "Grid Challenge needs Python 3.11 or later, and found none. Install one, or set PYTHON to its path."
}

can_make_venv() { "$PYTHON" -c 'import ensurepip, venv' 2>/dev/null; }
venv_package() { "$PYTHON" -c 'import sys; print("python3.%d-venv" % sys.version_info[1])'; }

missing_packages() {
    local wanted installed=
    has dpkg-query && installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n')
    for wanted; do
        if [[ $wanted == *:* ]]; then
            has "${wanted#*:}" || echo "${wanted%%:*}"
        elif has dpkg-query; then
            [[ $'\n'$installed$'\n' == *$'\n'"installed $wanted"$'\n'* ]] || echo "$wanted"
        fi
    done
}

# Returns 1, having said why, if the packages were not installed.
install_packages() {
    local answer command=("$ROOT/scripts/lib/install-packages" "$@")
    say "These system packages are missing:" "$(echo "$*" | fold -sw 96 | sed 's/^/    /')"
    if [[ ${GRIDCHALLENGE_INSTALL:-} == no ]]; then
        say "Not installing them, because GRIDCHALLENGE_INSTALL is no."
        return 1
    elif ! has apt-get; then
        say "This system has no apt-get. Those are Debian's names: install their equivalents."
        return 1
    elif ((EUID != 0)) && ! has sudo; then
        say "Installing them needs root, and there is no sudo. As root, run:" "    ${command[*]@Q}"
        return 1
    fi
    say "apt-get will install them and what they depend on. Their services will not be started or enabled."
    if [[ -t 0 && ${GRIDCHALLENGE_INSTALL:-} != yes ]]; then
        read -rp "Install them? [Y/n] " answer || answer=no
        [[ ${answer,,} =~ ^(y|yes|)$ ]] || return 1
    fi
    if ((EUID == 0)); then
        "${command[@]}"
    elif [[ -t 0 ]]; then
        sudo "${command[@]}"
    else
        sudo -n "${command[@]}"
    fi >&2 && return
    say "The packages were not installed. To try again, run as root:" "    ${command[*]@Q}"
    return 1
}

# Checks Python, then installs whichever of the given packages are missing. Returns 1 if some still are.
set_up_system() {
    local missing
    mapfile -t missing < <(missing_packages "$@")
    if ! has_usable_venv; then
        find_python
        can_make_venv || missing+=("$(venv_package)")
    fi
    ((${#missing[@]} == 0)) || install_packages "${missing[@]}"
}

pip_install() {
    "$VENV/bin/python" -m pip install --quiet --disable-pip-version-check "$@" >&2 ||
        die "pip could not install the Python packages; its messages are above. Run this again to retry."
}

# Installs the given requirements files, unless they are unchanged since last time, and then the project.
set_up_venv() {
    local file
    if ! has_usable_venv; then
        can_make_venv || die "$PYTHON can't make virtual environments. On Debian, install $(venv_package)."
        say "Making $VENV"
        "$PYTHON" -m venv --clear "$VENV" >&2 || die "Could not make $VENV."
        echo "$ROOT" >"$VENV/made-for"
    fi
    for file; do
        if [[ ! -f $VENV/installed-$file || $(<"$VENV/installed-$file") != "$(<"$ROOT/$file")" ]]; then
            say "Installing the Python packages in $file"
            pip_install -r "$ROOT/$file"
            cp "$ROOT/$file" "$VENV/installed-$file"
        fi
    done
    if [[ ! -x $VENV/bin/gridchallenge ]]; then
        pip_install --no-deps --editable "$ROOT"
        # Several processes load these at each start, and some images forbid Python to keep bytecode.
        "$VENV/bin/python" -m compileall -qq -x problems/ "$ROOT"/{accounts,portal,testbed} >&2 || true
    fi
    export PATH=$VENV/bin:$PATH
}

set_up_for_tests() {
    # The system's Python is the one that portals run on, and a quarter faster than an unoptimised build.
    if [[ -z ${PYTHON:-} ]] && is_recent_python /usr/bin/python3; then
        PYTHON=/usr/bin/python3
    fi
    set_up_system "${TEST_PACKAGES[@]}" || [[ ${GRIDCHALLENGE_INSTALL:-} == no ]] ||
        die "To go on without them, set GRIDCHALLENGE_INSTALL=no. Whatever needs them will fail."
    set_up_venv requirements.txt requirements-dev.txt
}
