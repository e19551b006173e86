"""A page's form as a browser holds it: opened at one time, and sent at another."""

import html
from types import SimpleNamespace

from django.urls import reverse

from portal.web.posting import form_ids
from tests.support.credentials.pages import fields
from tests.support.routes.forms import read


class Tab:
    """The form that has a field or a button of this name."""

    def __init__(self, client, path, name):
        self.client, self.name = client, name
        self._show(client.get(path), path)

    def send(self, **changes):
        """The tab then shows the answer."""
        response = self.client.post(self.action, self.filled(**changes), follow=True)
        self._show(response, response.redirect_chain[-1][0] if response.redirect_chain else self.action)
        return self

    def filled(self, **changes):
        return {name: value for name, value in (self.values | changes).items() if value is not None}

    def _show(self, response, path):
        assert response.status_code == 200
        self.text = " ".join(html.unescape(response.content.decode()).split())
        forms = read("", path, SimpleNamespace(body=response.content, is_html=True))
        form = next((form for form in forms if self.name in form.kinds), None)
        self.action, self.values = form and form.path, form and form.values
        if form:
            self.values |= {form_ids.FIELD: fields(response)[form_ids.FIELD][-1]}


def tab(actor, name, route, *arguments):
    return Tab(actor.client, reverse(route, args=[actor.event.slug, *arguments]), name)
