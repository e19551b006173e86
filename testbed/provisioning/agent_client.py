"""Requests to a site's agent, and the command that installs it. See docs/reference/agent-protocol.md."""

import json
import shlex
from typing import Any

from accounts.models import Installation
from testbed.connection import site_ssh
from testbed.connection.client import last_words
from testbed.models import Health, Provisioning, Site
from testbed.provisioning import replies

FILE_NAME = "gridchallenge-agent.pyz"
PROTOCOL_VERSION = 1


def request(site: Site, verb: str, **fields: Any) -> dict[str, Any]:
    identity = str(Installation.get().identity)
    body: dict[str, Any] = {"version": PROTOCOL_VERSION, "installation": identity, "verb": verb}
    known = Provisioning.objects.filter(site=site).values_list("agent_version", "record_host").first()
    version, record_host = known or ("", "")
    if record_host and site.accounts.exclude(uid=None).exists():
        body["record_host"] = record_host
    visits_nodes = verb in ("plan", "apply", "teardown") or fields.get("preflight")
    if visits_nodes and version and not (is_outdated(version) or site.is_fork):
        nodes = Health.objects.filter(site=site).values_list("nodes", flat=True).first() or []
        body["nodes"] = [node["name"] for node in nodes]
    return body | fields


def ask(site: Site, verb: str, kind: type[replies.R], *, seconds: float = 30, **fields: Any) -> replies.R:
    body = json.dumps(request(site, verb, **fields), separators=(",", ":")).encode()
    # The site's forced command decides what runs; this name is only for its logs.
    output = site_ssh.run(site, "agent", ["gridchallenge-agent"], body, seconds=seconds)
    if (reply := replies.find(output.stdout)) is None:
        raise replies.AgentError("no_reply", f"The agent gave no reply: {replies.clean(last_words(output))}")
    return replies.read(reply, kind)


def is_outdated(version: str) -> bool:
    """Agent 1.1 pauses nobody, misses some drift, ends no removed key's sessions and clears no node."""
    return version.startswith("1.1.")


def install_arguments(site: Site) -> list[str]:
    login = ["--login", site.agent_user, "--portal-key", site.portal_key("agent")]
    return [
        *("install", "--installation", str(Installation.get().identity)),
        *(["--manual"] if site.is_manual else login),
        *("--judge", site.judge_user, "--judge-key", site.portal_key("judge")),
    ]


def install_command(site: Site) -> str:
    return shlex.join(["python3", FILE_NAME, *install_arguments(site)])


def judge_key_line(site: Site) -> str:
    return f"restrict {site.portal_key('judge')} gridchallenge-judge-{site}"


def jump_key_line(site: Site) -> str:
    """Lets the portal through to the front end, and do nothing else on the jump host."""
    host = f"[{site.host}]" if ":" in site.host else site.host
    options = f'restrict,port-forwarding,permitopen="{host}:{site.port}",command="false"'
    return f"{options} {site.portal_key('judge')} gridchallenge-jump"
