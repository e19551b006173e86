import pytest
from django.forms.models import model_to_dict

from testbed.models import Site
from testbed.sites.forms import SiteForm

pytestmark = pytest.mark.django_db


def filled(host, **fields):
    values = model_to_dict(
        Site(name="north", judge_user="judge", scheduler=""), set(SiteForm.Meta.fields) - {"events"}
    )
    return SiteForm({name: value for name, value in values.items() if value} | {"host": host} | fields)


@pytest.mark.parametrize(
    ("contact", "fields", "scheduler", "queue"),
    [
        ("gate.example.org/jobmanager-pbs", {}, "pbs", ""),
        (' "Gate.Example.org:2119/jobmanager-SGE" ', {"scheduler": "sge"}, "sge", ""),
        ("gate.example.org:2119/jobmanager-condor:/O=Grid/CN=host/gate", {}, "condor", ""),
        ("https://gate.example.org/jobmanager-lcgpbs-short", {}, "pbs", "short"),
        ("gate.example.org/jobmanager-fork-poll", {}, "fork", ""),
        ("gate.example.org/jobmanager", {"scheduler": "slurm"}, "slurm", ""),
        ("gate.example.org/jobmanager", {}, "", ""),
    ],
)
def test_a_contact_string_gives_the_front_end_and_scheduler(contact, fields, scheduler, queue):
    form = filled(contact, **fields)
    assert form.is_valid(), form.errors
    site = form.instance
    assert (site.host, site.port, site.scheduler, site.queue) == ("gate.example.org", 22, scheduler, queue)


@pytest.mark.parametrize(
    ("contact", "fields", "message"),
    [
        ("gate.example.org/jobmanager-pbs", {"scheduler": "fork"}, "names pbs"),
        ("gate.example.org/jobmanager-lsf", {}, "no adapter for lsf"),
        ("gate.example.org/jobmanager-pbs", {"scheduler": "slurm"}, "names pbs"),
        ("gate.example.org/home", {}, "Give a host name"),
        ("-oProxyCommand=x/jobmanager-pbs", {}, "Give a host name"),
    ],
)
def test_one_that_leaves_a_doubt_is_refused(contact, fields, message):
    [[error]] = filled(contact, **fields).errors.values()
    assert message in error


def test_the_form_says_that_pbs_is_untried():
    assert "met a live server" in SiteForm().fields["scheduler"].help_text
