"""The campus is as awkward as the lab's page says. If it weren't, the other checks would prove little."""

from pathlib import Path

from tests.support.sites.campus import MODULES
from tests.support.waiting import until


def check_people_are_in_the_directory_alone(campus):
    for node in (*campus.login_nodes, *campus.nodes):
        campus.sh("getent -s sss passwd judge professor; ! grep -q '^judge:\\|^gc-' /etc/passwd", node=node)


def check_one_port_has_two_host_keys(campus):
    keys = [campus.sh(f"ssh-keyscan -t ed25519 {node} | cut -d' ' -f2-") for node in campus.login_nodes]
    assert keys == campus.info.host_key.splitlines()
    assert len(set(keys)) == 2


def check_network_namespaces_are_off_there_and_not_here(campus):
    for node in (campus.name, campus.nodes[0]):
        assert campus.succeeds("unshare -Ur true", user="judge", node=node)
        assert not campus.succeeds("unshare -Urn true", user="judge", node=node)
    assert int(Path("/proc/sys/user/max_net_namespaces").read_text()) > 0


def check_the_compiler_and_mpi_come_from_modules(campus):
    said = campus.as_judge(f"command -v mpicc || :; {MODULES}; command -v gcc mpicc").splitlines()
    assert [Path(path).parts[1:4] for path in said] == [("opt", "apps", "gcc"), ("opt", "apps", "openmpi")]
    campus.as_judge(f"{MODULES}; printf 'use mpi\\nend\\n' | mpif90 -ffree-form -x f95 - -o /dev/null")


def check_a_job_must_name_its_account_and_qos(campus):
    for options, refusal in {"": "must name the account", "-A contest": "Invalid qos"}.items():
        assert refusal in campus.sh(f"! sbatch --test-only {options} --wrap true 2>&1", user="judge")


def check_root_is_squashed_except_on_the_file_server(campus):
    for action in ("ls /home/professor", "mkdir /home/new", "touch /work/new"):
        assert "Permission denied" in campus.sh(f"! {action} 2>&1")
    assert campus.succeeds("ls /home/professor", node=campus.admin)


def check_opening_a_file_and_listing_a_folder_see_through_the_caches(campus):
    def write(script):
        campus.sh(script, user="professor", node=campus.nodes[0])

    def read(script):
        return campus.sh(script, user="professor")

    write("echo short >old")
    assert read("cat old; test ! -e new") == "short"
    write("echo much longer >old; echo here >new")
    assert read("python3 -c 'print(open(\"old\").read())'; ls >/dev/null; cat new").split() == [
        "much",
        "longer",
        "here",
    ]
    write("rm old new")
    until(lambda: campus.succeeds("test ! -e old", user="professor"))
