"""A computer with pcscd and the smart card's real clients, and an emulated key in its reader.

All run in namespaces of their own: the virtual reader listens on every address, and ykman kills
any scdaemon that it finds.
"""

import os
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.computer import PROGRAMS, Computer, output, wait_for
from tests.support.swtpm import Swtpm

CLIENTS = PROGRAMS.parent.with_name("smartcard")
YKMAN = CLIENTS / "ykman/bin/ykman"
GNUPG = {"2.2": Path("/usr/bin"), "2.5": CLIENTS / "gnupg/bin"}
READER = "Virtual PCD 00 00"
PIN = "correct horse battery"
_UDP, _VPCD = 8111, 35963
_DRIVER = "/usr/lib/pcsc/drivers/serial/libifdvpcd.so"

# It notes each question, and answers with what the owner has left for it.
PINENTRY = r"""#!/bin/sh
echo OK
while read -r command rest; do
    case $command in
        SETDESC) asked=$rest ;;
        GETPIN)
            echo "$asked" >>"$HOME/asked"
            case $asked in
                *assphrase*) echo "D a passphrase" ;;
                *[Nn]ew\ *PIN* | Repeat*) echo "D $(cat "$HOME/new-pin")" ;;
                *) echo "D $(cat "$HOME/pin")" ;;
            esac ;;
    esac
    echo OK
done
"""


def require_clients():
    if sys.platform != "linux":
        pytest.skip("These tests need Linux's namespaces.")
    if not (Path(_DRIVER).exists() and os.geteuid() == 0):
        needs.unmet("These tests need root, and the virtual reader that .ci/smartcard installs.")
    needs.programs(YKMAN, "ip", "mount", "nsenter", "opensc-tool", "pcscd", "unshare")


class WithGpg(Computer):
    def set_up_gpg(self, version="2.2", scdaemon="disable-ccid\npcsc-shared\n"):
        self.env["PATH"] = f"{self.home}/gpg-bin:{self.env['PATH']}"
        (self.home / "gpg-bin").mkdir()
        for name in ("gpg", "gpgconf", "gpg-connect-agent"):
            needs.programs(GNUPG[version] / name)
            (self.home / "gpg-bin" / name).symlink_to(GNUPG[version] / name)
        (self.home / ".gnupg").mkdir(0o700)
        self.write("pinentry", PINENTRY).chmod(0o700)
        self.write("pin", PIN)
        self.write(".gnupg/scdaemon.conf", scdaemon)
        self.write(".gnupg/gpg-agent.conf", f"pinentry-program {self.home}/pinentry\n")
        components = output(self.run("gpgconf", "--list-components"))
        needs.programs(*re.findall(r"(?m)^(?:gpg-agent|scdaemon):.*:(.*)$", components))
        socket = output(self.run("gpgconf", "--list-dirs", "agent-ssh-socket"))
        self.env["SSH_AUTH_SOCK"] = socket.strip()

    def gpg(self, *words, answers=None):
        """``answers`` are to gpg's own questions, with a comma between them."""
        dialogue = ["--command-fd", "0", "--expert"] if answers else []
        typed = "".join(f"{each.strip()}\n" for each in (answers or "").split(","))
        return self.run("gpg", "--no-tty", "--yes", *dialogue, *words, typed=typed)

    def generate_on_disk(self, kind, address="owner@example.com"):
        """Make a key that signs, with one subkey that encrypts and one that authenticates."""
        plain = ["--batch", "--passphrase", ""]
        signing = kind if kind.startswith(("ed", "rsa")) else f"{kind}/ecdsa"
        output(self.gpg(*plain, "--quick-gen-key", address, signing, "sign", "0"))
        listed = self.gpg("--list-keys", "--with-colons", address).stdout.partition("\nfpr:")[2]
        for subkey, usage in [(kind.replace("ed", "cv"), "encr"), (signing, "auth")]:
            output(self.gpg(*plain, "--quick-add-key", listed.split(":")[8], subkey, usage, "0"))

    def generate_on_card(self):
        answers = "admin, generate, n, 0, Test Owner, owner@example.com, , quit"
        done = self.gpg("--card-edit", answers=answers)
        assert "[A]" in self.gpg("--list-keys").stdout, done.stderr

    def sign_with_gpg(self, *flags):
        output(self.gpg(*flags, "--output", "letter.sig", "--detach-sign", "letter"))
        assert "Good signature" in self.gpg("--verify", "letter.sig", "letter").stderr

    def use_gpg_keys(self, *flags):
        """Sign and decrypt; gpg verifies and encrypts without the card."""
        self.sign_with_gpg(*flags)
        output(self.gpg("--recipient", "owner@example.com", "--encrypt", "letter"))
        assert output(self.gpg("--decrypt", "letter.gpg")) == self.read("letter")


class Desk(WithGpg):
    def __init__(self, home):
        super().__init__(home, _UDP)
        self._inside, self._key, self._state, self._chips = [], None, None, {}
        self.env["QT_QPA_PLATFORM"] = "offscreen"
        (home / "readers").mkdir()
        reader = f'FRIENDLYNAME "Virtual PCD"\nDEVICENAME /dev/null:{_VPCD}\nLIBPATH {_DRIVER}\n'
        self.write("readers/vpcd", f"{reader}CHANNELID {_VPCD}\n")
        script = "ip link set lo up && mount -t tmpfs tmpfs /run && echo ready && "
        script += f"exec pcscd --foreground --config {home}/readers >pcscd.log"
        spaces = ["--net", "--pid", "--mount-proc", "--kill-child"]
        holder = self.start("unshare", *spaces, "sh", "-c", script)
        assert holder.stdout.readline() == "ready\n", holder.stderr.read()
        first = Path(f"/proc/{holder.pid}/task/{holder.pid}/children").read_text().strip()
        self._inside = ["nsenter", "--target", first, "--net", "--pid", "--mount", f"--wd={home}"]
        self.callback(self._no_faults)

    def start(self, *command, **more):
        if not shutil.which(command[0], path=self.env["PATH"]):
            needs.programs(command[0])  # nsenter would only fail
        return super().start(*self._inside, *command, **more)

    def qey(self, *words, typed=PIN):
        return output(self.run("qey", *words, typed=f"{typed}\n"))

    def ykman(self, *words):
        return self.run(YKMAN, "--reader", READER, *words)

    def fit_for(self, protect, *states):
        """Give each of those keys a chip of its own, if the protection needs one."""
        for state in states * (protect == "tpm"):
            self._chips[state] = self.enter_context(Swtpm(self.home / f"{state}-chip"))
        return self

    def plug_in(self, state="key"):
        self.unplug()
        self._state = state
        flags = ["--vpcd", _VPCD, "--state", state]
        flags += ["--tpm", self._chips[state].tcti] if state in self._chips else []
        command = ["qey", "run", "--transport", "udp", "--port", _UDP, "--presence", "auto"]
        with (self.home / "key.log").open("a") as log:
            self._key = self.start(*command, *flags, stderr=log)
        assert "ready" in self._key.stdout.readline(), self.read("key.log")
        wait_for(self.has_card)
        return self

    def has_card(self):
        """Ask pcscd alone, since any command to the card would count as another program's."""
        return bool(re.search(r"(?m)^0 +Yes ", self.run("opensc-tool", "--list-readers").stdout))

    def gpg_has_card(self):
        if not (self.home / "gpg-bin").exists():
            return False
        asked = self.run("gpg-connect-agent", "--no-autostart", "SCD GETINFO card_list", "/bye")
        return "SERIALNO" in asked.stdout

    def unplug(self):
        """scdaemon looks twice a second, and an emulator, unlike a Pi, can be back by then."""
        if self._key:
            os.killpg(self._key.pid, signal.SIGKILL)
            self._key = None
            wait_for(lambda: not (self.has_card() or self.gpg_has_card()))

    def replug(self):
        self.plug_in(self._state)

    def set_up(self, *flags):
        """Return the recovery code."""
        return self.qey("setup", *flags).strip()

    def _no_faults(self):
        log = self.read("key.log").splitlines() if self._state else []
        assert [line for line in log if "Warning: presence" not in line] == []
