"""The forms on the portal's pages, filled in as a person would."""

from base64 import urlsafe_b64encode
from dataclasses import dataclass, field
from html.parser import HTMLParser
from urllib.parse import urlencode, urljoin, urlsplit

from django.urls import resolve

from portal.web.posting import form_ids
from tests.support import data_sets, factories
from tests.support.contest import hours
from tests.support.credentials import pki
from tests.support.credentials.pages import new_request
from tests.support.free_routine import file, picture
from tests.support.routes import expectations, parts, routes
from tests.support.routes.world import text

CATALOGUE = b"""<config><pool handle="delta"><execution provider="local" url="localhost"/>
<workdirectory>/tmp/work</workdirectory></pool></config>"""


@dataclass
class Form:
    role: str
    method: str
    path: str
    values: dict = field(default_factory=dict)
    kinds: dict = field(default_factory=dict)  # Each field's input type.
    required: set = field(default_factory=set)
    page: str = ""  # Where it is shown.
    shown: dict = field(default_factory=dict)  # Its values before anything is filled in.

    @property
    def route_name(self):
        return resolve(urlsplit(self.path).path).url_name


class _Reader(HTMLParser):
    def __init__(self, role, path):
        super().__init__()
        self.role, self.path, self.forms = role, path, []
        self.form = self.select = self.area = None

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        name, kind = given.get("name"), given.get("type", "text") if tag == "input" else tag
        if tag == "form":
            path = urljoin(self.path, given.get("action") or "").partition("#")[0]
            self.form, self.buttons = Form(self.role, given.get("method", "get").upper(), path), []
        elif self.form is None or name in ("csrfmiddlewaretoken", form_ids.FIELD):
            return
        elif kind in ("button", "submit"):
            self.buttons.append(given)
        elif tag == "option":
            if "selected" in given or not self.form.values[self.select]:
                self.form.values[self.select] = given.get("value", "")
        elif name and tag in ("input", "select", "textarea"):
            self.form.kinds[name] = kind
            if "required" in given:
                self.form.required.add(name)
            if kind not in ("checkbox", "radio"):
                self.form.values[name] = given.get("value") or ""
            elif "checked" in given or ("required" in given and name not in self.form.values):
                self.form.values[name] = given.get("value", "on")
            self.select, self.area = name, name if tag == "textarea" else None

    def handle_data(self, data):
        if self.area:
            self.form.values[self.area] += data.strip()

    def handle_endtag(self, tag):
        self.area = None
        if tag == "form" and (form := self.form):
            for button in self.buttons or [{}]:
                pressed = {button["name"]: button.get("value", "")} if "name" in button else {}
                path = urljoin(form.path, button.get("formaction", "")).partition("#")[0]
                kinds = form.kinds | dict.fromkeys(pressed, "button")
                values = form.values | pressed
                self.forms.append(
                    Form(form.role, form.method, path, values, kinds, form.required, self.path, form.values)
                )
            self.form = None


def read(role, path, answer):
    reader = _Reader(role, path)
    reader.feed(answer.body.decode() if answer.is_html else "")
    return reader.forms


def best_role(who):
    """The one of them who has the most to see."""
    order = ("owner", "juror", "organiser") if "visitor" not in who else ("visitor",)
    return next((role for role in order if role in who), None)


def collect(world, browser):
    """One of each kind of form, by the name of the route that it goes to."""
    found = {}
    for route in routes.PAGES:
        rule, path = expectations.PAGES.get(route.name), world.path(route)
        if rule is None or not rule.is_page:
            continue
        roles = [best_role(rule.reads), best_role(rule.writes), *ALSO_SEEN_BY.get(route.name, [])]
        for role in dict.fromkeys(filter(None, roles)):
            for form in read(role, path, browser.ask(role, "GET", path)):
                choices = [value for name, value in form.values.items() if _chooses(form, name)]
                kind = (form.method, *form.kinds, *choices)
                found.setdefault(form.route_name, {}).setdefault(kind, form)
    for route in routes.PAGES:
        for values in _not_on_show(world).get(route.name, []):
            role = best_role(expectations.PAGES[route.name].writes)
            form = Form(role, "POST", world.path(route), values, dict.fromkeys(values, "hidden"))
            found.setdefault(route.name, {})[str(values)] = form
    samples = _samples(world)
    return {
        name: [_fill(form, world, samples.get(name, {})) for form in kinds.values()]
        for name, kinds in found.items()
    }


def _not_on_show(world):
    """Forms that appear only at a later step."""
    return {
        "catalogue-import": [{"previewed": urlsafe_b64encode(CATALOGUE).decode(), "pool": "delta"}],
        "erase-me": [{"email": "typed@example.org"}],
        "person-erase": [{"email": world.owner.email}],
        "person-readiness": [{"site": world.site.name}],
        "roster-import": [{"rows": "out of date"}],
        "runoff": [{"promote": "1", "team": str(world.team.pk)}, {"cancel": "1"}, {"retry": "1"}],
        "site-host-key": [{"offer": "out of date"}],
        "site-plan": [{"approve": "out of date"}, {"overrule": "1"}, {"close_unlisted": "1"}],
        "site-request": [{"verb": "plan"}],
    }


ALSO_SEEN_BY = {
    "register": ["stranger"],
    "team": ["newcomer"],
    "mfa_activate_totp": ["stranger"],
    "announcements": ["organiser"],
    "submission": ["organiser"],
}


def _chooses(form, name):
    return form.kinds[name] == "button" or name == "action"


def _fill(form, world, samples):
    for name, kind in form.kinds.items():
        if name in samples:
            form.values[name] = samples[name]
        elif not form.values.get(name) and (name in form.required or name in ("reason", "answer")):
            later = hours(48 if name.startswith("ends") else 24).strftime("%Y-%m-%dT%H:%M")
            typed = {"email": world.people["stranger"].email, "password": factories.PASSWORD, "number": "3"}
            typed["file"] = file("given.txt")
            form.values[name] = (typed | {"datetime-local": later}).get(kind, text("Typed"))
    return form


def _samples(world):
    """Values for the fields that won't take just any text."""
    return {
        "account_signup": {"email": "fresh@example.org"},
        "bookings": {"nodes_beta": "1"},
        "ca-trust": {"authority": pki.issue("CN=Second CA,O=Grid", ca=True).pem},
        "catalogue-import": {"catalogue": file("sites.xml", CATALOGUE)},
        "certificate-request": {"request": new_request()},
        "credentials": {"key": f"{factories.ssh_key()} {text('desk')}"},
        "event-clone": {"slug": "next"},
        "event-new": {"slug": "next"},
        "free-entry": {"title": text("Changed"), "figures": file("g.png", picture())},
        "person": {"email": "corrected@example.org"},
        "practice-start": {"file": file("solve.c", b"int main(void) { return 0; }")},
        "problem": {"file": file("solve.c", b"int main(void) { return 0; } /* new */")},
        "profile": {"name": text("Renamed")},
        "registrations-decide": {"selected": str(world.people["pending"].registrations.get().pk)},
        "registration-edit": {"affiliation": text("College")},
        "registration-rules": {"max_team_size": "3"},
        "roster": {"roster": file("roster.csv", b"name,email\nAda Example,ada@example.org\n")},
        "rulings": {"extension-extra_entries": "2"},
        "setup-problem": {"data_set": file("hidden.txt", data_sets.HIDDEN)},
        "site-new": {"name": "gamma", "host": "127.0.0.1"},
        "site-teardown": {"confirm": world.site.name},
    }


def api_request(world, route):
    """The address and fields of a request that the route accepts."""
    if values := parts.merged("API_VALUES").get(route.name):
        if route.api_method == "GET":
            return f"{world.path(route)}?{urlencode(values(world))}", {}
        return world.path(route), values(world)
    query = {
        "DELETE me/keys": {"fingerprint": world.owner.keys.get().fingerprint},
        "DELETE sites/<name>/host-key": {"fingerprint": "SHA256:abc"},
        "POST me/subjects/proof": {"signature": "AAAA"},
    }.get(route.name, {})
    content = {
        "POST me/keys": factories.ssh_key(),
        "POST me/subjects": "/O=Grid/CN=Someone New",
        "POST me/subjects/proof": world.subject.chain_pem,
        "POST me/certificates": new_request(),
        "POST submissions": "int main(void) { return 0; } /* new */",
    }.get(route.name)
    path = world.path(route) + (f"?{urlencode(query)}" if query else "")
    return path, {"file": file("solve.c", content.encode())} if content else {}
