"""The emulator, python-fido2 as the browser, and a person."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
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
from fido2.webauthn import CollectedClientData
from fido2.webauthn import UserVerificationRequirement as Verification

from qey.host.client.connection import open_udp
from qey.host.client.features import has_pin
from qey.shared.limits import normalized
from qey.testing import _options, _playwright, _results, _wrong
from qey.testing._attachment import Attachment
from qey.testing._emulator import SiteEmulator
from qey.testing._errors import WebAuthnError
from qey.testing._memory import Memory
from qey.testing._watcher import Watcher

_Json = dict[str, Any]

_CHOSEN_PIN = "an emulated key's PIN"
_ERROR_NAMES: dict[int, str] = {
    CtapError.ERR.CREDENTIAL_EXCLUDED: "InvalidStateError",
    CtapError.ERR.UNSUPPORTED_ALGORITHM: "NotSupportedError",
}


class EmulatedKey:
    """A new Qey in a process of its own, from the start of a ``with`` block to its end.

    ``pin`` is what the person types when asked. If one is given, the key starts with it.
    ``protect`` is the key's setting of that name. ``state`` is a folder that keeps the key
    between runs. Threads that share the key take turns.
    """

    def __init__(
        self,
        *,
        pin: str | None = None,
        protect: Literal["file", "pin"] = "file",
        state: str | os.PathLike[str] | None = None,
    ) -> None:
        self.pin = pin
        self._protect = protect
        self._state = None if state is None else Path(state).absolute()
        self._turn = threading.RLock()
        self._opened = contextlib.ExitStack()
        self._running: tuple[SiteEmulator, Watcher] | None = None
        self._device: CtapHidDevice | None = None
        self._memory = Memory()

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as opened:
            emulator = opened.enter_context(SiteEmulator(self._state, self._protect))
            self._running = emulator, opened.enter_context(contextlib.closing(Watcher(emulator)))
            opened.callback(self._forget)
            self._memory = Memory.load(emulator.state)
            emulator.set_backup_flags(self._memory.backup_eligible, self._memory.backup_state)
            if self.pin is None and self._memory.chose_pin:
                self.pin = _CHOSEN_PIN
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
            self._memory.backup_eligible, self._memory.backup_state = bool(eligible), bool(state)
            self._remember()

    def replug(self) -> None:
        """Cut the key's power and start it again."""
        with self._turn:
            emulator, watcher = self._parts()
            self._device = None
            with watcher.touching(False):
                emulator.replug()

    def attach(self, browser: Any) -> Attachment:
        """Put the key behind ``navigator.credentials``, until the key's block ends.

        ``browser`` is a Playwright page or context, or a Selenium driver. With Playwright's
        asynchronous API, await the result.
        """
        self._parts()
        attachment = Attachment(self)
        if hasattr(browser, "expose_binding"):
            _playwright.connect(browser, attachment)
        elif hasattr(browser, "capabilities"):
            from qey.testing import _selenium  # it needs a package that Selenium brings

            self._opened.callback(_selenium.Connection(browser, attachment).close)
        else:
            raise TypeError("attach() takes a Playwright page or context, or a Selenium driver.")
        return attachment

    def create(
        self,
        options: Mapping[str, Any],
        *,
        origin: str,
        top_origin: str | None = None,
        touch: bool = True,
        wrong: str | None = None,
    ) -> dict[str, Any]:
        """``navigator.credentials.create``, from and to WebAuthn's JSON."""
        frame = _Frame(origin, top_origin)
        parsed = _options.for_create(options, frame.origin)
        attested = parsed.attestation not in (None, "none")
        _wrong.check(wrong, _wrong.PACKED if attested else _wrong.NONE)
        selection = parsed.authenticator_selection
        assert selection is not None
        discoverable = selection.resident_key != "discouraged"
        extensions = dict(parsed.extensions or {})
        no_blob = not discoverable and _options.only_prefers(extensions.get("largeBlob"))
        if no_blob:  # only a passkey has one, and the key would refuse rather than go without
            del extensions["largeBlob"]
        with self._connected() as device, self._spoiling(wrong) as spoil:
            verification = self._verification(
                Ctap2(device), selection.user_verification, extensions, discoverable=discoverable
            )
            selection = replace(selection, user_verification=verification)
            with self._browser(device, frame, touch) as (browser, cancel):
                made = browser.make_credential(
                    replace(parsed, authenticator_selection=selection, extensions=extensions),
                    cancel,
                )
            self._memory.user_names[made.id] = parsed.user.name
            self._remember()
            signed = made.response.attestation_object.auth_data + made.response.client_data.hash
            result = spoil(_results.registration_json(made, attested=attested), signed)
        if no_blob:
            result["clientExtensionResults"]["largeBlob"] = {"supported": False}
        return result

    def get(
        self,
        options: Mapping[str, Any],
        *,
        origin: str,
        top_origin: str | None = None,
        touch: bool = True,
        account: str | None = None,
        wrong: str | None = None,
    ) -> dict[str, Any]:
        """``navigator.credentials.get``. ``account`` is a user name, user id or credential id."""
        frame = _Frame(origin, top_origin)
        parsed = _options.for_get(options, frame.origin)
        _wrong.check(wrong, _wrong.SIGN_IN)
        with self._connected() as device, self._spoiling(wrong) as spoil:
            verification = self._verification(
                Ctap2(device), parsed.user_verification, parsed.extensions, discoverable=False
            )
            with self._browser(device, frame, touch) as (browser, cancel):
                found = browser.get_assertion(
                    replace(parsed, user_verification=verification), cancel
                )
                chosen = found.get_response(self._choose(found, account))
            signed = chosen.response.authenticator_data + chosen.response.client_data.hash
            return spoil(_results.assertion_json(chosen), signed)

    @contextlib.contextmanager
    def _spoiling(self, wrong: str | None) -> Iterator[Callable[[_Json, bytes], _Json]]:
        """Yield a function that puts the fault, if any, into an answer made within the block.

        The function also takes the message that the key signed for that answer.
        """
        emulator = self._parts()[0]

        def spoil(credential: _Json, signed: bytes) -> _Json:
            if wrong is not None:
                _wrong.spoil(credential["response"], wrong, emulator.signer_of(signed))
            return credential

        with contextlib.nullcontext() if wrong is None else emulator.noting_signers():
            yield spoil

    def _remember(self) -> None:
        if self._state is not None:
            self._memory.save(self._state)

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
            self._memory.chose_pin = self.pin == _CHOSEN_PIN
            self._remember()

    def _choose(self, found: AssertionSelection, account: str | None) -> int:
        """The key offers the newest first."""
        for index, assertion in enumerate(found.get_assertions()):
            credential_id, user = assertion.credential["id"], assertion.user or {}
            ids = [websafe_encode(each) for each in (credential_id, user.get("id")) if each]
            name = user.get("name", self._memory.user_names.get(ids[0]))  # told only after a PIN
            if account in (None, name, *ids):
                return index
        raise WebAuthnError("NotAllowedError", f"the key does not offer the account {account!r}")

    @contextlib.contextmanager
    def _browser(
        self, device: CtapHidDevice, frame: "_Frame", touch: bool
    ) -> Iterator[tuple[Fido2Client, threading.Event]]:
        person = _Person(self.pin, touch)
        with self._parts()[1].touching(touch):
            yield Fido2Client(device, frame, person), person.cancel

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


class _Frame(DefaultClientDataCollector):
    """Collects the client data of a page, or of a frame that is inside another origin's page."""

    def __init__(self, origin: str, top_origin: str | None) -> None:
        self.origin = _options.origin_of(origin)
        self._top_origin = None if top_origin is None else _options.origin_of(top_origin)
        super().__init__(self.origin)

    def collect_client_data(self, options: Any) -> tuple[CollectedClientData, str]:
        data, rp_id = super().collect_client_data(options)  # type: ignore[no-untyped-call]
        if self._top_origin is not None:
            data = CollectedClientData.create(
                data.type, data.challenge, data.origin, True, self._top_origin
            )
        return data, rp_id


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
