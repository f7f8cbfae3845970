"""docs/codes.md, keepassxc.md and openpgp.md, typed as they stand."""

import re

import pytest

from tests.clients.pages import sections
from tests.host.otp.samples import BASE_32, FILES
from tests.support import needs
from tests.support.computer import LETTER, output
from tests.support.desk import GNUPG

OPENPGP = sections("openpgp.md")
ANSWERS = "admin\ngenerate\nn\n0\nThe Owner\nyou@example.com\n\nquit\n"


def type_in(desk, script, typed=""):
    return output(desk.run("sh", "-ec", script, typed=typed))


def test_codes_and_the_challenge(desk):
    desk.plug_in().set_up()
    codes, keepassxc = sections("codes.md"), sections("keepassxc.md")
    assert re.search(r"(?m)^\d{6}$", type_in(desk, *codes["One-time codes"], f"{BASE_32}\n"))
    desk.write("export.json", FILES["Aegis"])
    type_in(desk, *codes["Move from another app"])
    type_in(desk, *keepassxc["KeePassXC"])
    type_in(desk, *keepassxc["Turn the smart card on"])
    assert "Example:work" in output(desk.ykman("oath", "accounts", "list"))
    assert len(output(desk.ykman("otp", "calculate", "2", "00"))) == 41


def make_keys(desk, version):
    desk.plug_in().set_up()
    desk.set_up_gpg(version)
    desk.write(".gnupg/gpg.conf", "no-tty\n")
    generate, save = OPENPGP["Make keys"]
    type_in(desk, generate.replace("gpg", "gpg --command-fd 0"), ANSWERS)
    type_in(desk, save, desk.read("pin"))
    assert "PUBLIC KEY BLOCK" in desk.read("public.asc")


@pytest.mark.parametrize("version", GNUPG)
def test_pass_git_and_ssh(desk, version):
    needs.programs("git", "pass")
    make_keys(desk, version)
    store, commit, lasting = OPENPGP["pass and git"]
    desk.replug()
    shown = type_in(desk, store).splitlines()
    assert shown[-1] in shown[-2] and len(shown[-1]) == 25
    project = "git init -q; git config user.name Owner; git config user.email you@example.com"
    assert "Signed" in type_in(desk, f"{project}\n{commit.replace('-S', '-S --allow-empty')}")
    type_in(desk, lasting, desk.read("pin"))
    assert "lasts 60 s" in desk.qey("openpgp", "list") and "bank" in type_in(desk, "pass grep .")
    desk.write("card.pub", type_in(desk, *OPENPGP["SSH"]))
    assert output(desk.log_in("card")) == "welcome\n"


def test_a_post_quantum_key_needs_its_half_on_the_qey(desk):
    make_keys(desk, "2.5")
    add, answers = OPENPGP["Post-quantum encryption"]
    fingerprint = re.search("[0-9A-F]{40}", type_in(desk, "gpg -K"))[0]
    listed = type_in(desk, add.replace("FINGERPRINT", fingerprint))
    *_, on_the_card, _, second = re.findall(r"(?:Keygrip = | {16})([0-9A-F]{40})", listed)
    answers = answers.replace("CV25519_GRIP", on_the_card).replace("SECOND_GRIP", second)
    type_in(desk, "gpg --command-fd 0 --expert --edit-key you@example.com", f"{answers}\n")
    type_in(desk, "gpg --require-pqc-encryption -r you@example.com -e letter")
    opened = desk.gpg("--decrypt", "letter.gpg")
    assert output(opened) == LETTER and "ky768_cv25519" in opened.stderr
    desk.unplug()
    assert desk.gpg("--batch", "--pinentry-mode", "error", "--decrypt", "letter.gpg").stdout == ""
