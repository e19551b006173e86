"""Write sites as a catalogue."""

import re
from collections.abc import Iterable
from xml.etree import ElementTree

from testbed.formats.catalogue.contacts import Contact, read_contact
from testbed.formats.catalogue.records import PROFILE_KEYS, CatalogueSite, field_of

NAMESPACE = "http://www.ci.uchicago.edu/swift/SwiftSites"

_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_catalogue(sites: Iterable[CatalogueSite]) -> bytes:
    """Return a sites.xml. A site's fields win over whatever was kept from an import."""
    config = ElementTree.Element("config", xmlns=NAMESPACE)
    config.extend([_pool(site) for site in sites])
    ElementTree.indent(config)
    body = _NOT_IN_XML.sub("", ElementTree.tostring(config, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'.encode()


def _pool(site: CatalogueSite) -> ElementTree.Element:
    pool = ElementTree.Element("pool", handle=site.name)
    elements = {"execution": _execution(site)}
    elements |= {tag: kept for tag, kept in site.elements.items() if tag != "execution"}
    if site.work_folder:
        elements["workdirectory"] = {"": site.work_folder}
    for tag, kept in elements.items():
        attributes = {name: value for name, value in kept.items() if name}
        ElementTree.SubElement(pool, tag, attributes).text = kept.get("")

    def add_profile(namespace: str, key: str, value: object) -> None:
        ElementTree.SubElement(pool, "profile", namespace=namespace, key=key).text = str(value)

    values = {name: value for name in PROFILE_KEYS if (value := getattr(site, name))}
    for name, value in values.items():
        if name == "max_walltime_seconds":  # A bare number would mean minutes.
            value = f"{value // 3600:02}:{value // 60 % 60:02}:{value % 60:02}"
        add_profile("globus", PROFILE_KEYS[name][0], value)
    for namespace, profiles in site.profiles.items():
        for key, value in profiles.items():
            if field_of(namespace, key) not in values:
                add_profile(namespace, key, value)
    return pool


def _execution(site: CatalogueSite) -> dict[str, str]:
    port = site.ssh_port if site.host else None
    kept = site.elements.get("execution")
    if kept is not None:
        host, kept_port, scheduler = read_contact(kept)
        if Contact(host, kept_port or 22, scheduler) == (site.host, port or 22, site.scheduler):
            return kept
    url = f"[{site.host}]" if site.host and ":" in site.host else site.host or "none"
    execution = {"provider": "coaster", "url": f"{url}:{port}" if port and port != 22 else url}
    if site.scheduler:
        transport = "ssh-cl" if site.host and (port or site.host != "localhost") else "local"
        execution["jobmanager"] = f"{transport}:{'local' if site.scheduler == 'fork' else site.scheduler}"
    return execution
