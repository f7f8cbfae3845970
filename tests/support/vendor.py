"""The vendor command by hand, as docs/protocol.md gives it, with none of the host's own checks."""

import hashlib

import cbor2

from qey.host.client import status
from qey.shared import envelope
from tests.support.rig import PERMISSION

STATUS, DIAGNOSE, BEGIN, READ, SAVED, RESTORE, ORDER, WRITE = range(1, 9)
NOW = 1_800_000_000
NEW_PIN = "a new and long PIN"


def call(key, subcommand, **members):
    numbers = {"protocol": 2, "param": 3, "offset": 4, "fragment": 5, "time": 6, "order": 7}
    request = {numbers[name]: value for name, value in members.items()}
    return key.ctap.send_cbor(0x51, {1: subcommand, **request})


def proof(key, token):
    return {"protocol": 2, "param": key.protocol.authenticate(token, b"\xff" * 32 + b"\x51\x03")}


def begin_backup(key):
    """Return the size."""
    has_pin = key.info.options["clientPin"]
    auth = proof(key, key.token(PERMISSION.CREDENTIAL_MGMT)) if has_pin else {}
    return call(key, BEGIN, time=NOW, **auth)[0x0F]


def backup(key, between=lambda: None):
    size, file = begin_backup(key), b""
    while len(file) < size:
        file += call(key, READ, offset=len(file))[0x11]
        between()
    call(key, SAVED)
    return file


def order_for(file, code, pin=NEW_PIN, weaker=False):
    order = {0x20: code.secret, 8: len(file), 0x23: hashlib.sha256(file).digest(), 6: NOW}
    return order | {0x0C: weaker} | ({} if pin is None else {0x21: pin})


def sealed(key, subcommand, order):
    return envelope.seal_order(cbor2.dumps(order), subcommand, call(key, RESTORE)[0x12])


def send_order(key, order):
    call(key, ORDER, order=sealed(key, ORDER, order))


def send(key, file, start=0, end=None):
    for offset in range(start, end or len(file), 1000):
        call(key, WRITE, offset=offset, fragment=file[offset : offset + 1000])


def restore(key, file, code, **more):
    send_order(key, order_for(file, code, **more))
    send(key, file)


def is_backed_up(key):
    return status.of_qey(key.ctap).backed_up
