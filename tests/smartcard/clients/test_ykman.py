"""ykman and KeePassXC, through pcscd."""

import hmac

import pytest

from tests.support.computer import output
from tests.support.desk import CLIENTS, PIN, READER, YKMAN

MODES = pytest.mark.parametrize("protect", ["file", "pin", "tpm"])
SECRET = b"12345678901234567890"
BASE_32 = "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ"

# keepassxc-cli cannot make such a database. The response's hash counts in it as a key file does.
DATABASE = """
import hashlib, subprocess, sys, pykeepass
database = pykeepass.create_database("secrets.kdbx", "password")
database.add_entry(database.root_group, "Bank", "me", "secret")
kdf = database.kdbx.header.value.dynamic_header.kdf_parameters.data.dict
response = subprocess.check_output([*sys.argv[1:], kdf["S"].value.hex()], text=True)
open("hash", "wb").write(hashlib.sha256(bytes.fromhex(response)).digest())
database.keyfile = "hash"
database.save()
"""


# ykman skips tests by the version of the whole key, which it guesses to be 3.4.
PLUGIN = """
import dataclasses, os, pytest, ykman.device, yubikit.core

def read_info(*arguments, real=ykman.device.read_info):
    return dataclasses.replace(real(*arguments), version=yubikit.core.Version(5, 3, 1))

if os.environ["AS_NEWER"]:
    ykman.device.read_info = read_info

def pytest_runtest_setup(item):
    if "test_add_max_creds" in item.nodeid:
        pytest.skip("It expects the 33rd account to be refused, and Qey takes 2,000.")
    if "TestPskc" in item.nodeid:
        pytest.skip("A PSKC file names a Yubico serial number, and Qey has none.")
"""


def make_database(desk):
    """Make secrets.kdbx, which takes "password" and the secret in slot 2."""
    calculate = [YKMAN, "--reader", READER, "otp", "calculate", "2"]
    output(desk.run(CLIENTS / "ykman/bin/python", "-c", DATABASE, *calculate))


@pytest.mark.parametrize(("as_newer", "passed"), [("", 41), ("yes", 56)])
def test_the_oath_tests_that_come_with_ykman(desk, as_newer, passed):
    desk.plug_in().write("plugin.py", PLUGIN)
    source = CLIENTS / "ykman/source"
    tests = [source / f"tests/device/{each}test_oath.py" for each in ("", "cli/")]
    flags = [f"--rootdir={source}", f"--reader={READER}", "--no-serial", "-q", "-rs", "--tb=short"]
    command = [CLIENTS / "ykman/bin/python", "-m", "pytest", "-pplugin", "-pno:cacheprovider"]
    done = desk.run(*command, *flags, *tests, env={"AS_NEWER": as_newer})
    print(done.stdout)
    assert done.returncode == 0 and f"{passed} passed" in done.stdout


@MODES
def test_both_ways_see_the_same_accounts_once_the_key_has_had_its_pin(desk, protect):
    desk.fit_for(protect, "key").plug_in().set_up("--protect", protect)
    desk.qey("otp", "add", "--hotp", "Bank:me", typed=BASE_32)
    output(desk.ykman("oath", "accounts", "add", "--period", "60", "-i", "Shop", "me", BASE_32))
    desk.replug()
    locked = desk.ykman("oath", "accounts", "list")
    assert locked.returncode == 1 and locked.stderr
    assert desk.qey("otp", "code", "bank") == "755224\n"
    assert output(desk.ykman("oath", "accounts", "code", "--single", "Bank")) == "287082\n"
    assert "TOTP, 60 s" in desk.qey("otp", "list").partition("Shop:me")[2]


def test_an_imported_account_of_steam_gives_the_letters_that_ykman_gives(desk):
    desk.plug_in().write("links.txt", f"otpauth://steam/Valve:me?secret={BASE_32}&digits=5")
    desk.qey("otp", "import", "--no-touch", "--allow-weaker", "links.txt")
    # The period may end between two of the three, but not twice.
    before = desk.qey("otp", "code", "valve")
    theirs = output(desk.ykman("oath", "accounts", "code", "--single", "Valve"))
    assert len(theirs.strip()) == 5 and theirs in (before, desk.qey("otp", "code", "valve"))


def test_ykman_gets_the_response_of_an_imported_secret(desk):
    desk.plug_in().qey("challenge", "import", "--allow-weaker", typed=SECRET.hex())
    desk.replug()
    response = output(desk.ykman("otp", "calculate", "2", b"a challenge".hex()))
    assert response.strip() == hmac.digest(SECRET, b"a challenge", "sha1").hex()


@MODES
def test_a_database_opens_with_the_key_a_restored_one_and_a_spare_only(desk, protect):
    def keepassxc(*words):
        return desk.run("keepassxc-cli", *words, typed="password\npassword\n")

    def opens():
        return "Bank" in keepassxc("ls", "--yubikey", "2", "secrets.kdbx").stdout

    code = desk.fit_for(protect, "key", "spare", "restored").plug_in().set_up("--protect", protect)
    desk.plug_in("spare").qey("spare", "--protect", protect, typed=f"{code}\n{PIN}")
    desk.plug_in().qey("challenge", "new")
    response = output(desk.ykman("otp", "calculate", "2", "00" * 32))
    make_database(desk)
    assert opens() and keepassxc("ls", "secrets.kdbx").returncode == 1
    output(keepassxc("add", "--yubikey", "2", "secrets.kdbx", "Shop"))  # with a new challenge
    desk.replug()
    assert opens() == (protect == "file")
    desk.plug_in("spare")
    assert not opens()
    desk.qey("spare")
    assert opens()
    desk.plug_in("restored").qey("restore", "--protect", protect, typed=f"{code}\n{PIN}")
    desk.qey("otp", "list")
    assert opens() and output(desk.ykman("otp", "calculate", "2", "00" * 32)) == response
