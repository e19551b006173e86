import contextlib
import csv
import io
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from accounts.formats.decoding import Undecodable
from accounts.formats.formula_guard import guard
from accounts.formats.roster import tables
from accounts.formats.roster.errors import RosterError
from accounts.formats.roster.reader import MAX_BYTES, read_roster
from accounts.formats.roster.records import RosterEntry
from tests.support.credentials.cases import INPUTS
from tests.support.credentials.damage import damaged, quick

PLAIN = (INPUTS / "rosters" / "plain.csv").read_text(encoding="utf-8")
ROWS = list(csv.reader(PLAIN.splitlines()))
PEOPLE = [("山田 花子", "hanako@example.org"), ("Jörg Beispiel", "joerg@example.org")]


def read(data, **options):
    return read_roster(data.encode() if isinstance(data, str) else data, **options)


def people(data, **options):
    roster = read(data, **options)
    assert (roster.problems, roster.ambiguous) == ([], False), roster.notes
    return [(entry.name, entry.email) for entry in roster.people]


def saved(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def workbook(*sheets, change=lambda book: None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for number, rows in enumerate(sheets, 1):
        sheet = book.create_sheet(f"Sheet {number}")
        for row in rows:
            sheet.append(row)
    change(book)
    packed = io.BytesIO()
    book.save(packed)
    return packed.getvalue()


SAVINGS = {
    "utf-8 with a mark": PLAIN.encode("utf-8-sig"),
    "Excel's Unicode text": saved(ROWS, delimiter="\t").encode("utf-16"),
    "semicolons": saved(ROWS, delimiter=";"),
    "old Mac": saved(ROWS, lineterminator="\r", quoting=csv.QUOTE_ALL),
    "doubled line ends": saved(ROWS, lineterminator="\r\r\n"),
    "sep line": "sep=;\n" + saved(ROWS, delimiter=";"),
    "title with commas": "Class of 2026, spring, evening\n\n" + saved(ROWS, delimiter=";"),
    "details above": "Name:,Parallel programming\nEmail:,teacher@example.org\n,,,\n" + PLAIN,
    "footer": PLAIN + ",,,\nTotal: 2,,,\nGenerated on 2026-04-01\n",
    "numbered blanks": saved(
        [["No.", *ROWS[0]], *([i, *row] for i, row in enumerate(ROWS[1:], 1)), [3], [4]]
    ),
    "headings again": saved([ROWS[0], ROWS[1], [], ROWS[0], ROWS[2]]),
    "person again": saved([*ROWS, ROWS[1]]),
    "reversed": saved([row[::-1] for row in ROWS]),
    "Markdown": "| name | email |\n|---|---|\n" + "".join(f"| {name} | {mail} |\n" for name, mail in PEOPLE),
    "no headings": saved([row[1::-1] for row in ROWS[1:]]),
    "mailboxes": "".join(f"{name} <{mail}>\n" for name, mail in PEOPLE),
    "untidy cells": "name,email\n 山田\u3000花子\u00a0,ｈａｎａｋｏ＠example.org\n"
    '"Jo\u0308rg\nBeispiel",mailto:Joerg@Example.org\u200b\n',
    "split names": "Surname,First name,E-Mail\n山田,花子,hanako@example.org\nBeispiel,Jörg,joerg@example.org",
    "German split": "Name;Vorname;Mail\n山田;花子;hanako@example.org\nBeispiel;Jörg;joerg@example.org",
    "two-row headings": "Name,,Email\nFirst,Last,\n"
    "花子,山田,hanako@example.org\nJörg,Beispiel,joerg@example.org",
    "xlsx": workbook(ROWS),
    "xlsx with a cover": workbook(
        [["Ask", "teacher@example.org"]], [], [["Title"], [], *([None, *r] for r in ROWS)]
    ),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_every_ordinary_way_of_saving_reads_the_same(saving):
    assert people(SAVINGS[saving]) == PEOPLE


@pytest.mark.parametrize(
    "headings",
    [
        "Full Name,E-mail Address,Team name,Team leader's email",
        "氏名,メールアドレス,所属,チーム",
        "Nom,Adresse électronique,Établissement,Équipe",
        "Your name (as on your card) *,What is your email?,Supervisor name,Group",
        "student_name,StudentEmail,school,team",
        "Participant,Contact,Comments,Team",
        "# name,Username,company,group",
    ],
)
def test_other_headings(headings):
    assert people(f"{headings}\n{saved(ROWS[1:])}") == PEOPLE


LEGACY = [
    ("cp1252", "Jörg Beispiel"),
    ("cp1250", "Mădălina Pop"),
    ("cp1250", "Oldřich Malý"),
    ("cp1257", "Eglė Petrauskas"),
    ("mac-roman", "José Muñoz"),
    ("cp932", "山田 花子"),
    ("iso2022_jp", "山田 花子"),
    ("utf-16-be", "Иван Петров"),
    ("utf-16-le", "Jörg Beispiel"),
]


def listing(names):
    return saved([["name", "email"], *([name, f"p{i}@example.org"] for i, name in enumerate(names))])


@pytest.mark.parametrize(("encoding", "name"), LEGACY)
def test_no_encoding_is_guessed(encoding, name):
    data = listing([name]).encode(encoding)
    with pytest.raises(Undecodable):
        read(data)
    assert people(data, encoding=encoding)[0][0] == name


def test_every_field_is_read():
    roster = read(
        "Student ID,Name,Email,Team,Role,Cluster user name,University\n"
        '="00123",Ann Lee,ann@example.org,=1+1,Site Administrator,alee,Example\n'
        "456.0,Bo Li,bo@example.org,-,,,\n"
    )
    assert roster.people == [
        RosterEntry(2, "Ann Lee", "ann@example.org", "=1+1", "site_admin", "00123", "alee", "Example"),
        RosterEntry(3, "Bo Li", "bo@example.org", student_id="456"),
    ]


def test_spellings_of_one_team_are_one_team():
    roster = read("name,email,team\nA,a@x.org,Tiles\nB,b@x.org,tiles.\nC,c@x.org,Ｔｉｌｅｓ\nD,d@x.org,Runs")
    assert [entry.team for entry in roster.people] == ["Tiles", "Tiles", "Tiles", "Runs"]


def test_people_above_the_headings_are_not_dropped_silently():
    roster = read("A,a@x.org\nB,b@x.org\nname,email\nC,c@x.org")
    assert roster.ambiguous
    assert "row 1, 2" in roster.notes[0]


def test_a_workbook_is_read_as_it_is_shown():
    def change(book):
        book["Sheet 1"].sheet_state = "hidden"
        book["Sheet 2"]["D2"].number_format = "00000"
        book["Sheet 2"].merge_cells("C2:C3")

    rows = [
        ["name", "email", "team", "student id"],
        ["A", "a@x.org", 7, 123],
        ["B", "b@x.org", None, 20261234.0],
    ]
    roster = read(workbook(ROWS, rows, change=change))
    assert [(entry.team, entry.student_id) for entry in roster.people] == [("7", "00123"), ("7", "20261234")]


def test_several_sheets_are_ambiguous_until_one_is_named():
    data = workbook([["name", "email"], ["Old", "old@example.org"]], ROWS)
    assert read(data).ambiguous
    assert people(data, sheet="Sheet 2") == PEOPLE


@pytest.mark.parametrize(
    "text",
    [
        "name,email,work email\nA,a@x.org,b@x.org",
        "Ann,Lee,a@x.org\nBo,Li,b@x.org",
        "email,city\na@x.org,Kyoto",
    ],
)
def test_a_guessed_column_is_ambiguous(text):
    assert read(text).ambiguous


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("Bo,", "address is missing"),
        (",bo@example.org", "name is missing"),
        ("Bo,bo@example", "not a valid"),
        ("Bo,bo at example.org", "not a valid"),
        ("Bo,bo@example.org; b@example.org", "more than one"),
        ("Other,ANN@example.org", "Row 2 has the same email"),
        ("Bo,bo@example.org,,1", "Row 2 has the same student id"),
        ("Bo,bo@example.org,,,ann", "Row 2 has the same cluster user name"),
        ("Bo,bo@example.org,admin", "not a role"),
        ("Bo,bo@example.org,,2.02612E+11", "rounded"),
        ("Bo,bo@example.org,,,-oProxy x", "not a Unix user name"),
        ("?? ??,bo@example.org", "lost letters"),
        ("#REF!,bo@example.org", "spreadsheet error"),
        ("Li, Bo,bo@example.org,,,bo", "more cells than headings"),
        ('"Bo,bo@example.org,,,\nCy",cy@example.org,,,', "quotation mark"),
        ('Bo,bo@example.org,"\nCy,cy@example.org,,,\nDi,di@example.org,"', "quotation mark"),
    ],
)
def test_a_problem_names_its_row_and_spares_the_others(row, cause):
    roster = read(
        f"name,email,role,student id,login\nAnn,ann@example.org,,1,ann\n\n{row}\nZoe,zoe@example.org\n"
    )
    (problem,) = roster.problems
    assert problem.row == 4
    assert cause in problem.message
    assert [entry.name for entry in roster.people] == ["Ann", "Zoe"]


def archive(name, content):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr(name, content)
    return packed.getvalue()


REFUSALS = {
    "empty": lambda: b"",
    "no people": lambda: "name,email\n",
    "No column of email": lambda: "name,team\nAnn,Tiles\n",
    "No column of names": lambda: "email,team\nann@example.org,Tiles\n",
    "5 MB": lambda: b" " * (MAX_BYTES + 1),
    "old .xls": lambda: b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    "not an Excel workbook": lambda: archive("content.xml", "<x/>"),
    "damaged": lambda: workbook(ROWS)[:-100],
    "unpacks to over": lambda: archive("xl/workbook.xml", b" " * 41_000_000),
    "spans over": lambda: workbook([{"XFD": 1}] * 200),
    "cut short": lambda: PLAIN.encode("utf-16")[:-1],
    "Row 2 has a cell that never ends": lambda: 'name,email\n"Ann,' + "Bo,bo@example.org\n" * 9000,
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_refusal_names_its_cause(cause):
    with pytest.raises(RosterError, match=cause):
        read(REFUSALS[cause]())


words = st.text(st.sampled_from("aBé山 ,;\t|\"'=@-"), min_size=1, max_size=12).map(lambda text: f"X{text}x")


@quick(200)
@given(st.lists(st.tuples(words, words), min_size=1, max_size=4), st.sampled_from(",;\t"))
def test_any_text_survives_saving(entries, separator):
    rows = [[name, f"p{i}@example.org", team] for i, (name, team) in enumerate(entries)]
    roster = read(saved([["name", "email", "team"], *(map(guard, row) for row in rows)], delimiter=separator))
    assert [[p.name, p.email, p.team] for p in roster.people] == [
        [" ".join(c.split()) for c in r] for r in rows
    ]


SAMPLES = [data.encode() if isinstance(data, str) else data for data in SAVINGS.values() if data[:2] != b"PK"]


@quick(600)
@given(damaged(SAMPLES, ['"', ",", "\n", "\r", "\0", "@", "<", "sep=", "sep=\n", "\t"]))
def test_a_damaged_file_is_read_or_refused(data):
    with contextlib.suppress(RosterError, Undecodable):
        roster = read(data)
        assert roster.people or roster.problems
        assert all(entry.name and entry.email.isprintable() for entry in roster.people)
        assert len({entry.email for entry in roster.people}) == len(roster.people)


@pytest.mark.parametrize("headings", ["Name,Surname", "Vorname,Name"])
def test_a_given_name_may_be_the_family_name_too(headings):
    assert people(f"{headings},Email\nLi,Li,li@example.org\n") == [("Li Li", "li@example.org")]


def test_a_team_of_dots_does_not_take_in_those_without_a_team():
    roster = read("name,email,team\nAnn,ann@example.org,...\nBob,bob@example.org,\n")
    assert [entry.team for entry in roster.people] == ["...", ""]


def test_a_person_who_is_commented_out_is_named_as_such():
    roster = read("name,email\nAnn,ann@example.org\n# Bob,bob@example.org\n")
    assert [entry.name for entry in roster.people] == ["Ann"]
    assert roster.notes == ["Rows that start with '# ' were skipped as comments: 3."]


def test_a_line_end_is_no_separator():
    assert people("sep=\r\nname,email\r\nAnn,ann@example.org\r\n") == [("Ann", "ann@example.org")]


def test_notes_past_a_hundred_are_counted():
    roster = read("name,email\n" + "Ann,ann@example.org\n" * 151 + "Total,151\n")
    assert (roster.notes[0], len(roster.notes), roster.notes[-1]) == (
        "Rows that name no person were skipped: 153.",
        101,
        "Notes that are not shown: 51.",
    )


def test_sheets_share_the_limit_on_cells(monkeypatch):
    monkeypatch.setattr(tables, "MAX_CELLS", 10)
    sheet = [("name", "email"), *PEOPLE]
    assert people(workbook(sheet)) == PEOPLE
    with pytest.raises(RosterError, match="With 'Sheet 2', the workbook spans over 10 cells"):
        read(workbook(sheet, sheet))
