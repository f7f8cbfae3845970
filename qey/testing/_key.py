"""The emulator, python-fido2 as the browser, and a person."""

import contextlib
import threading
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal, Self

from fido2.client import (
    AssertionSelection,
    ClientError,
    DefaultClientDataCollector,
    Fido2Client,
    UserInteraction,
)
from fido2.ctap import CtapError
from fido2.ctap2 import ClientPin, Ctap2
from fido2.hid import CtapHidDevice
from fido2.utils import websafe_encode
from fido2.webauthn import UserVerificationRequirement as Verification

from qey.host.client.connection import open_udp
from qey.host.client.features import has_pin
from qey.shared.limits import normalized
from qey.testing import _options, _results
from qey.testing._emulator import SiteEmulator
from qey.testing._errors import WebAuthnError
from qey.testing._watcher import Watcher

_CHOSEN_PIN = "an emulated key's PIN"
_ERROR_NAMES: dict[int, str] = {
    CtapError.ERR.CREDENTIAL_EXCLUDED: "InvalidStateError",
    CtapError.ERR.UNSUPPORTED_ALGORITHM: "NotSupportedError",
}


class EmulatedKey:
    """A new Qey in a process of its own, from the start of a ``with`` block to its end.

    ``pin`` is what the person types when asked. If one is given, the key starts with it.
    ``protect`` is the key's setting of that name. Threads that share the key take turns.
    """

    def __init__(self, *, pin: str | None = None, protect: Literal["file", "pin"] = "file") -> None:
        self.pin = pin
        self._protect = protect
        self._turn = threading.RLock()
        self._opened = contextlib.ExitStack()
        self._running: tuple[SiteEmulator, Watcher] | None = None
        self._device: CtapHidDevice | None = None
        self._user_names: dict[bytes, str | None] = {}  # without a PIN the key does not tell them

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as opened:
            emulator = opened.enter_context(SiteEmulator(self._protect))
            self._running = emulator, opened.enter_context(contextlib.closing(Watcher(emulator)))
            opened.callback(self._forget)
            if self.pin is not None:
                with self._connected() as device:
                    self._ensure_pin(Ctap2(device))
            self._opened = opened.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._turn:
            self._opened.close()

    @property
    def port(self) -> int:
        """The key's UDP port on 127.0.0.1, which a replug keeps."""
        return self._parts()[0].port

    @property
    def device(self) -> CtapHidDevice:
        """The key as a python-fido2 device. After a replug, read this again."""
        with self._turn:
            if self._device is None:
                self._device = self._parts()[0].connect()
                self._device.call = self._in_turn()(self._device.call)  # type: ignore[method-assign]
            return self._device

    def set_backup_flags(self, *, eligible: bool, state: bool) -> None:
        """The BE and BS flags of every answer from now on. Both are false at first."""
        with self._turn:
            self._parts()[0].set_backup_flags(eligible, state)

    def replug(self) -> None:
        """Cut the key's power and start it again."""
        with self._turn:
            emulator, watcher = self._parts()
            self._device = None
            with watcher.touching(False):
                emulator.replug()

    def create(
        self, options: Mapping[str, Any], *, origin: str, touch: bool = True
    ) -> dict[str, Any]:
        """``navigator.credentials.create``, from and to WebAuthn's JSON."""
        origin = _options.origin_of(origin)
        parsed = _options.for_create(options, origin)
        selection = parsed.authenticator_selection
        assert selection is not None
        discoverable = selection.resident_key != "discouraged"
        extensions = dict(parsed.extensions or {})
        no_blob = not discoverable and _options.only_prefers(extensions.get("largeBlob"))
        if no_blob:  # only a passkey has one, and the key would refuse rather than go without
            del extensions["largeBlob"]
        with self._connected() as device:
            verification = self._verification(
                Ctap2(device), selection.user_verification, extensions, discoverable=discoverable
            )
            selection = replace(selection, user_verification=verification)
            with self._browser(device, origin, touch) as (browser, cancel):
                made = browser.make_credential(
                    replace(parsed, authenticator_selection=selection, extensions=extensions),
                    cancel,
                )
            self._user_names[made.raw_id] = parsed.user.name
        result = _results.registration_json(made, attested=parsed.attestation not in (None, "none"))
        if no_blob:
            result["clientExtensionResults"]["largeBlob"] = {"supported": False}
        return result

    def get(
        self,
        options: Mapping[str, Any],
        *,
        origin: str,
        touch: bool = True,
        account: str | None = None,
    ) -> dict[str, Any]:
        """``navigator.credentials.get``. ``account`` is a user name, user id or credential id."""
        origin = _options.origin_of(origin)
        parsed = _options.for_get(options, origin)
        with self._connected() as device:
            verification = self._verification(
                Ctap2(device), parsed.user_verification, parsed.extensions, discoverable=False
            )
            with self._browser(device, origin, touch) as (browser, cancel):
                found = browser.get_assertion(
                    replace(parsed, user_verification=verification), cancel
                )
                return _results.as_json(found.get_response(self._choose(found, account)))

    def _verification(
        self,
        ctap: Ctap2,
        wanted: Verification | None,
        extensions: Mapping[str, Any] | None,
        *,
        discoverable: bool,
    ) -> Verification:
        """Whether the PIN is used, after the person has set one if the browser asks for that."""
        extensions = extensions or {}
        needed = (
            wanted == Verification.REQUIRED
            or ctap.info.options.get("alwaysUv")
            or extensions.get("credentialProtectionPolicy") == "userVerificationRequired"
            or "prf" in extensions  # WebAuthn § 10.1.4: always the verified user's function
        )
        if needed or (wanted != Verification.DISCOURAGED and (discoverable or has_pin(ctap))):
            self._ensure_pin(ctap)
            return Verification.REQUIRED
        return Verification.DISCOURAGED

    def _ensure_pin(self, ctap: Ctap2) -> None:
        if not has_pin(ctap):
            self.pin = _CHOSEN_PIN if self.pin is None else self.pin
            ClientPin(ctap).set_pin(normalized(self.pin))

    def _choose(self, found: AssertionSelection, account: str | None) -> int:
        """The key offers the newest first."""
        for index, assertion in enumerate(found.get_assertions()):
            credential_id, user = assertion.credential["id"], assertion.user or {}
            ids = [websafe_encode(each) for each in (credential_id, user.get("id")) if each]
            if account in (None, user.get("name", self._user_names.get(credential_id)), *ids):
                return index
        raise WebAuthnError("NotAllowedError", f"the key does not offer the account {account!r}")

    @contextlib.contextmanager
    def _browser(
        self, device: CtapHidDevice, origin: str, touch: bool
    ) -> Iterator[tuple[Fido2Client, threading.Event]]:
        person = _Person(self.pin, touch)
        with self._parts()[1].touching(touch):
            yield Fido2Client(device, DefaultClientDataCollector(origin), person), person.cancel

    @contextlib.contextmanager
    def _connected(self) -> Iterator[CtapHidDevice]:
        """A channel for one ceremony, whose failures get WebAuthn's names."""
        with self._turn:
            emulator, watcher = self._parts()
            watcher.take_refusal()
            try:
                with contextlib.closing(open_udp(emulator.port)) as device:
                    yield device
            except (ClientError, CtapError, ValueError) as error:
                cause = error.cause if isinstance(error, ClientError) else error
                raise _named(cause, watcher.take_refusal()) from None

    @contextlib.contextmanager
    def _in_turn(self) -> Iterator[None]:
        """The lock, as a decorator."""
        with self._turn:
            yield

    def _parts(self) -> tuple[SiteEmulator, Watcher]:
        if self._running is None:
            raise RuntimeError("An EmulatedKey works only inside its `with` block.")
        return self._running

    def _forget(self) -> None:
        self._running = self._device = None


class _Person(UserInteraction):
    """One who will not touch the key closes the browser's dialog, which spares the time-out."""

    def __init__(self, pin: str | None, touch: bool) -> None:
        self._pin = pin
        self._touch = touch
        self.cancel = threading.Event()

    def prompt_up(self) -> None:
        if not self._touch:
            self.cancel.set()

    def request_pin(self, permissions: ClientPin.PERMISSION, rp_id: str | None) -> str | None:
        return self._pin and normalized(self._pin)


def _named(cause: object, refusal: str | None) -> WebAuthnError:
    if isinstance(cause, ValueError):  # python-fido2's objection to an extension's input or a PIN
        return WebAuthnError("NotSupportedError", str(cause))
    if not isinstance(cause, CtapError):
        return WebAuthnError("NotAllowedError", str(cause))
    if cause.code == CtapError.ERR.KEEPALIVE_CANCEL:
        return WebAuthnError("NotAllowedError", "the key was not touched")
    return WebAuthnError(_ERROR_NAMES.get(cause.code, "NotAllowedError"), refusal or str(cause))
