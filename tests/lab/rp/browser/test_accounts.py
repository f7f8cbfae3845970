"""Registering and signing in by name."""

import pytest


def test_the_ticks_leave_the_algorithm_to_register_with_alone(visitor):
    for box in "EdDSA", "ML-DSA-44", "ML-DSA-87":
        visitor.click(f"alg-{box}")
        visitor.press("register")
        assert visitor.text("result-algorithm") == "ML-DSA-44"
    assert "in place of this name's old one" in visitor.text("status")


def test_enter_registers_a_new_name_and_signs_a_known_one_in(visitor):
    assert visitor.enter("erin").startswith("Registered.")
    passkeys = visitor.passkeys()
    assert visitor.enter("erin").startswith("Signed in as erin.")
    assert visitor.passkeys() == passkeys


def test_names_are_trimmed_and_blank_ones_refused(visitor):
    visitor.type_name("frank ")
    visitor.press("register")
    assert visitor.text("result-user") == "frank"
    assert visitor.enter("frank").startswith("Signed in as frank.")
    assert "Enter a user name" in visitor.enter("   ", "error")
    assert "Enter a user name" in visitor.press("register", "error")
    assert len(visitor.passkeys()) == 1


def test_a_name_made_of_html_stays_text(visitor):
    name = "<img src=x><b>bold</b>"
    visitor.enter(name)
    assert visitor.ask("result-user", "[e.textContent, e.childElementCount]") == [name, 0]
    assert name in visitor.press("sign-in-nameless")
    assert visitor.ask("status", "e.querySelectorAll('img, b').length") == 0


@pytest.mark.parametrize("name", ["a" * 65, "\xe9" * 33, "a" * 100_000], ids=len)
def test_a_name_that_is_too_long_is_named(visitor, name):
    assert "name is too long" in visitor.enter(name, "error")
    assert "name is too long" in visitor.press("register", "error")


def test_a_wrong_pin_is_named(visitor):
    visitor.click("pin")
    visitor.press("register")
    visitor.mistype_the_pin()
    for button in "sign-in", "register":
        assert "a wrong PIN" in visitor.press(button, "error")


def test_a_full_stand_in_is_explained_and_the_advice_works(visitor):
    for name in "ada", "bob", "cyd":
        visitor.enter(name)
    message = visitor.enter("dan", "error")
    assert f"full: Chromium's virtual one holds {len(visitor.passkeys())} passkeys" in message
    assert "untick Store a passkey" in message
    visitor.click("discoverable")
    assert visitor.enter("dan").startswith("Registered.")


def test_a_restarted_site_says_that_it_forgot_and_leaves_no_twin(visitor, server):
    visitor.enter("grace")
    server.restart()
    visitor.reload()
    assert "The site forgot that account" in visitor.press("sign-in", "error")
    assert "The site forgot that account" in visitor.enter("grace ", "error")
    assert "forgot" in visitor.press("sign-in-nameless", "error")

    visitor.press("register")
    assert len(visitor.passkeys()) == 1
    visitor.press("sign-in-nameless")
    assert visitor.text("result-user") == "grace"


@pytest.mark.parametrize(
    ("key", "boxes", "cause"),
    [
        ({"hasResidentKey": False}, [], "store a passkey"),
        ({"hasUserVerification": False}, ["discoverable", "pin"], "check a PIN"),
        (
            {"protocol": "u2f", "hasResidentKey": False, "hasUserVerification": False},
            ["discoverable"],
            "cannot do ML-DSA-44",
        ),
    ],
)
def test_what_the_key_cannot_do_is_named(visitor, key, boxes, cause):
    visitor.plug_in(**key)
    for box in boxes:
        visitor.click(box)
    message = visitor.press("register", "error")
    assert cause in message
    assert ("check a PIN" in message) == ("pin" in boxes)
    assert ("passkey" in message) == ("discoverable" not in boxes)


def test_a_sign_in_names_its_own_causes(visitor):
    visitor.plug_in(hasUserVerification=False)
    visitor.click("discoverable")
    visitor.press("register")
    assert "no passkey for this site" in visitor.press("sign-in-nameless", "error")
    visitor.click("pin")
    assert "cannot check a PIN" in visitor.press("sign-in", "error")
