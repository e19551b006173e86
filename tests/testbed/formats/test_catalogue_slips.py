"""Catalogues edited by hand, with slips that have one reading."""

import pytest

from testbed.formats.catalogue import CatalogueError, read_catalogue

CLEAN = """<config><pool handle="north">
<execution provider="coaster" url="gate.example.org" jobmanager="ssh:pbs"/>
<profile namespace="globus" key="slots">4</profile>
</pool></config>"""
SLIPS = {
    "no quotes": ('"ssh:pbs"', "ssh:pbs"),
    "tags in two cases": ("<pool", "<Pool"),
    "execution left open": ('"/>', '">'),
    "html space": (">4<", ">4&nbsp;<"),
    "less than": ("</pool>", '<profile namespace="env" key="X">a < b</profile></pool>'),
    "end of file mark": ("</config>", "</config>\r\n\x1a"),
    "site for pool": ("pool", "site"),
}


@pytest.mark.parametrize("slip", SLIPS.values(), ids=SLIPS)
def test_slips_are_mended(slip):
    (site,) = read_catalogue(CLEAN.replace(*slip).encode()).sites
    assert (site.name, site.host, site.scheduler, site.slots) == ("north", "gate.example.org", "pbs", 4)


def test_a_file_that_was_cut_short_says_so():
    with pytest.raises(CatalogueError, match="cut short"):
        read_catalogue(CLEAN[:60].encode())
