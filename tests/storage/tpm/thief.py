"""Someone with the card, the chip, Qey's source and tpm2-tools. No Qey runs for them."""

import hashlib
import re

from qey.crypto.symmetric import Seal, derive
from qey.storage.medium.vital import VitalFiles

IDENTITY, COUNTER, SHARE = "0x81005159", "0x01805159", "0x0180515A"
FRESH_COUNT = bytes(4) + b"\xff" * 4


class Thief:
    def __init__(self, card, chip):
        self.record = VitalFiles(card, None).record
        self.chip = chip
        self.power_up()

    def power_up(self):
        self.chip.cut()
        assert self.does("startup", "--clear")

    def does(self, *command, stdin=b""):
        return self.chip.tool(*command, stdin=stdin).returncode == 0

    def _stretched(self, pin):
        return self.record.stretch.key(hashlib.sha256(pin.encode()).digest()[:16])

    def password(self, pin):
        return "hex:" + derive(self._stretched(pin), "tpm/password").hex()

    def share(self, password):
        """What the chip gives for the counter's password, after which the power goes."""
        assert self.does("startauthsession", "--policy-session", "-S", "session")
        share = None
        if self.does("policysecret", "-S", "session", "-c", COUNTER, password):
            share = self.read_share("-P", "session:session")
        self.power_up()
        return share

    def read_share(self, *authority):
        done = self.chip.tool("nvread", SHARE, "--size=32", *authority)
        return done.stdout if done.returncode == 0 else None

    def guess(self, pins):
        """The master key, by asking the chip about each PIN."""
        for pin in pins:
            if share := self.share(self.password(pin)):
                return self.guess_at_home([pin], share)
        return None

    def guess_at_home(self, pins, share):
        """The master key, with as many guesses as they like."""
        for pin in pins if share is not None else ():
            seal = Seal(derive(self._stretched(pin) + share, "tpm/seal"))
            if secret := seal.open(self.record.sealed_secret, b""):
                return secret
        return None

    def definition(self):
        """The counter's attributes, as they were before its first write, and its policy."""
        public = self.chip.tool("nvreadpublic", COUNTER).stdout.decode()
        attributes = int(re.search(r"attributes:\n.*\n *value: (\w+)", public)[1], 16)
        policy = re.search(r"authorization policy: (\w+)", public)[1]
        self.chip.socket.with_name("policy").write_bytes(bytes.fromhex(policy))
        return attributes & ~(1 << 29)

    def make_counter(self, hierarchy, attributes):
        """One with a password of their own."""
        self.does(
            *("nvdefine", COUNTER, "-C", hierarchy, "--size=8", "-a", hex(attributes)),
            *("-L", "policy", "-p", "mine"),
        )
        for writer in ("o", "p"):
            self.does("nvwrite", COUNTER, "-C", writer, "-i-", stdin=FRESH_COUNT)
