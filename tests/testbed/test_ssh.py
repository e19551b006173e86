"""Against a real sshd."""

import dataclasses
import os
import socket
import threading

import pytest

from testbed import ssh
from testbed.lab import SiteSpec
from tests.support import factories
from tests.support.sites import rig

pytestmark = pytest.mark.slow
LONG = 120


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with rig.running_lab(tmp_path_factory.mktemp("ssh"), SiteSpec("alpha")) as lab:
        yield lab
        ssh.close_idle(0)


@pytest.fixture(scope="module")
def target(lab, tmp_path_factory):
    [site], key = lab.sites(), tmp_path_factory.mktemp("key") / "id"
    lab.authorize_judge("alpha", factories.ssh_key(key))
    return ssh.Target(site.host, site.port, site.judge_user, site.host_key, key.read_text())


def shell(target, script, stdin=b"", seconds=LONG, **options):
    return ssh.run(target, ["sh", "-c", script], stdin, seconds=seconds, **options)


def test_arguments_stay_text(target):
    words = ["$(id)", "a b", "'\"", "*", "山田\n"]
    output = ssh.run(target, ["printf", "%s|", *words], seconds=LONG)
    assert output.stdout.decode() == "".join(f"{word}|" for word in words)


def test_large_input_and_both_outputs_flow_at_once(target):
    data = os.urandom(5 << 20)
    output = shell(target, "head -c 5000000 /dev/zero >&2; cat; echo end >&2; exit 3", data)
    assert (output.status, output.stdout == data) == (3, True)
    assert (len(output.stderr), output.stderr[-4:]) == (ssh.KEPT_STDERR_BYTES, b"end\n")


def test_a_command_may_ignore_its_input_or_die(target):
    assert shell(target, "exit 4", bytes(5 << 20)).status == 4
    assert shell(target, "kill -9 $$").status in (-1, 137)


@pytest.mark.parametrize(
    "script", ["sleep 100", "while echo .; do sleep .1; done", "exec >&- 2>&-; sleep 100"]
)
def test_the_deadline_is_for_the_whole_call(target, script):
    with pytest.raises(ssh.SshError, match="did not answer"):
        shell(target, script, seconds=1)


def test_output_is_capped(target, monkeypatch):
    monkeypatch.setattr(ssh, "MAX_OUTPUT_BYTES", 1 << 20)
    with pytest.raises(ssh.SshError, match="more than 1 MB"):
        shell(target, "yes >&2 & yes")


def test_a_connection_is_reused_and_a_dead_one_replaced(lab, target):
    def port(**options):
        return shell(target, "echo $SSH_CLIENT", **options).stdout

    first = port()
    assert port() == first != port(fresh=True)
    with pytest.raises(ssh.SshError, match="closed the connection"):
        shell(target, "kill -9 $(pgrep -u judge sshd); sleep 5")
    assert port() != first


def test_another_host_key_or_user_is_refused(target):
    with pytest.raises(ssh.HostKeyChanged) as change:
        shell(dataclasses.replace(target, host_key=factories.ssh_key()), "true")
    assert change.value.offered == ssh.fetch_host_key(target) == target.host_key
    with pytest.raises(ssh.SshError, match="refused the portal's key for the user root") as refusal:
        shell(dataclasses.replace(target, user="root"), "true")
    assert "root" not in refusal.value.plain


def test_a_jump_host_is_used_and_pinned(target):
    assert shell(dataclasses.replace(target, jump=target), "id -un").stdout == b"judge\n"
    impostor = dataclasses.replace(target, host_key=factories.ssh_key())
    with pytest.raises(ssh.HostKeyChanged) as change:
        shell(dataclasses.replace(target, jump=impostor), "true")
    assert change.value.target == impostor


def test_a_port_that_is_closed_or_silent(target):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        nobody = dataclasses.replace(target, port=server.getsockname()[1])
        with pytest.raises(ssh.SshError, match="refused the connection"):
            shell(nobody, "true")
        with pytest.raises(ssh.SshError, match="jump host could not reach"):
            shell(dataclasses.replace(nobody, jump=target), "true")
        server.listen()
        with pytest.raises(ssh.SshError, match="did not answer"):
            shell(nobody, "true", seconds=0.5)


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_jump_host_that_has_gone_raises_nothing_in_paramikos_thread(target, monkeypatch):
    def fail(*_):
        raise EOFError

    connection = ssh._Connection(dataclasses.replace(target, jump=target))
    with connection.deadline(LONG):
        inner = connection.log_in(connection.target)
    monkeypatch.setattr("paramiko.Channel.close", fail)  # As it does once the jump host's socket is cut.
    inner.close()
    inner.join(LONG)
    connection.close()
    assert not inner.is_alive()


def test_a_server_that_hangs_up_before_its_banner_is_said_to_have_closed_the_connection(target):
    def hang_up():
        with server.accept()[0] as client:
            client.recv(1000)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=hang_up, daemon=True).start()
        with pytest.raises(ssh.SshError, match="closed the connection"):
            shell(dataclasses.replace(target, host="127.0.0.1", port=server.getsockname()[1]), "true")


@pytest.fixture
def configure(lab):
    """Adds lines to sshd's configuration for one test."""

    def configure(text):
        lab.put("alpha", "/etc/ssh/sshd_config.d/test.conf", f"{text}\n".encode())
        rig.root(lab, "alpha", "lab-service sshd restart")

    yield configure
    configure("")


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa", "rsa -b 2048"])
def test_a_host_is_known_by_its_authority(lab, target, configure, kind):
    make = (
        f"cd /root; rm -f ca* host*; ssh-keygen -qN '' -f ca -t ed25519; ssh-keygen -qN '' -f host -t {kind}"
    )
    authority = rig.root(lab, "alpha", f"{make}; cat ca.pub")
    certified = dataclasses.replace(target, host_key=f"{factories.ssh_key()}\n@cert-authority {authority}")

    def certify(options):
        rig.root(lab, "alpha", f"ssh-keygen -q -s /root/ca -I test -h {options} /root/host.pub")
        configure("HostKey /root/host\nHostCertificate /root/host-cert.pub")

    certify(f"-n {target.host}")
    assert shell(certified, "id -un", fresh=True).stdout == b"judge\n"
    with pytest.raises(ssh.HostKeyChanged, match="another authority"):
        shell(dataclasses.replace(target, host_key=f"@cert-authority {factories.ssh_key()}"), "true")
    certify("-n elsewhere")
    with pytest.raises(ssh.HostKeyChanged, match="doesn't name"):
        shell(certified, "true", fresh=True)
    certify(f"-n {target.host} -V -2d:-1d")
    with pytest.raises(ssh.SshError, match="expired on") as error:
        shell(certified, "true", fresh=True)
    assert not isinstance(error.value, ssh.HostKeyChanged)


@pytest.mark.parametrize("methods", ["publickey,keyboard-interactive", "keyboard-interactive,publickey"])
def test_a_second_factor_is_recognised_and_the_lines_given_exempt_the_portal(target, configure, methods):
    rules = f"KbdInteractiveAuthentication yes\nAuthenticationMethods {methods}"
    configure(rules)
    with pytest.raises(ssh.SecondFactorNeeded, match=r"second factor \(keyboard-interactive\)") as error:
        shell(target, "true", fresh=True)
    configure("\n".join([rules, error.value.request.split("\n\n")[1]]))
    assert shell(target, "id -un", fresh=True).stdout == b"judge\n"


def test_a_server_that_hangs_up_at_a_spare_key_has_refused_the_login(target, configure):
    configure("MaxAuthTries 2")
    with pytest.raises(ssh.LoginRefused):
        shell(dataclasses.replace(target, user="root", spare_keys=(target.private_key,) * 2), "true")
