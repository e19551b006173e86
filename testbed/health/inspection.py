"""Gathers the facts for all of a site's health checks in one SSH round trip."""

import dataclasses
import hashlib
import time
from datetime import timedelta
from typing import Any

from django.utils import timezone

from testbed import ssh
from testbed.connection import client, untrusted
from testbed.health import checks, job_types, resources, software, test_jobs
from testbed.health.checks import Check
from testbed.health.cluster import Cluster
from testbed.health.discovery import steps as discovery
from testbed.jobs import deferrals, site_scheduler
from testbed.models import Health, Job, SiteMonitoring
from testbed.models.health import CHECK_SECONDS, SANDBOX
from testbed.models.monitoring import ClusterAnswer
from testbed.onsite import agent
from testbed.onsite.frontend import Answer
from testbed.schedulers.adapter import Node

COMMAND_SECONDS = 20
SOFTWARE_INTERVAL = timedelta(hours=1)
MISSING_SOFTWARE_INTERVAL = timedelta(minutes=2)
HOST_CERTIFICATE = "/etc/grid-security/hostcert.pem"
NOT_SET_UP = "Have step 2 of the site's Connection page done, then use Test the connection there."
# What an inspection changes in the Health row.
FIELDS = (
    *("nodes", "resources", "software", "load", "jobs_waiting", "paused"),
    *("settings_digest", "software_checked_at", "sandbox_failed_at"),
)


class Inspection:
    def __init__(self, health: Health) -> None:
        self.health, self.site = health, health.site
        self.settings = SiteMonitoring.of(self.site)
        self.adapter = self.site.adapter
        self.is_batch = bool(self.adapter and not self.adapter.shares_front_end)
        self.wanted = software.wanted_on(self.site)
        self.earlier = {check["name"]: Check(**check) for check in health.checks}
        self.was_never_let_in = False
        self.cluster: Cluster | None = None

    def run(self) -> list[Check]:
        """Return the checks. The FIELDS of the Health row are set, but not saved."""
        self._notice_new_settings()
        is_thorough, probes = self.health.software_checked_at is None, self.settings.probes_nodes
        if self.is_batch and self.adapter:
            self.cluster = Cluster(self.site, self.adapter, probes_nodes=probes, is_thorough=is_thorough)
        is_light = not is_thorough and self._may_be_light()
        self.health.load = self.health.jobs_waiting = None
        self.health.nodes = [node | {"state": "unknown", "note": ""} for node in self.health.nodes]
        # A site with no earlier result and no job doesn't wait for the other sites on its machine.
        defers = SANDBOX in self.earlier or self.site.jobs.filter(state__in=Job.ON_SITE).exists()
        lock = site_scheduler.machine_lock(self.site) if defers else None
        costly = {"costly": {"do": "between_runs", "lock": lock, "steps": self._costly_steps()}}
        steps: list[client.Step] = [
            {"do": "facts"},
            client.put_runner(),
            {"do": "together", "steps": self._cheap_steps() | ({} if is_light else costly)},
        ]
        asked_at = time.time()
        try:
            facts, _, found = client.call(self.site, steps, seconds=CHECK_SECONDS, fresh=not is_light)
        except ssh.SshError as error:
            self.was_never_let_in = isinstance(error, ssh.LoginRefused) and not self.health.nodes
            is_unexplained = self.was_never_let_in and not isinstance(error, ssh.SecondFactorNeeded)
            advice = NOT_SET_UP if is_unexplained else error.advice
            return [Check("Login", "down", str(error), advice, error.plain)]
        self.health.load = untrusted.number(facts, "load")
        self.health.paused = facts.get("paused") is True
        if self.health.load is None:
            return [checks.disk({"error": facts.get("error")})]
        costly_found = untrusted.part(found, "costly")
        made = [
            checks.login(facts),
            checks.disk(facts),
            *self._batch_system(facts, found),
            self.earlier[SANDBOX] if is_light else self._sandbox(costly_found),
            test_jobs.check(self.site),
            self._software(costly_found),
            *self._gatekeeper(found),
            self._agent(),
            checks.load(facts, is_lab=self.site.is_lab),
            checks.clock(facts, asked_at, time.time()),
        ]
        return [check for check in made if check]

    def _may_be_light(self) -> bool:
        """Between two queries of a batch system, a check needs no new login, profile or sandbox."""
        have_passed = all(
            name in self.earlier and self.earlier[name].state == "ok" for name in ("Login", SANDBOX)
        )
        return bool(self.cluster and not self.cluster.asks and have_passed)

    def _notice_new_settings(self) -> None:
        site = self.site
        settings = (
            *(site.host, site.judge_user, site.work_dir, site.python, site.preamble, site.extra_paths),
            *(site.scheduler, site.queue, site.project, site.qos, site.directives, site.trusts_entries),
            *(site.variables, site.mpi_launcher, self.wanted),
        )
        digest = hashlib.sha256(repr(settings).encode()).hexdigest()
        if digest != self.health.settings_digest:
            if self.is_batch or site.jobs.filter(is_test=True).exists():
                test_jobs.request(site)
            job_types.forget(site)
            ClusterAnswer.objects.filter(site=site).delete()
            self.health.settings_digest, self.health.software_checked_at = digest, None
            self.health.resources = {}
            self.earlier.pop(SANDBOX, None)

    def _cheap_steps(self) -> dict[str, client.Step]:
        site = self.site
        steps: dict[str, client.Step] = {}
        if self.adapter:
            steps |= self.cluster.steps(COMMAND_SECONDS) if self.cluster else self._fork_steps()
        if site.gatekeeper:
            host, port = site.gatekeeper_address
            steps["gatekeeper"] = {"do": "knock", "places": {"gatekeeper": [host, port]}}
            steps["shown"] = _command(["openssl", "s_client", "-connect", f"{host}:{port}"], seconds=5)
            steps["stored"] = _command(["cat", HOST_CERTIFICATE])
        return steps

    def _costly_steps(self) -> dict[str, client.Step]:
        steps, checked_at = {}, self.health.software_checked_at
        if not self.site.trusts_entries:
            argv = ["{python}", "-I", client.runner_name(), "sandbox-check", "--", *self.site.extra_path_list]
            steps["sandbox"] = _command(argv if self.site.extra_path_list else argv[:-1])
        has_problem = any(item["problem"] for item in self.health.software)
        interval = MISSING_SOFTWARE_INTERVAL if has_problem else SOFTWARE_INTERVAL
        if checked_at is None or timezone.now() - checked_at > interval:
            steps |= {f"software {item.name}": _command(item.argv) for item in self.wanted}
        return steps

    def _batch_system(self, facts: Answer, found: Answer) -> list[Check]:
        site = self.site
        if site_scheduler.is_unknown(site):
            return [discovery.check(site)]
        if (unusable := site_scheduler.why_unusable(site)) or not self.adapter:
            plain = "The portal can't run jobs on this site's batch system."
            return [Check("Scheduler", "down", unusable, "Choose a scheduler that the site has.", plain)]
        scheduler, listed = self.cluster.read(found) if self.cluster else (None, self._fork_nodes(facts))
        if scheduler and scheduler.state != "ok":
            return [scheduler]
        nodes = checks.probed(listed, untrusted.part(found, "knocks"))
        self.health.nodes = [dataclasses.asdict(node) for node in nodes]
        self.health.resources = resources.measured(site, nodes, found)
        self.health.jobs_waiting = site.jobs.filter(state__in=(Job.State.QUEUED, Job.State.SUBMITTED)).count()
        if scheduler is None:
            return [checks.nodes(nodes)] if "knocks" in found else []
        running = site.jobs.filter(state=Job.State.RUNNING).count()
        return [scheduler, checks.nodes(nodes), checks.queue(self.health.jobs_waiting, running)]

    def _fork_steps(self) -> dict[str, client.Step]:
        site, steps = self.site, dict[str, client.Step]()
        probed = site.node_names if self.settings.probes_nodes and len(site.node_names) > 1 else []
        if probed:
            steps["knocks"] = {"do": "knock", "places": {name: [name, 22] for name in probed}}
        if resources.lacks_addresses(site) or not self.health.software_checked_at:
            steps["addresses"] = {"do": "addresses", "names": probed or ["localhost"], "argv": None}
        return steps

    def _fork_nodes(self, facts: Answer) -> list[Node]:
        site, host = self.site, untrusted.text(facts, "host", 100)
        is_busy = site.jobs.filter(state__in=Job.ON_SITE).exists()
        cpus = min(int(untrusted.number(facts, "cpus") or 0), 10**6)
        gpus = min(int(untrusted.number(facts, "gpus") or 0), 1000)
        others = [name for name in site.node_names if name.partition(".")[0] != host.partition(".")[0]]
        return [
            Node(host, "busy" if is_busy else "idle", cpus, "The front end", gpus=gpus),
            *(Node(name, "unknown", site.cpus_per_node or 0) for name in others if len(site.node_names) > 1),
        ]

    def _sandbox(self, found: Answer) -> Check:
        if self.site.trusts_entries:
            return Check(SANDBOX, "ok", "Not used: entries are trusted here, and are not isolated.")
        if found.get("busy"):
            return self.earlier.get(SANDBOX) or Check(SANDBOX, "ok", "Not tried while a job has the machine.")
        check = checks.sandbox(untrusted.part(found, "sandbox"))
        if check.state == "ok" or not self.is_batch:
            self.health.sandbox_failed_at = None
            return check
        # What counts is the nodes, which may allow what a login host forbids. A test job finds out.
        if self.health.sandbox_failed_at is None:
            self.health.sandbox_failed_at = timezone.now()
            test_jobs.request(self.site)
        if test_jobs.passed_since(self.site, self.health.sandbox_failed_at):
            return Check(SANDBOX, "ok", "It works in jobs, though not on the front end.")
        return check

    def _software(self, found: Answer) -> Check | None:
        replies = [untrusted.part(found, f"software {item.name}") for item in self.wanted]
        if all(replies):
            earlier = {item["name"]: item for item in self.health.software}
            self.health.software = [
                # A slow answer shows a busy machine, not that the program has gone.
                (reply.get("late") and earlier.get(item.name))
                or dataclasses.asdict(software.examine(item, reply))
                for item, reply in zip(self.wanted, replies, strict=True)
            ]
            self.health.software_checked_at = timezone.now()
        in_job = test_jobs.software_found(self.site, self.health.settings_digest)
        seen = {
            item.name: dataclasses.asdict(software.examine(item, untrusted.part(in_job, item.name)))
            for item in self.wanted
            if item.name in in_job
        }
        self.health.software = [seen.get(item["name"], item) for item in self.health.software]
        if not self.health.software:
            return None
        return software.check([software.Found(**item) for item in self.health.software])

    def _gatekeeper(self, found: Answer) -> list[Check]:
        if not self.site.gatekeeper:
            return []
        sources = [untrusted.part(found, name) for name in ("shown", "stored")]
        return [
            checks.gatekeeper(
                untrusted.part(found, "gatekeeper"), "{} port {}".format(*self.site.gatekeeper_address)
            ),
            checks.certificate(sources, timezone.now()),
        ]

    def _agent(self) -> Check | None:
        """Judged from provisioning's last exchange with the agent, since this round trip is the judge's."""
        status = self.site.provisioning
        if self.site.is_judge_only:
            return None
        if deferrals.is_paused(self.site):
            return Check("Agent", "ok", "The site's administrator has paused it.")
        if status.error and status.failures > 2:
            advice = "New accounts and revocations wait until this is fixed. Try the site's connection page."
            seen = untrusted.one_line(status.error, 500)
            return Check("Agent", "warning", seen, advice, "Accounts can't be updated at the moment.")
        if not status.agent_version:
            return Check("Agent", "ok", "It hasn't answered yet.")
        other = "" if status.agent_version == agent.VERSION else f" This portal comes with {agent.VERSION}."
        return Check("Agent", "ok", f"Version {status.agent_version}.{other}")


def _command(argv: list[str], seconds: float = COMMAND_SECONDS) -> dict[str, Any]:
    return {"do": "command", "argv": argv, "seconds": seconds}
