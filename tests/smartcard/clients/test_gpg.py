"""GnuPG and OpenSC, through pcscd."""

import json

import pytest

from tests.support.computer import output
from tests.support.desk import GNUPG, PIN

VERSIONS = pytest.mark.parametrize("version", GNUPG)
KINDS = ["ed25519", "nistp256", "nistp384", "nistp521", "rsa2048", "rsa3072", "rsa4096"]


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
        plain, curve = ["--batch", "--passphrase", ""], "/ecdsa" * ("nist" in kind)
        output(desk.gpg(*plain, "--quick-gen-key", "owner@example.com", kind + curve, "sign", "0"))
        listed = desk.gpg("--list-keys", "--with-colons").stdout.partition("\nfpr:")[2]
        for subkey, usage in [(kind.replace("ed25", "cv25"), "encr"), (kind + curve, "auth")]:
            output(desk.gpg(*plain, "--quick-add-key", listed.split(":")[8], subkey, usage, "0"))
        if (version, kind) == ("2.2", "rsa2048"):  # it does not go from a curve to RSA by itself
            choose(desk, kind)
        sure = "y, " * (kind != "ed25519")
        answers = f"keytocard, y, 1, {sure}key 1, keytocard, 2, {sure}key 1, key 2, keytocard, 3, "
        done = desk.gpg("--edit-key", "owner@example.com", answers=f"{answers}{sure}save")
        assert desk.gpg("--list-secret-keys").stdout.count(">  ") == 3, done.stderr
        use(desk)
        forget_keys(desk)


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
def test_gpg_changes_the_pin_and_its_factory_reset_costs_no_try(desk, version):
    desk.plug_in().set_up()
    desk.set_up_gpg(version)
    desk.generate_on_card()
    desk.write("new-pin", "the second PIN")
    desk.gpg("--card-edit", answers="passwd, quit")
    desk.replug()
    assert "no accounts" in desk.qey("otp", "list", typed="the second PIN")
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
