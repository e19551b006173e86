"""Rosters as other programs export, print or copy them."""

import io
import zipfile

import openpyxl
import pytest

from accounts.formats.roster.errors import RosterError
from accounts.formats.roster.reader import read_roster

PEOPLE = [("Ann Lee", "ann@example.org"), ("Jörg Beispiel", "joerg@example.org")]


def table(heading, row, end="\n"):
    rows = (
        row.format(name=name, email=email, given=name.split()[0], family=name.split()[1], id=number)
        for number, (name, email) in enumerate(PEOPLE, 1)
    )
    return heading + end.join(rows) + end


def people(data):
    roster = read_roster(data.encode() if isinstance(data, str) else data)
    assert (roster.problems, roster.ambiguous) == ([], False)
    return [(person.name, person.email) for person in roster.people]


EXPORTS = {
    "microsoft forms": table("ID,Email,Name,Name2,Email2\n", "{id},anonymous,,{name},{email}"),
    "outlook": table("Name,E-mail Address,E-mail Display Name\n", "{name},{email},{name} ({email})"),
    "eventbrite": table(
        "Event Name,Attendee First Name,Attendee Last Name,Email\n", "Grid,{given},{family},{email}"
    ),
    "finnish": table("Etunimi;Sukunimi;Sähköposti\n", "{given};{family};{email}"),
    "turkish": table("Ad;Soyad;E-posta\n", "{given};{family};{email}"),
    "canvas roles": table("Name,Email,Role\n", "{name},{email},StudentEnrollment"),
    "powershell": table("\nName          Email\n----          -----\n", "{name:13} {email}").encode("utf-16"),
    "psql": table(" name | email\n------+------\n", " {name} | {email}") + "(2 rows)\n",
    "recipients": table("To: ", "{name} <{email}>", "; "),
    "recipients in a message": table("Hello,\nhere they are: ", "{name} <{email}>", ", "),
    "numbered list": table("", "{id}. {name} <{email}>"),
    "markdown links": table("| Name | Email |\n|--|--|\n", "| {name} | [{email}](mailto:{email}) |"),
    "full stop": table("Name,Email\n", "{name},{email}."),
    "quoted recipients": table("", '"{name}" <{email}>', ", "),
    "each line in one cell": table('"Name,Email"\n', '"{name},{email}"'),
    "wide commas": table("Name，Email\n", "{name}，{email}"),
    "text mark": table("Name,Email\n", "{name},'{email}"),
    "single quotes": table("'Name','Email'\n", "'{name}','{email}'"),
    "curly quotes": table("Name,Email\n", "“{name}”,“{email}”"),
    "signed footer": table("Name,Email\n", "{name},{email}") + "Exported by admin@example.org\n",
}


@pytest.mark.parametrize("data", EXPORTS.values(), ids=EXPORTS)
def test_exports_give_the_same_people(data):
    assert people(data) == PEOPLE


@pytest.mark.parametrize("row", ["{name} - {email}", "- {name}: {email}", "{name} ({email})"])
def test_words_before_an_address_are_offered_as_the_name(row):
    roster = read_roster(table("", row).encode())
    assert [(person.name, person.email) for person in roster.people] == PEOPLE
    assert roster.ambiguous


def test_a_mark_before_ids_and_user_names_is_dropped():
    (ann,) = read_roster(b"Student ID,Username,Name,Email\n#007,#alee,Ann Lee,ann@example.org").people
    assert (ann.student_id, ann.cluster_username) == ("007", "alee")


def test_two_surnames_are_both_kept():
    text = "Nombre,Primer apellido,Segundo apellido,Correo\nAna,Paz,Gil,ana@example.org"
    assert people(text) == [("Ana Paz Gil", "ana@example.org")]


@pytest.mark.parametrize("cell", ["Email", "no email yet"])
def test_a_person_without_an_address_is_not_taken_for_headings(cell):
    roster = read_roster(f"Name,Email\nAnn Lee,{cell}\nBo Sample,bo@example.org".encode())
    assert [problem.row for problem in roster.problems] == [2]


def test_a_gap_in_a_table_of_spaces_does_not_shift_the_columns():
    roster = read_roster(
        b"Name  Email          Team  Login\nAnn   a@example.org  Tile  ann\nBo    b@example.org        bo"
    )
    assert [person.team for person in roster.people] == ["Tile"]
    assert [problem.row for problem in roster.problems] == [3]


def test_a_web_page_named_xls_is_told_apart():
    with pytest.raises(RosterError, match="web page"):
        read_roster(b"<html><table><tr><td>Ann</td><td>ann@example.org</td></tr></table></html>")


def workbook(*replacements):
    book, saved, edited = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for row in [("Name", "Email"), *PEOPLE]:
        book.active.append(row)
    book.save(saved)
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(edited, "w") as copy:
        parts = {name: source.read(name).decode() for name in source.namelist()}
        for old, new in replacements:
            assert any(old in part for part in parts.values())
            parts = {name: part.replace(old, new) for name, part in parts.items()}
        for name, part in parts.items():
            copy.writestr(name, part)
    return edited.getvalue()


def test_a_strict_workbook():
    namespaces = [
        (f"schemas.openxmlformats.org/{part}/2006", f"purl.oclc.org/ooxml/{part}")
        for part in ("spreadsheetml", "officeDocument")
    ]
    assert people(workbook(*namespaces)) == PEOPLE


def test_a_workbook_with_an_empty_fill():
    assert people(workbook(("</fills>", "<fill/></fills>"))) == PEOPLE


def test_hidden_rows_are_pointed_out():
    roster = read_roster(workbook(('<row r="3"', '<row r="3" hidden="1"')))
    assert roster.notes == ["Rows that are hidden or filtered out were read too: 3."]
