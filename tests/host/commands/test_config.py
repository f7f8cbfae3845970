import pytest

from qey.host.client.emulator import Emulator
from tests.host.support import PIN, Terminal, add_passkey, client_pin, info, needs_terminal, qey


def test_always_uv(new_key):
    def turn(state, *typed):
        return qey(new_key, "config", "always-uv", state, typed=typed)

    assert "qey pin set" in turn("on").refusal()
    client_pin(new_key).set_pin(PIN)
    assert turn("on", PIN).output() == "Always-UV is on.\n"
    assert turn("on").output() == "Always-UV is on.\n"
    assert info(new_key).options["alwaysUv"]
    assert turn("off", PIN).output() == "Always-UV is off.\n"
    assert not info(new_key).options["alwaysUv"]


def test_minimum_pin_length_is_confirmed_and_only_rises(new_key):
    def raise_to(*words):
        return qey(new_key, "config", "min-pin-length", *words)

    assert "--yes" in raise_to("10").refusal()
    assert "at most 63" in raise_to("64", "--yes").refusal()
    assert info(new_key).min_pin_length == 8
    assert raise_to("10", "--yes") == (
        0,
        "The minimum PIN length is 10.\n",
        "Touch the key's button.\n",
    )
    assert "only be raised" in raise_to("9", "--yes").refusal()
    assert info(new_key).min_pin_length == 10


def test_a_minimum_above_the_pin_forces_a_change(key):
    raised = qey(key, "config", "min-pin-length", "22", "--yes", typed=[PIN])
    assert raised.status == 0
    assert "qey pin change" in raised.err
    assert qey(key, "info", "--json").json()["pin_state"] == "must_change"
    assert "qey pin change" in qey(key, "passkeys", "list", typed=[PIN]).refusal()
    assert "at least 22" in qey(key, "pin", "change", typed=[PIN, PIN[::-1]]).refusal()
    assert qey(key, "pin", "change", typed=[PIN, f"{PIN}!"]).status == 0
    assert not info(key).force_pin_change


def test_long_touch(key):
    assert "--yes" in qey(key, "config", "long-touch", typed=["y", PIN]).refusal()
    assert not info(key).long_touch_for_reset
    assert qey(key, "config", "long-touch", "--yes", typed=[PIN]).status == 0
    assert info(key).long_touch_for_reset


@needs_terminal
def test_a_terminal_is_asked_first(new_key):
    for answer, status, length in ("", 1, 8), ("y", 0, 9):
        with Terminal(new_key, "config", "min-pin-length", "9") as terminal:
            terminal.answer("[y/N] ", answer)
            assert terminal.status() == status
        assert info(new_key).min_pin_length == length


def test_a_key_sealed_under_its_pin(tmp_path):
    with Emulator(tmp_path / "key", "--protect", "pin") as key:
        assert "qey pin set" in qey(key, "config", "long-touch", "--yes").refusal()
        client_pin(key).set_pin(PIN)
        add_passkey(key, "example.com", "ada")
        key.replug()
        assert qey(key, "info", "--json").json()["always_uv"]
        assert "ada" in qey(key, "passkeys", "list", typed=[PIN]).output()


@pytest.mark.parametrize("locked", [True, False])
def test_one_pin_per_plug_in(tmp_path, locked):
    with Emulator(tmp_path / "key", "--protect", "pin") as key:
        client_pin(key).set_pin(PIN)
        for state in "off", "off", "on", "on", "off":
            if locked:
                key.replug()
            turned = qey(key, "config", "always-uv", state, typed=[PIN])
            assert turned.output() == f"Always-UV is {state}.\n"
            assert ("one PIN per plug-in" in turned.err) == (state == "off")
            assert info(key).options["alwaysUv"] == (state == "on")
