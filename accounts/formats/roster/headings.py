"""What people call a roster's columns."""

import re
import unicodedata

from accounts.formats.roster.words import fold

FIELDS = {
    "name": "Whole name",
    "given_name": "Given name",
    "middle_name": "Middle name",
    "family_name": "Family name",
    "second_family_name": "Second family name",
    "email": "Email address",
    "team": "Team",
    "student_id": "Student id",
    "cluster_username": "Cluster user name",
    "affiliation": "Affiliation",
    "role": "Role",
    "status": "Enrolment status",
}
UNUSED = "unused"
LOGIN = "login"
"""A user name at a campus system. With a mail domain it gives the address, and is otherwise unused."""

# Within a field, an earlier heading is preferred to a later one.
_HEADINGS = {
    "email": """email, e-mail address, mail, mail address, email id, e-mail-adresse, mailadresse, courriel,
        adresse e-mail, adresse mail, adresse électronique, adresse de courriel, correo, correo electrónico,
        dirección de correo, e-mailová adresa, indirizzo email, e-mailadres, e-post, sähköposti, e-posta,
        e-postadress, sähköpostiosoite, メール, メールアドレス, Eメール,
        Eメールアドレス, 電子メール, 邮箱, 电子邮件, 电子邮箱, 電子郵件, 이메일, 이메일 주소,
        почта, эл. почта, электронная почта, адрес электронной почты""",
    "name": """full name, name, real name, display name, name and surname, first and last name, last first,
        first last, last name first name, first name last name, sortable name,
        vollständiger name, vor- und nachname, nom complet, nom et prénom, nom, nombre completo,
        nombre y apellidos, nombre, nome completo, nome, naam, namn, navn, nimi, jméno, imię i nazwisko,
        ad soyad, 氏名, 名前, お名前, 学生氏名, 参加者名, 姓名, 이름, 성명, фио, participant,
        student, person, member, contestant, entrant, attendee, teilnehmer, 参加者""",
    "given_name": """first name, given name, given names, forename, forenames, first, given, fname,
        name first, first middle, first and middle name, first and middle names, křestní jméno, vorname,
        prénom, voornaam, förnamn, fornavn, etunimi, imię, nombres, ad, adı, keresztnév, prenume,
        nama depan, όνομα, ім'я, 名, 名字, имя""",
    "middle_name": "middle name, middle names, middle, tussenvoegsel, отчество",
    "family_name": """last name, family name, surname, last, family, lname, name last,
        last names, surnames, nachname, familienname,
        nom de famille, apellido, apellidos, cognome, sobrenome, achternaam, efternamn, nazwisko, příjmení,
        etternavn, efternavn, sukunimi, soyad, soyadı, vezetéknév, priezvisko, prezime, priimek, apelido,
        primer apellido, apellido paterno, apellido 1, nama belakang, επώνυμο, прізвище,
        姓, 苗字, 성, фамилия""",
    "second_family_name": "segundo apellido, apellido materno, apellido 2, second surname, second last name",
    "team": """team, team name, group, group name, groups, team number, team no, group number,
        group no, gruppe, équipe, groupe, equipo, equipe, grupo,
        gruppen, teamname, gruppenname, groupes, grupos, gruppo, gruppi, groep, groepen, skupina, skupiny,
        squadra, チーム, チーム名, グループ, 班, 团队, 队伍, 队名, 팀, 팀명, команда""",
    "role": """role, roles, course role, enrollment type, rolle, rollen, rôle, rôles, rol, ruolo, ruoli,
        役割, ロール, 角色, 역할, роль, роли""",
    "student_id": """sis user id, student sis id, sis id, student id, student number, student no, student #,
        student id number, matriculation number, matric no, matrikelnummer, matrikelnr, numéro étudiant,
        matrícula, matricola, 学籍番号, 学生番号, 学号, 學號, 학번, id number, id-nummer,
        numéro d'identification, número de id, org defined id, roll no, roll number, sid, emplid, perm #,
        n° étudiant""",
    "cluster_username": """cluster user name, cluster user, cluster login, cluster account, unix name,
        user name on the cluster, unix user name, unix account,
        existing user name, existing account, user name, login, login name,
        account, account name, netid, benutzername, identifiant, usuario, ユーザー名, ユーザ名, アカウント,
        アカウント名, 用户名, логин""",
    "affiliation": """affiliation, institution, organisation, organization, university, school, company,
        hochschule, établissement, institución, 所属, 单位, 学校, 소속, организация""",
    "status": """enrollment status, enrolment status, enrollment state, registration status, enrl status,
        status, statut, estado, stato, state, registration, availability, available, active, enrolled,
        add/drop, dropped, withdrawn, suspended, drop date, date dropped, withdrawal date""",
    LOGIN: "sis login id, login id",
}
_FILLERS = re.compile(
    r"\b(?:what is|please|enter|your|the|of|participant|student|member|contestant|attendee|learner|candidate"
    r"|legal|official|preferred|required)s?\b"
)
_SOMEONE_ELSE = re.compile(
    r"\b(?:supervisor|advis[eo]r|teacher|instructor|coach|mentor|parent|guardian|tutor|leader|emergency)"
)
_OTHER_SYSTEM = re.compile(
    r"\b(?:git ?(?:hub|lab)|bitbucket|canvas|moodle|blackboard|brightspace|d2l|lms|lti|piazza|gradescope"
    r"|kaggle|codeforces|discord|slack|zoom|skype|telegram|whats ?app|we ?chat|twitter|linked ?in|instagram"
    r"|facebook|orcid|i ?clicker|(?:tele)?phone|mobile|tel|telefon\w*|password|passport)\b|電話"
)
_CLUSTER = re.compile(r"\b(?:cluster|unix|linux|hpc|ssh|optional|required|if)\b")
_LOOSE_RANK = 1000

_FIELDS = {
    fold(heading): (field, rank)
    for field, headings in _HEADINGS.items()
    for rank, heading in enumerate(headings.split(","))
}
# Each key is a heading that identifies one system's export, where other headings have special meanings.
_CANVAS = {"id": UNUSED, "studentid": UNUSED, "userid": "student_id", "integrationid": UNUSED}
_EXPORTS = {
    "sisuserid": _CANVAS,
    "studentsisid": _CANVAS,
    "sisid": _CANVAS,
    "sisloginid": {"id": UNUSED},
    "canvasuserid": _CANVAS | {"groupid": UNUSED},
    "lastaccess": {"username": LOGIN},  # Blackboard
    "orgdefinedid": {"username": LOGIN},  # Brightspace
    "endoflineindicator": {"username": LOGIN},
    "githubid": {"identifier": LOGIN},  # GitHub Classroom
    "gradecanbechanged": {"identifier": UNUSED, "status": UNUSED},  # Moodle's grading worksheet
}
_OWN_EXPORTS = (
    {"name", "email", "team", "studentid", "clusterusername", "state", "confirmed", "registered"},
    {"name", "email", "team", "studentid", "registration", "disqualified"},
)


def is_own_export(row: list[str]) -> bool:
    return any(headings <= set(map(fold, row)) for headings in _OWN_EXPORTS)


def is_course_export(row: list[str]) -> bool:
    return any(fold(heading) in _EXPORTS for heading in row)


def fields_of(row: list[str]) -> list[tuple[str, int] | None]:
    """Return `field_of` for each heading, allowing for the system that exported the row."""
    special = {name: field for heading in row for name, field in _EXPORTS.get(fold(heading), {}).items()}
    return [
        (special[fold(heading)], _LOOSE_RANK) if fold(heading) in special else field_of(heading)
        for heading in row
    ]


def words_of(heading: str) -> str:
    words = re.sub("['’]s|_", " ", unicodedata.normalize("NFKC", heading[:400]).lstrip("# "))
    return re.sub("(?<=[a-z])(?=[A-Z])", " ", words).casefold()


def is_unrelated(heading: str) -> bool:
    """Whether a heading is about another person, or about a name or number in another system."""
    words = words_of(heading)
    return bool(_SOMEONE_ELSE.search(words) or _OTHER_SYSTEM.search(words))


def is_someone_elses(heading: str) -> bool:
    return bool(_SOMEONE_ELSE.search(words_of(heading)))


def field_of(heading: str) -> tuple[str, int] | None:
    """Return the field that a heading names, and its rank among that field's headings (lower is better)."""
    if len(heading) > 100 or "@" in heading:
        return None
    words = words_of(heading)
    if exact := _FIELDS.get(fold(words)):
        return exact
    if _SOMEONE_ELSE.search(words):
        return None
    if re.search(r"mail.* (?:display name|type|label)$", words):
        return None  # An address book's other columns about the address.
    found = _loose_field_of(words)
    if found and (found[0] in ("email", "team") or not _OTHER_SYSTEM.search(words)):
        return found[0], _LOOSE_RANK + found[1] + _LOOSE_RANK * ("preferred" in words)
    return ("email", 3 * _LOOSE_RANK) if re.search(r"\be[- ]?mail|メール", words) else None


def _loose_field_of(words: str) -> tuple[str, int] | None:
    """Read "Your name (as on your card)", "Name (last)", and two languages, as in "氏名 / Name"."""
    # Microsoft Forms numbers a question that has the heading of one of its own columns.
    parts = [part for part in re.split(r"[(\[/\n]", re.sub(r"(?<=name)\d$", "", words)) if fold(part)][:2]
    found = [_FIELDS.get(fold(part)) or _FIELDS.get(fold(_FILLERS.sub("", part))) for part in parts]
    known = [each for each in found if each]
    fields = [field for field, _ in known]
    if set(fields) == {"given_name", "family_name"}:
        return "name", 0
    if fields in (["name", "given_name"], ["name", "family_name"]) and "/" not in words:
        return known[1]
    if fields == ["cluster_username"] and len(parts) > 1 and not _CLUSTER.search(words):
        return None  # "Username (Codeberg)"
    if fields and not found[0] and "/" not in words and fields[0] != "email" and parts[0].isascii():
        return None  # "Project (name)"
    return known[0] if known else None
