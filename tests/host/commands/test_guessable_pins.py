"""With no TPM, the tools refuse a PIN that a thief with the card could guess."""

import pytest

from qey.host.client.entries import good_pin
from qey.host.client.guessing import is_guessable
from qey.host.client.protecting import Protecting
from qey.host.client.session import Session
from qey.shared.modes import FILE, TPM
from tests.host.support import ANOTHER_MAKER, Terminal, needs_terminal, qey
from tests.support.rig import PIN
from tests.support.sessions import Answers

WEAK = "123456789012"


@pytest.mark.parametrize(
    "pin",
    ["12345678", "73920481", "kqzvbxwm", WEAK, "password1234", "Summer2024!", "qwertyuiopas"],
)
def test_what_falls_within_a_month_is_guessable_but_for_a_tpm(pin):
    assert is_guessable(pin, FILE) and not is_guessable(pin, TPM)


def test_four_random_words_and_the_pin_that_is_offered_are_good():
    for pin in ("cleft cam synod lacy", "ü" + "kqzvbxwmtrj", good_pin(FILE)):
        assert not is_guessable(pin, FILE)


@pytest.mark.parametrize("job", ["setup", "pin set", "pin change", "protect pin --yes"])
def test_a_script_is_refused_unless_it_allows_that(emulate, job):
    key, has_pin = emulate(), job not in ("setup", "pin set")
    if has_pin:
        key.pin.set_pin(PIN)
    check(key, job.split(), [PIN] * has_pin)


@pytest.mark.parametrize("job", ["restore", "spare"])
def test_so_is_one_that_fills_a_key_from_a_backup(emulate, tmp_path, job):
    code = qey(emulate().emulator, "setup", typed=[PIN]).output().strip()
    check(emulate(state=tmp_path / "new"), [job], [code])


def test_so_is_one_that_replaces_a_forgotten_pin(emulate):
    key = emulate()
    check(key, ["pin", "reset"], [qey(key.emulator, "setup", typed=[PIN]).output().strip()])


def check(key, words, lines):
    refusal = qey(key.emulator, *words, typed=[*lines, WEAK]).refusal()
    assert all(each in refusal for each in ("too easy to guess", "no TPM", "--allow-weaker"))
    assert WEAK not in refusal
    allowed = qey(key.emulator, *words, "--allow-weaker", typed=[*lines, WEAK])
    assert allowed.status == 0 and "Warning: that PIN is easy to guess" in allowed.err
    assert key.token(pin=WEAK)


@needs_terminal
def test_a_terminal_is_offered_a_good_one_and_asked_again(emulate):
    key = emulate()
    with Terminal(key.emulator, "pin", "set") as terminal:
        terminal.expect("chosen at random")
        for pin in ("12345678", PIN):
            terminal.answer("new PIN: ", pin)
            terminal.answer("again: ", pin)
            terminal.screen = terminal.screen.partition("again: ")[2]
        assert terminal.status() == 0
    assert key.token()


def test_another_makers_key_limits_the_guesses_itself(emulate):
    key = emulate()
    qey(key.emulator, "pin", "set", typed=[WEAK], prelude=ANOTHER_MAKER).output()
    assert key.token(pin=WEAK)


@pytest.fixture
def with_tpm(emulate, chip):
    key = emulate("--tpm", chip.tcti)
    assert "guess" not in qey(key.emulator, "setup", typed=[WEAK]).err.replace("8 guesses", "")
    return key


def test_a_pin_that_was_good_for_a_tpm_is_replaced_when_the_chip_goes(with_tpm):
    owner = Answers(WEAK, PIN)
    with Session(with_tpm.emulator.port, owner) as session:
        Protecting(session).protect(FILE, allow_weaker=True)
    assert any("too easy to guess" in each for each in owner.told) and with_tpm.token()


def test_a_script_that_allows_the_weaker_keeps_that_pin_and_is_warned(with_tpm):
    done = qey(with_tpm.emulator, "protect", "file", "--yes", "--allow-weaker", typed=[WEAK])
    assert done.status == 0 and "easy to guess" in done.err and with_tpm.token(pin=WEAK)
