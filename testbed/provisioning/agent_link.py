"""Requests to a site's agent, and the command that installs it. docs/agent-protocol.md has the format."""

import json
import shlex
from typing import Any

from accounts.models import Installation
from testbed import identities, link, ssh
from testbed.frontend.client import last_words
from testbed.models import Site

FILE_NAME = "gridchallenge-agent.pyz"
PROTOCOL_VERSION = 1


class AgentError(ssh.SshError):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def ask(site: Site, verb: str, *, seconds: float = 30, **fields: Any) -> dict[str, Any]:
    request = {"version": PROTOCOL_VERSION, "installation": str(Installation.get().identity), "verb": verb}
    # The site's forced command decides what runs; this name is only for its logs.
    output = link.run(
        site, "agent", ["gridchallenge-agent"], json.dumps(request | fields).encode(), seconds=seconds
    )
    for line in reversed(output.stdout.splitlines()):  # Login scripts may print around the reply.
        try:
            reply = json.loads(line)
        except ValueError:
            continue
        if isinstance(reply, dict) and "ok" in reply:
            if not reply["ok"]:
                raise AgentError(reply["error"]["code"], f"The agent refused: {reply['error']['message']}")
            return reply
    raise AgentError("no_reply", f"The agent gave no reply: {last_words(output)}")


def install_arguments(site: Site) -> list[str]:
    return [
        *("install", "--installation", str(Installation.get().identity)),
        *("--login", site.agent_user, "--portal-key", identities.public_key("agent")),
        *("--judge", site.judge_user, "--judge-key", identities.public_key("judge")),
    ]


def install_command(site: Site) -> str:
    return shlex.join(["python3", FILE_NAME, *install_arguments(site)])
