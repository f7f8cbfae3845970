import contextlib

import pytest

from tests.lab.rp.browser.rig import Server, Visitor, headless_chromium


@pytest.fixture(scope="package")
def devtools(tmp_path_factory):
    with headless_chromium(tmp_path_factory.mktemp("chromium")) as page:
        yield page


@pytest.fixture(scope="package")
def server(devtools):
    with contextlib.closing(Server()) as server:
        yield server


@pytest.fixture
def visitor(devtools, server):
    """A first visit in a 960 by 720 window, with an empty key that can do everything."""
    server.start()
    with contextlib.closing(Visitor(devtools, server.url)) as visitor:
        yield visitor
