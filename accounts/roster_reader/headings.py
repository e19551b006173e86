"""What people call a roster's columns."""

import re
import unicodedata

# Within a field, an earlier heading is preferred to a later one.
_HEADINGS = {
    "email": """email, e-mail address, mail, mail address, email id, e-mail-adresse, mailadresse, courriel,
        adresse e-mail, adresse mail, adresse électronique, adresse de courriel, correo, correo electrónico,
        indirizzo email, e-mailadres, e-post, sähköposti, e-posta,
        e-postadress, sähköpostiosoite, メール, メールアドレス, Eメール,
        Eメールアドレス, 電子メール, 邮箱, 电子邮件, 电子邮箱, 電子郵件, 이메일, 이메일 주소,
        почта, эл. почта, электронная почта, адрес электронной почты""",
    "name": """full name, name, real name, display name, name and surname, first and last name,
        vollständiger name, vor- und nachname, nom complet, nom et prénom, nom, nombre completo,
        nombre y apellidos, nombre, nome completo, nome, naam, namn, navn, nimi, jméno, imię i nazwisko,
        ad soyad, 氏名, 名前, お名前, 学生氏名, 参加者名, 姓名, 이름, 성명, фио, participant,
        student, person, member, contestant, entrant, attendee, teilnehmer, 参加者""",
    "given_name": """first name, given name, given names, forename, forenames, first, given, fname, vorname,
        prénom, voornaam, förnamn, fornavn, etunimi, imię, nombres, ad, adı, keresztnév, prenume,
        nama depan, όνομα, ім'я, 名, 名字, имя""",
    "middle_name": "middle name, middle names, tussenvoegsel",
    "family_name": """last name, family name, surname, last, family, lname, nachname, familienname,
        nom de famille, apellido, apellidos, cognome, sobrenome, achternaam, efternamn, nazwisko, příjmení,
        etternavn, efternavn, sukunimi, soyad, soyadı, vezetéknév, priezvisko, prezime, priimek, apelido,
        primer apellido, apellido paterno, apellido 1, nama belakang, επώνυμο, прізвище,
        姓, 苗字, 성, фамилия""",
    "second_family_name": "segundo apellido, apellido materno, apellido 2, second surname, second last name",
    "team": """team, team name, group, group name, groups, gruppe, équipe, groupe, equipo, equipe, grupo,
        squadra, チーム, チーム名, グループ, 班, 团队, 队伍, 队名, 팀, 팀명, команда""",
    "role": "role, roles, rolle, rôle, rol, ruolo, 役割, ロール, 角色, 역할, роль",
    "student_id": """student id, student number, student no, student #, student id number,
        matriculation number, matric no, matrikelnummer, matrikelnr, numéro étudiant, matrícula, matricola,
        学籍番号, 学生番号, 学号, 學號, 학번, id number, sis user id, roll no, roll number, sid""",
    "cluster_username": """cluster user name, cluster user, cluster login, cluster account, unix name,
        unix user name, unix account, existing user name, existing account, user name, login, login name,
        account, account name, netid, benutzername, identifiant, usuario, ユーザー名, ユーザ名, アカウント,
        アカウント名, 用户名, логин""",
    "affiliation": """affiliation, institution, organisation, organization, university, school, company,
        hochschule, établissement, institución, 所属, 单位, 学校, 소속, организация""",
}
_FILLERS = re.compile(
    r"\b(?:what is|your|the|of|participant|student|member|contestant|attendee|preferred|required)s?\b"
)
_SOMEONE_ELSE = re.compile(r"\b(?:supervisor|advis[eo]r|teacher|coach|mentor|parent|guardian|tutor|leader)")
_LOOSE_RANK = 1000


def _fold(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if c.isalnum() or c == "#")


_FIELDS = {
    _fold(heading): (field, rank)
    for field, headings in _HEADINGS.items()
    for rank, heading in enumerate(headings.split(","))
}


def is_known(word: str) -> bool:
    return _fold(word) in _FIELDS


def field_of(heading: str) -> tuple[str, int] | None:
    """Return the field that a heading names, and its rank among that field's headings (lower is surer)."""
    if len(heading) > 100 or "@" in heading:
        return None
    words = re.sub("['’]s|_", " ", unicodedata.normalize("NFKC", heading).lstrip("# "))
    words = re.sub("(?<=[a-z])(?=[A-Z])", " ", words).casefold()
    if exact := _FIELDS.get(_fold(words)):
        return exact
    if _SOMEONE_ELSE.search(words):
        return None
    if re.search(r"mail.* (?:display name|type|label)$", words):
        return None  # An address book's other columns about the address.
    # Microsoft Forms numbers a question that has the heading of one of its own columns.
    words = re.sub(r"(?<=name)\d$", "", words)
    # "Your name (as on your card)", and headings in two languages such as "氏名 / Name".
    for part in re.split(r"[(\[/\n]", words)[:2]:
        if found := _FIELDS.get(_fold(part)) or _FIELDS.get(_fold(_FILLERS.sub("", part))):
            return found[0], _LOOSE_RANK + found[1]
    return ("email", 2 * _LOOSE_RANK) if re.search(r"\be[- ]?mail|メール", words) else None
