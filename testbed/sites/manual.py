"""A manual site: a person downloads each request, runs the agent, and uploads its reply."""

import json
import uuid
from typing import Any

from django.db import transaction
from django.utils import timezone

from accounts.core import audit, work
from accounts.errors import Refused
from accounts.models import Person
from testbed.models import ManualRequest, Provisioning, Site, SiteAccount
from testbed.provisioning import agent_client, desired, naming, reconcile, recording, replies, teardown
from testbed.sites import preflight, survey

KEPT_REQUESTS = 30
VERBS = {
    "hello": "Read the policy and run the preflight",
    "plan": "Show what would change",
    "apply": "Apply the changes",
    "selftest": "Run the self-tests",
    "usage": "Measure usage",
    "teardown": "Carry out the teardown",
}


def verbs(status: Provisioning) -> list[str]:
    """The requests that can usefully be made now."""
    if not status.policy:
        return ["hello"]
    pointless = {
        "apply": status.newer_generation is not None,
        "selftest": not status.site.accounts.exclude(selftest_due_at=None).exists(),
        "teardown": status.newer_generation is not None
        or not status.site.teardowns.filter(finished_at=None).exists(),
    }
    return [verb for verb in VERBS if not pointless.get(verb)]


@transaction.atomic
def make_request(site: Site, verb: str, actor: Person) -> bytes:
    status = _status(site)
    if verb not in verbs(status):
        raise Refused("There is no such request to make just now.")
    fields: dict[str, Any] = {}
    context: dict[str, Any] = {}
    if verb == "hello":
        fields = {"preflight": True}
    elif verb in ("plan", "apply"):
        if status.newer_generation is None:
            naming.name_newcomers(status)
        wanted = desired.state(status)
        if verb == "apply":
            generation = reconcile.generation_for(status, wanted)
        else:
            generation = max(status.generation, status.newer_generation or 0) + 1
        fields = {"generation": generation, **wanted.fields}
        context = {"digests": wanted.digests, "closures": wanted.closures}
    elif verb == "selftest":
        due = site.accounts.filter(state=SiteAccount.State.READY).exclude(selftest_due_at=None)
        fields = context = {"names": list(due.values_list("name", flat=True))}
    elif verb == "teardown":
        waiting = site.teardowns.filter(finished_at=None).earliest("pk")
        fields, context = teardown.begin(status, waiting), {"teardown": waiting.pk}
    request = site.manual_requests.create(verb=verb, generation=status.generation, context=context)
    old = site.manual_requests.order_by("-pk").values_list("pk", flat=True)[KEPT_REQUESTS:]
    ManualRequest.objects.filter(pk__in=list(old)).delete()
    audit.record(actor, "site.request_downloaded", f"{site} {verb}")
    body = agent_client.request(site, verb, id=str(request.key), **fields)
    return json.dumps(body, indent=2).encode() + b"\n"


def take_reply(site: Site, content: bytes, actor: Person) -> str:
    """Record an uploaded reply, and return its verb."""
    if len(content) > replies.MAX_BYTES:
        raise Refused(f"A reply is at most {replies.MAX_BYTES // 1_000_000} MB.")
    body = replies.find(content)
    if body is None:
        raise Refused("This file holds no whole reply. Upload what the agent printed, as JSON.")
    if "ok" not in body:
        raise Refused("This is a request. Give it to the agent, and upload what the agent prints.")
    try:
        with transaction.atomic():
            request = _match(site, body)
            _record(_status(site), request, body)
            audit.record(actor, "site.reply_uploaded", f"{site} {request.verb}")
            work.schedule_now(Provisioning.objects.filter(site=site))
    except replies.AgentError as error:
        status = _status(site)
        # An old file that is run late is stale too, but then the site's generation is one of ours.
        if error.code == "stale" and error.generation is not None and (late := _find(body)):
            is_latest = late.generation == status.generation
            recording.behind(status, error.generation, strictly=not is_latest)
        raise Refused(str(error)) from error
    return request.verb


def _status(site: Site) -> Provisioning:
    if not site.is_manual:
        raise Refused(f"{site} is not a manual site.")
    return Provisioning.objects.get(site=site)


def _find(body: dict[str, Any]) -> ManualRequest | None:
    try:
        return ManualRequest.objects.filter(key=uuid.UUID(str(body.get("id")))).first()
    except ValueError:
        return None


def _match(site: Site, body: dict[str, Any]) -> ManualRequest:
    request = _find(body)
    if request is None:
        if "id" not in body and body["ok"] is False:
            replies.read(body, replies.Reply)  # Raises the agent's reason for not reading the request.
        raise Refused("This reply answers no recent request of this portal's. Download a new request.")
    if request.site_id != site.pk:
        raise Refused(f"This reply answers a request for another site, not for {site}.")
    if body.get("verb") != request.verb:
        raise Refused(f"The request was to {request.verb}, and this reply is to something else.")
    superseding = ["plan", "apply", "teardown"] if request.verb in ("plan", "apply") else [request.verb]
    superseding = ["apply", "teardown"] if request.verb == "apply" else superseding
    later = site.manual_requests.filter(verb__in=superseding, pk__gt=request.pk).exclude(answered_at=None)
    if later.exists():
        raise Refused("The reply to a later request has already been uploaded, so this one is out of date.")
    if not ManualRequest.objects.filter(pk=request.pk, answered_at=None).update(answered_at=timezone.now()):
        raise Refused("A reply to this request has already been uploaded. Download a new request.")
    return request


def _record(status: Provisioning, request: ManualRequest, body: dict[str, Any]) -> None:
    context = request.context
    if request.verb == "hello":
        hello = replies.read(body, replies.Hello)
        recording.hello(status, hello)
        preflight.record(status, hello.preflight)
    elif request.verb in ("plan", "apply"):
        outcome = replies.read(body, replies.Outcome)
        if missing := sorted(context["digests"].keys() - outcome.accounts.keys()):
            raise Refused(f"This reply says nothing of {missing[0]}, which the request lists.")
        if request.verb == "plan":
            recording.planned(status, context["digests"], outcome)
        else:
            recording.applied(status, context["digests"], context["closures"], outcome)
    elif request.verb == "selftest":
        survey.record_selftests(
            status.site, context["names"], replies.read(body, replies.Selftests).selftests
        )
    elif request.verb == "usage":
        survey.record_usage(status, replies.read(body, replies.Usage))
    else:
        waiting = status.site.teardowns.get(pk=context["teardown"])
        teardown.record(status, waiting, replies.read(body, replies.Report))
