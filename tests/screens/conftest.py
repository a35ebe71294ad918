"""The browser suite's fixtures, on a realm with a month of history."""

import pytest

from tests.browser.conftest import browser, new_page, visit  # noqa: F401
from tests.realms import Realm
from tests.screens.history import Month, Team, settings


@pytest.fixture
def operator_settings(outside):
    return settings(outside)


@pytest.fixture
def realm(home, operator_settings):
    with Realm(home, clock=Month(), **operator_settings) as realm:
        yield realm


@pytest.fixture
def team(realm, outside):
    return Team(realm, outside)
