"""Real Chromium on the page of ``qey rp``, with the key on USB."""

import json
import re
import subprocess
import sys

import pytest
from fido2.utils import websafe_decode, websafe_encode

from tests.usb import chromium
from tests.usb.system import wait_for

pytestmark = pytest.mark.usefixtures("plugged_in", "finger")

BUSY = ("waiting", "stalled")

# Stands where a network would: it keeps each assertion, and can send another in its place.
INTERCEPT = """{
    const send = window.fetch;
    window.fetch = (path, request) => {
        if (path !== "/sign-in/complete") return send(path, request);
        window.answer = JSON.parse(request.body);
        return new Promise((resolve) => {
            window.deliver = (answer) => {
                window.answer = null;
                resolve(send(path, { ...request, body: JSON.stringify(answer) }));
            };
        });
    };
}"""


@pytest.fixture(scope="module")
def page():
    command = [sys.executable, "-m", "qey", "rp", "--port", "0"]  # an installed Pi has no Flask
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as site:
        try:
            with chromium.browser(re.search(r"http://\S+", site.stdout.readline())[0]) as page:
                wait_for(lambda: "algorithms" in (text(page, "compare") or ""))
                page.evaluate(INTERCEPT)
                yield page
        finally:
            site.terminate()


@pytest.mark.parametrize(
    ("algorithm", "public_key", "signature"),
    [
        ("ES256", "64 B", r"(6\d|7[012]) B"),
        ("ML-DSA-44", "1,312 B", "2,420 B"),
        ("ML-DSA-65", "1,952 B", "3,309 B"),
        ("ML-DSA-87", "2,592 B", "4,627 B"),
    ],
)
def test_register_and_sign_in(page, algorithm, public_key, signature):
    register(page, f"{algorithm} user", algorithm)
    assert text(page, "result-public-key") == public_key

    kind = "classical" if algorithm == "ES256" else "post-quantum"
    verdict = deliver(page, begin_sign_in(page))
    assert verdict == f"Signed in as {algorithm} user. The site verified a {kind} signature."
    assert text(page, "result-algorithm") == algorithm
    assert text(page, "result-flags").startswith("UP (touched)")
    assert re.fullmatch(signature, text(page, "result-signature"))
    assert text(page, "result-signature") in text(page, f"chart-{algorithm}")


def test_the_comparison(page):
    page.evaluate("document.getElementById('clear').click()")
    outcome(page, "ok")
    page.evaluate("document.getElementById('compare').click()")
    for algorithm in "ES256", "ML-DSA-44", "ML-DSA-65", "ML-DSA-87":
        answer = held_answer(page)
        assert text(page, "result-algorithm") == algorithm
        page.evaluate(f"deliver({json.dumps(answer)})")
    assert outcome(page, "ok").startswith("Compared 4 algorithms.")
    assert "2,592 B" in text(page, "chart-ML-DSA-87")
    assert "4,627 B" in text(page, "chart-ML-DSA-87")


def test_a_user_name_made_of_html_stays_text(page):
    name = '"><img src=x onerror="window.ran=1"><b>bold</b>'
    elements = "document.querySelectorAll('img, b').length"
    before = page.evaluate(elements)
    register(page, name)
    assert text(page, "result-user") == name
    assert deliver(page, begin_sign_in(page)).startswith("Signed in as ")
    assert text(page, "result-user") == name
    assert page.evaluate(elements) == before
    assert page.evaluate("window.ran") is None


def test_a_replayed_assertion_is_refused(page):
    register(page, "replayed")
    answer = begin_sign_in(page)
    assert deliver(page, answer).startswith("Signed in as ")
    begin_sign_in(page)
    assert "challenge" in deliver(page, answer, state="error")
    assert text(page, "result-user") == ""


@pytest.mark.parametrize("member", ["signature", "authenticatorData"])
def test_an_altered_assertion_is_refused(page, member):
    register(page, "altered")
    answer = begin_sign_in(page)
    altered = bytearray(websafe_decode(answer["response"][member]))
    altered[33] ^= 1  # In authenticatorData, this raises the counter.
    answer["response"][member] = websafe_encode(altered)
    assert "Invalid signature" in deliver(page, answer, state="error")


def register(page, name, algorithm="ML-DSA-44"):
    page.evaluate(f"""{{
        const {{ value }} = document.getElementById("alg-{algorithm}");
        document.getElementById("algorithm").value = value;
        document.getElementById("discoverable").checked = false;
        document.getElementById("name").value = {json.dumps(name)};
        document.getElementById("register").click();
    }}""")
    assert outcome(page, "ok").startswith("Registered.")


def begin_sign_in(page):
    page.evaluate("document.getElementById('sign-in').click()")
    return held_answer(page)


def held_answer(page):
    """Return the key's next assertion, which has not yet reached the site."""
    wait_for(lambda: state_of(page) not in BUSY or page.evaluate("window.answer"), interval=0.2)
    assert state_of(page) in BUSY, text(page, "status")
    return page.evaluate("window.answer")


def deliver(page, answer, state="ok"):
    page.evaluate(f"deliver({json.dumps(answer)})")
    return outcome(page, state)


def outcome(page, state):
    wait_for(lambda: state_of(page) not in BUSY, interval=0.2)
    assert state_of(page) == state, text(page, "status")
    return text(page, "status")


def state_of(page):
    return page.evaluate("document.getElementById('status').dataset.state")


def text(page, element):
    return page.evaluate(f"document.getElementById('{element}')?.textContent")
