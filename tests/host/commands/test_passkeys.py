import hashlib

import pytest

from tests.host.support import PIN, Terminal, add_passkey, client_pin, needs_terminal, qey


@pytest.fixture
def ids(key):
    return {
        "ada": add_passkey(key, "example.com", "ada", "First", algorithm=-48).hex(),
        "bob": add_passkey(key, "example.com", "bob", "Second").hex(),
        "eve": add_passkey(key, "example.org", "eve", algorithm=-50).hex(),
    }


def passkeys(key, *words, **how):
    return qey(key, "passkeys", *words, typed=[PIN], **how)


def names(key):
    return [(p["name"], p["display_name"]) for p in passkeys(key, "list", "--json").json()]


def test_an_empty_key(new_key):
    assert "qey pin set" in passkeys(new_key, "list").refusal()
    client_pin(new_key).set_pin(PIN)
    assert passkeys(new_key, "list").output() == "The key holds no passkeys.\n"
    assert passkeys(new_key, "list", "--json").json() == []


def test_list(key, ids):
    assert passkeys(key, "list") == (
        0,
        "ID            Algorithm  Site         User name  Display name\n"
        f"{ids['ada'][:12]}  ML-DSA-44  example.com  ada        First\n"
        f"{ids['bob'][:12]}  ES256      example.com  bob        Second\n"
        f"{ids['eve'][:12]}  ML-DSA-87  example.org  eve\n"
        "\n3 passkeys, 2 post-quantum.\n",
        "",
    )
    assert passkeys(key, "list", "--json").json()[0] == {
        "id": ids["ada"],
        "kind": "passkey",
        "rp_id": "example.com",
        "user_id": hashlib.sha256(b"ada").hexdigest()[:16],
        "name": "ada",
        "display_name": "First",
        "algorithm": "ML-DSA-44",
        "post_quantum": True,
        "sealed": True,
    }
    assert "7 tries left" in qey(key, "passkeys", "list", typed=["wrong"]).refusal()


def test_names_from_sites_stay_text(key):
    rp_id, name, display_name = "a\x1b[2J.example", "x\n\r\x07\x7f\x9b\u202e\u2066", "\u9375 \xe9"
    add_passkey(key, rp_id, name, display_name)

    shown = passkeys(key, "list").output()
    assert shown.replace("\n", "").isprintable()
    assert r"a\x1b[2J.example  x\n\r\x07\x7f\x9b\u202e\u2066  " + display_name in shown
    assert "\\u9375 \xe9" in passkeys(key, "list", encoding="cp1252").output()

    as_json = passkeys(key, "list", "--json", encoding="ascii")
    assert as_json.out.replace("\n", "").isprintable()
    [found] = as_json.json()
    assert (found["rp_id"], found["name"], found["display_name"]) == (rp_id, name, display_name)
    assert passkeys(key, "delete", "example", "--yes", encoding="ascii").output()[:-1].isprintable()


def test_delete_takes_exactly_one(key, ids):
    add_passkey(key, "example.net", ids["bob"][:12])  # named to be mistaken for another
    assert "--yes" in passkeys(key, "delete", "eve").refusal()
    assert "2 passkeys match" in passkeys(key, "delete", "example.com", "--yes").refusal()
    assert "No passkey matches" in passkeys(key, "delete", "nobody", "--yes").refusal()
    assert "Name the passkey" in passkeys(key, "delete", "", "--yes").refusal()

    assert "(bob / Second)" in passkeys(key, "delete", ids["bob"][:12], "--yes").output()
    assert "example.org" in passkeys(key, "delete", "EVE", "--yes").output()
    assert names(key) == [("ada", "First"), (ids["bob"][:12], "")]


@needs_terminal
def test_delete_shows_the_passkey_and_asks(key, ids):
    for answer, status, left in ("n", 1, 3), ("yes", 0, 2):
        with Terminal(key, "passkeys", "delete", "first") as terminal:
            terminal.answer("PIN: ", PIN)
            terminal.answer("example.com (ada / First) for good? [y/N] ", answer)
            assert terminal.status() == status
        assert len(names(key)) == left


def test_rename_keeps_what_it_does_not_change(key, ids):
    assert "--name" in passkeys(key, "rename", "first").refusal()
    assert "64 bytes" in passkeys(key, "rename", "first", "--name", "\xe9" * 33).refusal()
    assert passkeys(key, "rename", "first", "--name", "amy").status == 0
    assert passkeys(key, "rename", "bob", "--display-name", "").status == 0
    assert passkeys(key, "rename", ids["eve"][:8], "--display-name", "Third").status == 0
    assert names(key) == [("amy", "First"), ("bob", ""), ("eve", "Third")]


def test_a_long_listing_shows_progress(key):
    for number in range(50):
        add_passkey(key, f"{number % 3}.example", f"user {number}")
    listing = passkeys(key, "list", "--json")
    assert len({passkey["id"] for passkey in listing.json()}) == 50
    *earlier, last = listing.err.splitlines()
    assert earlier and last == "Read 50 of 50 passkeys."


COMPOSED, DECOMPOSED = "Jos\xe9", "Jose\u0301"


@pytest.mark.parametrize(("stored", "typed"), [(COMPOSED, DECOMPOSED), (DECOMPOSED, "JOS\xc9")])
def test_an_accent_is_found_however_it_is_encoded(key, stored, typed):
    add_passkey(key, "example.com", stored)
    add_passkey(key, "example.com", "Josef")
    assert passkeys(key, "delete", typed, "--yes").status == 0
    assert names(key) == [("Josef", "")]


def test_a_name_is_measured_once_composed(key):
    add_passkey(key, "example.com", "ada")
    assert "that has 66" in passkeys(key, "rename", "ada", "--name", "e\u0301" * 33).refusal()
    assert passkeys(key, "rename", "ada", "--name", "e\u0301" * 32).status == 0
    assert names(key) == [("\xe9" * 32, "")]


FULL_CARD = """
from fido2.ctap import CtapError
from fido2.ctap2 import CredentialManagement as Management
def full(*arguments):
    raise CtapError(CtapError.ERR.KEY_STORE_FULL)
Management.delete_cred = Management.update_user_info = full
"""


@pytest.mark.parametrize("words", [["delete", "ada", "--yes"], ["rename", "ada", "--name", "x"]])
def test_a_full_card_is_named(key, words):
    add_passkey(key, "example.com", "ada")
    refusal = passkeys(key, *words, prelude=FULL_CARD).refusal()
    assert "free some space on the card" in refusal
    assert "delete" not in refusal


# Gives two passkeys the algorithms of SSH and age keys. test_key_commands.py has the real ones.
OTHER_KINDS = """
from qey.host.client import keyring
def passkeys(self, *asked, real=keyring.Keyring.passkeys):
    kinds = {"laptop": -65601, "archive": -65602}
    return [each._replace(algorithm=kinds.get(each.name, -7)) for each in real(self, *asked)]
keyring.Keyring.passkeys = passkeys
"""


def test_ssh_and_age_keys_are_not_shown_as_sites(key):
    def run(*words):
        return passkeys(key, *words, prelude=OTHER_KINDS)

    ssh, age = (add_passkey(key, "example.org", name).hex()[:12] for name in ("laptop", "archive"))
    add_passkey(key, "example.com", "ada")
    assert run("list").output().splitlines()[3:] == [
        "1 passkey, 0 post-quantum.",
        "",
        "ID            Algorithm          Kind     Name",
        f"{age}  ML-KEM-768+X25519  age key  archive",
        f"{ssh}  ML-DSA-44+Ed25519  SSH key  laptop",
    ]
    kinds = [(each["kind"], each["post_quantum"]) for each in run("list", "--json").json()]
    assert kinds == [("passkey", False), ("age", True), ("ssh", True)]
    assert run("delete", "laptop", "--yes") == (0, f"Deleted SSH key {ssh} (laptop).\n", "")
    assert "is lost with it" in run("delete", "archive", "--yes").err
