"""A restore and a spare speak of counters only to an owner who has something that counts."""

import pytest

from qey.host.backup.restoring import Choices, Restore
from qey.host.backup.spares import Spare
from qey.host.client.otp import Otp
from qey.host.folders.shelf import File
from qey.shared.otp import Account
from tests.support.commands import qey
from tests.support.sessions import Answers
from tests.support.twins import SPARE_PIN


def said(twins, job):
    owner = Answers(SPARE_PIN, SPARE_PIN, twins.code)
    done = twins.spare.do(job([File.read(twins.back_up())], Choices(), owner), owner)
    return " ".join(map(str, done.remarks()))


def said_to_an_empty_key(twins, job):
    twins.spare.replug()
    twins.spare.ctap.reset()
    return said(twins, job)


def restore(*arguments):
    return Restore(*arguments).to_key


def update(*arguments):
    return Spare(*arguments).bring_up_to_date


def add(twins, *, is_hotp):
    twins.at(twins.main, Otp.add, [Account(f"Site:{is_hotp}", b"secret", is_hotp)])


@pytest.mark.parametrize("job", [restore, update])
@pytest.mark.parametrize("is_hotp", [False, True])
def test_filling_an_empty_key_mentions_hotp_only_if_there_is_any(twins, job, is_hotp):
    add(twins, is_hotp=is_hotp)
    remarks = said_to_an_empty_key(twins, job)
    assert ("HOTP" in remarks) == is_hotp and "signature counter" not in remarks


def test_an_update_mentions_hotp_once_there_is_any(twins):
    for is_hotp in (False, True):
        add(twins, is_hotp=is_hotp)
        assert ("HOTP" in said(twins, update)) == is_hotp


def test_accounts_that_a_passphrase_backup_seals_may_be_hotp(twins, tmp_path):
    add(twins, is_hotp=True)
    twins.main.close()
    file, passphrase = tmp_path / "backup", "six random words would be better\n"
    qey("backup", file, "--state", twins.main.directory, input=passphrase)
    assert "HOTP" in qey("restore", file, "--state", tmp_path / "new", input=passphrase).stdout


def test_a_restore_mentions_the_signature_counter_after_u2f(twins):
    twins.main.register_u2f()
    assert "signature counter" in said_to_an_empty_key(twins, restore)
