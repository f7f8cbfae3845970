"""``qey otp export``"""

import pytest
from PIL import Image

from qey.host.client.emulator import Emulator
from qey.host.otp.pictures import HALF_BLOCKS
from tests.host.otp.samples import ACCOUNTS, BASE_32, FILES, ODD, parsed, saved
from tests.host.support import PIN, Terminal, needs_terminal, qey


@pytest.fixture
def recovery_code(new_key, tmp_path):
    """Of a key that has the four accounts, and is backed up."""
    code = qey(new_key, "setup", typed=[PIN]).output().strip()
    (file := tmp_path / "links.txt").write_text(FILES["links"])
    qey(new_key, "otp", "import", str(file), typed=[PIN]).output()
    return code


def export(*words, **more):
    return qey(None, "otp", "export", *map(str, words), **more)


def photographed(lines):
    """Paint the characters as a dark terminal shows them."""
    cells = [[HALF_BLOCKS.index(each) for each in line] for line in lines]
    pixels = bytes(255 * bool(each & half) for row in cells for half in (2, 1) for each in row)
    image = Image.frombytes("L", (len(lines[0]), 2 * len(lines)), pixels)
    return saved(image.resize((4 * image.width, 4 * image.height), Image.Resampling.NEAREST))


def test_the_accounts_come_back_as_links_or_qr_codes_with_no_key(recovery_code):
    everything = export(typed=[recovery_code])
    assert sorted(parsed(everything.output()).accounts) == sorted(ACCOUNTS)
    assert "will see the recovery code" in everything.err and "HOTP" in everything.err
    assert BASE_32 not in everything.err

    one = export("--qr", "shop", typed=[recovery_code])
    name, *lines = one.output().splitlines()
    assert name == "Shop:me (1 of 1)" and parsed(photographed(lines)).accounts == [ODD]
    assert "HOTP" not in one.err
    assert "4 accounts match" in export("e", typed=[recovery_code]).refusal()
    assert "terminal with UTF-8" in export("--qr", encoding="ascii").refusal()


@needs_terminal
def test_a_terminal_is_warned_first_and_shows_one_qr_code_at_a_time(recovery_code):
    with Terminal(None, "otp", "export", "--qr") as terminal:
        terminal.expect("Enter the recovery code")
        assert "will see the recovery code" in terminal.screen
        terminal.answer("Enter the recovery code", recovery_code)
        terminal.expect("Press Enter")
        assert "(1 of 4)" in terminal.screen and "(2 of 4)" not in terminal.screen
        terminal.answer("Press Enter", "\n\n")
        assert terminal.status() == 0 and "(4 of 4)" in terminal.screen


def test_a_backup_with_no_accounts_says_so(new_key):
    code = qey(new_key, "setup", typed=[PIN]).output().strip()
    assert "has no accounts" in export(typed=[code]).refusal()


def test_a_passphrase_backup_takes_the_pin_too(tmp_path):
    passphrase, file = "six random words would be better", tmp_path / "backup"
    with Emulator(tmp_path / "key") as key:
        qey(key, "pin", "set", typed=[PIN]).output()
        qey(key, "otp", "add", "Bank", typed=[BASE_32, PIN]).output()
    qey(None, "backup", str(file), "--state", str(tmp_path / "key"), typed=[passphrase]).output()
    assert "not the PIN" in export("--from", file, typed=[passphrase, "another"]).refusal()
    assert BASE_32 in export("--from", file, typed=[passphrase, PIN]).output()
