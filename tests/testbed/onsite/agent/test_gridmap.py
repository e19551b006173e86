"""Editing grid-mapfiles, with the real Globus library as the oracle."""

import hashlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testbed.onsite.agent.account import Account
from testbed.onsite.agent.accounts import mappings
from testbed.onsite.agent.host import gridmap
from tests.support import paths
from tests.support.credentials.globus import lookup

INPUTS = paths.INPUTS / "gridmaps"
CASES = json.loads((INPUTS / "expected.json").read_text())
DN = "/O=Grid/CN=Ada"

PIECES = [*'aAeE "\\/=+#,x41', r"\x41", r"\xC3", r"\xc3", r"\x00", r"\x22", r"\x5C", r"\x7F", "/E=", "/UID="]
PIECES += ["/Email=", "/emailAddress=", "/USERID=", '" root']
subjects = st.lists(st.sampled_from(PIECES), max_size=6).map(lambda p: "/CN=" + "".join(p))
subjects = subjects.filter(gridmap.is_subject)
quick = settings(derandomize=True, max_examples=300, deadline=None, database=None)


def reconcile(path, **wanted):
    accounts = {name: Account(name, None) for name in wanted}
    for name, account in accounts.items():
        account.owned = account.exists = account.active = True
        account.subjects = {dn: dn for dn in wanted[name]}
    mappings.plan(str(path), accounts)
    mappings.apply(str(path), list(accounts.values()))
    return accounts


@pytest.fixture(scope="module")
def mapfile(tmp_path_factory):
    return tmp_path_factory.mktemp("gridmap") / "grid-mapfile"


@pytest.mark.parametrize("name", CASES)
def test_a_sites_file_keeps_its_other_bytes(name, mapfile):
    case, original = CASES[name], (INPUTS / name).read_bytes()
    assert hashlib.sha256(original).hexdigest() == case["sha256"]
    mapfile.write_bytes(original)
    account = reconcile(mapfile, portaluser=[case["dn"]])["portaluser"]
    assert lookup(mapfile, case["dn"]) == case["account_after_append"]
    assert account.subject_conflicts == ([] if case["result"] == "accept" else [case["dn"]])
    assert {dn: lookup(mapfile, dn) for dn in case["lookups"]} == case["lookups"]
    assert reconcile(mapfile, portaluser=[case["dn"]])["portaluser"].changes == []
    reconcile(mapfile, portaluser=[])
    assert mapfile.read_bytes() == original + (b"\n" if name == "no-final-newline.gridmap" else b"")


@pytest.mark.parametrize("name", CASES)
def test_every_subject_that_a_site_maps_is_a_conflict(name, mapfile):
    original = (INPUTS / name).read_bytes()
    for dn in (dn for dn, account in CASES[name]["lookups"].items() if account):
        mapfile.write_bytes(original)
        assert reconcile(mapfile, ada=[dn])["ada"].subject_conflicts == [dn]
        assert mapfile.read_bytes() == original


@quick
@given(subjects, subjects)
def test_a_line_maps_its_own_subject_and_no_other(mapfile, dn, other):
    line = gridmap.format_line(dn, "ada")
    mapfile.write_text(line)
    assert lookup(mapfile, dn) == "ada"
    assert lookup(mapfile, other) == ("ada" if gridmap.fold(dn) == gridmap.fold(other) else None)
    assert [(parsed.subject, parsed.accounts) for parsed in gridmap.parse(line.encode())] == [(dn, ["ada"])]


@quick
@given(subjects, st.sampled_from(['"{}" bob\n', "{} bob\n", '\t"{}"bob,eve\n', '"{}"\n']))
def test_a_subject_is_either_mapped_or_a_conflict(mapfile, written, form):
    mapfile.write_text(form.format(written))  # Unescaped, as grid-mapfile-add-entry writes it.
    candidates = {written, *(line.subject for line in gridmap.parse(mapfile.read_bytes()))}
    for dn in (dn for dn in candidates if dn and gridmap.is_subject(dn)):
        mapfile.write_text(form.format(written) + gridmap.format_line(dn, "ada"))
        shadowed = lookup(mapfile, dn) != "ada"
        mapfile.write_text(form.format(written))
        assert bool(reconcile(mapfile, ada=[dn])["ada"].subject_conflicts) == shadowed


@pytest.mark.parametrize("dn", ["", "/", "CN=a", "/CN=a\n", "/CN=a\rb", "/CN=a\0", "/CN=a\\", "/CN=é"])
def test_what_globus_cannot_look_up_gets_no_line(dn):
    with pytest.raises(ValueError, match="not a subject"):
        gridmap.format_line(dn, "ada")


@pytest.mark.parametrize("name", ["", "ada,root", "ada root", "ada\n"])
def test_a_line_names_one_account(name):
    with pytest.raises(ValueError, match="not an account name"):
        gridmap.format_line(DN, name)


@pytest.mark.parametrize(
    ("before", "wanted", "after", "conflict"),
    [
        (f'"{DN}" bob,ada\n', [], f'"{DN}" bob\n', False),
        (f'"{DN}" ada, bob\n', [DN], f'"{DN}" bob\n', True),
        (f'"{DN}" ada\n"{DN}" bob\n', [DN], f'"{DN}" bob\n', True),
        (f'"{DN}"\n', [DN], f'"{DN}"\n', True),
        (f'"{DN}" ada\r\n', [DN], f'"{DN}" ada\n', False),
        (f'"{DN}" ada\r\n', [], "", False),
        (f'{DN.lower()}\tada\n"{DN}" ada', [], "", False),
        (f'#"{DN}" ada\n"/CN=b" adam\n', [], f'#"{DN}" ada\n"/CN=b" adam\n', False),
        ("", [DN, DN.lower()], f'"{DN}" ada\n', False),
    ],
)
def test_lines_that_other_tools_have_rewritten(mapfile, before, wanted, after, conflict):
    mapfile.write_bytes(before.encode())
    assert bool(reconcile(mapfile, ada=wanted)["ada"].subject_conflicts) == conflict
    assert mapfile.read_bytes() == after.encode()


def test_a_subject_stays_with_the_account_that_has_it_until_that_lets_go(mapfile):
    mapfile.write_text("")
    reconcile(mapfile, zoe=[DN])
    assert reconcile(mapfile, ada=[DN.upper()], zoe=[DN])["ada"].subject_conflicts == [DN.upper()]
    assert lookup(mapfile, DN) == "zoe"
    reconcile(mapfile, ada=[DN], zoe=[])
    assert mapfile.read_text() == f'"{DN}" ada\n'
