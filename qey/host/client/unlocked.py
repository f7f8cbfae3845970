"""Calls that need the key unlocked. The PIN is asked for only if the key wants it."""

from collections.abc import Callable, Mapping
from typing import Any

from fido2.ctap import CtapError
from fido2.ctap2 import Ctap2

from qey.host.client import status, vendor
from qey.host.client.access import PERMISSION, PinSession, Token, is_locked
from qey.host.client.person import Person
from qey.host.client.session import ERR, when_waiting
from qey.shared.kinds import NO_SITE
from qey.shared.wire import Member, Subcommand

Members = Mapping[Member, Any]


class Unlocked:
    """Use it within ``connected`` or ``conversation``, which put the key's refusals into words."""

    def __init__(self, ctap: Ctap2, person: Person) -> None:
        self.state = status.of_qey(ctap).require_in_order()
        self._ctap = ctap
        self._person = person
        self._pin = PinSession.of(ctap, person)
        self._is_locked = is_locked(ctap)
        self._token: Token | None = None

    def call(
        self, subcommand: Subcommand, members: Members | Callable[[], Members], touch: str = ""
    ) -> vendor.Reply:
        """``touch`` ends "Touch the key". A function gives members that must be fresh."""
        if self._is_locked:
            self._pin.token(PERMISSION.GET_ASSERTION, NO_SITE)
            self._is_locked = False

        def attempt() -> vendor.Reply:
            given = {**(members() if callable(members) else members)}
            waiting = when_waiting(self._person.tell, f"Touch the key {touch}.")
            return vendor.call(
                self._ctap, subcommand, given | vendor.proof(self._token, subcommand), waiting
            )

        try:
            return attempt()
        except CtapError as error:
            if error.code not in (ERR.PUAT_REQUIRED, ERR.PIN_AUTH_INVALID):
                raise
        self._token = self._pin.token(PERMISSION.CREDENTIAL_MGMT)
        return attempt()
