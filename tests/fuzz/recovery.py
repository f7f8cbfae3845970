"""The vendor command as a target for the fuzzer. It reaches each row of the table."""

from fido2 import cbor
from fido2.ctap import CtapError
from fido2.hid import CTAPHID

from qey.host.client.pin import Token
from qey.host.client.vendor import exchange
from qey.shared.vendor import codec, table
from qey.shared.vendor.table import SUBCOMMANDS, Needs
from tests.support import vendor
from tests.support.rig import ERR
from tests.support.subcommands import Screen, Stores, holdings

_TOUCHES = Needs.TOUCH | Needs.LONG_TOUCH


class Vendor:
    """Nothing fails as a fault, and nothing succeeds or changes without its row's authority."""

    def __init__(self, directory):
        self._stores = Stores(directory)

    def __call__(self, data):
        from tests.fuzz.targets import Choices

        choices = Choices(data)
        with self._stores.key(choices.pick(["used", "used", "open", "empty"])) as key:
            for _ in range(8):
                if choices:
                    self._step(key, choices, choices.pick(list(SUBCOMMANDS.values())))
            assert key.faults == []

    def _step(self, key, choices, row):
        if choices.below(6) == 0:
            frame = {1: row.number, 4: choices.take(8), choices.pick([5, 6, 7]): choices.below(9)}
            reply = key.call(CTAPHID.CBOR, (b"\x51" + cbor.encode(choices.spoil(frame)))[:7609])
            assert reply[0] != ERR.OTHER and len(reply) <= 7609
            return
        request, token = codec.to_plain(self._stores.request(row)), None
        for _ in range(choices.pick([0, 0, 0, 1, 2])):
            request = choices.spoil(request)
        key.person.display, key.person.touches = None, True
        try:
            token = vendor.managing(key) if choices.below(3) else None
            self._stores.lead_up_to(key, row, token)
        except CtapError:  # an earlier step has changed the PIN, or the key is no twin
            return
        key.person.display = (
            Screen() if (Needs.SCREEN in row.needs) == (choices.below(8) > 0) else None
        )
        key.person.touches, key.person.asked = choices.below(8) > 0, []
        before, had_pin = holdings(key), key.store.pin.is_set
        try:
            exchange(key.ctap, row, request, token and Token(key.protocol, token))
        except CtapError as error:
            assert error.code != ERR.OTHER and holdings(key) == before
            return
        if row is not table.BACK_UP:  # for which the step before may have served
            assert token or not (had_pin and Needs.TOKEN in row.needs)
            assert not row.needs & _TOUCHES or (key.person.touches and key.person.asked)
        assert Needs.LONG_TOUCH not in row.needs or key.person.asked[-1] == 5.0


TARGETS = {"vendor": Vendor}
