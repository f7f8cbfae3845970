"""The vendor command's requests and frames, sent with none of the host's own checks."""

import hashlib

import cbor2

from qey.host.client.pin import Token
from qey.host.client.vendor import exchange
from qey.shared import envelope
from qey.shared.vendor import codec, messages, table
from qey.shared.wire import FRAGMENT_SIZE
from tests.support.rig import PERMISSION, PIN

NOW = 1_800_000_000
NEW_PIN = "a new and long PIN"
_MEMBERS = {"protocol": 2, "param": 3, "fragment": 4, "size": 5, "offset": 6, "read_from": 7}


def call(key, row, *fields, token=None):
    return exchange(key.ctap, row, row.request(*fields), token and Token(key.protocol, token))


def managing(key, pin=PIN):
    """A token, if the key has a PIN."""
    has_pin = key.info.options["clientPin"]
    return key.token(PERMISSION.CREDENTIAL_MGMT, pin=pin) if has_pin else None


def frame(key, row, **members):
    """By hand, as docs/protocol.md gives it."""
    request = {_MEMBERS[name]: value for name, value in members.items()}
    return key.ctap.send_cbor(0x51, {1: row.number, **request})


def proof(key, row, token):
    message = b"\xff" * 32 + bytes([0x51, row.number])
    return {"protocol": 2, "param": key.protocol.authenticate(token, message)} if token else {}


def encoded(key, row, request, sealed_for=None):
    data = cbor2.dumps(codec.to_plain(request))
    if not row.sealed:
        return data
    public_key = call(key, table.GET_SEALING_KEY).value
    return envelope.seal_request(data, (sealed_for or row).number, public_key)


def send(key, row, data, start=0, end=None, token=None, between=lambda: None):
    """Some of a request's frames, of 1,000 bytes each. Return the answer to the last."""
    step = 1000 if row.max_size > FRAGMENT_SIZE else FRAGMENT_SIZE  # a short request comes whole
    for offset in range(start, end or max(len(data), 1), step):
        where = {"offset": offset} if offset else {"size": len(data), **proof(key, row, token)}
        answer = frame(key, row, fragment=data[offset : offset + step], **where)
        between()
    return answer


def begin_backup(key, token=None, refresh_secret=None):
    """Return the first frame of the reply."""
    refresher = refresh_secret and hashlib.sha256(refresh_secret).digest()
    request = encoded(key, table.BACK_UP, messages.BackUp(NOW, refresher))
    return send(key, table.BACK_UP, request, token=token or managing(key))


def read_backup(key, first, between=lambda: None):
    data = first[1]
    for offset in range(FRAGMENT_SIZE, first[2], FRAGMENT_SIZE):
        between()
        data += frame(key, table.BACK_UP, read_from=offset)[1]
    between()
    return codec.from_plain(messages.BackupFile, cbor2.loads(data)).file


def say_saved(key):
    call(key, table.BACKUP_SAVED, b"key.backup")


def backup(key, between=lambda: None, refresh_secret=None):
    file = read_backup(key, begin_backup(key, refresh_secret=refresh_secret), between)
    say_saved(key)
    return file


def restoring(file, code, pin=NEW_PIN, weaker=False):
    return messages.Restore(
        messages.Filling([file], NOW), messages.Consent(weaker, weaker), code, pin
    )


def restore(key, file, code, **more):
    return call(key, table.RESTORE, *restoring(file, code, **more))


def plan(key, *files, weaker=False, pin=PIN):
    consent = messages.Consent(weaker, weaker)
    return call(key, table.PLAN_UPDATE, list(files), consent, token=managing(key, pin))


def update(key, *files, kept=(), pin=PIN, **more):
    assert plan(key, *files, pin=pin, **more).refused == {}
    return call(key, table.CARRY_OUT_UPDATE, list(kept), NOW, token=managing(key, pin))


def status(key):
    return call(key, table.GET_STATUS)


def is_backed_up(key):
    """By the key's own account. It cannot know whether a computer has the file."""
    unsaved = status(key).unsaved
    return unsaved and not unsaved.parts()
