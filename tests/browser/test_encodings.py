"""Files that are not UTF-8, confirmed with one click in a real browser."""

import pytest
from playwright.sync_api import expect

from portal.contest.models.practice import PracticeRun
from testbed.models import Site
from tests.support import factories
from tests.support.browser import chromium, log_in, look
from tests.support.sites import rig


def choose(page, label, name, text):
    file = {"name": name, "mimeType": "", "buffer": text.encode("cp1250")}
    page.get_by_label(label).set_input_files(file)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


@pytest.mark.slow
def test_a_subject_a_script_and_a_catalogue(live_server, organiser):
    event = factories.event(uses_certificates=True)
    alice = factories.participant(event)
    rig.assume_healthy(rig.record("alpha")).events.add(event)
    Site.objects.update(host_key=factories.ssh_key())
    with chromium(live_server.url) as new_page:
        page = log_in(new_page(), alice.email, factories.PASSWORD)
        page.goto("/me/credentials/")
        choose(page, "the certificate's file", "dn.txt", "/C=CZ/O=Grid/CN=Oldřich")
        press(page, "Check")
        look(page, "encoding-subject")
        press(page, "Central European")
        press(page, "Save")
        expect(page.get_by_text("Saved the subject")).to_contain_text("Oldřich")

        page.goto(f"/events/{event.slug}/practice/")
        page.get_by_role("link", name="Start a run").click()
        choose(page, "Your code", "solve.c", "int main(void) {}")
        page.get_by_text("Processes, limits and arguments").click()
        choose(
            page, "Job description", "job.sh", "#SBATCH -t 1:00:00 -p short\nmodule load gcc\n./solve Łódź"
        )
        press(page, "Run it")
        look(page, "encoding-job")
        press(page, "These letters are right")  # The page has remembered the encoding.
        expect(page.get_by_text("About the job description")).to_contain_text("module (line 2)")
        look(page, "encoding-job-started")

        page = log_in(new_page(), organiser.email, factories.PASSWORD)
        page.goto("/import-sites/")
        pool = '<pool handle="west"><execution provider="local"/><workdirectory>/Łódź</workdirectory></pool>'
        choose(page, "Catalogue", "sites.xml", pool)
        press(page, "Preview")
        look(page, "encoding-catalogue")
        press(page, "Central European")
        expect(page.get_by_role("alert")).to_have_count(0)
        press(page, "Import the ticked sites")
        expect(page.get_by_text("Imported 1 site")).to_be_visible()
    assert PracticeRun.objects.get().arguments == ["Łódź"]
    assert "/Łódź" in str(Site.objects.filter(name="west").values().get())
