"""Finds what ``.ci/sites`` provides, and starts Debian's Chromium with it."""

import contextlib
import importlib
import os
import shutil
import sys
from pathlib import Path

from tests.support import needs

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "qey/sites"
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--ipc-connection-timeout=300",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def provided(name):
    if not (CACHE / name.partition("/")[0] / "wanted").exists():
        needs.unmet(f"{CACHE / name} is missing; .ci/sites installs it.")
    return CACHE / name


def library(name):
    if (folder := str(provided("python"))) not in sys.path:
        sys.path.append(folder)
    return importlib.import_module(name)


def chromium():
    needs.programs("chromium")
    return shutil.which("chromium")


def node_project(folder):
    """Let scripts in the folder import the packages, and return the program that runs them."""
    (folder / "node_modules").symlink_to(provided("node/node_modules"))
    return provided("runtimes/bin/node")


@contextlib.contextmanager
def playwright_browser():
    with library("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium(), args=QUIET)


def selenium_driver():
    """Name both programs, so that Selenium looks for none and downloads none."""
    webdriver = library("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium()
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in ["--headless", "--window-size=1280,1024", *QUIET, *["--no-sandbox"] * as_root]:
        options.add_argument(flag)
    service = webdriver.ChromeService(str(provided("driver/usr/bin/chromedriver")))
    return webdriver.Chrome(options, service)
