"""Hypothesis's strategies for histories of twins. They draw on few things, which so collide."""

import hashlib

import cbor2
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from qey.crypto.algorithms import ES256
from qey.shared.kinds import AGE, Purpose
from qey.shared.openpgp import PIN_STATUS, PublicKey, Touch
from qey.shared.otp import PASSWORD, Stored
from qey.storage.contents.credential import Credential, CredProtect
from qey.storage.contents.vault import RowCipher
from qey.storage.history import keys, policy
from qey.storage.history.items import KEPT, LAST_NUMBERED, Item, Version
from qey.storage.history.merging import History
from qey.storage.history.things import Thing
from qey.storage.secrets.ring import Ring, Secret


def seeded(examples):
    """The same examples in each run, with nothing kept on disk and nothing timed."""
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
    )


def _bytes(*about):
    return hashlib.sha256(repr(about).encode()).digest()


SECRETS = [Secret(number % 2 == 1, False, _bytes("secret", number)) for number in range(5)]
_CIPHER = RowCipher(Ring(SECRETS), 1)
_NAMES = ["ada", "bob", "ada (2)", "é" * 32]
_TOUCHES = [Touch(False), Touch(True, 60), Touch(), Touch(for_good=True)]


def _row(purpose, number, variants):
    """Give the key of a row that a store can open, and the values that its versions may have."""
    rp_id = "example.com" if purpose is Purpose.SIGN_IN else purpose.rp_id
    site = hashlib.sha256(rp_id.encode()).digest()
    algorithm = 0 if purpose.is_record else purpose.algorithm or ES256
    seed = _bytes(purpose.number, number)
    credential = Credential(seed, algorithm, True, CredProtect.REQUIRED, purpose=purpose)
    id = _CIPHER.ids.wrap(credential, site)
    things = (Thing(id, site, rp_id, handle, name, "", *rest) for handle, name, *rest in variants)
    return keys.of_row(_CIPHER.id_index(id)), [each.encode() for each in things]


def _rows():
    for number in range(3):
        for purpose in (Purpose.SIGN_IN, AGE):
            yield _row(purpose, number, [(bytes([number % 2]), it, b"") for it in _NAMES])
    for number in range(4):  # the first and the last are copies of one account
        secret = _bytes("account", number % 3)
        data = Stored(secret, True, "SHA1", 6, number == 3, secret[:16]).encode()
        yield _row(Purpose.OTP, number, [(it.encode(), it, data) for it in _NAMES])
    for number in range(2):
        secret = _bytes("slot", number)
        labels = [PublicKey(b"\x16", {0x86: secret}, touch=it).encode() for it in _TOUCHES]
        yield _row(Purpose.OPENPGP, number, [(b"\1", "key", secret, it) for it in labels])
        yield _row(Purpose.CHALLENGE, number, [(b"\2", "slot 2", secret[:21], b"")])
        yield _row(Purpose.SETTING, number, [(PASSWORD, "password", secret, b"\1salt")])
        status = bytes([number])
        yield _row(Purpose.SETTING, 2 + number, [(PIN_STATUS, "PIN status", status, status)])


_ROWS = dict(_rows())
_BLOBS = {keys.of_blob(it): [it] for it in (cbor2.dumps({1: bytes([n])}) for n in range(3))}
_SETTINGS = {
    keys.of_policy(setting.name): [*map(cbor2.dumps, values)]
    for setting, values in [
        (policy.ALWAYS_UV, [False, True]),
        (policy.MIN_PIN_LENGTH, [4, 8, 12]),
        (policy.PIN_LENGTH_RPS, [[], [_bytes(1)], [_bytes(1), _bytes(2)]]),
        (policy.LONG_TOUCH, [False, True]),
        (policy.SMART_CARD, [False, True]),
    ]
}
_NUMBERED = [0, 1, 2]  # as 2.0 counted edits
_RANDOM = [LAST_NUMBERED + 1, LAST_NUMBERED + 2, KEPT - 1, KEPT + 1, (1 << 64) - 1]


def is_retired(id, item):
    return any(id == each or id < each <= LAST_NUMBERED for each in item.retired)


@st.composite
def _item(draw, key, values):
    retired = draw(st.frozensets(st.sampled_from(_RANDOM), max_size=2))
    retired |= draw(st.frozensets(st.sampled_from([*_NUMBERED, LAST_NUMBERED]), max_size=1))
    versions = st.builds(Version, st.sampled_from(_NUMBERED + _RANDOM), st.sampled_from(values))
    drawn = draw(st.frozensets(versions, min_size=1, max_size=3))
    live = frozenset(each for each in drawn if not is_retired(each.id, Item(retired=retired)))
    if key in _SETTINGS:  # which is never deleted, so it has an edit that no twin retires
        value = draw(st.sampled_from(values))
        return Item(live | {Version(KEPT // 2 + values.index(value), value)}, retired)
    counts = key in _ROWS and Thing.decode(values[0]).purpose in (Purpose.OTP, Purpose.OPENPGP)
    return Item(live, retired, draw(st.integers(0, 3)) if counts else 0)


@st.composite
def _rings(draw):
    more = draw(st.lists(st.sampled_from(SECRETS[2:]), unique=True))
    return Ring(
        each._replace(exposed=draw(st.booleans()) and each != SECRETS[1], level=draw(_LEVELS))
        for each in (*SECRETS[:2], *more)
    )


_LEVELS = st.integers(0, 5)
_ITEMS = {key: _item(key, values) for key, values in (_ROWS | _BLOBS | _SETTINGS).items()}
# Every key has a value for these.
_ALWAYS = {key: _ITEMS.pop(key) for key in _SETTINGS if key != keys.of_policy("smart card")}
histories = st.builds(
    History,
    _rings(),
    st.fixed_dictionaries(_ALWAYS, optional=_ITEMS),
    st.integers(0, 1000),
    *[st.booleans()] * 3,
)
