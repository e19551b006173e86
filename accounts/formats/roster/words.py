"""Words that rosters use for a role, an enrolment or having no team. An unknown word is never guessed at."""

import re
import unicodedata

STAFF = "staff"
"""Someone of the course who doesn't take part, and whom no role of the portal fits."""
DROPPED = ("dropped", "withdrawn", "withdrew", "dropped out", "unenrolled")
"""These words mean that a student has left, in whichever column they appear."""


def _set(words: str) -> frozenset[str]:
    return frozenset(fold(word) for word in words.split())


def fold(text: str) -> str:
    """Leave only letters without their accents, digits and '#'."""
    return "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if c.isalnum() or c == "#")


_ROLES = {
    "participant": _set("""participant student member contestant competitor entrant player captain leader
        learner phd-student master-student graduate-student undergraduate team-captain team-leader team-member
        teilnehmer teilnehmerin teilnehmende studierende studentin étudiant étudiante participante estudiante
        alumno aluno estudante studente opiskelija élève cursist öğrenci hallgató
        参加者 学生 學生 학생 メンバー リーダー студент"""),
    "organiser": _set("organiser organizer organisator organisateur organizador veranstalter 主催者 運営"),
    "juror": _set("juror judge jury jury-member juré jurado 審査員"),
    "site_admin": _set("site-admin site-administrator サイト管理者"),
    STAFF: _set("""teacher instructor co-instructor lecturer professor faculty staff ta teaching-assistant
        assistant head-ta lead-ta course-assistant gsi non-editing-teacher editing-teacher tutor grader marker
        reader designer course-designer course-builder course-creator facilitator manager coordinator observer
        auditor guest librarian student-view course-administrator test-student
        demo-student waitlist-student no-role trainer
        trainerin trainer-ohne-bearbeitungsrecht dozent dozentin lehrende lehrer tutorin enseignant
        enseignant-non-éditeur tuteur profesor profesor-sin-permiso-de-edición docente docent leraar učitel
        nauczyciel prowadzący lärare opettaja 教師 教員 編集権限のない教師 教师 助教 교수 조교 учитель
        преподаватель ассистент"""),
}
_YES = _set("yes y true ja oui sí sim tak ano да はい 是 예")
_NO = _set("no n false nein nee nej non não nie ne нет いいえ 否 아니요")
_ENROLLED = _set("""enrolled e re rw active current registered web-registered registered-web added add
    approved pending invited accepted confirmed available attending going completed aktiv angemeldet
    zugelassen eingeschrieben actif inscrit activo inscrito matriculado ativo attivo actief 有効""")
_DROPPED_STATUS = re.compile(
    r"drop|withdr[ae]w|inactiv|suspend|cancel|delet|remov|waitlist|waiting ?list|refus|reject|declin|refund"
    r"|(?:un|de|not )(?:enrol|regist|avail|attend|current|activ)|disabl|abgemeldet|exmatrikuliert|inaktiv"
    r"|gesperrt|warteliste|storniert|desinscrit|abandon|inactif|retirad|^baja$|^w[dl]?$|^d[dw]?$|取消|退学|停止"
)
_NOTHING = re.compile(r"[-–—]{1,3}|\?{1,3}|n/a|n\.a\.|\(?(?:none|null|blank|empty)\)?|nan", re.IGNORECASE)
_ALONE = _NO | _set("""0 na nil nothing tbd tba tbc unknown undecided pending later unassigned not-assigned
    not-yet none-yet not-applicable not-sure ungrouped solo alone individual individually myself just-me
    by-myself on-my-own working-alone kein keine allein aucun aucune seul seule ninguno ninguna nenhum nenhuma
    nessuno geen ingen brak なし 無し 未定 未所属 個人 无 無 没有 없음""")
_NEGATIONS = _set("""no not without looking need don kein keine keiner ohne pas aucun aucune sans sin ningún
    sem nenhum não nessun senza geen ingen inga ei brak bez žádná žádné žiadne nincs nincsenek fără yok tidak
    нет без немає""")
_UNDECIDED = _set("""yet still assigned allocated decided determined chosen formed found selected set known
    sure specified noch zugeordnet zugewiesen zugeteilt festgelegt encore attribué affecté défini aún
    todavía asignado asignar definir ainda atribuído definido ancora assegnato nog toegewezen ingedeeld""")
_DENIALS = _NEGATIONS | _set("none nothing nicht non niet ninguno nenhuma nessuno")
_TEAM = re.compile(
    r"team|gro[eu]p|grup|equip|squadr|skupin|ryhm|csoport|груп|команд|グループ|チーム|[小分]组|[群分]組|그룹"
)
_CJK_NEGATION = re.compile("なし|無し|ありません|^[无無未没沒]|없")


def role(value: str) -> str | None:
    """A role of the portal, STAFF, or None for an unknown word. A student who also teaches is staff."""
    # German writes both genders as Trainer/in or Trainer*in, and French as Étudiant(e).
    plain = re.sub(r"[/*:_]-?in(?:nen)?\b|\(\w{1,2}\)|/a\b|enrollment$", "", value.casefold())
    found = set()
    for part in map(fold, re.split("[,;/、]", plain)):
        spellings = {part, part.removesuffix("s")}
        found.add(next((name for name, known in _ROLES.items() if spellings & known), None))
    return STAFF if STAFF in found else found.pop() if len(found) == 1 else None


def is_yes_or_no(value: str) -> bool:
    return fold(value) in _YES or fold(value) in _NO


def means_dropped(value: str) -> bool:
    plain = "".join(
        c for c in unicodedata.normalize("NFKD", value.casefold()) if not unicodedata.combining(c)
    )
    return bool(_DROPPED_STATUS.search(plain))


def is_enrolled(value: str, heading: str) -> bool | None:
    """Whether a cell of the status column means enrolled, or None for an unknown word."""
    word = fold(value)
    if means_dropped(heading) and len(heading) > 2 and "/" not in heading:  # "Dropped?" or "Drop date"
        return not word or word in _NO or word == "0" or is_nothing(value)
    if word in _NO or word == "0" or means_dropped(value):
        return False
    return True if not word or word in _YES or word in _ENROLLED or word == "1" else None


def is_nothing(value: str) -> bool:
    return bool(_NOTHING.fullmatch(value))


def is_no_team(value: str) -> bool:
    """Whether a cell means having no team, like "No groups" or "solo", but not "No Fear" or "Team No. 5"."""
    if is_nothing(value) or fold(value) in _ALONE:
        return True
    text = value.casefold()
    if may_be_no_team(value) and all(fold(word) in _DENIALS | _UNDECIDED for word in text.split()):
        return True
    if not (team := _TEAM.search(text)) or re.search(r"\d", text):
        return False
    # After the word for a team, a negation is part of a name unless it ends the cell: "Team No Sleep".
    before, last = re.findall(r"\w+", text[: team.start()]), re.findall(r"\w+", text)[-1]
    negated = any(fold(word) in _NEGATIONS for word in before) or fold(last) in ("yok", "none")
    return negated or bool(_CJK_NEGATION.search(text))


def may_be_no_team(value: str) -> bool:
    """Whether a cell reads like "not assigned to one yet", which could still be a team's joke."""
    found = {fold(word) for word in re.findall(r"\w+", value)}
    return bool(found & _DENIALS and found & _UNDECIDED)
