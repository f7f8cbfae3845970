"""The key's side: what each request needs, and that a credential serves one purpose."""

import hashlib
import os

import pytest
from cryptography.hazmat.primitives.asymmetric import ed25519
from dilithium_py.ml_dsa import ML_DSA_44
from fido2.ctap1 import ApduError, Ctap1

from qey.crypto import age_key
from qey.crypto.age_key import AgeKey
from qey.crypto.ssh_key import SshKey
from qey.shared.kinds import AGE, SSH
from tests.support.rig import ERR, HASH, PERMISSION, PIN, RP, CoreRig, descriptor, fails, sha256

DIGEST = hashlib.sha512(b"data").digest()
FILE_KEY = b"sixteen byte key"
REPLY_KEY = AgeKey(b"r" * 32)
SEED = bytes(range(32))

both_kinds = pytest.mark.parametrize("kind", [SSH, AGE], ids=["ssh", "age"])


def make(core, kind, name="name", user_id=None, **extensions):
    user = {"id": user_id or os.urandom(16), "name": name}
    extensions = {kind.extension: True, **extensions}
    return core.passkey(alg=kind.algorithm, rp=kind.rp_id, user=user, extensions=extensions)


def public_key(made):
    return made.auth_data.credential_data.public_key[-1]


def inputs_for(kind, made):
    if kind is SSH:
        return {1: DIGEST}
    wrapped = age_key.wrap(FILE_KEY, public_key(made), age_key.IN_FILE)
    return {1: wrapped, 2: REPLY_KEY.public_bytes()}


def ask(core, kind, made, inputs, up=True, token=None, digest=None, rp=None, **extensions):
    digest = digest or hashlib.sha256(inputs.get(1, b"") + inputs.get(2, b"")).digest()
    auth = (core.protocol.authenticate(token, digest), 2) if token else ()
    allowed = [descriptor(made)] if made else None
    extensions |= {kind.extension: inputs}
    return core.ctap.get_assertion(rp or kind.rp_id, digest, allowed, extensions, {"up": up}, *auth)


def test_a_seed_gives_the_same_keys_in_every_release():
    ssh, age = (hashlib.sha256(kind(SEED).public_bytes()).hexdigest() for kind in (SshKey, AgeKey))
    assert ssh[:32] == "4d01bf7963014fabdf4df45fd9c9a346"
    assert age[:32] == "08f974ea4fbbced9ace692f77681ef7b"


def test_both_halves_sign_the_composite_message_that_the_key_builds(blank_core):
    made = make(blank_core, SSH)
    reply = ask(blank_core, SSH, made, {1: DIGEST})
    key, signature = public_key(made), reply.signature
    label = b"COMPSIG-MLDSA44-Ed25519-SHA512"
    message = b"CompositeAlgorithmSignatures2025" + label + b"\0" + DIGEST
    assert ML_DSA_44.verify(key[:-32], message, signature[:-64], label)
    ed25519.Ed25519PublicKey.from_public_bytes(key[-32:]).verify(signature[-64:], message)
    assert (made.fmt, made.att_stmt) == ("none", {})
    assert reply.auth_data.counter == 0


def test_the_file_key_leaves_only_wrapped_and_only_after_a_touch(blank_core):
    made = make(blank_core, AGE)
    inputs, other = inputs_for(AGE, made), inputs_for(AGE, make(blank_core, AGE))
    blank_core.person.asked.clear()
    yes = ask(blank_core, AGE, made, {1: inputs[1]}, up=False)
    assert (yes.signature, yes.auth_data.extensions) == (b"", None)
    for up, foreign in [(False, {1: other[1]}), (True, other)]:
        with fails(ERR.NO_CREDENTIALS):
            ask(blank_core, AGE, made, foreign, up)
    assert blank_core.person.asked == []

    reply = ask(blank_core, AGE, made, inputs)
    assert FILE_KEY not in reply.auth_data + reply.signature and blank_core.person.asked == [0]
    assert REPLY_KEY.unwrap(reply.signature, b"qey/1/age/reply") == FILE_KEY


@both_kinds
def test_each_use_needs_its_own_touch(blank_core, kind):
    made, _ = make(blank_core, kind), make(blank_core, kind)
    inputs = inputs_for(kind, made)
    with fails(ERR.INVALID_OPTION):
        ask(blank_core, kind, made, inputs, up=False)
    with fails(ERR.MISSING_PARAMETER):  # or getNextAssertion would serve every key for one touch
        ask(blank_core, kind, None, inputs)
    ask(blank_core, kind, made, inputs)
    with fails(ERR.NOT_ALLOWED):
        blank_core.ctap.get_next_assertion()
    blank_core.person.touches = False
    with fails(ERR.OPERATION_DENIED):
        ask(blank_core, kind, made, inputs)
    with fails(ERR.OPERATION_DENIED):
        make(blank_core, kind)


@both_kinds
def test_verify_required_hides_nothing_but_needs_the_pin_for_this_very_input(core, kind):
    made = make(core, kind, "guarded", credProtect=3)
    inputs = inputs_for(kind, made)
    core.person.asked.clear()
    listed = ask(core, kind, None, {}, up=False)
    assert listed.signature == b""
    assert listed.auth_data.extensions[kind.extension] == {
        1: public_key(made),
        2: "guarded",
        3: True,
        5: True,
        6: core.store.credentials.vault().revision(),
    }
    with fails(ERR.PUAT_REQUIRED):
        ask(core, kind, made, inputs)
    token = core.token(PERMISSION.GET_ASSERTION, kind.rp_id)
    with fails(ERR.INVALID_PARAMETER):
        ask(core, kind, made, inputs, token=token, digest=HASH)
    assert core.person.asked == []
    assert ask(core, kind, made, inputs, token=token).signature
    for useless in (lambda: token, lambda: core.token(PERMISSION.GET_ASSERTION, RP)):
        with fails(ERR.PIN_AUTH_INVALID):
            ask(core, kind, made, inputs, token=useless())


@both_kinds
def test_a_locked_key_tells_nothing(tmp_path, kind):
    core = CoreRig(tmp_path / "key", "pin")
    core.pin.set_pin(PIN)
    made = make(core, kind)
    core.replug()
    for named in (None, made):
        with fails(ERR.PUAT_REQUIRED):
            ask(core, kind, named, {}, up=False)
    with fails(ERR.NO_CREDENTIALS):
        core.sign_in(made, rp=kind.rp_id, up=False)
    core.close()


@both_kinds
def test_no_sign_in_finds_these_credentials(blank_core, kind):
    made, *_ = [make(blank_core, kind) for _ in range(20)]
    for named in ([], [made]):
        for up in (True, False):
            with fails(ERR.NO_CREDENTIALS):
                blank_core.sign_in(*named, rp=kind.rp_id, up=up)
    salts = {"hmac-secret": blank_core.salts(bytes(32))[0]}
    with fails(ERR.NO_CREDENTIALS):
        blank_core.sign_in(made, rp=kind.rp_id, extensions=salts)
    with pytest.raises(ApduError) as refused:
        Ctap1(blank_core).authenticate(HASH, sha256(kind.rp_id), descriptor(made)["id"])
    assert refused.value.code == 0x6A80
    blank_core.register(exclude_list=[descriptor(made)])


@both_kinds
def test_no_other_credential_reaches_the_operation(blank_core, kind):
    other_kind = AGE if kind is SSH else SSH
    inputs = inputs_for(kind, make(blank_core, kind))
    others = [(RP, blank_core.passkey(alg=-48)), (other_kind.rp_id, make(blank_core, other_kind))]
    for rp, made in others:
        for claimed in (rp, kind.rp_id):
            with fails(ERR.NO_CREDENTIALS):
                ask(blank_core, kind, made, inputs, rp=claimed)
        with fails(ERR.NO_CREDENTIALS):
            ask(blank_core, kind, None, {}, up=False, rp=rp)


@both_kinds
def test_the_rp_id_the_extension_and_the_algorithm_go_together(blank_core, kind):
    good = {"alg": kind.algorithm, "rp": kind.rp_id, "rk": True}
    good["extensions"] = {kind.extension: True}
    for status, change in [
        (ERR.INVALID_PARAMETER, {"alg": -7, "extensions": None, "rk": False}),
        (ERR.INVALID_PARAMETER, {"alg": -7, "extensions": {kind.extension: False}}),
        (ERR.INVALID_PARAMETER, {"rp": RP}),
        (ERR.UNSUPPORTED_ALGORITHM, {"rp": RP, "extensions": None}),
        (ERR.UNSUPPORTED_ALGORITHM, {"alg": -48}),
        (ERR.INVALID_OPTION, {"rk": False}),
    ]:
        with fails(status):
            blank_core.register(**good | change)
    with pytest.raises(ApduError) as refused:
        Ctap1(blank_core).register(HASH, sha256(kind.rp_id))
    assert refused.value.code == 0x6A80
    assert blank_core.person.asked == [] and blank_core.store.empty


@both_kinds
def test_no_other_extension_works_with_these_credentials(blank_core, kind):
    made = make(blank_core, kind)
    other_kind = AGE if kind is SSH else SSH
    common = {"largeBlobKey": True, "thirdPartyPayment": True}
    creating = {"hmac-secret": True, "credBlob": b"b", other_kind.extension: True}
    for name, value in (common | creating).items():
        with fails(ERR.INVALID_PARAMETER):
            make(blank_core, kind, **{name: value})
    using = {"hmac-secret": blank_core.salts(bytes(32))[0], "credBlob": True}
    for name, value in (common | using).items():
        with fails(ERR.INVALID_PARAMETER):
            ask(blank_core, kind, made, inputs_for(kind, made), **{name: value})


@both_kinds
def test_a_key_is_never_replaced(core, kind):
    made = make(core, kind, user_id=b"1", credProtect=3)
    with fails(ERR.CREDENTIAL_EXCLUDED):
        make(core, kind, user_id=b"1")
    make(core, kind, user_id=b"2")
    listed = core.credman().enumerate_creds(sha256(kind.rp_id))
    assert len(listed) == 2
    assert listed[1][8] == {1: 7, 3: kind.algorithm, -1: public_key(made)}


def test_bad_inputs_are_refused_before_the_touch(blank_core):
    ssh, age = make(blank_core, SSH), make(blank_core, AGE)
    wrapped, reply_key = inputs_for(AGE, age).values()
    blank_core.person.asked.clear()
    for kind, made, inputs, status in [
        (SSH, ssh, {}, ERR.MISSING_PARAMETER),
        (SSH, ssh, {1: DIGEST + b"!"}, ERR.INVALID_LENGTH),
        (SSH, ssh, {1: b""}, ERR.INVALID_LENGTH),
        (AGE, age, {1: wrapped}, ERR.MISSING_PARAMETER),
        (AGE, age, {1: wrapped[:-1], 2: reply_key}, ERR.INVALID_LENGTH),
        (AGE, age, {1: wrapped, 2: reply_key[:-1]}, ERR.INVALID_PARAMETER),
        (AGE, age, {1: wrapped, 2: reply_key[:-32] + bytes(32)}, ERR.INVALID_PARAMETER),
    ]:
        with fails(status):
            ask(blank_core, kind, made, inputs)
    assert blank_core.person.asked == []


@both_kinds
def test_a_reset_erases_them(blank_core, kind):
    made = make(blank_core, kind)
    blank_core.ctap.reset()
    with fails(ERR.NO_CREDENTIALS):
        ask(blank_core, kind, made, inputs_for(kind, made))
