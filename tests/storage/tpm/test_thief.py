"""Each theft runs twice: it ends with nothing, and with its defence taken out it succeeds."""

import os
import shutil

import pytest

from tests.storage.tpm.thief import COUNTER, FRESH_COUNT, IDENTITY, SHARE, Thief
from tests.support.rig import PIN, master_key

# Attributes of an index, from part 2 of the TPM's specification.
PPWRITE, PIN_FAIL, PPREAD, POLICYREAD, PLATFORMCREATE = 1, 8 << 4, 1 << 16, 1 << 19, 1 << 30
POLICY_AUTH_VALUE, NV_READ = 0x16B, 0x14E
WRONG = [f"wrong {number}" for number in range(8)]
NEW_PIN = "another PIN"


def _install_unproved(lock, owner, password):
    share = os.urandom(32)
    lock.install(owner, password, share)
    return share


class Defences:
    """Takes one out of the product, unless the run is of the product as it is."""

    def __init__(self, patch, whole):
        from qey.storage.secrets.tpm import chip, guard, layout, lock, proof

        self.chip, self.guard, self.layout, self.lock = chip, guard, layout, lock
        self.whole = whole
        self._patch = patch
        # The proof would refuse most of what is weakened here.
        for part in ("_counts", "_has_no_other_way", "_changes"):
            self.replace(proof, part, lambda *_: None)

    def replace(self, *what):
        if not self.whole:
            self._patch.setattr(*what)

    def redefine(self, name, add=0, remove=0, policy=None):
        from tpm2_pytss import ESAPI, ESYS_TR

        original, define = getattr(self.layout, name), ESAPI.nv_define_space

        def changed():
            index = original()
            index.nvPublic.attributes = int(index.nvPublic.attributes) & ~remove | add
            index.nvPublic.authPolicy = policy or bytes(index.nvPublic.authPolicy)
            return index

        def define_as_its_maker(tpm, auth, index, **session):
            if index.nvPublic.attributes & PLATFORMCREATE:
                return define(tpm, auth, index, ESYS_TR.PLATFORM)
            return define(tpm, auth, index, **session)

        self.replace(self.layout, name, changed)
        self.replace(ESAPI, "nv_define_space", define_as_its_maker)

    def let_anyone_read_the_counter(self, policy):
        self.redefine("counter", add=POLICYREAD, policy=self.layout._only(policy, NV_READ))
        # Such a counter's password cannot be changed, so it gets the PIN's from the start.
        self.replace(self.guard.proof, "install", _install_unproved)

    def check(self, loot, secret):
        assert secret and loot == (None if self.whole else secret)


@pytest.fixture(params=["defended", "without the defence"])
def defences(request, monkeypatch, chip):
    return Defences(monkeypatch, whole=request.param == "defended")


@pytest.fixture
def steal(owned, chip):
    """Sets a key up, and gives its thief and its secret."""

    def steal(rig=None, card=None):
        rig = rig or owned()
        secret = None if rig.store.empty else master_key(rig.store)
        rig.close()
        return Thief(card or rig.directory, chip), secret

    return steal


def copy_of(rig):
    return shutil.copytree(rig.directory, rig.directory.with_name("old copy"))


def test_a_thief_who_is_right_at_the_eighth_guess_has_the_key(steal):
    thief, secret = steal()
    assert thief.guess([*WRONG[:7], PIN]) == secret


def test_guessing_with_a_power_cut_after_each_guess(defences, steal):
    defences.redefine("counter", remove=PIN_FAIL)
    thief, secret = steal()
    defences.check(thief.guess([*WRONG, PIN]), secret)


def test_guessing_through_qey_then_putting_back_the_card(defences, owned, steal):
    defences.redefine("counter", remove=PIN_FAIL)
    rig = owned()
    secret, old = master_key(rig.store), copy_of(rig)
    for _ in range(4):
        assert not rig.store.pin.attempt(bytes(16), rig.power)
    thief, _ = steal(rig, old)
    defences.check(thief.guess([*WRONG[:4], PIN]), secret)


def test_guessing_with_the_card_alone(defences, steal):
    key = defences.guard._seal
    defences.replace(defences.guard, "_seal", lambda stretched, share: key(stretched, b""))
    thief, secret = steal()
    defences.check(thief.guess_at_home([PIN], b""), secret)


def test_a_broken_chip_leaves_the_thief_with_argon2id(steal):
    thief, secret = steal()
    share = thief.share(thief.password(PIN))
    assert share in thief.chip.state  # which is what breaking it would show
    assert thief.guess_at_home(WRONG, share) is None
    assert thief.guess_at_home([*WRONG, PIN], share) == secret


def test_remaking_the_counter_as_the_owner(defences, steal):
    defences.replace(defences.guard, "_owner_password", lambda secret: b"")
    thief, secret = steal()
    attributes = thief.definition()
    assert thief.does("nvundefine", COUNTER, "-C", "p")
    thief.make_counter("o", attributes)
    defences.check(thief.guess_at_home([PIN], thief.share("mine")), secret)


def test_remaking_the_counter_as_the_platform(defences, steal):
    defences.redefine("counter", add=PLATFORMCREATE | PPWRITE)
    thief, secret = steal()
    attributes = thief.definition()
    assert thief.does("nvundefine", COUNTER, "-C", "p")
    for each in (attributes, attributes | PLATFORMCREATE | PPWRITE):
        thief.make_counter("p", each)
    assert thief.does("nvread", COUNTER, "--size=8", "-P", "mine")  # their own counter works
    defences.check(thief.guess_at_home([PIN], thief.share("mine")), secret)


def test_clearing_the_chip_to_become_its_owner(defences, steal):
    defences.redefine("share", add=PLATFORMCREATE)
    thief, secret = steal()
    attributes = thief.definition()
    assert thief.does("clear", "-c", "p")
    thief.make_counter("o", attributes)
    assert thief.does("nvread", COUNTER, "--size=8", "-P", "mine")
    defences.check(thief.guess_at_home([PIN], thief.share("mine")), secret)


def test_resetting_the_count(defences, steal):
    defences.redefine("counter", add=PPWRITE)
    thief, secret = steal()
    assert thief.guess(WRONG) is None
    assert thief.does("dictionarylockout", "--clear-lockout")
    for who in ("o", "p", COUNTER):
        thief.does("nvwrite", COUNTER, "-C", who, "-i-", stdin=FRESH_COUNT)
    defences.check(thief.guess([PIN]), secret)


def test_reading_the_share(defences, steal):
    defences.redefine("share", add=PPREAD)
    thief, secret = steal()
    shares = [thief.read_share("-C", who) for who in ("o", "p", SHARE)]
    defences.check(thief.guess_at_home([PIN], next(filter(None, shares), None)), secret)


def test_asking_the_counter_s_policy_about_the_pin(defences, steal):
    """A right password resets the count, wherever the chip agrees to check it."""
    defences.let_anyone_read_the_counter(defences.layout._extend(bytes(32), POLICY_AUTH_VALUE, b""))
    thief, secret = steal()
    assert thief.guess(WRONG) is None
    assert thief.does("startauthsession", "--policy-session", "-S", "session")
    assert thief.does("policyauthvalue", "-S", "session")
    assert thief.does("policycommandcode", "-S", "session", "TPM2_CC_NV_Read")
    thief.does("nvread", COUNTER, "--size=8", "-P", f"session:session+{thief.password(PIN)}")
    thief.power_up()
    defences.check(thief.guess([PIN]), secret)


def test_having_the_count_encrypted_under_the_pin(defences, steal):
    """The reply makes sense only with the right password, and the chip counts nothing."""
    defences.let_anyone_read_the_counter(bytes(32))
    thief, secret = steal()

    def makes_sense(pin):
        assert thief.does("startauthsession", "--policy-session", "-S", "session", "-c", IDENTITY)
        assert thief.does("sessionconfig", "session", "--enable-encrypt", "--disable-decrypt")
        assert thief.does("policycommandcode", "-S", "session", "TPM2_CC_NV_Read")
        authority = f"session:session+{thief.password(pin)}"
        count = thief.chip.tool("nvread", COUNTER, "--size=8", "-P", authority).stdout
        thief.power_up()
        return count == (8).to_bytes(8)

    likely = [pin for pin in (WRONG[0], PIN) if makes_sense(pin)]
    assert WRONG[0] not in likely
    defences.check(thief.guess(likely), secret)


def test_reading_the_share_as_the_count_is_read(defences, steal):
    defences.replace(
        defences.layout, "owner_policy", lambda: defences.layout._only(bytes(32), NV_READ)
    )
    thief, secret = steal()
    thief.chip.socket.with_name("hash").write_bytes(b"\0\x20" + defences.layout.reading_the_count())
    shares = []
    for policy in ("policycphash", "--cphash-input=hash"), ("policycommandcode", "TPM2_CC_NV_Read"):
        assert thief.does("startauthsession", "--policy-session", "-S", "session")
        assert thief.does(*policy, "-S", "session")
        shares.append(thief.read_share("-C", "o", "-P", "session:session"))
    defences.check(thief.guess_at_home([PIN], next(filter(None, shares), None)), secret)


def test_a_policy_that_was_left_on_the_chip_before_set_up(defences, chip, steal):
    from tpm2_pytss import ESAPI

    defences.replace(ESAPI, "set_primary_policy", lambda *_: None)
    chip.socket.with_name("anyone").write_bytes(bytes(32))
    assert chip.tool("startup", "--clear").returncode == 0
    assert chip.tool("setprimarypolicy", "-C", "o", "-L", "anyone", "-g", "sha256").returncode == 0
    thief, secret = steal()
    assert thief.does("startauthsession", "--policy-session", "-S", "session")
    share = thief.read_share("-C", "o", "-P", "session:session")
    defences.check(thief.guess_at_home([PIN], share), secret)


def test_the_old_pin_and_an_old_copy_after_a_change(defences, owned, steal):
    rig = owned()
    old = copy_of(rig)
    defences.replace(defences.lock.Lock, "change_password", lambda *_: None)
    rig.pin.change_pin(PIN, NEW_PIN)
    thief, secret = steal(rig, old)
    defences.check(thief.guess([PIN]), secret)


def test_the_pin_and_an_old_copy_after_a_reset(defences, owned, steal):
    rig = owned()
    secret, old = master_key(rig.store), copy_of(rig)
    defences.replace(defences.chip, "clear", lambda bus: None)
    defences.replace(defences.chip, "is_blank", lambda bus: True)
    rig.ctap.reset()
    thief, _ = steal(rig, old)
    defences.check(thief.guess([PIN]), secret)
