import pytest

from tests.host.support import PIN, qey
from tests.lab.rp.browser.rig import headless_chromium
from tests.support.commands import forget_rights
from tests.support.household import Household
from tests.support.manager import AtPage, manager


@pytest.fixture(scope="package")
def devtools(tmp_path_factory):
    with headless_chromium(tmp_path_factory.mktemp("chromium")) as page:
        yield page


@pytest.fixture
def server(new_key):
    with manager("--udp", new_key.port) as process:
        yield process


@pytest.fixture
def owner(devtools, server):
    yield AtPage(devtools, server.address)
    devtools.visit("about:blank")


@pytest.fixture
def code(new_key):
    """Of the key, which is set up. No backup refreshes itself until the owner has made another."""
    shown = qey(new_key, "setup", typed=[PIN]).output().strip()
    forget_rights()
    return shown


@pytest.fixture
def home(tmp_path, monkeypatch, cheap_pins):
    """Keys in this process. Name it before ``owner``, so that the manager has its folder."""
    with Household(tmp_path, monkeypatch) as household:
        yield household


@pytest.fixture
def downloads(devtools, tmp_path):
    folder = tmp_path / "downloads"
    devtools.send("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(folder))
    return folder
