"""Stating a site's terms, and who sees them."""

import pytest
from django.urls import reverse

from accounts.errors import Refused
from accounts.people import tokens
from testbed.models import Provisioning
from testbed.models.interactive import InteractivePolicy
from testbed.provisioning import interactive_policy
from tests.support import factories
from tests.support.sites import rig


def test_a_changed_cap_reaches_the_agent(client, organiser):
    site = rig.record(scheduler="slurm", agent_user="root")
    assert (interactive_policy.of(site).place, interactive_policy.process_cap_of(site)) == ("scheduler", None)
    Provisioning.objects.update(due_at=None)
    client.force_login(organiser)
    url, terms = reverse("site-interactive", args=[site]), {"place": "anywhere", "minutes": 20}
    assert "greater than or equal to 32" in client.post(url, terms | {"process_cap": 5}).text
    for allowed, cause in [(0, "until its policy has max_process_cap"), (50, "up to 50 processes")]:
        Provisioning.objects.update(policy={"max_process_cap": allowed})
        assert cause in client.post(url, terms | {"process_cap": 64}).text
    Provisioning.objects.update(policy={"max_process_cap": 64})
    page = client.post(url, terms | {"process_cap": 64}, follow=True).text
    assert "Anywhere, 20 min at a time, up to 64 processes." in page
    assert interactive_policy.process_cap_of(site) == 64
    assert Provisioning.objects.get().due_at


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ({"place": "scheduler"}, "no scheduler"),
        ({"process_cap": 64}, "no agent"),
    ],
)
def test_terms_that_cannot_hold_are_refused(db, terms, cause):
    with pytest.raises(Refused, match=cause):
        interactive_policy.change(rig.record(), None, **{"place": "anywhere", "minutes": 5} | terms)


@pytest.mark.parametrize("terms", [{"place": "roof"}, {"minutes": 0}, {"minutes": 10**30}])
def test_senseless_terms_are_refused_by_the_page_and_the_api(client, organiser, terms):
    site, body = rig.record(), {"place": "anywhere", "minutes": 5} | terms
    headers = {"Authorization": f"Bearer {tokens.create(organiser, 'test')}"}
    answer = client.put("/api/v1/sites/alpha/interactive", body, "application/json", headers=headers)
    assert answer.status_code == 422
    assert next(iter(terms)) in answer.text
    client.force_login(organiser)
    page = client.post(reverse("site-interactive", args=[site]), body)
    assert list(page.context["form"].errors) == list(terms)
    assert not InteractivePolicy.objects.exists()


def test_participants_see_the_terms_and_only_account_holders_the_preamble(client, event):
    site = rig.record(scheduler="slurm", host_key=factories.ssh_key(), preamble="module load gcc")
    site.events.add(event)
    person = factories.participant(event)
    headers = {"Authorization": f"Bearer {tokens.create(person, 'test')}"}
    assert client.get("/api/v1/me/sites/alpha/interactive", headers=headers).status_code == 403
    event.registrations.update(cluster_user="ada")
    assert (
        client.get("/api/v1/me/sites/alpha/interactive", headers=headers).json()["preamble"] == site.preamble
    )
    assert (
        "It has: alpha" in client.get("/api/v1/me/sites/alfa/interactive", headers=headers).json()["detail"]
    )
    [row] = client.get("/api/v1/me/status", headers=headers).json()["sites"]
    assert row["interactive"] == {"place": "scheduler", "minutes": 60, "process_cap": None}
    client.force_login(person)
    assert "Only through the scheduler, 60 min at a time." in client.get(reverse("my-sites")).text
