"""The examples of docs/emulated-key.md work as they are printed."""

import asyncio
import contextlib
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from fido2.utils import websafe_decode

from qey.testing import EmulatedKey
from tests.lab.rp.browser.rig import Server
from tests.testing import browsers, tools

PAGE = Path(__file__).parents[2] / "docs/emulated-key.md"


@pytest.fixture
def site():
    with contextlib.closing(Server()) as site:
        site.start()
        yield site


def examples(language, site):
    blocks = re.findall(f"```{language}\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    return "\n".join(blocks).replace("http://localhost:8000", site.url)


@pytest.mark.parametrize("tool", [browsers.Playwright, browsers.Selenium])
def test_the_python_for_a_browser(site, tool):
    exec(examples("python", site), tests := {})
    with tool.started() as browser, EmulatedKey() as key:
        tests[f"test_in_a_browser_with_{tool.__name__.lower()}"](key, browser.target)
        passkey = key.get({"challenge": "AAAA"}, origin=site.url)
    assert len(websafe_decode(passkey["response"]["signature"])) == 2420


def test_the_program_for_node(site, tmp_path):
    (tmp_path / "site.mjs").write_text(examples("js", site), encoding="utf-8")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [tools.node_project(tmp_path), tmp_path / "site.mjs"],
        env=os.environ | {"PATH": path, "CHROMIUM": tools.chromium()},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0 and done.stdout.startswith("ML-DSA-44"), done.stderr


def test_playwrights_asynchronous_api(site):
    async def register(key):
        async with tools.library("playwright.async_api").async_playwright() as playwright:
            launch = playwright.chromium.launch(executable_path=tools.chromium(), args=tools.QUIET)
            page = await (await launch).new_page()
            await page.goto(site.url)
            (await key.attach(page)).wrong = "origin"
            return await page.evaluate(browsers.function("return clientData(await create())"))

    with EmulatedKey() as key:
        assert asyncio.run(register(key))["origin"] == "https://another-site.invalid"


def test_what_cannot_be_attached_is_named():
    with EmulatedKey() as key:
        with pytest.raises(TypeError, match="Playwright page or context"):
            key.attach("a page")
        with pytest.raises(ValueError, match="needs Chrome"):
            key.attach(SimpleNamespace(capabilities={"browserName": "firefox"}))
