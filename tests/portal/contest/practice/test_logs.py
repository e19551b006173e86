"""How build logs and output are shown."""

import pytest

from accounts.formats import terminal
from portal.cli.output import printable
from portal.contest.models import Submission
from portal.contest.practice import output
from testbed.models.jobs import OutputChunk
from tests.support.contest import Contest
from tests.support.practice import RESULT, end, start, step

LOG = "\x1b[01;31m\x1b[Kerror:\x1b[m\x1b[K <x> undeclared [\x1b]8;;https://gcc.invalid/é\x07-Wall\x1b]8;;\x1b\\]\x1b(B\n"
PLAIN, SHOWN = "error: <x> undeclared [-Wall]\n", "error: &lt;x&gt; undeclared [-Wall]"
DETAIL = "The compiler exited with status 1."


def test_a_failed_entry_shows_the_compilers_log_first(client, event, organiser):
    contest = Contest(event, organiser)
    entry = contest.send(contest.person("Ada"))
    contest.end(entry.judging, {entry.pk: "build_failed"})
    entry.refresh_from_db()
    Submission.objects.update(
        report=entry.report | {"detail": DETAIL, "build": {"command": "cc", "log": LOG}}
    )
    client.force_login(entry.person)
    page = client.get(entry.get_absolute_url()).text
    assert (page.count(SHOWN), page.index(SHOWN) < page.index(DETAIL)) == (1, True)


def test_a_failed_practice_build_shows_the_compilers_log_first(team):
    report = {"state": "build_failed", "detail": DETAIL, "log": LOG}
    run = end(start(team), state="done", result=RESULT | {"practice": report})
    page = team.get("practice-run", run.pk).text
    assert (page.count(SHOWN), page.index(SHOWN) < page.index(DETAIL)) == (1, True)


def test_output_is_shown_without_colour_codes_and_downloaded_with_them(team):
    run = end(start(team), LOG.encode())
    assert SHOWN in team.get("practice-run", run.pk).text
    assert (printable(LOG), output.output(run)) == (PLAIN, LOG.encode())


def test_a_code_that_arrives_in_pieces_is_not_shown_either(team):
    run, shown, offset = step(start(team)), "", 0
    for number, byte in enumerate(LOG.encode(), 1):
        OutputChunk.objects.create(job=run.run.leader, name="output.log", end=number, data=bytes([byte]))
        piece = output.text(run, offset)
        shown, offset = shown + terminal.plain(piece.text), piece.next_offset
    assert shown == PLAIN


@pytest.mark.parametrize("text", ["a[31m", "\x1b]no end\nof it", "\x1b"])
def test_what_is_no_code_stays(text):
    assert terminal.plain(text) == text
