"""Read the pools of a catalogue."""

import re
import unicodedata
from collections.abc import Iterator

from accounts.formats.messages import printable_line
from testbed.formats.catalogue import markup
from testbed.formats.catalogue.contacts import read_contact
from testbed.formats.catalogue.markup import Element
from testbed.formats.catalogue.records import Catalogue, CatalogueError, CatalogueSite, field_of

MAX_BYTES = 1_000_000
MAX_WARNINGS = 100

_KEPT_ELEMENTS = ("gridftp", "filesystem", "scratch")
# Swift's {env.USER}, the shell's $USER, and the markers of gensites and other templates.
_PLACEHOLDER = re.compile(r"[{$`]|(?<![A-Za-z0-9_])_{1,2}[A-Z][A-Z0-9_]*_(?![A-Za-z0-9])|@[A-Z_]+@|%[s(]")


def read_catalogue(data: bytes, encoding: str | None = None) -> Catalogue:
    """Return the sites in a sites.xml, or raise CatalogueError. Placeholders are reported, never expanded."""
    if len(data) > MAX_BYTES:
        raise CatalogueError(f"The catalogue is larger than the limit of {MAX_BYTES // 10**6} MB.")
    warnings: list[str] = []
    sites = []
    lines: dict[str, int] = {}
    for pool in _pools(markup.parse(markup.decode(data, encoding), warnings)):
        site = _PoolReader(pool, warnings).read()
        if site.name in lines:
            raise CatalogueError(
                f"The pools on line {lines[site.name]} and line {pool.line} are both called '{site.name}'. "
                "Rename or remove one."
            )
        lines[site.name] = pool.line
        sites.append(site)
    if not sites:
        raise CatalogueError("No <pool> element was found. Is this a Swift sites.xml?")
    if len(warnings) > MAX_WARNINGS:
        warnings[MAX_WARNINGS:] = [f"Warnings that are not shown: {len(warnings) - MAX_WARNINGS:,}."]
    return Catalogue(sites, warnings)


def _pools(element: Element) -> Iterator[Element]:
    for child in element.children:
        is_site = child.tag == "site" and any(part.tag == "execution" for part in child.children)
        yield from [child] if child.tag == "pool" or is_site else _pools(child)


class _PoolReader:
    def __init__(self, pool: Element, warnings: list[str]) -> None:
        handle = pool.attributes.get("handle") or pool.attributes.get("name", "")
        name = unicodedata.normalize("NFC", printable_line(handle))
        if not name:
            raise CatalogueError(f"The pool on line {pool.line} has no handle, which is its name.")
        self.pool, self.warnings, self.site = pool, warnings, CatalogueSite(name)

    def read(self) -> CatalogueSite:
        self.read_execution()
        settings: dict[tuple[str, str], Element] = {}
        for child in self.pool.children:
            if child.tag in ("profile", "env"):
                namespace, key = _profile_key(child)
                identity = namespace, field_of(namespace, key) or key
                if identity in settings and settings[identity].text != child.text:
                    self.warn(child, f"{key} is set again, and this value replaces the earlier one")
                settings[identity] = child
            elif child.tag == "workdirectory":
                self.read_work_folder(child)
            elif child.tag in _KEPT_ELEMENTS:
                self.keep(child)
            elif child.tag not in ("execution", "jobmanager"):
                self.warn(child, f"<{child.tag}> was ignored")
        for profile in settings.values():
            self.read_profile(profile)
        return self.site

    def read_execution(self) -> None:
        found = [child for child in self.pool.children if child.tag in ("execution", "jobmanager")]
        # Old catalogues list a "transfer" job manager beside the "vanilla" one that runs jobs.
        found.sort(key=lambda child: child.attributes.get("universe", "").lower() == "transfer")
        if not found:
            self.warn(self.pool, "there is no <execution>, so fill in the host and the scheduler")
            return
        execution = found[0]
        for other in found[1:]:
            self.warn(other, f"<{other.tag}> was ignored in favour of line {execution.line}")
        attributes = dict(execution.attributes)
        if execution.tag == "jobmanager":
            provider = "gt4" if attributes.get("major") == "4" else "gt2"
            attributes = {"provider": provider, "url": attributes.get("url", "")}
        self.site.elements["execution"] = attributes
        self.site.host, self.site.ssh_port, self.site.scheduler = read_contact(attributes)
        if _PLACEHOLDER.search(self.site.name):
            self.warn(self.pool, "the name looks like a placeholder")
        if not self.site.host:
            self.warn(execution, "no usable host is given, so fill it in")
        elif attributes.get("provider", "").lower() == "coaster-persistent":
            self.warn(execution, "the host is that of a coaster service, which may not be the front end")
        if not self.site.scheduler:
            self.warn(execution, "no scheduler is given, so fill it in")

    def read_work_folder(self, element: Element) -> None:
        folder = element.text
        if _PLACEHOLDER.search(folder) or not folder.isprintable():
            self.warn(
                element, f"the work folder {folder[:80]!r} is a placeholder or not a path, so fill it in"
            )
            self.keep(element)
        else:
            self.site.work_folder = folder or None

    def read_profile(self, profile: Element) -> None:
        namespace, key = _profile_key(profile)
        text = unicodedata.normalize("NFC", profile.text or profile.attributes.get("value", ""))
        if not key:
            self.warn(profile, "a profile with no key was ignored")
            return
        name = field_of(namespace, key)
        value = _value(name, text) if name else None
        if name and value is not None:
            setattr(self.site, name, value)
            return
        if name:
            fault = "a placeholder" if _PLACEHOLDER.search(text) else "not a usable value"
            self.warn(profile, f"{key} is {text[:80]!r}, which is {fault}, so fill it in")
        self.site.profiles.setdefault(namespace, {})[key] = text

    def keep(self, element: Element) -> None:
        text = element.text
        self.site.elements[element.tag] = element.attributes | ({"": text} if text else {})

    def warn(self, element: Element, message: str) -> None:
        self.warnings.append(f"Pool '{self.site.name[:80]}', line {element.line}: {message}.")


def _profile_key(profile: Element) -> tuple[str, str]:
    namespace = "env" if profile.tag == "env" else profile.attributes.get("namespace", "").lower() or "globus"
    return namespace, profile.attributes.get("key") or profile.attributes.get("name", "")


def _value(name: str, text: str) -> str | int | None:
    if _PLACEHOLDER.search(text):
        return None
    if name in ("queue", "project"):
        # These end up in a scheduler's directives.
        return text if re.fullmatch(r"\w[\w.@:,+=/-]{0,99}", text) else None
    text = unicodedata.normalize("NFKC", text)
    if re.fullmatch(r"\+?[0-9]{1,9}(?:\.0+)?", text):
        return int(float(text)) * (60 if name == "max_walltime_seconds" else 1) or None
    clock = re.fullmatch("([0-9]{1,5}):([0-9]{1,3})(?::([0-9]{1,3}))?", text)
    if clock and name.endswith("_seconds"):
        return int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3] or 0) or None
    return None
