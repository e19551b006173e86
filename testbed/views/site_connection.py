"""Bringing a site into use: confirm its host key, hand over the agent, test the connection."""

import hashlib
from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from accounts.core import exports
from accounts.errors import Refused
from accounts.formats.credentials import host_keys
from accounts.formats.credentials.private import holds_private_key
from accounts.people.permissions import organiser_required, person_of
from accounts.views.common import refusals
from testbed.connection import zipapps
from testbed.models import KeyChange, Site
from testbed.provisioning import agent_client
from testbed.sites import editing, host_trust, preflight, rotation
from testbed.sites.permissions import managed_site

OFFER_SECONDS = 24 * 3600


@login_required
def connect(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    found: dict[str, Any] = {}
    action, jump = request.POST.get("action"), bool(request.POST.get("jump"))
    if action == "fetch":
        found = _offers(site, jump=jump)
    elif action == "paste":
        found = _offers(site, jump=jump, pasted=request.POST.get("keys", ""))
    elif action == "remove":
        with refusals(request, success="The key is no longer trusted."):
            host_trust.remove(site, request.POST.get("fingerprint", ""), person_of(request), jump=jump)
        return redirect(request.path)
    elif action == "key-type":
        with refusals(request):
            host_trust.choose_key_type(site, request.POST.get("key_type", ""), person_of(request))
        return redirect(f"{request.path}#keys")
    elif action == "test":
        with refusals(request):
            editing.test_connection(site)
        return redirect(f"{request.path}#test")
    hosts = [(site.jump_host, site.jump_host_key, True)] if site.jump_host else []
    hosts.append((site.host, site.host_key, False))
    context = {
        "site": site,
        "hosts": [
            {"name": host, "trusted": [*map(host_trust.Key, host_keys.lines(trusted))], "jump": is_jump}
            for host, trusted, is_jump in hosts
        ],
        "has_login_nodes": host_keys.are_of_several_machines(site.host_key),
        "other_key_types": [choice for choice in Site.KeyType.choices if choice[0] != site.key_type],
        "install_command": "" if site.is_judge_only else agent_client.install_command(site),
        "agent_sha256": hashlib.sha256(zipapps.build("agent")).hexdigest(),
        "judge_key": agent_client.judge_key_line(site),
        "jump_key": agent_client.jump_key_line(site),
        "changed_to": site.changed_host_key and host_keys.fingerprint(site.changed_host_key),
        "results": preflight.results(site.provisioning),
        "key_change": KeyChange.objects.filter(site=site).first(),
    }
    return render(request, "testbed/site_setup/connect.html", context | found)


@login_required
@require_POST
def confirm_host_key(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    try:
        # Signed, so that the keys that get trusted are those whose fingerprints the person saw.
        chosen = [
            signing.loads(offer, salt=_salt(site), max_age=OFFER_SECONDS)
            for offer in request.POST.getlist("offer")
        ]
    except signing.BadSignature:
        messages.error(request, "That fingerprint is out of date. Fetch it again.")
    else:
        done = "The host key is confirmed." if len(chosen) == 1 else "The host keys are confirmed."
        with refusals(request, success=done):
            jump = any(is_jump for is_jump, _ in chosen)
            lines = [line for is_jump, line in chosen if is_jump == jump]
            host_trust.confirm(site, lines, person_of(request), jump=jump)
            if set(host_keys.lines(site.jump_host_key if jump else site.host_key)) - set(lines):
                messages.warning(
                    request, "The earlier keys are still trusted. Remove any that has been replaced."
                )
    return redirect("site-connect", site.name)


@organiser_required
def portal_keys(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        rotation.begin(person_of(request))
        messages.success(
            request, "The portal has new keys. Each site keeps the old ones until the new ones work."
        )
        return redirect("portal-keys")
    changes = {change.site_id: change for change in KeyChange.objects.all()}
    context = {
        "rows": [
            (site, changes.get(site.pk), rotation.request_for(site) if site.pk in changes else "")
            for site in Site.objects.all()
        ],
    }
    return render(request, "testbed/site_setup/portal_keys.html", context)


def download_agent(request: HttpRequest) -> HttpResponse:
    """Public: it holds no secret, and an administrator fetches it with curl."""
    return exports.download(agent_client.FILE_NAME, zipapps.build("agent"), "application/zip")


def _offers(site: Site, *, jump: bool, pasted: str | None = None) -> dict[str, Any]:
    try:
        keys = (
            host_trust.look(site, jump=jump) if pasted is None else host_trust.read(site, pasted, jump=jump)
        )
    except Refused as refusal:
        return {
            "error": str(refusal),
            "pasted": "" if holds_private_key((pasted or "").encode(errors="replace")) else pasted,
        }
    return {
        "offers": [(key, signing.dumps([jump, key.line], salt=_salt(site))) for key in keys],
        "offering_host": site.jump_host if jump else site.host,
        "is_pasted": pasted is not None,
    }


def _salt(site: Site) -> str:
    return f"host key of {site.pk} {site.host} {site.port} {site.jump_host} {site.jump_port}"
