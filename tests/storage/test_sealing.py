"""The default mode: what a PIN seals, what it leaves open, and what a thief gets from the card."""

import contextlib
import hmac
import shutil

import pytest
from cryptography.exceptions import InvalidSignature
from fido2.ctap import CtapError
from fido2.ctap1 import ApduError, Ctap1

from qey.crypto.symmetric import KdfParameters, derive
from qey.shared.kinds import AGE, KEYS, SSH
from qey.shared.modes import TPM
from qey.shared.recovery_code import RecoveryCode
from qey.shared.vendor import table
from qey.storage.backups import snapshot
from qey.storage.contents.vault import Ciphers
from qey.storage.errors import StoreError
from qey.storage.history.things import Thing
from qey.storage.medium import members, vital
from qey.storage.secrets import ring
from qey.storage.secrets.ring import Ring, Secret
from qey.storage.store import Store
from tests.ctap import test_ssh_and_age as keys
from tests.fixtures.write_stores import STORES
from tests.support import commands, vendor
from tests.support.rig import (
    ERR,
    HASH,
    PERMISSION,
    PIN,
    RP,
    CoreRig,
    descriptor,
    fails,
    sha256,
    verify,
)

SALT = b"s" * 32
NEW_PIN = vendor.NEW_PIN
CODE = RecoveryCode(b"c" * 20)
DISK = "io.systemd.cryptsetup"

pytestmark = pytest.mark.usefixtures("cheap_pins")


@pytest.fixture
def start(tmp_path):
    with contextlib.ExitStack() as running:

        def start(name, *arguments, fixture=None, **more):
            if fixture:
                shutil.copytree(STORES / fixture / "state", tmp_path / name)
            rig = CoreRig(tmp_path / name, *arguments, recovery=CODE.recipient(), **more)
            return running.enter_context(contextlib.closing(rig))

        yield start


class Thief:
    """With a copy of the directory and Qey's own storage code. Any 32 bytes may be a secret."""

    def __init__(self, directory):
        self.contents = snapshot.take(directory, None).contents
        values = [each for each in byte_strings(self.contents.record) if len(each) == 32]
        self.secrets = Ring(Secret(False, True, value) for value in values)
        self.ciphers = Ciphers(self.secrets)

    def seed(self, made, rp=RP):
        opened = (c.ids.unwrap(descriptor(made)["id"], sha256(rp)) for c in self.ciphers.values())
        return next((credential.seed for credential in opened if credential), None)

    def names(self):
        opened = filter(None, map(self.ciphers.unseal, self.contents.rows))
        return {Thing.from_row(fields, None)[0].name for _, fields in opened}

    def knows_of(self, rp):
        indexes = {cipher.site_index(sha256(rp)) for cipher in self.ciphers.values()}
        return any(row.rp in indexes for row in self.contents.rows)

    def verified_values(self, made, rp=RP):
        seed = self.seed(made, rp) or b""
        mixes = [seed, *(each.value + seed for each in self.secrets)]
        return {hmac.digest(derive(mix, "hmac-secret/uv"), SALT, "sha256") for mix in mixes}

    def can_test(self, pin):
        """Without Argon2id."""
        stored, pin_hash = set(byte_strings(self.contents.record)), sha256(pin)[:16]
        checks = {derive(each.value + pin_hash, "PIN verifier") for each in self.secrets}
        return bool(stored & {pin_hash, *checks})


def byte_strings(value):
    if isinstance(value, bytes):
        yield value
    elif isinstance(value, tuple):
        for each in value:
            yield from byte_strings(each)


def use_everything(core, pin=PIN):
    """Make one of each thing that is to be sealed, and return what a thief then gets of them."""

    def register(rp=RP, **more):
        return core.register(rp=rp, token=core.token(PERMISSION.MAKE_CREDENTIAL, rp, pin), **more)

    passkey = register("bank.example", rk=True, user={"id": b"1", "name": "ada"})
    guarded = register("ssh:", extensions={"credProtect": 3})
    disk = register(DISK)
    value = core.hmac_secret(disk, SALT, rp=DISK, token=core.token(pin=pin))
    own = {
        kind: register(kind.rp_id, alg=kind.algorithm, rk=True, extensions={kind.extension: True})
        for kind in KEYS
    }

    def loot(thief):
        got = {
            "passkey": thief.seed(passkey, "bank.example"),
            "name": "ada" in thief.names(),
            "site": thief.knows_of("bank.example"),
            "credProtect 3": thief.seed(guarded, "ssh:"),
            "hmac-secret": value in thief.verified_values(disk, DISK),
            **{kind.word: thief.seed(made, kind.rp_id) for kind, made in own.items()},
        }
        return {name for name, has in got.items() if has}

    return loot


EVERYTHING = {"passkey", "name", "site", "credProtect 3", "hmac-secret", "ssh", "age"}


@pytest.mark.parametrize("used_before", [False, True])
@pytest.mark.parametrize("sealing", [True, False], ids=["sealed", "with the seal taken out"])
def test_a_thief_gets_nothing_that_is_sealed(blank_core, monkeypatch, used_before, sealing):
    if not sealing:
        monkeypatch.setattr(ring, "_is_open", lambda secret, mode: True)
    if used_before:
        blank_core.passkey()
    blank_core.pin.set_pin(PIN)
    loot = use_everything(blank_core)
    thief = Thief(blank_core.directory)
    assert loot(thief) == (set() if sealing else EVERYTHING)
    assert not thief.can_test(PIN)


def test_a_thief_cannot_work_out_the_persistent_token(core):
    token, thief = core.token(PERMISSION.PERSISTENT_CREDENTIAL_MGMT), Thief(core.directory)
    nonce = thief.contents.record.token_nonce
    assert token not in {derive(each.value + nonce, "persistent token") for each in thief.secrets}


def second_factors(core):
    made = {RP: core.register(uv=True), DISK: core.register(rp=DISK, uv=True)}
    made["ssh:"] = core.passkey(rp="ssh:", extensions={"credProtect": 2})
    made["pam://host"] = core.passkey(rp="pam://host")
    handle, value = core.register_u2f(), core.hmac_secret(made[DISK], SALT, rp=DISK)

    def check(key):
        for rp, each in made.items():
            verify(each, key.sign_in(each, rp=rp))
        verify(made["pam://host"], key.sign_in(rp="pam://host"))
        assert Ctap1(key.device).authenticate(HASH, sha256(RP), handle).user_presence
        assert key.hmac_secret(made[DISK], SALT, rp=DISK) == value

    return check


def block(core):
    for _ in range(8):
        with pytest.raises(CtapError):
            core.token(pin="not the PIN")
        core.replug()


def test_second_factors_need_only_a_touch_and_outlast_a_blocked_pin(core):
    check, passkey = second_factors(core), core.passkey()
    core.replug()
    check(core)
    verify(made := core.register(), core.sign_in(made))
    with fails(ERR.PUAT_REQUIRED):
        core.sign_in(passkey)
    assert core.info.options["alwaysUv"]
    check(core)
    block(core)
    assert not core.info.options["alwaysUv"]
    check(core)


def restore_with_a_new_pin(core, tmp_path, *lines, flags=()):
    core.close()
    passphrase, file = "a long passphrase", tmp_path / "backup"
    if not file.exists():
        assert commands.qey("backup", file, "--state", core.directory, input=passphrase).stdout
    arguments = ("restore", file, "--state", tmp_path / "new", "--new-pin", *flags)
    return commands.qey(*arguments, input="\n".join([passphrase, NEW_PIN, *lines]))


def test_a_rescue_without_the_pin_saves_the_second_factors_and_says_what_it_cannot(
    core, start, tmp_path
):
    check, passkey, disk = second_factors(core), core.passkey(), core.register(uv=True)
    block(core)
    assert "not the PIN of this backup" in restore_with_a_new_pin(core, tmp_path, "a guess").stderr
    done = restore_with_a_new_pin(core, tmp_path)
    assert done.returncode == 0 and "leaves out 1 passkey" in done.stderr
    new = start("new")
    check(new)
    with fails(ERR.NO_CREDENTIALS):
        new.sign_in(passkey, token=new.token(pin=NEW_PIN))
    asked = {"hmac-secret": new.salts(SALT)[0]}
    signed = new.sign_in(disk, token=new.token(pin=NEW_PIN), extensions=asked)
    assert signed.auth_data.extensions is None  # and never another value than before


@pytest.mark.parametrize("protect", ["file", "pin"])
def test_with_the_old_pin_a_passphrase_backup_is_whole_under_a_new_one(
    core, start, tmp_path, protect
):
    passkey, disk = core.passkey(), core.register()
    value = core.hmac_secret(disk, SALT, uv=True)
    done = restore_with_a_new_pin(core, tmp_path, PIN, flags=["--protect", protect])
    assert done.returncode == 0 and "leaves out" not in done.stderr
    new = start("new")
    verify(passkey, new.sign_in(token=new.token(pin=NEW_PIN)))
    assert new.hmac_secret(disk, SALT, token=new.token(pin=NEW_PIN)) == value


def test_what_is_sealed_takes_one_pin_a_plug_in(core, monkeypatch):
    passkey, ssh = core.passkey(), keys.make(core, SSH)
    stretches, key = [], KdfParameters.key
    monkeypatch.setattr(KdfParameters, "key", lambda *given: stretches.append(1) or key(*given))
    for end in (core.replug, lambda: vendor.call(core, table.LOCK)):
        end()
        stretches.clear()
        core.person.asked.clear()
        with pytest.raises(InvalidSignature):
            verify(passkey, core.sign_in(passkey, up=False))
        for refused in [
            lambda: core.sign_in(passkey),
            lambda: core.sign_in(up=False),
            lambda: keys.ask(core, SSH, ssh, keys.inputs_for(SSH, ssh)),
            lambda: keys.ask(core, SSH, None, {}, up=False),
            lambda: core.register(extensions={"credProtect": 3}),
        ]:
            with fails(ERR.PUAT_REQUIRED):
                refused()
        with pytest.raises(ApduError, match=str(0x6986)):
            Ctap1(core.device).authenticate(HASH, sha256(RP), descriptor(passkey)["id"])
        with fails(ERR.NO_CREDENTIALS):  # so that an agent with no keys asks for no PIN
            keys.ask(core, AGE, None, {}, up=False)
        with fails(ERR.NO_CREDENTIALS):
            core.sign_in(rp="pam://host")
        assert core.person.asked == []
        with fails(ERR.CREDENTIAL_EXCLUDED):
            core.register(exclude_list=[descriptor(passkey)])

        core.token()
        with fails(ERR.PIN_INVALID):
            core.token(pin="not the PIN")
        core.token()
        verify(passkey, core.sign_in(passkey))
        assert keys.ask(core, SSH, ssh, keys.inputs_for(SSH, ssh)).signature
        assert len(stretches) == 1


def test_a_locked_key_states_always_uv_only_once_it_has_had_to_refuse_a_second_factor(core):
    def stated():
        options = core.info.options
        assert options["makeCredUvNotRqd"] != options["alwaysUv"]
        return options["alwaysUv"]

    passkey, ssh = core.passkey(), keys.make(core, SSH)
    core.replug()
    core.sign_in(passkey, up=False)
    for other in (core.sign_in, lambda: keys.ask(core, SSH, ssh, keys.inputs_for(SSH, ssh))):
        with fails(ERR.PUAT_REQUIRED):
            other()
    assert not stated()
    with fails(ERR.PUAT_REQUIRED):
        core.sign_in(passkey)
    for _ in range(2):
        assert stated()
        core.token()
        assert not stated()
        core.replug()
    core.power.set_wrong_pins(3)
    assert not stated()


def marks(core, rp=RP, pin=PIN):
    manager = core.credman(core.token(PERMISSION.CREDENTIAL_MGMT, pin=pin))
    first = manager._call(4, {1: sha256(rp), 0x51: True})
    replies = [first, *(manager.enumerate_creds_next() for _ in range(first[9] - 1))]
    return {reply[6]["name"]: reply[0x51] for reply in replies}


def test_what_a_key_held_before_its_pin_stays_as_it_was_until_it_is_made_again(blank_core):
    core = blank_core
    old = {name: core.passkey(user={"id": name.encode(), "name": name}) for name in ("ann", "bob")}
    ssh = keys.make(core, SSH)
    core.pin.set_pin(PIN)
    core.passkey(user={"id": b"ann", "name": "ann"})
    core.credman().update_user_info(descriptor(old["bob"]), {"id": b"bob", "name": "rob"})
    assert marks(core) == {"ann": True, "rob": False}
    assert len(core.credman().enumerate_rps()) == 2 and core.store.credentials.count() == 3
    assert 0x51 not in core.credman().enumerate_creds(sha256(RP))[0]
    keys.make(core, SSH)
    core.replug()
    verify(old["bob"], core.sign_in())
    assert keys.ask(core, SSH, ssh, keys.inputs_for(SSH, ssh)).signature
    with fails(ERR.NO_CREDENTIALS):
        core.sign_in(old["ann"])


def seals(core):
    return vendor.status(core).seals


@pytest.mark.parametrize("version", ["v1", "v2", "v3"])
def test_an_upgraded_key_is_sealed_once_it_has_a_new_pin(start, tmp_path, version):
    core = start("key", fixture=f"{version}/file")
    assert Thief(core.directory).can_test(PIN) and not seals(core)
    loot = use_everything(core)
    assert loot(thief := Thief(core.directory)) == set() and not thief.can_test(PIN)
    assert marks(core, "bank.example") == {"ada": False}  # an old block may give the PIN away

    core.pin.change_pin(PIN, PIN)
    assert not seals(core)
    old_block = vital.VitalFiles(core.directory, None).record
    core.pin.change_pin(PIN, NEW_PIN)
    core.replug()
    assert seals(core)
    use_everything(core, NEW_PIN)
    assert marks(core, "bank.example", NEW_PIN) == {"ada": True}
    assert marks(core, RP, NEW_PIN) == {"name": False}
    with fails(ERR.PIN_POLICY_VIOLATION):
        core.pin.change_pin(NEW_PIN, PIN)
    old_master_key = old_block.stretch.seal(sha256(PIN)[:16]).open(old_block.sealed_secret, b"")
    assert old_master_key not in (None, core.store.pin._unsealed.master_key)


def test_an_upgraded_key_that_seals_everything_gets_no_new_secret(start):
    """Or its backup would no longer hold the disks that are enrolled from now on."""
    core = start("key", fixture="v3/pin")
    core.pin.change_pin(PIN, NEW_PIN)
    assert seals(core) and len(core.store.pin.ring) == 1
    assert marks(core, RP, NEW_PIN) == {"name": True}


@pytest.mark.parametrize("stronger", [{"protect": "pin"}, {"device_key": b"k" * 32}])
def test_the_old_card_signs_for_nothing_made_after_a_move(start, stronger):
    old, new = start("old"), start("new", **stronger)
    old.pin.set_pin(PIN)
    before = [old.register(), old.passkey()]
    vendor.restore(new, vendor.backup(old), CODE)
    assert not vendor.is_backed_up(new)
    for each in before:
        verify(each, new.sign_in(each, token=new.token(pin=NEW_PIN)))
    after = [
        new.register(token=new.token(pin=NEW_PIN), extensions={"credProtect": level})
        for level in (1, 3)
    ]
    for each in after:
        with fails(ERR.NO_CREDENTIALS):
            old.sign_in(each, uv=True)


def test_a_move_to_the_default_mode_opens_second_factors_and_nothing_else(start):
    old, new = start("old", "pin"), start("new")
    old.pin.set_pin(PIN)
    old.config().toggle_always_uv()
    check, loot = second_factors(old), use_everything(old)
    vendor.restore(new, vendor.backup(old), CODE, weaker=True)
    check(new)
    assert loot(Thief(new.directory)) == set()
    # Only a backup tells a computer, and so its twins, that this key is weaker.
    assert vendor.status(new).unsaved.parts() == ["the latest deletions, names or settings"]


def test_a_full_ring_fits_the_record_and_refuses_only_another_move(start, chip):
    key = start("0")
    key.pin.set_pin(PIN)
    key.config().set_min_pin_length(rp_ids=[f"{n}.org" for n in range(16)])
    for number in range(1, ring.MAX_SECRETS - 1):
        new = start(str(number), "pin" if number % 2 else "file")
        vendor.restore(new, vendor.backup(key), CODE, pin=PIN, weaker=True)
        key = new
    file = vendor.backup(key)
    assert len(key.store.pin.ring) == ring.MAX_SECRETS
    with fails(0xF6):
        vendor.restore(too_far := start("too far", "pin"), file, CODE)
    assert too_far.store.empty and not too_far.faults

    with Store.open(key.directory.with_name("tpm"), "tpm", tpm=chip.tcti) as store:
        store.recovery_codes.keep(CODE.recipient())
        backup, _ = key.store.backups.take(0)
        as_strong = backup._replace(summary=backup.summary._replace(mode=TPM))
        store.restorer.restore(as_strong, 0, CODE.recipient(), PIN)
        store.pin.attempt(sha256(PIN)[:16], key.power)
        store.pin.set(NEW_PIN)  # in which the record is at its largest


def test_a_record_with_a_member_from_a_later_release_is_refused(core):
    fields = members.to_plain(core.store._files.vital.record) | {max(members.MEMBERS) + 1: b"key"}
    with pytest.raises(StoreError, match="upgrade Qey"):
        vital.VitalRecord.from_plain(fields, vital.VERSION, "It")


def test_a_new_pin_has_8_characters_unless_a_new_key_is_given_another_floor(emulate, tmp_path):
    key = emulate()
    with fails(ERR.PIN_POLICY_VIOLATION):
        key.pin.set_pin("1234567")
    key.emulator.flags += ["--min-pin-length", "4"]
    key.replug()
    key.pin.set_pin("1234")
    key.replug()
    key.ctap.reset()
    assert key.info.min_pin_length == 4

    in_use = emulate(state=tmp_path / "other")
    in_use.pin.set_pin("12345678")
    in_use.emulator.flags += ["--min-pin-length", "4"]
    in_use.replug()
    with fails(ERR.PIN_POLICY_VIOLATION):
        in_use.pin.change_pin("12345678", "1234")
    assert (
        emulate("--protect=pin", "--min-pin-length=4", state=tmp_path / "pin").info.min_pin_length
        == 12
    )


def test_a_short_pin_that_is_set_stays_valid_and_nobody_is_told_that_it_is_longer(start):
    core = start("key", pin_floor=4)
    core.pin.set_pin("12345")
    core.store._files.vital.save(
        core.store._files.vital.record._replace(pin_floor=None)
    )  # as after an upgrade
    core.config("12345").set_min_pin_length(rp_ids=[RP])
    assert (core.info.min_pin_length, core.info.force_pin_change) == (5, False)
    assert core.register(extensions={"minPinLength": True}).auth_data.extensions == {
        "minPinLength": 5
    }
    with fails(ERR.PIN_POLICY_VIOLATION):
        core.pin.change_pin("12345", "1234567")
    core.pin.change_pin("12345", "12345678")
    assert core.info.min_pin_length == 8
