import logging
import socket

import pytest
from django.http import HttpResponse
from django.test import override_settings

from portal import urls
from tests.support.routes import forms as page_forms
from tests.support.routes.browsing import Browser, rolled_back
from tests.support.routes.world import World


def _no_network(*arguments, **options):
    raise socket.gaierror("These tests have no network.")


@pytest.fixture(scope="module")
def world(django_db_setup, django_db_blocker, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    with (
        pytest.MonkeyPatch.context() as patch,
        override_settings(DATA_DIR=folder, ACCOUNT_REAUTHENTICATION_TIMEOUT=24 * 3600),
        django_db_blocker.unblock(),
        rolled_back(),
    ):
        patch.setattr(socket, "getaddrinfo", _no_network)
        patch.setattr(socket.socket, "connect", _no_network)
        for name in ("django.request", "django.security.csrf"):  # Thousands of refusals are the point.
            patch.setattr(logging.getLogger(name), "disabled", True)
        # Drawing the same two pages thousands of times would take most of the run.
        patch.setattr(urls, "handler403", lambda request, exception: HttpResponse(status=403), raising=False)
        patch.setattr(urls, "handler404", lambda request, exception: HttpResponse(status=404), raising=False)
        yield World()


@pytest.fixture(scope="module")
def browser(world):
    return Browser(world)


@pytest.fixture(scope="module")
def forms(world, browser):
    return page_forms.collect(world, browser)
