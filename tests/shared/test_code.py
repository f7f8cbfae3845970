import hashlib
import random

import pytest

from qey.errors import QeyError
from qey.shared.recovery_code import BackupRecipient, RecoveryCode
from tests.support.commands import qey, refusal

CODE = RecoveryCode(random.Random(1).randbytes(20))


def test_new_prints_the_code_alone_and_writes_no_part_of_it(tmp_path):
    made = qey("recovery", "new", tmp_path / "a")
    code = RecoveryCode.parse(made.stdout)
    assert made.stdout == f"{code}\n" and str(code) not in made.stderr
    assert BackupRecipient.read(tmp_path / "a").belongs_to(code)
    assert code.secret not in (tmp_path / "a").read_bytes()

    again = qey("recovery", "new", tmp_path / "a")
    assert "exists" in refusal(again) and again.stdout == ""
    assert qey("recovery", "file", tmp_path / "b", input=made.stdout).returncode == 0
    assert (tmp_path / "b").read_bytes() == (tmp_path / "a").read_bytes()


def test_it_is_read_as_people_type_it():
    text = str(CODE)
    lookalikes = text.replace("0", "O").replace("1", "l")
    for typed in (text.lower(), text.replace(" ", ""), text.replace(" ", "-"), f"\t{lookalikes} "):
        assert RecoveryCode.parse(typed).secret == CODE.secret


def test_every_wrong_missing_or_swapped_character_is_caught():
    text = str(CODE).replace(" ", "")
    slips = {text[:at] + other + text[at + 1 :] for at in range(40) for other in [*"07AZUé", ""]}
    slips |= {text[:at] + text[at + 1] + text[at] + text[at + 2 :] for at in range(39)}
    for slip in slips - {text}:
        with pytest.raises(QeyError, match=r"a slip|that has 39"):
            RecoveryCode.parse(slip)


def test_a_bad_file_is_named_as_such(tmp_path):
    whole = CODE.recipient().encode()
    newer = whole[:12] + b"\2" + whole[13:-32]
    for content, message in [
        (str(CODE).encode(), "not a recovery file"),
        (whole[:-1], "is damaged"),
        (whole[:99] + bytes([whole[99] ^ 1]) + whole[100:], "is damaged"),
        (newer + hashlib.sha256(newer).digest(), "format version 2"),
    ]:
        (tmp_path / "file").write_bytes(content)
        with pytest.raises(QeyError, match=message):
            BackupRecipient.read(tmp_path / "file")


def test_a_code_typed_in_place_of_the_files_name_stays_out_of_the_log(tmp_path):
    run = qey("run", "--transport", "udp", "--state", tmp_path, "--recovery", CODE)
    assert "cannot be read" in refusal(run) and str(CODE) not in run.stderr


def test_a_file_reads_back_and_a_newer_one_is_refused(tmp_path):
    part, path = RecoveryCode.new().recipient(), tmp_path / "file"
    path.write_bytes(part.encode())
    assert BackupRecipient.read(path) == part
    newer = part.encode()[:-32].replace(b"QEYRECOVERY\0\1", b"QEYRECOVERY\0\2")
    path.write_bytes(newer + hashlib.sha256(newer).digest())
    with pytest.raises(QeyError, match="format version 2"):
        BackupRecipient.read(path)
