"""Importing and exporting sites.xml in the browser."""

import io

import pytest

from testbed import ssh
from testbed.formats.catalogue import CatalogueError, read_catalogue
from testbed.jobs import site_scheduler
from testbed.models import Site
from testbed.sites import catalogues
from tests.support.paths import INPUTS
from tests.support.sites import rig

SAMPLES = sorted((INPUTS / "sites").glob("*.xml"))
POOL = '<pool handle="{}"><execution provider="coaster" url="{}.invalid" jobmanager="ssh-cl:{}"/>{}</pool>'


@pytest.fixture
def browser(client, organiser, monkeypatch):
    monkeypatch.setattr(ssh, "run", lambda *_, **__: pytest.fail("An imported site was contacted"))
    client.force_login(organiser)
    return client


def preview(browser, data):
    return browser.post("/import-sites/", {"catalogue": io.BytesIO(data)})


def import_all(browser, data):
    shown = preview(browser, data).context
    form = {"previewed": shown["previewed"], "pool": [one.handle for one in shown["candidates"]]}
    assert browser.post("/import-sites/", form, follow=True).status_code == 200


def catalogue(*pools):
    return f"<config>{''.join(POOL.format(*pool) for pool in pools)}</config>".encode()


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_a_catalogue_comes_back_as_it_went_in(browser, worker, sample):
    data, shown = sample.read_bytes(), preview(browser, sample.read_bytes())
    assert not Site.objects.exists()
    try:
        pools = read_catalogue(data).sites
    except CatalogueError:
        assert 'class="notice error"' in shown.text
        return
    import_all(browser, data)
    import_all(browser, data)
    worker.run()
    assert [site.enabled for site in Site.objects.all()] == [False] * len(pools)
    assert all(browser.get(site.get_absolute_url()).status_code == 200 for site in Site.objects.all())
    exported = read_catalogue(browser.get("/sites.xml").content).sites
    assert {pool.name: pool for pool in exported} == {pool.name: pool for pool in pools}


def test_an_existing_site_is_left_alone_and_odd_names_become_usable(browser):
    rig.record("alpha", queue="ours")
    handles = ["Alpha", "Zürich_HPC", "zurich.hpc", "9", "☃" * 40]
    import_all(browser, catalogue(*((handle, "new", "slurm", "") for handle in handles)))
    assert Site.objects.get(name="alpha").host == "alpha.invalid"
    assert {"zurich-hpc", "zurich-hpc-2", "site-9"} < {site.name for site in Site.objects.all()}
    for site in Site.objects.all():
        site.full_clean()


def test_a_value_that_a_site_cannot_hold_is_left_out_with_a_note(db):
    data = catalogue(("a", "a", "slurm", f"<workdirectory>/{'x' * 300}</workdirectory>"))
    [candidate] = catalogues.preview(read_catalogue(data))
    assert candidate.site.work_dir == Site().work_dir
    assert "work folder" in candidate.notes[0]


def test_a_scheduler_with_no_adapter_cannot_become_fork_by_accident(browser):
    data = catalogue(("old", "old", "cobalt", ""))
    assert "no adapter for cobalt" in preview(browser, data).text
    import_all(browser, data)
    assert "no adapter for cobalt" in browser.get("/sites/old/").text
    browser.post("/sites/old/confirm-fork/")
    Site.objects.update(scheduler="fork")  # As saving the form with its first choice does.
    assert "catalogue names cobalt" in site_scheduler.why_unusable(Site.objects.get())
    browser.post("/sites/old/confirm-fork/")
    assert site_scheduler.why_unusable(Site.objects.get()) == ""


def test_the_export_has_the_sites_present_settings(browser):
    import_all(browser, catalogue(("Old", "old", "pbs", '<profile key="maxNodes">4</profile>')))
    Site.objects.update(name="new", scheduler="slurm", port=2222, queue="short", slots=3)
    [pool] = read_catalogue(browser.get("/sites.xml").content).sites
    assert (pool.name, pool.scheduler, pool.ssh_port, pool.queue) == ("new", "slurm", 2222, "short")
    assert (pool.slots, pool.max_nodes) == (3, 4)


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"", "notice error"), (b"<config/>", "No &lt;pool"), (b" " * 1_000_001, "limit of 1 MB")],
    ids=["empty", "no pool", "too large"],
)
def test_a_bad_file_is_refused_with_its_cause(browser, data, message):
    assert message in preview(browser, data).text
