"""Wraps the suite in pytest plugins, so that its files are never edited."""

import contextlib
import re
import sys
from collections.abc import Iterator
from typing import Any

import fido2.hid
import pytest
from fido2.hid import CtapHidDevice
from fido2.hid.base import HidDescriptor

from qey.errors import QeyError
from qey.host.client.connection import UdpConnection, require_qey, udp_descriptor
from qey.host.client.emulator import Emulator

MIN_PASSED = 76
# These want PIN_NOT_SET from getPINRetries, for which § 6.5.5.2 defines no error.
_CONTRADICTS_SPECIFICATION = "test_clientpin.py::test_set_and_reset["
_NOT_OFFERED = re.compile(r"test_bioenroll\.py|::test_ep_|::test_read_only_|[-\[][PR]S256[-\]]")


class EmulatedKey:
    """Shows the emulator to the suite as the only USB key, and replugs it when told to."""

    def __init__(self, emulator: Emulator) -> None:
        self._emulator = emulator
        self._patch = pytest.MonkeyPatch()
        self._patch.setattr(fido2.hid, "list_descriptors", self._descriptors)
        self._patch.setattr(fido2.hid, "open_connection", lambda _: UdpConnection(emulator.port))
        self._patch.setattr(fido2.hid, "open_device", lambda _: emulator.connect())

    def _descriptors(self) -> list[HidDescriptor]:
        return [udp_descriptor(self._emulator.port)] if self._emulator.process else []

    def pytest_collection_finish(self) -> None:
        printer = sys.modules["tests.device"].Printer
        self._patch.setattr(printer, "print", lambda *_: None)
        self._patch.setattr(printer, "remove", lambda _: self._emulator.unplug())
        # The suite first notes that the key has gone, then asks for it back.
        self._patch.setattr(printer, "insert", lambda _: self._emulator.plug_in())


class OnlyQey:
    """Lets the suite open no key but a Qey.

    The suite opens whatever is plugged in, again after each replug, so this checks every time.
    """

    def __init__(self) -> None:
        self._open_connection = fido2.hid.open_connection
        pytest.MonkeyPatch().setattr(fido2.hid, "open_connection", self._open_if_qey)

    def _open_if_qey(self, descriptor: HidDescriptor) -> Any:
        with contextlib.closing(self._open_connection(descriptor)) as connection:
            try:
                require_qey(CtapHidDevice(descriptor, connection))
            except QeyError as error:
                pytest.exit(str(error))
        return self._open_connection(descriptor)


class Verdict:
    def __init__(self) -> None:
        self._outcomes: dict[str, str] = {}

    @pytest.fixture(autouse=True)
    def _pin_for_the_next_case(self, request: pytest.FixtureRequest) -> Iterator[None]:
        """Set the PIN again after a case that is expected to fail.

        The two expected failures stop between their reset and their setting of the PIN.
        """
        yield
        if _CONTRADICTS_SPECIFICATION in request.node.nodeid:
            manager = request.getfixturevalue("dev_manager")
            if not manager.info.options["clientPin"]:
                manager.setup()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            self._outcomes[report.nodeid] = report.outcome

    def _named(self, outcome: str) -> list[str]:
        return [case for case, result in self._outcomes.items() if result == outcome]

    def _unexpected(self) -> list[str]:
        failed = [case for case in self._named("failed") if _CONTRADICTS_SPECIFICATION not in case]
        return failed + [case for case in self._named("skipped") if not _NOT_OFFERED.search(case)]

    def holds(self) -> bool:
        return len(self._named("passed")) >= MIN_PASSED and not self._unexpected()

    def summary(self) -> str:
        passed, skipped, failed = (len(self._named(x)) for x in ("passed", "skipped", "failed"))
        lines = [f"Unexpected: {case} {self._outcomes[case]}" for case in self._unexpected()]
        lines.append(
            f"Conformance {'holds' if self.holds() else 'does NOT hold'}: of "
            f"{len(self._outcomes)} cases, {passed} pass, {skipped} are skipped and {failed} fail. "
            "Biometrics, enterprise attestation, the persistent token and RSA may be skipped, and "
            "only test_set_and_reset may fail."
        )
        return "\n".join(lines)
