"""An owner who remembers all that a key has acknowledged, and can ask a key what it holds."""

import hashlib
from typing import NamedTuple

from fido2 import cbor
from fido2.ctap import CtapError
from fido2.ctap2 import LargeBlobs

from qey.shared.vendor import table
from tests.support import vendor
from tests.support.rig import ERR, PERMISSION, PIN, RP, descriptor, fails, verify

RETRIES = 8
WRONG_PIN = "not the right one"


class Holdings(NamedTuple):
    pin: str | None = None
    retries: int = RETRIES
    passkeys: frozenset = frozenset()  # These two hold user names.
    credentials: frozenset = frozenset()  # not discoverable
    blob: str | None = None  # a digest


class Owner:
    """Each action updates ``expected`` once the key has answered, and not before."""

    def __init__(self, rig):
        self.rig = rig
        self.expected = Holdings()
        self.highest_count = 0
        self.registrations = {}

    def register(self, name, discoverable):
        token = self._token(PERMISSION.MAKE_CREDENTIAL, RP)
        made = self.rig.register(user={"id": name.encode()}, rk=discoverable, token=token)
        self.registrations[name] = made
        kind = "passkeys" if discoverable else "credentials"
        self._expect(**{kind: getattr(self.expected, kind) | {name}})

    def sign_in(self, name):
        token = self._token(PERMISSION.GET_ASSERTION, RP)
        self.rig.sign_in(self.registrations[name], token=token)
        self.highest_count = self.rig.store.counter.next()  # as for U2F, or an old id

    def delete(self, name):
        credman = self.rig.credman(self._token(PERMISSION.CREDENTIAL_MGMT))
        credman.delete_cred(descriptor(self.registrations[name]))
        self._expect(passkeys=self.expected.passkeys - {name})

    def set_pin(self, pin):
        self.rig.pin.set_pin(pin)
        self._expect(pin=pin)

    def change_pin(self, pin):
        self.rig.pin.change_pin(self.expected.pin, pin)
        self._expect(pin=pin, retries=RETRIES)

    def reset_pin(self, backup, code, pin):
        vendor.call(self.rig, table.RESET_PIN, backup, code, pin)
        self._expect(pin=pin, retries=RETRIES)

    def mistype_pin(self):
        with fails(ERR.PIN_INVALID):
            self.rig.token(pin=WRONG_PIN)
        self._expect(retries=self.expected.retries - 1)

    def write_blob(self, size):
        array = [{1: hashlib.shake_128(str(size).encode()).digest(size)}]
        token = self._token(PERMISSION.LARGE_BLOB_WRITE)
        LargeBlobs(self.rig.ctap, token and self.rig.protocol, token).write_blob_array(array)
        self._expect(blob=_digest(array))

    def replug(self):
        self.rig.replug()

    def reset(self):
        self.rig.ctap.reset()
        self.expected = Holdings()

    def _token(self, permission, rp=None):
        if self.expected.pin is None:
            return None
        token = self.rig.token(permission, rp, self.expected.pin)
        self._expect(retries=RETRIES)
        return token

    def _expect(self, **changes):
        self.expected = self.expected._replace(**changes)


def examine(rig, pins, registrations):
    """What a key holds, and the lowest count that it signs with. This changes the key.

    Only ``pins`` are tried, and only ``registrations`` are looked for by their ids.
    """
    retries = rig.pin.get_pin_retries()[0]
    array = LargeBlobs(rig.ctap).read_blob_array()
    options = rig.info.options
    pin = token = None
    if options["clientPin"]:
        pin, token = unlock(rig, pins)
    elif options["alwaysUv"]:
        rig.pin.set_pin(PIN)
        _, token = unlock(rig, [PIN])

    passkeys, credentials = set(), set()
    for signed in _assertions(rig, token):
        name = signed.user["id"].decode()
        verify(registrations[name], signed)
        passkeys.add(name)
    for name in registrations.keys() - passkeys:
        for signed in _assertions(rig, token, registrations[name]):
            verify(registrations[name], signed)
            credentials.add(name)
    rig.register(rk=True, token=token)  # It can still write.

    blob = _digest(array) if array else None
    holdings = Holdings(pin, retries, frozenset(passkeys), frozenset(credentials), blob)
    return holdings, rig.store.counter.next()


def unlock(rig, pins):
    for pin in filter(None, pins):
        try:
            return pin, rig.token(PERMISSION.MAKE_CREDENTIAL | PERMISSION.GET_ASSERTION, RP, pin)
        except CtapError as error:
            assert error.code == ERR.PIN_INVALID
    raise AssertionError("No PIN opens the key.")


def _assertions(rig, token, *allowed):
    try:
        first = rig.sign_in(*allowed, up=False, token=token)  # A touch would use up the token.
    except CtapError as error:
        assert error.code == ERR.NO_CREDENTIALS
        return []
    others = (first.number_of_credentials or 1) - 1
    return [first, *(rig.ctap.get_next_assertion() for _ in range(others))]


def _digest(array):
    return hashlib.sha256(cbor.encode(array)).hexdigest()[:16]
