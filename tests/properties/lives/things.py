"""Each kind of thing in a life: how the owner makes, edits and deletes it, and how a key shows it.

A method gets a ``Key`` whose PIN is known. ``shown`` maps each label to its value.
"""

import hmac
import re

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from fido2.ctap2.blob import LargeBlobs

from qey.host.client.management import Management
from qey.host.client.otp import Otp
from qey.host.client.smart_card import SmartCard
from qey.shared.kinds import AGE, SSH, Purpose
from qey.shared.openpgp import PublicKey, Slot, Touch
from qey.shared.otp import PASSWORD, Account, Stored
from tests.properties import kinds
from tests.support.card import OATH, PW1_SIGN, PW3, InReader, tlv
from tests.support.rig import HASH, PERMISSION, descriptor, sha256


class Kind:
    purpose = None  # if Qey counts such things, and names each that an update deletes
    protects = False  # of two values, the greater is the safer
    places = ()  # if there are only so many

    def __repr__(self):
        return type(self).__name__

    def prove(self, key, thing, made):
        """Use the thing. ``made`` is what ``make`` has returned."""


class Credentials(Kind):
    """The display name is the label, the user's name the value, and the handle the place."""

    def __init__(self, purpose):
        self.purpose = purpose
        about = (purpose.rp_id, purpose.algorithm, purpose.extension) if purpose.rp_id else ()
        self.plain = kinds.Passkeys(*about)

    def __repr__(self):
        return self.purpose.word

    def _user(self, thing, name):
        return {"id": thing.place.encode(), "name": name, "displayName": thing.label}

    def make(self, key, thing, name):
        return self.plain.make(key.rig, key.pin, name, self._user(thing, name))

    def edit(self, key, thing, name):
        credman = key.rig.credman(key.token(PERMISSION.CREDENTIAL_MGMT))
        credman.update_user_info(descriptor(key.made[thing.label]), self._user(thing, name))

    def delete(self, key, thing):
        self.plain.delete(key.rig, key.pin, "", key.made[thing.label])

    def prove(self, key, thing, made):
        self.plain.prove(key.rig, key.pin, "", made)

    def shown(self, key):
        found = key.rig.store.credentials.vault().passkeys()
        users = (each.passkey.user for each in found if each.credential.purpose is self.purpose)
        return [(each.display_name, each.name) for each in users]


def oath(key):
    """Select YKOATH, and give it its password if it has one."""
    card = InReader(key.rig).select(OATH)
    for _, password in ACCOUNTS_PASSWORD.shown(key):
        proof = hmac.digest(password.encode(), card.selection[-11:-3], "sha1")
        card.send(0xA3, 0, tlv(0x75, proof) + tlv(0x74, bytes(8)))
    return card


class Accounts(Kind):
    """The secret is the label, and the name the value. Each job goes by either interface."""

    purpose = Purpose.OTP

    def ids(self, key):
        records = key.rig.store.records(Purpose.OTP)
        return [(Stored.decode(it.data).secret.decode(), it.name) for it, _ in records]

    def shown(self, key):
        return [(label, re.sub(r" \(\d+\)$", "", id)) for label, id in self.ids(key)]

    def id(self, key, thing):
        return dict(self.ids(key))[thing.label]

    def counts(self, thing):
        return thing.label.startswith("counting")

    def make(self, key, thing, name):
        secret, counts = thing.label.encode(), self.counts(thing)
        if key.chance.random() < 0.5:
            key.do(lambda session: Otp(session).add([Account(name, secret, counts)]))
        else:
            kind = bytes([0x11 if counts else 0x21, 6])
            oath(key).send(0x01, 0, tlv(0x71, name.encode()) + tlv(0x73, kind + secret))
        return name

    def edit(self, key, thing, name):
        if key.chance.random() < 0.5:
            key.do(lambda session: Otp(session).rename(Account(self.id(key, thing), b""), name))
        else:
            oath(key).send(0x05, 0, self._name(key, thing) + tlv(0x71, name.encode()))

    def delete(self, key, thing):
        if key.chance.random() < 0.5:
            key.do(lambda session: Otp(session).delete(Account(self.id(key, thing), b"")))
        else:
            oath(key).send(0x02, 0, self._name(key, thing))

    def mac(self, key, thing):
        return oath(key).send(0xA2, 0, self._name(key, thing) + tlv(0x74, HASH))[3:]

    def prove(self, key, thing, made):
        if not self.counts(thing):
            assert self.mac(key, thing) == hmac.digest(thing.label.encode(), HASH, "sha1")

    def _name(self, key, thing):
        return tlv(0x71, self.id(key, thing).encode())


class InSlots(Kind):
    """A key shows those aside too, and uses one in each slot."""

    def in_use(self, key):
        return {self.label(record) for record, _ in key.rig.store.records(self.purpose)}


class Challenges(InSlots):
    purpose, places = Purpose.CHALLENGE, (1, 2)
    value = "its only one"

    def label(self, record):
        return record.data[1:].decode().strip()

    def shown(self, key):
        aside = (self.label(each) for _, each in key.rig.store.records(self.purpose).aside())
        return [(each, self.value) for each in (*self.in_use(key), *aside)]

    def make(self, key, thing, value):
        return kinds.ChallengeSecret(thing.place).make(key.rig, key.pin, thing.label)

    def delete(self, key, thing):
        kinds.ChallengeSecret(thing.place).delete(key.rig, key.pin, "", None)

    def prove(self, key, thing, made):
        if thing.label in self.in_use(key):
            kinds.ChallengeSecret(thing.place).prove(key.rig, key.pin, "", made)


class OpenPgpKeys(InSlots):
    """The public key is the label, and the value a place in ``TOUCHES``."""

    purpose, places, protects = Purpose.OPENPGP, (Slot.SIGN,), True
    TOUCHES = (Touch(False), Touch(True, 60), Touch(), Touch(for_good=True))

    def label(self, record):
        return (
            Ed25519PrivateKey.from_private_bytes(record.data).public_key().public_bytes_raw().hex()
        )

    def shown(self, key):
        records = key.rig.store.records(self.purpose)
        labels = [*records.labels().values(), *(each.label for _, each in records.aside())]
        public = map(PublicKey.decode, labels)
        return [(each.parts[0x86].hex(), self.TOUCHES.index(each.touch)) for each in public]

    def touch_of_next(self, key):
        """A new key takes the touch of the one that it replaces."""
        touches = [touch for label, touch in self.shown(key) if label in self.in_use(key)]
        return touches[0] if touches else self.TOUCHES.index(Touch())

    def edit(self, key, thing, value):
        if (touch := self.TOUCHES[value]).lasts:
            key.do(lambda session: SmartCard(session).let_touch_last(touch.lasts, thing.place))
        else:
            admin(key).send(0xDA, 0xD6, bytes([touch.needed + touch.for_good, 0x20]))

    def prove(self, key, thing, made):
        if thing.label in self.in_use(key):
            signature = InReader(key.rig).verify(PW1_SIGN, pin=key.pin).sign(HASH)
            Ed25519PublicKey.from_public_bytes(bytes.fromhex(thing.label)).verify(signature, HASH)


def admin(key):
    return InReader(key.rig).verify(PW3, pin=key.pin)


class Values(Kind):
    """Each new value is a thing of its own, which replaces all that have its label."""

    labels = ()


class LargeBlobEntries(Values):
    labels = ("one site's blob", "another's blob")

    def _client(self, key):
        return LargeBlobs(key.rig.ctap, key.rig.protocol, key.token(PERMISSION.LARGE_BLOB_WRITE))

    def make(self, key, thing, value):
        self._client(key).put_blob(sha256(thing.label), value.encode())

    def delete(self, key, thing):
        self._client(key).delete_blob(sha256(thing.label))

    def shown(self, key):
        blobs = ((each, LargeBlobs(key.rig.ctap).get_blob(sha256(each))) for each in self.labels)
        return [(label, blob.decode()) for label, blob in blobs if blob]


class AccountsPassword(Values):
    labels = ("password of the codes",)

    def make(self, key, thing, value):
        proof = tlv(0x74, HASH) + tlv(0x75, hmac.digest(value.encode(), HASH, "sha1"))
        oath(key).send(0x03, 0, tlv(0x73, b"\x21" + value.encode()) + proof)

    def delete(self, key, thing):
        oath(key).send(0x03, 0, tlv(0x73))

    def shown(self, key):
        record = key.rig.store.records(Purpose.SETTING).get(PASSWORD)
        return [(self.labels[0], record.data[1:].decode())] if record else []


class Cardholder(Values):
    labels = ("OpenPGP name",)

    def make(self, key, thing, value):
        admin(key).send(0xDA, 0x5B, value.encode())

    def shown(self, key):
        name = InReader(key.rig).verify().send(0xCA, 0x5B)
        return [(self.labels[0], name.decode())] if name else []


class PinForEachSignature(Values):
    labels, protects = ("OpenPGP PIN status",), True

    def make(self, key, thing, value):
        admin(key).send(0xDA, 0xC4, bytes([not value]))

    def shown(self, key):
        record = key.rig.store.records(Purpose.SETTING).get(b"openpgp/PIN status")
        return [(self.labels[0], record.data == b"\0")] if record else []


class Setting(Kind):
    """One of the key's own settings. ``following`` gives another value that it may get."""

    def __init__(self, field, following, edit, *, protects=True):
        self.field, self.following, self.edit = field, following, edit
        self.protects = protects

    def __repr__(self):
        return self.field

    def shown(self, key):
        value = getattr(key.rig.store._files.vital.record, self.field)
        return [] if value is None else [(self.field, value)]


def _config(key):
    return key.rig.config(key.pin)


def _name_a_site(key, thing, hashes):
    [site] = (each for each in _SITES if (sha256(each),) == hashes)
    length = key.rig.store._files.vital.record.min_pin_length
    _config(key).set_min_pin_length(max(length, _LEAST_LENGTH), [site])


_SITES, _LEAST_LENGTH = ("a.org", "b.org", "c.org"), 12
ALWAYS_UV = Setting(
    "always_uv",
    lambda old, chance: not old,
    lambda key, thing, value: _config(key).toggle_always_uv(),
)
PIN_LENGTH = Setting(
    "min_pin_length",
    lambda old, chance: min(max(old, _LEAST_LENGTH) + chance.randint(1, 2), 20),
    lambda key, thing, value: _config(key).set_min_pin_length(value),
)
PIN_LENGTH_SITES = Setting(
    "min_pin_length_rps",
    lambda old, chance: (sha256(chance.choice(_SITES)),),
    _name_a_site,
    protects=False,
)
LONG_TOUCH = Setting(
    "long_touch_for_reset",
    lambda old, chance: True,
    lambda key, thing, value: key.do(lambda session: Management(session).enable_long_touch()),
)
SMART_CARD = Setting(
    "smart_card",
    lambda old, chance: not old,
    lambda key, thing, value: key.do(lambda session: _switch(session, value)),
)


def _switch(session, on):
    card = SmartCard(session)
    card.state = card.state._replace(smart_card=not on)  # or a key's default might count as set
    card.switch(on)


PASSKEYS, SSH_KEYS, AGE_KEYS = CREDENTIALS = [*map(Credentials, (Purpose.SIGN_IN, SSH, AGE))]
ACCOUNTS, CHALLENGES, OPENPGP_KEYS = Accounts(), Challenges(), OpenPgpKeys()
BLOBS, ACCOUNTS_PASSWORD = LargeBlobEntries(), AccountsPassword()
CARDHOLDER, PIN_STATUS = Cardholder(), PinForEachSignature()
SECRETS = [*CREDENTIALS, ACCOUNTS, CHALLENGES, OPENPGP_KEYS]
VALUES = [BLOBS, ACCOUNTS_PASSWORD, CARDHOLDER, PIN_STATUS]
SETTINGS = [ALWAYS_UV, PIN_LENGTH, PIN_LENGTH_SITES, LONG_TOUCH, SMART_CARD]


def shown_by(key):
    pairs = [
        ((kind, label), it) for kind in SECRETS + VALUES + SETTINGS for label, it in kind.shown(key)
    ]
    assert len(dict(pairs)) == len(pairs), "something is shown twice"
    return dict(pairs)
