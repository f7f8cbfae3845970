"""The vendor command as a target for the fuzzer."""

import contextlib
import shutil

import cbor2
from fido2 import cbor
from fido2.hid import CTAPHID

from qey.shared import envelope
from qey.shared.recovery_code import RecoveryCode
from tests.support import vendor
from tests.support.rig import ERR, PERMISSION, PIN, CoreRig

CODE = RecoveryCode(b"c" * 20)


class Vendor:
    """No backup begins without the PIN and a touch, and no restore ends without a long one."""

    def __init__(self, directory):
        self._directory, self._card = directory, CODE.recipient()
        with contextlib.closing(CoreRig(directory / "used", None, None, self._card)) as core:
            core.pin.set_pin(PIN)
            core.passkey()
            self._file = vendor.backup(core)
        CoreRig(directory / "empty").close()

    def __call__(self, data):
        from tests.fuzz.targets import Choices

        choices, working = Choices(data), self._directory / "working"
        shutil.rmtree(working, ignore_errors=True)
        shutil.copytree(self._directory / choices.pick(["used", "empty"]), working)
        with contextlib.closing(CoreRig(working, None, None, self._card)) as core:
            last, held, was_empty = {}, False, core.store.empty
            for _ in range(12):
                if not choices:
                    break
                request = self._request(core, choices, last)
                for _ in range(choices.pick([0, 0, 0, 1, 2])):
                    request = choices.spoil(request)
                core.person.touches = choices.below(8) > 0
                core.person.asked.clear()
                reply = core.call(CTAPHID.CBOR, (b"\x51" + cbor.encode(request))[:7609])
                assert reply[0] != ERR.OTHER and len(reply) <= 7609, core.faults
                last = cbor.decode(reply[1:]) if len(reply) > 1 else {}
                held |= core.person.touches and core.person.asked == [5.0]
                if 0x0F in last:
                    assert core.person.touches and core.person.asked and 3 in request
                assert core.store.empty == was_empty or held

    def _request(self, core, choices, last):
        """Mostly the step that follows the last reply, so that whole transfers happen."""
        follows = vendor.ORDER if 0x12 in last else vendor.READ if last else vendor.WRITE
        subcommand = choices.pick([follows] * 4 + [vendor.BEGIN, vendor.RESTORE, *range(1, 9)])
        if subcommand == vendor.BEGIN:
            has_pin = core.store.pin.is_set
            token = core.token(PERMISSION.CREDENTIAL_MGMT) if has_pin else bytes(32)
            return {1: subcommand, 2: 2, 3: vendor.proof(core, token)["param"], 6: vendor.NOW}
        if subcommand == vendor.ORDER and 0x12 in last:
            order = vendor.order_for(
                self._file, choices.pick([CODE, CODE, RecoveryCode(bytes(20))]), PIN
            )
            order = choices.pick([order, order, order, choices.spoil(order)])
            sealed = envelope.seal_order(cbor2.dumps(order), subcommand, last[0x12])
            return {1: subcommand, 7: sealed}
        offset, end = choices.pick([(0, None), (0, 1700), (1700, None)])
        return {1: subcommand, 4: offset, 5: self._file[offset:end], 7: choices.take(8) * 150}


TARGETS = {"vendor": Vendor}
