import contextlib
import json
from dataclasses import asdict, replace
from xml.etree import ElementTree

import pytest
from hypothesis import given

from accounts.formats.decoding import Undecodable
from testbed.formats.catalogue import CatalogueError, CatalogueSite, read_catalogue, write_catalogue
from tests.support.credentials.cases import INPUTS, cases
from tests.support.credentials.damage import damaged, quick


def sample(name):
    return (INPUTS / "sites" / name).read_bytes()


def pool(body):
    return read_catalogue(f'<pool handle="p">{body}</pool>'.encode())


def test_coaster_settings_are_kept():
    catalogue = read_catalogue(sample("gram-sge.xml"))
    assert catalogue.warnings == []
    assert catalogue.sites == [
        CatalogueSite(
            "north",
            "gate.north.example.org",
            "sge",
            work_folder="/scratch/contest",
            queue="short",
            project="EX-1234",
            slots=4,
            workers_per_node=16,
            max_nodes=2,
            node_granularity=2,
            profiles={
                "env": {"JOBDIR": "/tmp/jobs"},
                "karajan": {"jobThrottle": "10"},
                "globus": {"lowOverAllocation": "5", "highOverAllocation": "1"},
            },
            elements={
                "execution": {
                    "provider": "coaster",
                    "url": "gate.north.example.org",
                    "jobmanager": "gt2:gt2:SGE",
                },
                "gridftp": {"url": "gsiftp://ftp.north.example.org"},
            },
        )
    ]


@pytest.mark.parametrize(
    ("attributes", "host", "port", "scheduler"),
    [
        (
            'provider="coaster" jobManager="ssh:Torque" url="me@Gate.example.org:2222"',
            "gate.example.org",
            2222,
            "pbs",
        ),
        ('provider="coaster" jobmanager="gt2:gt2" url="g.org/jobmanager-lsf"', "g.org", None, "lsf"),
        ('provider="coaster" jobmanager="gt2:gt2:jobmanager-pbs" url="g.org:2119"', "g.org", None, "pbs"),
        (
            'provider="coaster-persistent" jobmanager="local:local" url="http://g.org:1984"',
            "g.org",
            None,
            "fork",
        ),
        ('provider="gt2" url="g.org:2119/jobmanager-condor:/O=Grid/CN=host"', "g.org", None, "condor"),
        ('provider="gt4" jobmanager="PBS" url="https://g.org:8443/wsrf"', "g.org", None, "pbs"),
        ('provider="gt2" url="g.org"', "g.org", None, "fork"),
        ('provider="ssh" url="[2001:db8::1]:22"', "2001:db8::1", 22, "fork"),
        ('PROVIDER="slurm" URL="None"', None, None, "slurm"),
        ('provider="coaster" url="g.org"', "g.org", None, None),
        ('provider="local" url="_HOST_"', None, None, "fork"),
        ('provider="coaster" jobmanager="ssh:{jm}" url="$HOST:$PORT"', None, None, None),
        ('provider="ssh" url="-oProxyCommand=x"', None, None, "fork"),
    ],
)
def test_host_and_scheduler(attributes, host, port, scheduler):
    catalogue = pool(f"<execution {attributes}/>")
    (site,) = catalogue.sites
    assert (site.host, site.ssh_port, site.scheduler) == (host, port, scheduler)
    assert (host and scheduler) or "fill it in" in catalogue.warnings[0]


@pytest.mark.parametrize(
    ("key", "text", "name", "value"),
    [
        ("jobsPerNode", " 8 ", "workers_per_node", 8),
        ("WORKERSPERNODE", "8", "workers_per_node", 8),
        ("maxtime", "3600", "max_time_seconds", 3600),
        ("maxWalltime", "5", "max_walltime_seconds", 300),
        ("maxwalltime", "01:30", "max_walltime_seconds", 5400),
        ("maxWallTime", "00:01:30", "max_walltime_seconds", 90),
        ("slots", "-1", "slots", None),
        ("slots", "${SLOTS}", "slots", None),
        ("queue", "_QUEUE_", "queue", None),
        ("queue", "a\n#SBATCH --x", "queue", None),
    ],
)
def test_profiles(key, text, name, value):
    catalogue = pool(
        f'<execution provider="ssh" url="h"/><profile namespace="Globus" key="{key}">{text}</profile>'
    )
    assert getattr(catalogue.sites[0], name) == value
    assert bool(catalogue.warnings) == (value is None)


def test_placeholders_are_reported_and_never_expanded(monkeypatch):
    monkeypatch.setenv("USER", "organiser")
    catalogue = read_catalogue(sample("namespace-two-pools.xml"))
    assert catalogue.sites[1].work_folder is None
    assert "line 11" in catalogue.warnings[0]
    assert b"/home/{env.USER}/work" in write_catalogue(catalogue.sites)


def test_a_repair_names_its_line():
    (warning,) = read_catalogue(sample("missing-space.xml")).warnings
    assert "line 5" in warning


TWO = sample("namespace-two-pools.xml").decode()
SAVINGS = {
    "utf-16, declared as utf-8": TWO.encode("utf-16"),
    "a mark and a blank line first": ("\n" + TWO).encode("utf-8-sig"),
    "old Mac": TWO.replace("\n", "\r").encode(),
    "Shift JIS": TWO.replace("UTF-8", "Shift_JIS")
    .replace("</config>", "<!-- 表 --></config>")
    .encode("cp932"),
    "curly quotes": TWO.replace('"west"', "“west”").encode(),
    "no-break spaces": TWO.replace(" ", "\u00a0").encode(),
    "commented pool": TWO.replace("</config>", '<!-- -- <pool handle="x"/> ---></config>').encode(),
    "bare ampersand": TWO.replace("</config>", '<import file="a&b"/></config>').encode(),
    "doctype": TWO.replace("<config", '<!DOCTYPE config SYSTEM "sites.dtd"><config').encode(),
    "prefixed": TWO.replace("<pool", "<s:pool").replace("</pool", "</s:pool").encode(),
    "no root": "\n".join(TWO.splitlines()[2:-1]).encode(),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_every_way_of_saving_reads_the_same(saving):
    assert read_catalogue(SAVINGS[saving]).sites == read_catalogue(TWO.encode()).sites


def test_no_encoding_is_guessed_and_a_comment_needs_none():
    sites = read_catalogue(TWO.encode()).sites
    assert read_catalogue(TWO.replace("</config>", "<!-- Jörg --></config>").encode("cp1252")).sites == sites
    named = TWO.replace('"west"', '"Łódź"')
    line = named[: named.index("Łódź")].count("\n") + 1
    with pytest.raises(Undecodable, match=f"Line {line} is not UTF-8"):
        read_catalogue(named.encode("cp1250"))
    declared = named.replace("UTF-8", "windows-1250")
    for data, encoding in [
        (named.encode("cp1250"), "cp1250"),
        (declared.encode("cp1250"), None),
        (declared.encode(), None),
    ]:
        assert "Łódź" in [site.name for site in read_catalogue(data, encoding).sites]


REFUSALS = {
    "entities": sample("entity.xml"),
    "empty": b" \n",
    "No <pool>": b'site.west { execution { type: "coaster" } }',
    "line 2 has no handle": b"<config>\n<pool/></config>",
    "both called 'a'": b'<pool handle="a"/><pool handle="a"/>',
    "<profile> from line 2 is not closed": b'<pool handle="a">\n<profile key="slots">4\n</pool>',
    "line 1: undefined entity": b'<pool handle="&h;"/>',
    "not valid XML": TWO.encode()[:-10],
    "nested": b"<a>" * 5000,
    "1 MB": b" " * 1_000_001,
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_refusal_names_its_cause(cause):
    with pytest.raises(CatalogueError, match=cause):
        read_catalogue(REFUSALS[cause])


@pytest.mark.parametrize(("path", "case"), cases("sites", "accept"))
def test_an_import_survives_storage_and_export(path, case):
    sites = read_catalogue(path.read_bytes()).sites
    stored = [CatalogueSite(**json.loads(json.dumps(asdict(site)))) for site in sites]
    assert read_catalogue(write_catalogue(stored)).sites == sites


def test_edits_win_over_what_was_imported():
    (site,) = read_catalogue(sample("bare-pool.xml")).sites
    edited = replace(site, name='a"<b>&', host="gate.example.org", ssh_port=2222, scheduler="slurm", slots=3)
    (again,) = read_catalogue(write_catalogue([edited])).sites
    assert again == replace(edited, profiles={}, elements=again.elements)
    assert again.elements["execution"]["jobmanager"] == "ssh-cl:slurm"


SAMPLES = [path.read_bytes() for path in sorted((INPUTS / "sites").glob("*.xml"))]


@quick(800)
@given(
    damaged(
        SAMPLES, ['"', "<", ">", "&", "\n", "\0", ":", "<!--", "-->", "<![CDATA[", "&#10;", "9" * 30, "é"]
    )
)
def test_a_damaged_file_is_refused_or_exports_as_valid_xml(data):
    sites = []
    with contextlib.suppress(CatalogueError, Undecodable):
        sites = read_catalogue(data).sites
    assert [each.get("handle") for each in ElementTree.fromstring(write_catalogue(sites))] == [
        s.name for s in sites
    ]
