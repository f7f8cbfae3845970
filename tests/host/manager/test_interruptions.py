"""Waits, and what may come in the middle of one: a cancel, an unplug, another tab, a stop."""

import http.server
import threading
from urllib.parse import urlsplit

import pytest

from tests.host.otp.samples import BASE_32
from tests.host.support import PIN, qey
from tests.support.manager import AtPage, manager, second_tab
from tests.support.screen import ScreenEmulator, willing


@pytest.fixture
def waiting(new_key, code, owner):
    """The key waits for a touch, for a code."""
    qey(new_key, "otp", "add", "--hotp", "Bank", typed=[BASE_32]).output()
    new_key.presence = "terminal"
    new_key.replug()
    owner.sees("Locked")
    owner.click("Codes", "Show the accounts").enter("PIN", PIN).click("Get a code")
    owner.sees("Touch the key for a code of Bank")
    return owner


def test_a_wait_is_cancelled_by_the_keyboard_and_leaves_the_key_free(new_key, waiting):
    waiting.press("Escape").is_back()
    assert "HOTP, at 0" in qey(new_key, "otp", "list").output()
    assert waiting.focused() == "Get a code for Bank (HOTP)"
    waiting.press("Enter").sees("Touch the key")
    new_key.touch()
    waiting.sees("755224")
    assert waiting.press("Tab").focused() == "Rename Bank (HOTP)"


def test_an_unplug_in_a_wait_is_named(new_key, waiting):
    new_key.unplug()
    waiting.sees("The key stopped answering")
    assert "Bank" not in waiting.click("Close").sees("Plug in your Qey")


def test_a_job_belongs_to_its_tab_and_ends_with_it(new_key, code, owner, devtools, server):
    owner.click("Settings").sees("Change the PIN")
    with second_tab(devtools, server.address) as other:
        other.click("Settings", "Change the PIN").sees("Current PIN")
        devtools.send("Page.bringToFront")
        assert "Current PIN" not in owner.sees("Leave it plugged in. Another tab is using it")
    owner.click("Lock").sees("Locked")


def test_it_outlasts_a_reload_and_ends_with_its_page(owner, server):
    owner.click("Settings").page.send("Page.reload")
    owner.sees("Reset the key")
    owner.click("Home", "Set up the key", "Go on").sees("New PIN")
    owner.page.visit("about:blank")
    assert server.wait(60) == 0


def test_a_stopped_manager_takes_its_questions_along_and_no_successor_is_trusted(waiting, server):
    asked = []

    class Successor(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(self.path.partition("?")[0])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"job": "1", "ask": "secret", "text": "PIN"}\n')

    waiting.page.evaluate(
        "fetch = (real => async (...all) => (await window.held, real(...all)))(fetch)"
    )
    waiting.page.evaluate("window.held = new Promise(resolve => window.release = resolve), 0")
    server.kill()
    server.wait()
    with http.server.HTTPServer(("127.0.0.1", urlsplit(server.address).port), Successor) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        waiting.page.evaluate("release()")
        said = waiting.sees("This page has ended")
        other.shutdown()
    assert set(asked) - {"/api/look"} <= {"/api/watch"} and 0 < len(asked) <= 2
    assert "may not have finished" in said and "Bank" not in said


def test_with_a_screen_the_page_never_has_the_pin_or_the_code(devtools, tmp_path):
    with ScreenEmulator(tmp_path / "key") as key, manager("--udp", key.port) as server:
        owner, paper = AtPage(devtools, server.address), []

        def at_the_screen(text):
            if text.startswith("Write this on paper"):
                paper.append(" ".join(text.splitlines()[1:4]))
                return "a"
            if text.startswith("Code, "):
                return f"type {paper[0]}"
            return "a" if text.startswith("The backup is whole") else willing(text)

        key.owner = at_the_screen
        assert "button" not in owner.click("Set up the key").sees("Have paper at hand")
        owner.click("Go on").sees("Go on with the key's screen")
        owner.done("The key is set up")
        owner.click("Backup", "Check a backup", "Go on").done("The backup is whole")
        key.owner = lambda text: None
        said = owner.click("Settings", "Turn on Smart card").sees("Approve on the key's screen to")
        assert "Touch" not in said
        owner.click("Cancel").is_back()
        key.owner = lambda text: willing(text) if "<computer" in text else None
        assert "button" not in owner.click("Backup", "Make a backup").sees("Approve that on the")
        owner.click("Cancel").is_back()
        key.owner = lambda text: None
        owner.click("Passkeys", "Show the passkeys").sees("Enter the PIN on the key")
        owner.click("Cancel").is_back()
        devtools.visit("about:blank")
