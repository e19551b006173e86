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
from accounts.people.permissions import organiser_required, person_of
from accounts.views.common import refusals
from testbed import ssh
from testbed.connection import zipapps
from testbed.models import KeyChange, Site
from testbed.provisioning import agent_client
from testbed.sites import editing, preflight, rotation
from testbed.sites.permissions import managed_site

OFFER_SECONDS = 24 * 3600


@login_required
def connect(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    found: dict[str, Any] = {}
    if request.POST.get("action") == "fetch":
        found = _offer(site, jump=bool(request.POST.get("jump")))
    elif request.POST.get("action") == "test":
        with refusals(request):
            editing.test_connection(site)
        return redirect(f"{request.path}#test")
    hosts = [(site.jump_host, site.jump_host_key, True)] if site.jump_host else []
    hosts.append((site.host, site.host_key, False))
    context = {
        "site": site,
        "hosts": [
            {"name": host, "pinned": key and ssh.fingerprint(key), "jump": jump} for host, key, jump in hosts
        ],
        "install_command": "" if site.is_judge_only else agent_client.install_command(site),
        "agent_sha256": hashlib.sha256(zipapps.build("agent")).hexdigest(),
        "judge_key": agent_client.judge_key_line(site),
        "jump_key": agent_client.jump_key_line(site),
        "changed_to": site.changed_host_key and ssh.fingerprint(site.changed_host_key),
        "results": preflight.results(site.provisioning),
        "key_change": KeyChange.objects.filter(site=site).first(),
    }
    return render(request, "testbed/site_setup/connect.html", context | found)


@login_required
@require_POST
def confirm_host_key(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    try:
        # Signed, so that the key that gets pinned is the one whose fingerprint the person saw.
        jump, key = signing.loads(request.POST.get("offer", ""), salt=_salt(site), max_age=OFFER_SECONDS)
    except signing.BadSignature:
        messages.error(request, "That fingerprint is out of date. Fetch it again.")
    else:
        editing.pin_host_key(site, key, person_of(request), jump=jump)
        messages.success(request, "The host key is confirmed.")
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


def _offer(site: Site, *, jump: bool) -> dict[str, Any]:
    try:
        key = editing.offered_host_key(site, jump=jump)
    except Refused as refusal:
        return {"error": str(refusal)}
    return {
        "offer": {
            "host": site.jump_host if jump else site.host,
            "type": key.split()[0],
            "fingerprint": ssh.fingerprint(key),
            "signed": signing.dumps([jump, key], salt=_salt(site)),
        }
    }


def _salt(site: Site) -> str:
    return f"host key of {site.pk} {site.host} {site.port} {site.jump_host} {site.jump_port}"
