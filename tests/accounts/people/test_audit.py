import csv
import io
from datetime import UTC, datetime

import pytest
from django.core.management import call_command
from django.db import DatabaseError, connection, transaction

from accounts.core import audit, exports
from accounts.models import AuditEntry
from tests.support import factories

CHANGES = ["UPDATE accounts_auditentry SET detail = 'x'", "DELETE FROM accounts_auditentry"]
OWN_CHANGE = {
    "sqlite": "REPLACE INTO accounts_auditentry SELECT * FROM accounts_auditentry",
    "postgresql": "TRUNCATE accounts_auditentry",
}


def rows(content):
    assert content.startswith(b"\xef\xbb\xbf")
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def test_the_database_refuses_every_change_even_after_a_flush(transactional_db):
    audit.record(None, "site.added", "alpha")
    call_command("flush", interactive=False, inhibit_post_migrate=True)
    audit.record(None, "site.added", "beta")
    for statement in [*CHANGES, OWN_CHANGE[connection.vendor]]:
        with pytest.raises(DatabaseError, match="append-only"), transaction.atomic():
            connection.cursor().execute(statement)
    assert AuditEntry.objects.get().detail == "beta"


def test_the_page_and_the_export_share_their_filters(office, organiser):
    event, ann = factories.event(time_zone="Asia/Tokyo"), factories.person("Ann Lee")
    late = datetime(2020, 5, 1, 20, tzinfo=UTC)  # Already 2 May in Tokyo.
    AuditEntry.objects.create(action="site.added", detail="=alpha", actor=organiser, at=late)
    audit.record(None, "site.removed", "beta")
    audit.record(organiser, "role.granted", "juror", person=ann, event=(other := factories.event()))
    type(event).objects.filter(pk=other.pk).update(time_zone="Asia/Tokyo")
    for query, expected in [
        ({"action": "site"}, ["'=alpha", "beta"]),
        ({"action": "site.removed"}, ["beta"]),
        ({"who": "ann l"}, ["juror"]),
        ({"person": organiser.pk}, ["'=alpha", "juror"]),
        ({"of": other.slug, "action": "role"}, ["juror"]),
        ({"text": "BET"}, ["beta"]),
        ({"since": "2020-05-02", "until": "2020-05-02"}, ["'=alpha"]),
        ({"until": "2020-05-01"}, []),
    ]:
        assert [row["Detail"] for row in rows(office.get("/audit.csv", query).content)] == expected
        assert len(office.get("/audit/", query).context["page"]) == len(expected)
    assert office.get("/audit.csv", {"since": "soon"}).status_code == 400


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("＋1", "'＋1"),
        ("a;=1", "a;'=1"),
        ("a\n-1", "a\n'-1"),
        ('Zoë "Z", a-b', 'Zoë "Z", a-b'),
        (-1.5, "-1.5"),
        (None, ""),
    ],
)
def test_text_never_becomes_a_formula(value, cell):
    assert rows(exports.csv_bytes(["a", "b"], [[value, 1]])) == [{"a": cell, "b": "1"}]
