"""No algorithm is used before its own self-test has passed, and a failure stops no other."""

import pytest

from qey.crypto import age_key, hybrid, openpgp, selftest, ssh_key
from qey.crypto.algorithms import ALGORITHMS, ES256
from qey.errors import QeyError
from qey.shared.recovery_code import RecoveryCode
from tests.support.rig import ERR, fails

RECIPIENT = age_key.AgeKey(bytes(32)).public_bytes()
SIGNING = {each.name: attributes for attributes, each in openpgp.FOR_SIGNING.items()}


@pytest.fixture
def spoil(monkeypatch):
    """Give a function that makes known answers wrong, as if nothing had been tested yet."""

    def spoil(*names):
        for name in names:
            monkeypatch.setitem(selftest.KNOWN_PUBLIC_KEYS, name, "wrong")
        for module in (hybrid, ssh_key):
            monkeypatch.setattr(module, "_KNOWN", "wrong")
        for test in (selftest.require, hybrid._test, ssh_key._test):
            test.cache_clear()

    return spoil


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_an_algorithm_that_fails_neither_registers_nor_signs_in(core, spoil, algorithm):
    made = core.register(alg=algorithm)
    spoil(*selftest.KNOWN_PUBLIC_KEYS)
    with fails(ERR.OTHER):
        core.register(alg=algorithm)
    with fails(ERR.OTHER):
        core.sign_in(made)
    failure = f"The self-test of {ALGORITHMS[algorithm].name} failed"
    assert [failure in each for each in core.faults] == [True, True]
    core.faults.clear()


def test_es256_needs_no_other_algorithm(core, spoil):
    spoil(*selftest.KNOWN_PUBLIC_KEYS.keys() - {"ES256"})
    core.sign_in(core.register(alg=ES256))


@pytest.mark.parametrize(
    "use",
    [
        lambda: ssh_key.SshKey(bytes(32)),
        lambda: age_key.AgeKey(bytes(32)),
        lambda: age_key.wrap(bytes(16), RECIPIENT, age_key.IN_REPLY),
        lambda: RecoveryCode.new().recipient(),
        *(
            lambda name=name: openpgp.algorithm(SIGNING[name])
            for name in ("Ed25519", "P-256", "P-384", "P-521", "secp256k1")
        ),
    ],
)
def test_every_other_kind_of_key_is_tested_at_its_first_use(spoil, use):
    use()
    spoil(*selftest.KNOWN_PUBLIC_KEYS)
    with pytest.raises(QeyError, match="self-test"):
        use()


def test_the_openpgp_card_tests_x25519(monkeypatch):
    attributes = next(iter(openpgp.FOR_DECRYPTING))
    openpgp.algorithm(attributes)
    openpgp._test_x25519.cache_clear()
    monkeypatch.setattr(openpgp._Montgomery, "decipher", lambda *_: bytes(32))
    with pytest.raises(QeyError, match="X25519 has failed"):
        openpgp.algorithm(attributes)
