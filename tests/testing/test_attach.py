"""The key behind ``navigator.credentials``, the same through Playwright and through Selenium."""

import contextlib

import pytest

from qey.testing import EmulatedKey, WebAuthnError
from tests.lab.rp.browser.rig import Server
from tests.testing import browsers
from tests.usb.system import wait_for

FIELDS = '<input id="name" autocomplete="username webauthn"><input id="other">'


@pytest.fixture(scope="module", params=[browsers.Playwright, browsers.Selenium])
def browser(request):
    """One browser meets every test's key, as in a suite that starts only one."""
    with request.param.started() as browser:
        yield browser


@pytest.fixture(scope="module")
def address():
    with browsers.pages() as address:
        yield address


@pytest.fixture
def person(browser, address):
    with EmulatedKey() as key:
        person = key.attach(browser.target)
        browser.visit(address(FIELDS))
        yield person


def origin(url):
    return url.partition("/?")[0]


def test_the_test_site_under_its_strict_policy_with_each_level(browser, person):
    def press(button):
        browser.run("document.getElementById('status').dataset.state = 'pressed'")
        browser.click(button)
        state = "return document.getElementById('status').dataset.state"
        wait_for(lambda: browser.run(state) in ("ok", "error"))
        return browser.run(state), text("status")

    def text(element):
        return browser.run(f"return document.getElementById('{element}').textContent")

    with contextlib.closing(Server()) as site:
        site.start()
        browser.visit(site.url)
        for number, name, size in [(-48, 44, "2,420"), (-49, 65, "3,309"), (-50, 87, "4,627")]:
            browser.run(f"document.getElementById('algorithm').value = {number}")
            browser.run(f"document.getElementById('name').value = 'user {name}'")
            for button in "register", "sign-in", "sign-in-nameless":
                assert press(button)[0] == "ok", text("status")
                assert text("result-algorithm").startswith(f"ML-DSA-{name}")
            assert size in text("result-signature")
        person.wrong = "signature"
        state, words = press("sign-in")
        assert state == "error" and "signature" in words


def test_the_test_steers_the_person(browser, person):
    browser.run("""
        await create();
        await create({ user: { id: bytes("bob"), name: "bob", displayName: "Bob" } });
    """)
    user = "return new TextDecoder().decode((await get()).response.userHandle)"
    assert browser.run(user) == "bob"
    person.account = "ada"
    assert browser.run(user) == "ada"
    person.touch = False
    assert browser.run("return outcome(get())") == "NotAllowedError"
    with pytest.raises(WebAuthnError, match="wrong must be one of"):
        person.wrong = "signatures"
    with pytest.raises(AttributeError):
        person.tuoch = True


@pytest.mark.parametrize("allowed", [True, False])
def test_a_frame_of_another_origin(browser, person, address, allowed):
    inner = address(host="inner.localhost")
    leave = 'allow="publickey-credentials-create; publickey-credentials-get"' * allowed
    browser.visit(outer := address(f'<iframe src="{inner}" {leave}></iframe>'))
    if not allowed:
        assert browser.run("return outcome(create())", in_frame=True) == "NotAllowedError"
        return
    assert browser.run("await create(); return clientData(await get())", in_frame=True) == {
        "type": "webauthn.get",
        "challenge": "YW5vdGhlcg",
        "origin": origin(inner),
        "crossOrigin": True,
        "topOrigin": origin(outer),
    }


def test_a_frame_with_no_address_has_its_parents_origin(browser, person, address):
    browser.visit(outer := address('<iframe srcdoc="hello"></iframe>'))
    data = browser.run("return clientData(await create())", in_frame=True)
    assert (data["origin"], data["crossOrigin"]) == (origin(outer), False)


def test_a_window_that_the_page_opens(browser, address):
    with EmulatedKey() as key:
        key.attach(getattr(browser.target, "context", browser.target))
        browser.visit(address())
        script = browsers.function("opener.postMessage(await outcome(create()), '*'); close()")
        popup = address(f"<script>{script}</script>", host="popup.localhost")
        heard = "new Promise((resolve) => (onmessage = (event) => resolve(event.data)))"
        assert browser.run(f"const heard = {heard}; open('{popup}'); return heard") == "done"


def test_a_sandboxed_frame_has_no_origin(browser, person, address):
    leave = 'sandbox="allow-scripts" allow="publickey-credentials-create *"'
    browser.visit(address(f'<iframe src="{address()}" {leave}></iframe>'))
    assert browser.run("return outcome(create())", in_frame=True) == "NotAllowedError"


def test_the_page_has_no_say_in_its_origin(browser, person, address):
    data, elsewhere = browser.run("""
        const native = JSON.stringify;
        const claim = { origin: "https://example.org", topOrigin: "https://example.com" };
        JSON.stringify = (value) => native(value?.create ? { ...value, ...claim } : value);
        const elsewhere = await outcome(create({ rp: { name: "", id: "example.org" } }));
        return [clientData(await create()), elsewhere];
    """)
    assert (data["origin"], data["crossOrigin"]) == (origin(address()), False)
    assert elsewhere == "SecurityError"


def test_a_conditional_request_waits_for_its_field_and_a_passkey(browser, person):
    start = """
        window.stopper = new AbortController();
        const how = { mediation: "conditional", signal: stopper.signal };
        window.asked = outcome(get(window.only, how));
    """
    meanwhile = "return Promise.race([asked, new Promise((go) => setTimeout(go, 700, 'waits'))])"
    stop = "stopper.abort(); return asked"
    assert browser.run("return PublicKeyCredential.isConditionalMediationAvailable()")

    browser.run("await create(); window.only = undefined;" + start)
    browser.click("other")
    assert browser.run(meanwhile) == "waits"
    assert browser.run("return outcome(get())") == "OperationError"
    browser.click("name")
    assert browser.run("return asked") == "done"
    browser.run(start)  # the field still has the focus
    assert browser.run("return asked") == "done"

    browser.run(
        """
        const { type, rawId } = await create({ authenticatorSelection: {} });
        window.only = { allowCredentials: [{ type, id: rawId }] };
        """
        + start
    )
    assert browser.run(meanwhile) == "waits"
    assert browser.run(stop) == "AbortError"

    browser.click("other")
    browser.run("window.only = undefined;" + start)
    assert browser.run("stopper.abort(); return outcome(get())") == "done"
    assert browser.run("return outcome(create({}, { mediation: 'conditional' }))") == (
        "NotAllowedError"
    )


def test_an_abort_ends_a_request_that_is_under_way_and_the_next_works(browser, person):
    assert browser.run("""
        const stopper = new AbortController();
        const asked = outcome(create({}, { signal: stopper.signal }));
        stopper.abort();
        return [await asked, await outcome(create())];
    """) == ["AbortError", "done"]


def test_an_open_page_gets_the_key_and_survives_it(browser, address):
    browser.visit(address())
    with EmulatedKey() as key:
        key.attach(browser.target)
        assert browser.run("return outcome(create())") == "done"
    assert browser.run("return outcome(get())") == "NotAllowedError"


def test_a_page_that_leaves_during_a_request_stops_nothing(browser, person, address):
    browser.run("create()")
    browser.visit(address("another"))
    assert browser.run("return outcome(create())") == "done"
