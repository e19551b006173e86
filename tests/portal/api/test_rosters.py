"""Choosing how a roster is read, and importing the portal's own exports."""

import io

import openpyxl
import pytest

from accounts.models import Invitation, Team
from tests.support import factories
from tests.support.free_routine import file

CZECH = "Name,Username,Skupinka\nMădălina Pop,mpop,Tiles\n".encode("cp1250")


def sent(content):
    return {"file": file("roster", content)}


def test_each_question_is_answered_by_a_parameter(event, olga):
    query = "roster?encoding=cp1250"
    refusal = olga(f"POST {query}", 422, form=sent(CZECH))
    assert "Give a mail domain" in refusal
    assert "Skupinka=unused" in refusal
    query += "&mail_domain=example.edu"
    assert "'Skupinka' is not used" in olga(f"POST {query}", 400, form=sent(CZECH))
    assert "COLUMN=FIELD" in olga(f"POST {query}&column=team", 422, form=sent(CZECH))
    assert not Invitation.objects.exists()
    answer = olga(f"POST {query}&column=Skupinka=team&column=2=email", form=sent(CZECH))
    assert [each["field"] for each in answer["columns"]] == ["name", "email", "team"]
    assert Invitation.objects.values_list("name", "email", "team_name", "cluster_user").get() == (
        ("Mădălina Pop", "mpop@example.edu", "Tiles", "")
    )


@pytest.mark.parametrize(("name", "encoding"), [("Mădălina Pop", "cp1250"), ("山田　花子", "cp932")])
def test_a_file_in_an_old_code_page_is_ambiguous(event, olga, name, encoding):
    content = f"name,email\n{name},a@example.edu\n".encode(encoding)
    assert olga("POST roster?preview=true", form=sent(content))["ambiguous"]
    assert "encoding=NAME" in olga("POST roster", 400, form=sent(content))
    assert "ASCII" in olga("POST roster?encoding=ascii&confirm=true", 400, form=sent(content))
    assert "not the name of an encoding" in olga("POST roster?encoding=klingon", 422, form=sent(content))
    assert not Invitation.objects.exists()


AWKWARD = [
    ("=Bo()", "-O3 -march", "0012345"),
    ("1. Ann", "'-quoted", "12E3"),
    ("# Cy", "a;=b, @c", "20261234567890123"),
    ("'Di'", '="x"', "-17"),
    ("Zoë 山田", "-O3 -march.", "+1"),
    ("Ed Gee", "007", ""),
]


@pytest.fixture
def awkward(event):
    for name, team, student_id in AWKWARD:
        rows = factories.participant(event, name).registrations
        rows.update(student_id=student_id)
        Team.objects.filter(pk=rows.get().team_id).update(name=team)


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
@pytest.mark.parametrize("export", ["registrations", "results/grading"])
def test_an_export_imports_unchanged(awkward, olga, export, kind):
    content = olga(f"GET {export}.{kind}")
    assert content.startswith(b"PK") == (kind == "xlsx")
    answer = olga(f"POST roster?event={factories.event().slug}", form=sent(content))
    assert (answer["ambiguous"], answer["problems"]) == (False, [])
    assert sorted(Invitation.objects.values_list("name", "team_name", "student_id")) == sorted(AWKWARD)


def test_a_workbook_has_text_cells_and_no_formula(awkward, olga):
    sheet = openpyxl.load_workbook(io.BytesIO(olga("GET registrations.xlsx"))).active
    cells = {cell.value: (cell.data_type, cell.number_format) for row in sheet for cell in row}
    assert {cells[value] for row in AWKWARD for value in row if value} == {("s", "@")}
