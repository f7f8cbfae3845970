"""The owner's life with a TPM: the guard never costs them the key."""

import shutil

import pytest

from qey.shared import envelope, modes
from qey.shared.vendor import table
from qey.storage.errors import TpmError, TpmInUse
from qey.storage.store import Store
from tests.storage.tpm import wire as tpm
from tests.storage.tpm.thief import COUNTER, SHARE
from tests.support import vendor
from tests.support.commands import snapshot
from tests.support.rig import ERR, PERMISSION, PIN, RP, CoreRig, descriptor, fails, verify


def tools(chip, *commands):
    for command in ("startup --clear", *commands):
        assert (done := chip.tool(*command.split())).returncode == 0, done.stderr


def is_blank(chip):
    kinds = "handles-nv-index", "handles-persistent"
    return not any(chip.tool("getcap", kind).stdout for kind in kinds)


def replug(rig, chip):
    chip.cut()
    rig.replug()


def mistype(rig, chip, code=ERR.PIN_INVALID):
    replug(rig, chip)
    with fails(code):
        rig.token(pin="not the PIN")


def test_six_characters_serve_until_the_unplug(plug_in, chip):
    rig = plug_in()
    assert rig.info.options["alwaysUv"] and "U2F_V2" not in rig.info.versions
    with fails(ERR.PUAT_REQUIRED):
        rig.register()
    with fails(ERR.PIN_POLICY_VIOLATION):
        rig.pin.set_pin("12345")
    rig.pin.set_pin("123456")
    made = rig.register()
    for _ in range(10):
        replug(rig, chip)
        assert rig.sign_in(made, up=False).credential == descriptor(made)
        with fails(ERR.PUAT_REQUIRED):
            rig.sign_in(made)
        assert rig.pin.get_pin_retries()[0] == 8
        rig.token(pin="123456")
        verify(made, rig.sign_in(made))


def test_with_always_uv_each_request_needs_the_pin(owned):
    rig = owned()
    made = rig.register()
    rig.config().toggle_always_uv()
    with fails(ERR.PUAT_REQUIRED):
        rig.sign_in(made)


def test_eight_wrong_pins_block_it_and_a_reset_and_a_backup_bring_it_back(owned, chip, paper):
    rig = owned()
    made, backup = rig.passkey(), vendor.backup(rig)
    for _ in range(7):
        mistype(rig, chip)
    assert rig.token() and rig.pin.get_pin_retries()[0] == 8
    for _ in range(7):
        mistype(rig, chip)
    mistype(rig, chip, ERR.PIN_BLOCKED)
    replug(rig, chip)
    with fails(ERR.PIN_BLOCKED):
        rig.token()
    rig.ctap.reset()
    assert is_blank(chip)
    vendor.restore(rig, backup, paper.code, pin="654321")
    replug(rig, chip)
    verify(made, rig.sign_in(token=rig.token(PERMISSION.GET_ASSERTION, RP, "654321")))


def test_three_wrong_pins_need_a_replug_and_a_garbled_one_is_wrong(owned):
    rig = owned()
    for code in ERR.PIN_INVALID, ERR.PIN_INVALID, ERR.PIN_AUTH_BLOCKED, ERR.PIN_AUTH_BLOCKED:
        agreement, _ = rig.protocol.encapsulate(rig.ctap.client_pin(2, 2)[1])
        assert rig.status(0x06, {1: 2, 2: 5, 3: agreement, 6: bytes(17)}) == code
    assert rig.pin.get_pin_retries() == (5, True)


def test_the_chip_s_own_lockout_does_not_touch_it(owned, chip):
    rig = owned()
    tools(chip, "dictionarylockout -s --max-tries=1 --recovery-time=9999 -l 9999")
    tools(chip, "createprimary -G ecc -C n -p right -c key")
    assert chip.tool("create", "-C", "key", "-P", "wrong").returncode
    assert chip.tool("clear", "wrong").returncode
    assert b"inLockout:                 1" in chip.tool("getcap", "properties-variable").stdout
    replug(rig, chip)
    rig.pin.change_pin(PIN, "another PIN")
    rig.ctap.reset()
    assert is_blank(chip)


@pytest.mark.parametrize("obstacle", ["changeauth -c p secret", "clearcontrol -C p s"])
def test_a_reset_clears_the_chip_whatever_the_platform_has_set(owned, chip, obstacle):
    rig = owned()
    tools(chip, obstacle)
    rig.ctap.reset()
    assert is_blank(chip)


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [("missing", "does not answer"), ("blank", "not this key's"), ("another's", "not this key's")],
)
def test_a_wrong_chip_changes_nothing_and_the_right_one_still_works(
    owned, plug_in, chip, other_chip, trouble, cause
):
    rig = owned()
    made = rig.register()
    other = owned(other_chip, "other card") if trouble == "another's" else None
    own, card = chip.state, snapshot(rig.directory)
    tools(other_chip)
    chip.become(other_chip.state)
    tools(chip)
    if trouble == "missing":
        chip.stop()
    theirs = chip.state

    for request in (rig.token, rig.ctap.reset):  # while the key runs
        with fails(ERR.OTHER):
            request()
        assert cause in rig.faults.pop()
    with pytest.raises(TpmError, match=cause):
        rig.replug()
    assert (snapshot(rig.directory), chip.state) == (card, theirs)
    if other:
        other_chip.become(theirs)
        other.replug()
        assert other.pin.get_pin_retries()[0] == 8

    chip.become(own)
    rig.replug()
    assert rig.pin.get_pin_retries()[0] == 8
    verify(made, rig.sign_in(made, uv=True))


@pytest.mark.parametrize("index", [COUNTER, SHARE])
@pytest.mark.parametrize("replaced", [False, True])
def test_a_chip_that_was_tampered_with_is_named(owned, chip, index, replaced):
    rig = owned()
    tools(chip, f"nvundefine {index} -C p")
    if replaced:
        tools(chip, f"nvdefine {index} -C p --size=8 -a platformcreate|ppwrite|ppread")
    with pytest.raises(TpmError, match="deleted or replaced"):
        rig.replug()


def test_a_copy_of_the_card_from_before_a_change_of_pin_says_so(owned, plug_in, tmp_path):
    rig = owned()
    shutil.copytree(rig.directory, tmp_path / "copy")
    rig.pin.change_pin(PIN, "another PIN")
    copy = plug_in(card="copy")
    with fails(ERR.PIN_INVALID):
        copy.token()
    with fails(ERR.OTHER):
        copy.token(pin="another PIN")
    assert "before the PIN was changed" in copy.faults[0]


def test_an_old_claim_does_not_clear_a_chip_that_was_set_up_since(plug_in, wire, tmp_path):
    rig = plug_in(wire)
    wire.meddle = lambda command: (
        None if rig.store._files.vital.record.guard_state else wire.send(command)
    )
    with fails(ERR.OTHER):
        rig.pin.set_pin(PIN)
    shutil.copytree(rig.directory, tmp_path / "copy")
    wire.meddle = wire.send
    rig.pin.set_pin(PIN)
    with pytest.raises(TpmInUse):
        plug_in(card="copy")
    assert rig.token()


@pytest.mark.parametrize(
    "use",
    [
        ["changeauth -c o secret"],
        ["changeauth -c e secret"],
        ["changeauth -c l secret"],
        ["nvdefine 0x01000001 --size=4"],
        ["createprimary -G ecc -c key", "evictcontrol -c key 0x81000001"],
    ],
)
def test_a_chip_that_holds_something_else_is_left_alone(plug_in, chip, use):
    rig = plug_in()
    tools(chip, *use)
    theirs = chip.state
    for request in (lambda: rig.pin.set_pin(PIN), rig.ctap.reset):
        with fails(ERR.OTHER):
            request()
    with pytest.raises(TpmInUse):
        rig.replug()
    assert chip.state == theirs


def test_what_its_maker_left_on_a_chip_is_no_obstacle(owned, chip):
    certificate = "nvdefine 0x01C0000A -C p --size=8 -a platformcreate|ppwrite|ownerread"
    tools(chip, certificate, "createek -G ecc -c 0x81010002")
    assert owned().token()


def test_erasing_takes_a_chip_that_the_key_can_spare_and_a_long_touch(plug_in, chip, tmp_path):
    rig = plug_in()
    tools(chip, "nvdefine 0x01000001 --size=4")
    other = CoreRig(tmp_path / "key with no chip")
    with fails(ERR.NOT_ALLOWED):
        vendor.call(other, table.ERASE_TPM)
    other.close()
    rig.person.touches = False
    with fails(ERR.USER_ACTION_TIMEOUT):
        vendor.call(rig, table.ERASE_TPM)
    assert rig.person.asked == [5] and not is_blank(chip)
    rig.person.touches = True
    vendor.call(rig, table.ERASE_TPM)
    rig.pin.set_pin(PIN)
    with fails(ERR.NOT_ALLOWED):
        vendor.call(rig, table.ERASE_TPM)
    assert rig.token()


def test_the_mode_is_chosen_only_with_a_chip_that_is_free(chip, wire, tmp_path):
    tools(chip, "changeauth -c o secret")
    with Store.open(tmp_path / "no chip") as store:
        assert modes.TPM not in store.protection.possible_modes()
    with Store.open(tmp_path / "card", tpm=wire.tcti) as store:
        assert modes.TPM in store.protection.possible_modes()
        with pytest.raises(TpmInUse):
            store.protection.choose(modes.TPM)
        assert store.protection.mode == modes.FILE
        store.protection.erase_tpm()
        store.protection.choose(modes.TPM)
        assert store.protection.mode == modes.TPM


def _answer(code):
    return bytes.fromhex("8001 0000000a") + code.to_bytes(4)


@pytest.mark.parametrize(
    ("flaw", "reason"),
    [
        ("no such index", "refuses what the mode needs"),
        ("no count", "does not count"),
        ("no limit", "takes a PIN past the limit"),
        ("bound sessions", "without counting"),
        ("platform writes", "reset the count"),
        ("platform reads", "shows its share"),
        ("no change", "takes the old PIN"),
    ],
)
def test_set_up_refuses_a_chip_that_fails_the_proof(plug_in, chip, wire, monkeypatch, flaw, reason):
    """swtpm has none of these flaws, so what it is asked for is altered."""
    from tpm2_pytss import ESYS_TR

    from qey.storage.secrets.tpm import bus, layout, lock

    def alter(owner, name, how):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given, **more: how(real, *given, **more))

    def attributes(change):
        alter(layout, "_index", lambda real, at, size, a, policy: real(at, size, change(a), policy))

    def unbound(real, self, kind, salted_to, bound_to=ESYS_TR.NONE):
        return real(self, kind, salted_to)

    def past_the_limit(real, self, password):
        if self.tries_left() == 0:
            self.restore_tries(owners[0])
        return real(self, password)

    owners = []
    alter(lock.Lock, "install", lambda real, *given: owners.append(given[1]) or real(*given))
    match flaw:
        case "no such index":
            wire.meddle = lambda c: _answer(0x2C2) if tpm.code(c) == 0x12A else wire.send(c)
        case "no count":
            attributes(lambda given: given & ~0xF0)
        case "no limit":
            alter(lock.Lock, "guess", past_the_limit)
        case "bound sessions":
            alter(bus.Bus, "session", unbound)
        case "platform writes":
            attributes(lambda given: given | 1)
        case "platform reads":
            attributes(lambda given: given | 1 << 16)
        case "no change":
            alter(lock.Lock, "change_password", lambda *_: None)

    rig = plug_in(wire)
    with fails(ERR.OTHER):
        rig.pin.set_pin(PIN)
    assert "cannot guard the PIN" in rig.faults[0] and reason in rig.faults[0]
    assert rig.store.empty and is_blank(chip)


def test_a_backup_holds_nothing_of_the_chip_and_goes_to_any_mode(owned, paper, tmp_path):
    rig = owned()
    made, backup = rig.passkey(), vendor.backup(rig)
    record, body = rig.store._files.vital.record, envelope.unseal(backup, paper.code, "")
    assert record.guard_state not in body and record.sealed_secret not in body
    weaker = CoreRig(tmp_path / "weaker", "pin", recovery=paper.code.recipient())
    with fails(0xF1):
        vendor.restore(weaker, backup, paper.code)
    vendor.restore(weaker, backup, paper.code, pin=PIN, weaker=True)
    verify(made, weaker.sign_in(uv=True))
    weaker.close()
