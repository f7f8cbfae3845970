"""GnuPG and OpenSC, through pcscd."""

import contextlib
import json

import pytest

from tests.support.computer import output
from tests.support.desk import GNUPG, PIN

VERSIONS = pytest.mark.parametrize("version", GNUPG)
KINDS = ["ed25519", "nistp256", "nistp384", "nistp521", "rsa2048", "rsa3072", "rsa4096"]


def other_curves(desk):
    """List the curves that this gpg can make and that SSH lacks."""
    curves = output(desk.gpg("--with-colons", "--list-config", "curve")).strip().split(":")[2]
    return sorted({each for each in curves.split(";") if not each.startswith("cv")} - set(KINDS))


def generate_usable(desk, curve):
    """Make keys on the disk. gpg 2.5.18 cannot find about one in 100 of its own new Ed448 keys."""
    for _ in range(9):
        with contextlib.suppress(AssertionError):
            desk.generate_on_disk(curve)
            if "#" not in desk.gpg("--list-secret-keys").stdout:
                return
        if desk.gpg("--list-keys").stdout:
            forget_keys(desk)
    pytest.fail(f"gpg makes no key of {curve}.")


def move_to_card(desk, *, replacing):
    sure = "y, " * replacing
    answers = f"keytocard, y, 1, {sure}key 1, keytocard, 2, {sure}key 1, key 2, keytocard, 3, "
    return desk.gpg("--edit-key", "owner@example.com", answers=f"{answers}{sure}save")


def log_in(desk):
    line = output(desk.gpg("--export-ssh-key", "owner@example.com"))
    desk.write("card.pub", line)
    # When a card's RSA signature begins with a zero byte, as up to one in 128 does, the SSH agent
    # of this release pads it wrongly. The next login signs other data.
    garbles = line.startswith("ssh-rsa") and " 2.5.18" in output(desk.gpg("--version"))
    logins = [desk.log_in("card")]
    while garbles and logins[-1].returncode and len(logins) < 4:
        logins.append(desk.log_in("card"))
    return output(logins[-1])


def use(desk):
    desk.use_gpg_keys()
    assert log_in(desk) == "welcome\n"


def forget_keys(desk):
    listed = desk.gpg("--list-keys", "--with-colons").stdout.partition("\nfpr:")[2]
    output(desk.gpg("--batch", "--delete-secret-and-public-keys", listed.split(":")[8]))


def algorithms(desk):
    return [each["algorithm"] for each in json.loads(desk.qey("openpgp", "list", "--json"))]


def choose(desk, kind):
    """As key-attr does, whose menus differ between the versions."""
    for number, algorithm in [(1, 19), (2, 18), (3, 19)]:
        wanted = f"1 {kind}" if "rsa" in kind else f"{algorithm} {kind}"
        command = f"SCD SETATTR KEY-ATTR --force {number} {wanted}"
        assert "ERR" not in output(desk.run("gpg-connect-agent", command, "/bye"))


@VERSIONS
def test_keys_of_each_kind_are_made_on_the_card(desk, version):
    desk.plug_in().set_up()
    desk.set_up_gpg(version)
    for kind in KINDS:
        if kind != "ed25519":
            forget_keys(desk)
            choose(desk, kind)
        answers = (
            f"admin, generate, n, {'y, ' * (kind != 'ed25519')}0, Owner, owner@example.com, , q"
        )
        done = desk.gpg("--card-edit", answers=answers)
        assert desk.gpg("--card-status").stdout.count(kind) >= 3, done.stderr
        use(desk)


@VERSIONS
def test_keys_of_each_kind_are_moved_to_the_card(desk, version):
    desk.plug_in().set_up()
    desk.set_up_gpg(version)
    for kind in KINDS:
        desk.generate_on_disk(kind)
        if (version, kind) == ("2.2", "rsa2048"):  # it does not go from a curve to RSA by itself
            choose(desk, kind)
        done = move_to_card(desk, replacing=kind != "ed25519")
        assert desk.gpg("--list-secret-keys").stdout.count(">  ") == 3, done.stderr
        use(desk)
        forget_keys(desk)


@VERSIONS
def test_keys_of_every_other_curve_that_gpg_makes_are_moved_to_the_card(desk, version):
    desk.plug_in().set_up()
    desk.set_up_gpg(version)
    curves = other_curves(desk)
    assert {"brainpoolP256r1", "secp256k1"} < set(curves)
    assert ("ed448" in curves) == (version == "2.5")
    for curve in curves:
        generate_usable(desk, curve)
        encrypted = desk.gpg("--recipient", "owner@example.com", "--encrypt", "letter")
        done = move_to_card(desk, replacing=curve != curves[0])
        assert desk.gpg("--list-secret-keys").stdout.count(">  ") == 3, done.stderr
        assert algorithms(desk) == (["Ed448", "X448", "Ed448"] if curve == "ed448" else [curve] * 3)
        desk.sign_with_gpg("--local-user", "owner@example.com")
        if (version, curve) != ("2.5", "secp256k1"):  # it cannot encrypt to that, card or no card
            output(encrypted)
            assert output(desk.gpg("--decrypt", "letter.gpg")) == desk.read("letter")
        forget_keys(desk)


@VERSIONS
def test_gpg_keeps_a_key_that_the_card_cannot_hold(desk, version):
    desk.plug_in().set_up()
    desk.set_up_gpg(version)
    desk.generate_on_disk("rsa1024")
    assert "KEYTOCARD failed" in move_to_card(desk, replacing=False).stderr
    assert algorithms(desk) == [None] * 3
    desk.unplug()
    desk.use_gpg_keys()


@VERSIONS
@pytest.mark.parametrize("protect", ["file", "pin", "tpm"])
def test_they_work_after_a_replug_and_from_a_restored_key(desk, version, protect):
    code = desk.fit_for(protect, "key").plug_in().set_up("--protect", protect)
    desk.set_up_gpg(version)
    desk.generate_on_card()
    desk.replug()
    assert "ed25519 cv25519 ed25519" in output(desk.gpg("--card-status"))
    use(desk)
    desk.qey("backup")
    desk.plug_in("twin").qey("spare", "--allow-weaker", typed=f"{code}\n{PIN}")
    desk.replug()
    use(desk)


@VERSIONS
def test_gpg_cannot_change_the_pin_and_its_factory_reset_costs_no_try(desk, version):
    desk.plug_in().set_up()
    desk.set_up_gpg(version)
    desk.generate_on_card()
    desk.write("new-pin", "the second PIN")
    for answers in ("passwd, quit", "admin, passwd, 2, 3, q, quit"):
        done = desk.gpg("--status-fd", "1", "--card-edit", answers=answers)
        assert "SC_OP_FAILURE" in done.stdout and "SC_OP_SUCCESS" not in done.stdout
    desk.replug()
    assert "no accounts" in desk.qey("otp", "list", typed=PIN)
    done = desk.gpg("--card-edit", answers="admin, factory-reset, y, yes, quit")
    assert algorithms(desk) == [None] * 3, done.stderr
    assert json.loads(desk.qey("info", "--json"))["pin_retries"] == 8


def test_opensc_lists_the_keys_and_signs(desk):
    desk.plug_in().set_up()
    desk.set_up_gpg()
    choose(desk, "rsa2048")
    desk.generate_on_card()
    output(desk.run("gpgconf", "--kill", "all"))
    listed = "".join(output(desk.run("pkcs11-tool", "-O", "--slot-index", n)) for n in (0, 1))
    assert all(f"{each} key" in listed for each in ("Signature", "Encryption", "Authentication"))
    tool = ["pkcs11-tool", "--id", "03"]
    output(desk.run(*tool, "--read-object", "--type", "pubkey", "-o", "key.der"))
    sign = ["--sign", "--pin", PIN, "-m", "SHA256-RSA-PKCS", "-i", "letter", "-o", "signature"]
    output(desk.run(*tool, *sign))
    verify = ["-verify", "key.der", "-keyform", "DER", "-signature", "signature", "letter"]
    assert output(desk.run("openssl", "dgst", "-sha256", *verify)) == "Verified OK\n"
