"""Which column becomes which field. Headings are modelled on real exports, and the people are invented."""

import pytest

from accounts.formats.roster.errors import RosterError
from accounts.formats.roster.reader import parse_columns, read_roster
from accounts.formats.roster.records import IncompleteRoster
from tests.support.credentials.cases import cases

PEOPLE = [
    {"given": "Nia", "family": "Okafor", "user": "nokafor", "id": "00412233", "team": "Tiles", "n": 1},
    {"given": "Tomas", "family": "Berg", "user": "tberg", "id": "00412234", "team": "Tiles", "n": 2},
    {"given": "Ida", "family": "Voss", "user": "ivoss", "id": "00412235", "team": "Runs", "n": 3},
]
for each in PEOPLE:
    each |= {"name": f"{each['given']} {each['family']}", "mail": f"{each['user']}@example.edu"}


def read(headings, row, *more, **options):
    lines = [headings, *(row.format(**person) for person in PEOPLE), *more]
    return read_roster("\n".join(lines).encode(), **options)


def column(roster, field):
    return [getattr(person, field) for person in roster.people]


def wanted(key):
    return [person.get(key, "") for person in PEOPLE]


@pytest.mark.parametrize(("path", "case"), cases("rosters"))
def test_samples_give_their_values(path, case):
    roster = read_roster(path.read_bytes(), encoding="cp1250" if "cp1250" in path.name else None)
    assert (roster.problems, roster.doubts) == ([], [])
    for field in ("name", "team", "student_id", "cluster_username"):
        assert column(roster, field) == case.get(f"{field}s", column(roster, field))


# Headings, a row, and which of id, team and user name it gives.
EXPORTS = {
    "Canvas gradebook": (
        "Student,ID,SIS User ID,SIS Login ID,Section,Lab 1 (501),Current Score\n"
        "    Points Possible,,,,,10,(read only)",
        "{name},510{n},{id},{user},HPC 001,{n},8{n}.5",
        "id",
    ),
    "Canvas gradebook with addresses": (
        "Student,ID,SIS User ID,SIS Login ID,Integration ID,Root Account,Section",
        "{name},510{n},{id},{mail},x-77{n},canvas.example.edu,HPC 001",
        "id",
    ),
    "Canvas without the right to see ids": (
        "Student Name,Student ID,Student SIS ID,Email,Section Name",
        "{name},510{n},,{mail},HPC 001",
        "",
    ),
    "Canvas groups": (
        "name,canvas_user_id,user_id,login_id,sections,group_name,canvas_group_id,group_id",
        "{name},510{n},{id},{user},HPC 001,{team},40{n},",
        "id team",
    ),
    "Blackboard": (
        "Last Name\tFirst Name\tUsername\tStudent ID\tLast Access\tAvailability\tLab [Total Pts: 10] |664617",
        "{family}\t{given}\t{user}\t{id}\t2026-01-05 09:01:02\tYes\t{n}",
        "id",
    ),
    "Brightspace": (
        "OrgDefinedId,Username,Last Name,First Name,Email,Lab 1 Points Grade,End-of-Line Indicator",
        "#{id},#{given}.{n},{family},{given},{mail},{n},#",
        "id",
    ),
    "Brightspace with user names": (
        "OrgDefinedId,Username,Last Name,First Name,End-of-Line Indicator",
        "#{id},#{user},{family},{given},#",
        "id",
    ),
    "Moodle grades": (
        "First name,Last name,ID number,Institution,Department,Email address,Course total (Real),"
        "Last downloaded from this course",
        "{given},{family},{id},,CS,{mail},-,1767225600",
        "id",
    ),
    "Moodle in French": (
        "Prénom,Nom de famille,Numéro d’identification,Adresse de courriel,Groupes",
        "{given},{family},{id},{mail},{team}",
        "id team",
    ),
    "Moodle in Spanish": (
        "Nombre,Apellido(s),Número de ID,Dirección de correo,Grupos",
        "{given},{family},{id},{mail},{team}",
        "id team",
    ),
    "Moodle in German": (
        "Vorname / Nachname\tE-Mail-Adresse\tRollen\tGruppen",
        "{name}\t{mail}\tTeilnehmer/in\tKeine Gruppen",
        "",
    ),
    "Google Forms": (
        "Timestamp,Email Address,Your full name,Team name (if any),Student number (8 digits),"
        "Discord username,Student ID (Canvas),T-shirt size,What do you hope to learn?,I agree",
        "1/5/2026 9:01:0{n},{mail},{name},{team},{id},{given}#{n},510{n},M,MPI {n},Yes",
        "id team",
    ),
    "Microsoft Forms": (
        "ID,Startzeit,Fertigstellungszeit,E-Mail,Name,Username on the cluster",
        "{n},05.01.26 09:01,05.01.26 09:03,{mail},{name},{user}",
        "user",
    ),
    "a form with the name in two boxes": ("Name (Last),Name (First),Email", "{family},{given},{mail}", ""),
    "GitHub Classroom": (
        "identifier,github_username,github_id,name,group_name",
        "{mail},{given}-codes,4026185{n},{name},{team}",
        "team",
    ),
    "a registrar": (
        "Enrl Cd,Perm #,Grade,Final Units,Student Last,Student First Middle,Quarter,Course ID,Section,Email,"
        "ClassLevel,Major1,Pronoun",
        "08235,{id},,4.0,{family},{given},F26,CS156,0100,{mail},SR,CMPSC,They",
        "id",
    ),
    "a preferred name": (
        "Preferred Name,Legal First Name,Legal Last Name,NetID,Status,State",
        "Ace{n},{given},{family},{user},Enrolled,CA",
        "user",
    ),
    "a given name twice": ("Name,First name,Last name,Email", "{given},{given},{family},{mail}", ""),
    "an account elsewhere": ("Name,Email,Username (Codeberg)", "{name},{mail},{given}-codes", ""),
    "numbered rows": ("No.,Name,Email,Phone,Notes", "{n},{name},{mail},555010{n},Late {n}", ""),
}


@pytest.mark.parametrize(("headings", "row", "gives"), EXPORTS.values(), ids=EXPORTS)
def test_an_ordinary_export_is_plainly_accepted(headings, row, gives):
    roster = read(headings, row, mail_domain=None if "{mail}" in row else "@Example.edu")
    assert (roster.problems, roster.doubts) == ([], [])
    assert (column(roster, "name"), column(roster, "email")) == (wanted("name"), wanted("mail"))
    for field, key in {"student_id": "id", "team": "team", "cluster_username": "user"}.items():
        assert column(roster, field) == wanted(key if key in gives else None)


@pytest.mark.parametrize(
    ("headings", "row", "asked", "field", "key"),
    [
        ("Name,Email,Ryhmä", "{name},{mail},{team}", "Ryhmä", "team", "team"),
        ("Name,Email,Ryhmä", "{name},{mail},{n}", "Ryhmä", "team", None),
        ("Name,Email,Which team are you in?", "{name},{mail},{team}", "Which team", "team", "team"),
        ("Name,Email,Team,Group", "{name},{mail},Lab A,{team}", "Group", "team", "team"),
        ("Name,Email,Osobní číslo", "{name},{mail},{id}", "Osobní", "student_id", "id"),
        ("Name,Email,Registration", "{name},{mail},{id}", "Registration", "student_id", "id"),
        ("Name,Email,ID", "{name},{mail},{id}", "ID", "student_id", "id"),
        ("Name,Email,Campus ID", "{name},{mail},{id}", "Campus ID", "student_id", "id"),
        ("Name,Email,Student ID,Roll no", "{name},{mail},510{n},{id}", "Roll no", "student_id", "id"),
        ("Name,Email,Team,Cognoms", "{given},{mail},{team},{family}", "Cognoms", "family_name", "name"),
        ("Email,Surname,Vardas", "{mail},{family},{given}", "Vardas", "given_name", "name"),
        ("Ηλ. διεύθυνση,Ονοματεπώνυμο", "{mail},{name}", "Ονοματεπώνυμο", "name", "name"),
        ("", "{name},{mail},{id}", "Column 3", "student_id", "id"),
    ],
)
def test_a_column_that_may_matter_is_asked_about_until_it_is_chosen(headings, row, asked, field, key):
    roster = read(headings, row)
    (doubt,) = roster.doubts
    assert asked in doubt
    last = str(len(roster.columns))
    chosen = read(headings, row, columns={last: field})
    assert not chosen.ambiguous
    if key:
        assert column(chosen, "name" if "name" in field else field) == wanted(key)


def test_a_column_is_set_aside_by_its_heading():
    roster = read(
        "Name,Email,Team,Ryhmä", "{name},{mail},{team},A", columns={"team": "unused", "4": "unused"}
    )
    assert (roster.ambiguous, column(roster, "team")) == (False, wanted(None))
    assert [each.field for each in roster.columns] == ["name", "email", "unused", "unused"]


def test_a_team_that_first_shows_far_down_is_not_missed():
    more = [f"P Q,p{n}@example.edu," for n in range(200)]
    assert read("Name,Email,Ryhmä", "{name},{mail},", *more, "Z Y,z@example.edu,Tiles").ambiguous


@pytest.mark.parametrize("heading", ["Last name", "Vorname"])
def test_half_a_name_is_never_accepted(heading):
    assert "half of each name" in read(f"{heading},Email", "{family},{mail}").doubts[0]
    assert not read(f"{heading},Email", "{name},{mail}", columns={"1": "name"}).ambiguous


def test_a_preferred_name_alone_is_asked_about():
    assert read("Preferred name,Email", "{given},{mail}").ambiguous


def test_a_row_with_half_a_name_is_asked_about():
    roster = read("First name,Last name,Email", "{given},{family},{mail}", ",Lind,jlind@example.edu")
    assert roster.doubts == ["A name of one word may be only half of it: row 5."]


@pytest.mark.parametrize(
    "word",
    ["None", "N/A", "no", "TBD", "solo", "(no team)", "Not in a group", "I don't have a team yet",
     "Pas de groupe", "No hay grupos", "Žádné skupiny", "Ei ryhmiä", "Нет групп", "グループなし", "Grup yok"],
)  # fmt: skip
def test_a_word_for_none_is_no_team(word):
    roster = read("Name,Email,Team", "{name},{mail},{team}", f"A B,a@x.org,{word}", f"C D,c@x.org,{word}")
    assert (column(roster, "team")[3:], roster.ambiguous) == (["", ""], False)
    assert word in roster.notes[0]


@pytest.mark.parametrize("team", ["No Fear", "Team No Sleep", "Group No. 5", "Null Pointers", "Han Solo"])
def test_a_team_may_sound_negative(team):
    assert column(read("Name,Email,Team", f"{{name}},{{mail}},{team}"), "team") == [team] * 3


@pytest.mark.parametrize(
    ("teams", "doubt"),
    [
        (["Engir hópar"] * 5, "word for having no team"),
        (["0"], "read as having no team"),
        (['"Tiles, Lab A"'], "list of several"),
        (["\u0422iles"], "look alike"),
    ],
)
def test_what_may_not_be_one_team_is_asked_about(teams, doubt):
    more = [f"P Q,p{n}@example.edu,{team}" for n, team in enumerate(teams)]
    (found,) = read("Name,Email,Team", "{name},{mail},{team}", *more).doubts
    assert doubt in found


@pytest.mark.parametrize(
    ("heading", "stays", "goes"),
    [
        ("Status", "Enrolled", "Dropped"),
        ("Enrollment Status", "E", "W"),
        ("Status", "Active", "Not current"),
        ("Availability", "Yes", "No"),
        ("Dropped?", "No", "Yes"),
        ("Drop Date", "", "2026-02-01"),
        ("Notes", "", "withdrawn"),
        ("Role", "Student", "Teacher"),
        ("Role", "StudentEnrollment", "TaEnrollment"),
        ("Roles", "Student", '"Student, Non-editing teacher"'),
        ("Rollen", "Teilnehmer/in", "Trainer/in"),
        ("Type", "Student", "Instructor"),
        ("Status", "Student", "Staff"),
    ],
)
def test_dropped_students_and_staff_are_left_out_with_a_note(heading, stays, goes):
    arguments = f"Name,Email,{heading}", f"{{name}},{{mail}},{stays}", f"Al Gone,al@example.edu,{goes}"
    roster = read(*arguments)
    assert (column(roster, "name"), roster.problems, roster.doubts) == (wanted("name"), [], [])
    assert roster.notes == [f"Left out because '{heading}' is '{goes.strip(chr(34))}': row 5."]
    assert len(read(*arguments, columns={heading: "unused"}).people) == 4


def test_an_unknown_status_is_asked_about():
    roster = read("Name,Email,Status", "{name},{mail},Zapsán", "Al Gone,al@example.edu,Odhlášen")
    assert "'Odhlášen' were taken to be enrolled" in roster.doubts[0]


def test_the_test_student_of_a_course_is_left_out():
    headings, row, _ = EXPORTS["Canvas gradebook"]
    roster = read(headings, row, '"Student, Test",999,,5f3a9c,HPC 001,,', mail_domain="example.edu")
    assert column(roster, "name") == wanted("name")


def test_user_names_alone_ask_for_a_mail_domain():
    headings, row, _ = EXPORTS["Blackboard"]
    with pytest.raises(IncompleteRoster, match=r"mail domain .* 'Username'"):
        read(headings, row)
    options = {"mail_domain": "example.edu", "columns": {"Username": "cluster_username"}}
    roster = read(headings, row, **options)
    assert (column(roster, "email"), column(roster, "cluster_username")) == (wanted("mail"), wanted("user"))


def test_a_refusal_names_all_its_causes():
    choices = {"Tema": "team", "1": "squad", "2": "email", "3": "email"}
    with pytest.raises(IncompleteRoster, match=r"No column of email.*No column of names"):
        read("Student ID,Team", "{id},{team}")
    with pytest.raises(
        IncompleteRoster, match=r"called 'Tema'.*'squad' is not a field.*Only one.*mail domain"
    ):
        read("Name,Email,Team", "{name},{mail},{team}", columns=choices, mail_domain="example")
    with pytest.raises(IncompleteRoster, match="No column of email") as refusal:
        read("Name,Student ID", "{name},{id}", "Al Gone,2.1E+11")
    assert "rounded" in refusal.value.roster.problems[0].message


def test_choices_are_written_column_equals_field():
    assert parse_columns(["a=b=team", "3=unused"]) == {"a=b": "team", "3": "unused"}
    with pytest.raises(RosterError, match="COLUMN=FIELD"):
        parse_columns(["team"])


@pytest.mark.parametrize("phrase", ["not assigned yet", "Not yet assigned", "noch keine", "pas encore"])
def test_a_phrase_for_not_yet_is_no_team(phrase):
    test_a_word_for_none_is_no_team(phrase)
