"""A key as python-fido2 sees it: emulated, on USB, or in this process."""

import contextlib
import hashlib
import os
import subprocess
import time

import pytest
from fido2 import cbor
from fido2.ctap import CtapDevice, CtapError
from fido2.ctap1 import ApduError, Ctap1
from fido2.ctap2 import ClientPin, CredentialManagement, Ctap2
from fido2.ctap2.config import Config
from fido2.ctap2.pin import PinProtocolV2
from fido2.hid import CAPABILITY, CTAPHID, list_descriptors

from qey.crypto.engines import CryptographyEngine
from qey.ctap.authenticator import Authenticator
from qey.device.device import Condition, Device
from qey.device.owner import Declined
from qey.host.client.connection import open_usb, require_qey
from qey.host.client.failures import NoKey
from qey.storage.medium.power import PowerUp
from qey.storage.store import Store

PIN = "correct horse battery"
RP = "example.com"
HASH = hashlib.sha256(b"client data").digest()
ERR = CtapError.ERR
PERMISSION = ClientPin.PERMISSION
UP, UV, BE, BS, AT = 0x01, 0x04, 0x08, 0x10, 0x40
INITIAL_BLOBS = bytes.fromhex("8076be8b528d0075f7aae98d6fa57a6d3c")


def sha256(text):
    return hashlib.sha256(text.encode()).digest()


@contextlib.contextmanager
def fails(code):
    with pytest.raises(CtapError) as caught:
        yield
    assert caught.value.code == code


def descriptor(credential):
    """Of an id, or of a registration."""
    if not isinstance(credential, bytes):
        credential = credential.auth_data.credential_data.credential_id
    return {"id": credential, "type": "public-key"}


def verify(registration, assertion):
    assertion.verify(HASH, registration.auth_data.credential_data.public_key)


def until_touched(call, *arguments):
    for _ in range(600):
        try:
            return call(*arguments)
        except ApduError as error:
            if error.code != 0x6985:
                raise
        time.sleep(0.05)
    pytest.fail("The key was never touched.")


def master_key(store):
    return store.pin._unsealed.master_key


def creation(**changes):
    """makeCredential's parameters; ``p7=...`` sets parameter 7, and None removes it."""
    params = {1: HASH, 2: {"id": RP}, 3: {"id": b"u"}, 4: [{"alg": -7, "type": "public-key"}]}
    return _changed(params, changes)


def assertion(**changes):
    return _changed({1: RP, 2: HASH}, changes)


def _changed(params, changes):
    params |= {int(name[1:]): value for name, value in changes.items()}
    return {number: value for number, value in params.items() if value is not None}


class Rig:
    def attach(self, device):
        self.device = device
        self.ctap = Ctap2(device)
        self.protocol = getattr(self, "protocol", PinProtocolV2())

    @property
    def info(self):
        return self.ctap.get_info()

    @property
    def pin(self):
        return ClientPin(self.ctap, self.protocol)

    def status(self, command, params=None):
        data = (
            params if isinstance(params, bytes) else b"" if params is None else cbor.encode(params)
        )
        return self.device.call(CTAPHID.CBOR, bytes([command]) + data)[0]

    def token(self, permissions=None, rp=None, pin=PIN):
        return self.pin.get_pin_token(pin, permissions, rp)

    def auth(self, token):
        if token is None:
            return {}
        param = self.protocol.authenticate(token, HASH)
        return {"pin_uv_param": param, "pin_uv_protocol": self.protocol.VERSION}

    def register(self, alg=-7, rp=RP, user=None, rk=False, uv=False, token=None, **more):
        if uv:
            token = self.token(PERMISSION.MAKE_CREDENTIAL, rp)
        algorithms = alg if isinstance(alg, list) else [alg]
        return self.ctap.make_credential(
            HASH,
            {"id": rp},
            user or {"id": os.urandom(8)},
            [{"alg": each, "type": "public-key"} for each in algorithms],
            options={"rk": True} if rk else None,
            **self.auth(token),
            **more,
        )

    def passkey(self, **more):
        return self.register(rk=True, uv=self.info.options["clientPin"], **more)

    def register_u2f(self, rp=RP):
        """Return the key handle. Of new credentials, only these count."""
        return until_touched(Ctap1(self.device).register, HASH, sha256(rp)).key_handle

    def sign_in(self, *credentials, rp=RP, up=True, uv=False, token=None, **more):
        if uv:
            token = self.token(PERMISSION.GET_ASSERTION, rp)
        allowed = [descriptor(each) for each in credentials] or None
        options = None if up else {"up": False}
        return self.ctap.get_assertion(
            rp, HASH, allowed, options=options, **self.auth(token), **more
        )

    def credman(self, token=None):
        token = token or self.token(PERMISSION.CREDENTIAL_MGMT)
        return CredentialManagement(self.ctap, self.protocol, token)

    def config(self, pin=PIN):
        if not self.info.options["clientPin"]:
            return Config(self.ctap)
        return Config(self.ctap, self.protocol, self.token(PERMISSION.AUTHENTICATOR_CFG, pin=pin))

    def salts(self, salts):
        """hmac-secret's input, and a function that decrypts its output."""
        peer = self.ctap.client_pin(self.protocol.VERSION, ClientPin.CMD.GET_KEY_AGREEMENT)[1]
        agreement, secret = self.protocol.encapsulate(peer)
        encrypted = self.protocol.encrypt(secret, salts)
        mac = self.protocol.authenticate(secret, encrypted)
        request = {1: agreement, 2: encrypted, 3: mac, 4: self.protocol.VERSION}
        return request, lambda output: self.protocol.decrypt(secret, output)

    def hmac_secret(self, credential, salts, **more):
        request, decrypt = self.salts(salts)
        signed = self.sign_in(credential, extensions={"hmac-secret": request}, **more)
        return decrypt(signed.auth_data.extensions["hmac-secret"])


class EmulatedRig(Rig):
    def __init__(self, emulator):
        self.emulator = emulator
        self.attach(emulator.connect())

    def replug(self):
        self.emulator.replug()
        self.attach(self.emulator.connect())


class UsbRig(Rig):
    """It is reset only when a test has left what nothing else undoes, to save the person work."""

    def __init__(self, say, replug_command):
        self._say = say
        self._replug_command = replug_command
        self._open()

    def _open(self):
        deadline = time.monotonic() + 180
        while True:
            try:
                device = open_usb()
                break
            except (NoKey, OSError):
                if time.monotonic() > deadline:
                    pytest.exit("The key did not come back.")
                time.sleep(0.1)
        require_qey(device)
        self.attach(device)

    def replug(self):
        self.device.close()
        if self._replug_command:
            subprocess.run(self._replug_command, shell=True, check=True)
        else:
            self._say("Unplug the key.")
            while list_descriptors():
                time.sleep(0.1)
            self._say("Plug it in again, and touch it whenever it blinks.")
        self._open()

    def prepare(self, with_pin):
        self.protocol = PinProtocolV2()
        try:
            if self._clean(with_pin):
                return
        except CtapError:
            pass
        self.erase()

    def erase(self):
        self.replug()
        self.ctap.reset()

    def _clean(self, with_pin):
        info = self.info
        changed = info.options["alwaysUv"] or info.min_pin_length > 8 or info.force_pin_change
        if changed or self.ctap.large_blobs(0, get=100)[1] != INITIAL_BLOBS:
            return False
        if not info.options["clientPin"]:
            return info.remaining_disc_creds == 10_000
        if not with_pin:
            return False
        credman = self.credman()
        for site in credman.enumerate_rps():
            for passkey in credman.enumerate_creds(site[4]):
                credman.delete_cred(passkey[7])
        return True


class Person:
    """The caller of an authenticator in this process: touches at once, unless told not to."""

    def __init__(self):
        self.channel = b"\0\0\0\1"
        self.cancelled = False
        self.touches = True
        self.display = None
        self.asked = []

    def wait_for_touch(self, approval):
        self.asked.append(approval.hold)
        return None if self.touches else Declined.TIMED_OUT

    def poll_touch(self, approval, request):
        return self.wait_for_touch(approval) is None


class CoreRig(Rig, CtapDevice):
    """With no transport, and with the clock and the person in the test's hands."""

    capabilities = CAPABILITY.CBOR

    def __init__(
        self, directory, protect=None, device_key=None, recovery=None, tpm=None, pin_floor=None
    ):
        self.pin_floor = pin_floor
        self.tpm = tpm
        self.recovery, self.stamp = recovery, b""
        self.directory = directory
        self.device_key = device_key
        self.person = Person()
        self.faults = []
        self.now = 0.0
        self.store = None
        self.replug(protect)

    def replug(self, protect=None):
        self.power = PowerUp()
        self.power.connect(self.now)
        self.restart(protect)

    def restart(self, protect=None):
        self.close()
        self.store = Store.open(
            self.directory, protect, self.device_key, tpm=self.tpm, pin_floor=self.pin_floor
        )
        if self.recovery:
            self.store.recovery_codes.name_file(self.recovery, self.stamp)
            self.store.recovery_codes.start()
        self.core = Device(
            self.store,
            CryptographyEngine(),
            self.power,
            lambda: self.now,
            condition=Condition({}),
            on_fault=self.faults.append,
        )
        self.authenticator = Authenticator(self.core, 7609)
        self.attach(self)

    def call(self, cmd, data=b"", event=None, on_keepalive=None):
        answer = self.authenticator.ctap2 if cmd == CTAPHID.CBOR else self.authenticator.u2f
        return answer(data, self.caller())

    def caller(self):
        return self.person

    def close(self):
        if self.store:
            self.store.close()
            self.store = None

    @classmethod
    def list_devices(cls):
        return iter(())
