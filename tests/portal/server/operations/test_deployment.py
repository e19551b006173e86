"""The files in deploy/: the units' own commands on PostgreSQL and Redis, behind nginx with TLS."""

import concurrent.futures
import contextlib
import http.client
import json
import re
import shlex
import socket
import ssl
import subprocess
import sys
from http.cookies import SimpleCookie
from urllib.parse import urlencode, urlsplit

import pytest

from tests.support import manual
from tests.support.paths import CHECKOUT
from tests.support.portal import COMMAND, environment
from tests.support.servers import Postgres, Redis
from tests.support.waiting import until

pytestmark = pytest.mark.slow
DEPLOY = CHECKOUT / "deploy"
INSTALLED = "/opt/gridchallenge/bin/gridchallenge"
PASSWORD = "a long passphrase"


class Deployment:
    def __init__(self, folder, stack):
        self.folder, self.stack, self.processes = folder, stack, {}
        with contextlib.ExitStack() as held:
            listeners = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
            self.http, self.https, self.web = (each.getsockname()[1] for each in listeners)
        self.url = f"https://localhost:{self.https}"
        self.redis = stack.enter_context(Redis())
        ours = {"-g gridchallenge": "", "/etc/": shlex.quote(str(folder))}
        manual.command("operator.md", "deploy/gridchallenge.env").given(ours).run(manual.CHECKOUT, None)
        settings = folder / "gridchallenge.env"
        edited = dict(re.findall(r"^(\w+)=(.*)", settings.read_text(), re.MULTILINE)) | {
            "GRIDCHALLENGE_DATA": str(folder / "data"),
            "GRIDCHALLENGE_PUBLIC_URL": self.url,
            "DATABASE_URL": (Postgres.shared() or stack.enter_context(Postgres())).new_database(),
            "REDIS_URL": self.redis.url,
        }
        settings.write_text("".join(f"{name}={shlex.quote(value)}\n" for name, value in edited.items()))
        self.env = environment(**edited)
        subprocess.run(self.unit("migrate"), env=self.env, check=True)
        for name in ("web", "worker@", "beat"):
            self.start(name, self.unit(name))
        self.start_nginx()
        until(lambda: self.is_well(), 180, "the portal to be healthy")

    def unit(self, name):
        (line,) = re.findall(r"^ExecStart=(.*)", (DEPLOY / f"gridchallenge-{name}.service").read_text(), re.M)
        program, *arguments = shlex.split(line.replace(":8000", f":{self.web}"))
        assert program == INSTALLED
        return [*COMMAND, *arguments]

    def start(self, name, argv):
        with (self.folder / f"{name}.log").open("w") as log:
            self.processes[name] = process = subprocess.Popen(argv, env=self.env, stdout=log, stderr=log)
        self.stack.callback(process.wait, 60)
        self.stack.callback(process.terminate)

    def start_nginx(self):
        folder = self.folder
        make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost"
        files = ["-addext", "subjectAltName=DNS:localhost", "-keyout", "privkey.pem", "-out", "fullchain.pem"]
        subprocess.run([*make.split(), *files], cwd=folder, check=True, capture_output=True)
        ours = {"YOUR.NAME": "localhost", ">/etc/nginx/conf.d/gridchallenge.conf": ""}
        site = manual.command("operator.md", "deploy/nginx.conf").given(ours).run(manual.CHECKOUT, None)
        site = re.sub(r" *listen \[::\].*\n", "", site)
        for real, ours in {
            "listen 80": f"listen 127.0.0.1:{self.http}",
            "listen 443": f"listen 127.0.0.1:{self.https}",
            ":8000": f":{self.web}",
            "/etc/letsencrypt/live/localhost": folder,
            "/var/log/nginx": folder,
            "https://localhost": self.url,
        }.items():
            assert real in site
            site = site.replace(real, str(ours))
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temporary = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
        main = f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ {temporary} {site} }}"
        (folder / "nginx.conf").write_text(main)
        self.start("nginx", ["nginx", "-e", "stderr", "-c", str(folder / "nginx.conf")])
        self.trust = ssl.create_default_context(cafile=folder / "fullchain.pem")

    def is_well(self):
        assert all(process.poll() is None for process in self.processes.values()), self.logs()
        with contextlib.suppress(ConnectionError):
            return Visitor(self).ask("/healthz").status == 200

    def logs(self):
        return "".join(path.read_text() for path in self.folder.glob("*.log"))

    def typed(self, line):
        """After the manual's `portal` function, which alone supplies the settings."""
        ours = {"runuser -u gridchallenge -- ": "", "/etc/": "./", INSTALLED: " ".join(COMMAND)}
        function = manual.command("operator.md", "portal() {").given(ours)
        return manual.Command(f"{function}\n{line}").run(self.folder, environment())

    def run(self, *arguments, **env):
        return subprocess.run([*COMMAND, *arguments], env=self.env | env, capture_output=True, text=True)


class Visitor:
    def __init__(self, portal, address="127.0.0.1"):
        self.portal, self.address, self.cookies = portal, address, SimpleCookie()

    def ask(self, path, form=None, **headers):
        headers["Cookie"] = self.cookies.output(attrs=[], header="", sep=";")
        if form is not None:
            headers = {
                "Content-Type": "application/x-www-form-urlencoded",
                "Origin": self.portal.url,
            } | headers
        tls = {"context": self.portal.trust, "source_address": (self.address, 0), "timeout": 120}
        with contextlib.closing(http.client.HTTPSConnection("localhost", self.portal.https, **tls)) as link:
            link.request("GET" if form is None else "POST", path, urlencode(form or {}) or None, headers)
            answer = link.getresponse()
            answer.text = answer.read().decode()
        for cookie in answer.headers.get_all("Set-Cookie", []):
            self.cookies.load(cookie)
        return answer

    def send(self, path, form, **headers):
        if "csrftoken" not in self.cookies:
            self.ask(path)
        return self.ask(path, {"csrfmiddlewaretoken": self.cookies["csrftoken"].value} | form, **headers)


@pytest.fixture(scope="module")
def portal(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield Deployment(tmp_path_factory.mktemp("deployment"), stack)


def test_systemd_accepts_the_units(tmp_path):
    install = manual.command("operator.md", "deploy/*.service")
    install.given({"/etc/systemd/system/": shlex.quote(str(tmp_path))}).run(manual.CHECKOUT, None)
    units = list(tmp_path.iterdir())
    assert {unit.name for unit in DEPLOY.glob("gridchallenge*")} == {
        "gridchallenge.env",
        *(u.name for u in units),
    }
    for unit in units:
        unit.write_text(unit.read_text().replace(INSTALLED, sys.executable))
    done = subprocess.run(["systemd-analyze", "verify", *tmp_path.iterdir()], capture_output=True, text=True)
    assert (done.returncode, [line for line in done.stderr.splitlines() if "gridchallenge" in line]) == (
        0,
        [],
    )


def test_djangos_deployment_checks_are_clean(portal):
    said = portal.typed(manual.command("operator.md", "portal manage check"))
    assert said == "System check identified no issues (0 silenced).\n"


def test_plain_http_is_sent_to_https(portal):
    for port in (portal.http, portal.web):
        with contextlib.closing(http.client.HTTPConnection("localhost", port)) as link:
            link.request("GET", "/status/")
            assert link.getresponse().headers["Location"] == f"{portal.url}/status/"


def test_the_organiser_is_created_over_https_and_the_link_is_in_no_log(portal):
    link = portal.typed(manual.command("operator.md", "portal setup-link")).strip()
    assert link.startswith(f"{portal.url}/setup/")
    path, visitor = urlsplit(link).path, Visitor(portal)
    page = visitor.ask(path)
    assert "max-age=" in page.headers["Strict-Transport-Security"]
    policy = page.headers["Content-Security-Policy"]
    assert ("default-src 'self'" in policy, "unsafe" in policy, "*" in policy) == (True, False, False)
    form = {"name": "Olga", "email": "olga@example.org", "password": PASSWORD}
    assert visitor.ask(path, form).status == 403
    assert visitor.send(path, form, Origin="https://elsewhere.example.org").status == 403
    assert visitor.send(path, form).status == 302
    assert "Organise" in visitor.ask("/audit/").text
    assert all(visitor.cookies[name]["secure"] for name in ("sessionid", "csrftoken"))
    assert visitor.cookies["sessionid"]["httponly"]
    assert '"POST /setup/[hidden]" 302' in portal.logs()
    assert not any(secret in portal.logs() for secret in (path.split("/")[2], PASSWORD))


def test_a_class_of_80_signs_up_from_one_address(portal):
    def sign_up(number):
        form = {"name": f"Student {number}", "email": f"s{number}@example.org", "password1": PASSWORD}
        visitor = Visitor(portal, "127.0.0.2")
        return visitor.send("/accounts/signup/", form).status, "sessionid" in visitor.cookies

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(sign_up, range(80))) == [(302, True)] * 80


def test_a_rate_limit_follows_the_real_address_and_not_a_claimed_one(portal):
    def sign_up(visitor, number):
        return visitor.send("/accounts/signup/", {}, **{"X-Forwarded-For": f"192.0.2.{number % 250}"}).status

    flooder = Visitor(portal, "127.0.0.3")
    assert any(sign_up(flooder, number) == 429 for number in range(400))
    assert sign_up(Visitor(portal, "127.0.0.4"), 0) == 200


def test_the_doctor_names_each_fault_and_its_fix(portal):
    def faults(**env):
        done = portal.run("doctor", "--json", **env)
        found = [each for each in json.loads(done.stdout)["findings"] if each["state"] != "ok"]
        assert done.returncode == any(each["state"] == "error" for each in found)
        assert "hunter2" not in done.stdout
        return {each["check"]: each["fix"] for each in found if each["check"] != "organiser"}

    assert "ok      database" in portal.typed(manual.command("operator.md", "portal doctor"))
    assert faults() == {"mail": "Set EMAIL_URL."}
    (portal.folder / "data/keys/secret-key").chmod(0o644)
    found = faults(
        REDIS_URL=f"redis+socket://{portal.folder}/absent",
        DATABASE_URL=f"postgres://portal:hunter2@/{portal.folder}/absent",
        GRIDCHALLENGE_PROXIES="0",
    )
    for check, fix in {
        "data folder": "chmod",
        "address": "PROXIES",
        "broker": "Redis",
        "database": "Postgre",
    }.items():
        assert fix in found[check]
