"""Manages the passkeys on any maker's key, through authenticatorCredentialManagement.

A Qey is listed through its vendor command, which takes far fewer reports.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar

from fido2.ctap import CtapError
from fido2.ctap2 import ClientPin, CredentialManagement
from fido2.webauthn import (
    PublicKeyCredentialDescriptor,
    PublicKeyCredentialType,
    PublicKeyCredentialUserEntity,
)

from qey.crypto.algorithms import ALGORITHMS
from qey.errors import QeyError
from qey.host.client import vendor
from qey.host.client.features import algorithm_name, announcing, is_qey
from qey.host.client.person import Person
from qey.host.client.pin import ERR, Token
from qey.host.client.session import Session
from qey.shared.kinds import KEYS, Purpose
from qey.shared.limits import MAX_NAME_SIZE, normalized
from qey.shared.search import is_searchable, mentions
from qey.shared.vendor import table
from qey.shared.vendor.listings import ListPasskeys
from qey.shared.words import folded

T = TypeVar("T")

_RESULT = CredentialManagement.RESULT
_READ_ONLY = ClientPin.PERMISSION.PERSISTENT_CREDENTIAL_MGMT
_READ_WRITE = ClientPin.PERMISSION.CREDENTIAL_MGMT

# The token has expired or been replaced, or another program's request has ended the listing.
_INTERRUPTED = (ERR.PIN_AUTH_INVALID, ERR.PIN_TOKEN_EXPIRED, ERR.NOT_ALLOWED, ERR.INVALID_SEQ)
_ATTEMPTS = 3
_CARD_FULL = (
    "The key's SD card is too full to record the change, so nothing was changed; "
    "free some space on the card."
)


# By COSE algorithm, which the key states, and not by RP id, which a program can choose.
_KINDS = {purpose.algorithm: purpose for purpose in KEYS}


class Passkey(NamedTuple):
    id: bytes
    rp_id: str
    user_id: bytes
    name: str
    display_name: str
    algorithm: int
    sealed: bool | None = None  # another maker's key does not say

    @property
    def kind(self) -> Purpose:
        return _KINDS.get(self.algorithm, Purpose.SIGN_IN)

    @property
    def algorithm_name(self) -> str:
        return self.kind.algorithm_name or algorithm_name(self.algorithm)

    @property
    def post_quantum(self) -> bool:
        if self.kind is not Purpose.SIGN_IN:
            return True
        return self.algorithm in ALGORITHMS and ALGORITHMS[self.algorithm].post_quantum


class Keyring:
    """Lists, deletes and renames passkeys, and gets a new token whenever it needs one.

    An ordinary token lasts ten minutes, which one site's passkeys alone can outlast over USB. So
    reading uses CTAP 2.3's read-only token, which has no time limit, if the key offers it.
    """

    def __init__(self, session: Session, *, changing: bool = False) -> None:
        self._session = session
        read_only = is_qey(session.ctap) or CredentialManagement.is_readonly_supported(
            session.ctap.info
        )
        # A PIN that is entered on the key gives one token, so a change must be made with the first.
        one_entry = changing and session.ctap.info.options.get("uv")
        self._permission = _READ_ONLY if read_only and not one_entry else _READ_WRITE
        self._manager = self._authorized(self._permission)

    def count(self) -> int:
        return int(self._attempt(lambda: self._manager.get_metadata())[_RESULT.EXISTING_CRED_COUNT])

    def passkeys(self, progress: Callable[[int], None], query: str = "") -> list[Passkey]:
        """List passkeys, by site and name. ``progress`` is told how many have been read.

        ``query`` keeps those whose id begins with it, or whose site or names have it.
        """
        if not is_searchable(query):
            return []
        if is_qey(self._session.ctap):
            passkeys = self._attempt(partial(self._of_qey, query, progress))
        else:
            held: list[Passkey] = []
            for site in self._attempt(lambda: self._manager.enumerate_rps()):
                held += self._attempt(partial(self._of_site, site, len(held), progress))
            text = folded(query)
            passkeys = [p for p in held if mentions(text, p.id, p.rp_id, p.name, p.display_name)]
        return sorted(passkeys, key=lambda passkey: (passkey.rp_id, passkey.name, passkey.id))

    def delete(self, passkey: Passkey) -> None:
        self._change(lambda: self._manager.delete_cred(_descriptor(passkey)))

    def update(self, passkey: Passkey) -> None:
        """Store both names, since the key drops one that is left out."""
        user = PublicKeyCredentialUserEntity(
            id=passkey.user_id,
            name=passkey.name or None,  # python-fido2 would send an empty string as an array
            display_name=passkey.display_name or None,
        )
        self._change(lambda: self._manager.update_user_info(_descriptor(passkey), user))

    def _change(self, step: Callable[[], object]) -> None:
        if self._permission != _READ_WRITE:
            self._permission, self._manager = _READ_WRITE, self._authorized(_READ_WRITE)
        try:
            self._attempt(step)
        except CtapError as error:
            if error.code == ERR.KEY_STORE_FULL:
                raise QeyError(_CARD_FULL) from None
            raise

    def _of_qey(self, query: str, progress: Callable[[int], None]) -> list[Passkey]:
        ctap, proving = self._session.ctap, self._manager.pin_uv
        token = Token(proving.protocol, proving.token)
        watcher = _CountingPasskeys(self.count(), progress)
        reply = vendor.exchange(ctap, table.LIST_PASSKEYS, ListPasskeys(query), token, watcher)
        if not query:
            progress(len(reply.passkeys))
        return [
            Passkey(
                id=each.id,
                rp_id=each.rp_id,
                user_id=each.user_id,
                name=each.name,
                display_name=each.display_name,
                algorithm=-each.negated_algorithm,
                sealed=each.sealed,
            )
            for each in reply.passkeys
        ]

    def _of_site(
        self, site: Mapping[int, Any], before: int, progress: Callable[[int], None]
    ) -> list[Passkey]:
        try:
            first = self._manager.enumerate_creds_begin(site[_RESULT.RP_ID_HASH])
        except CtapError as error:
            if error.code == ERR.NO_CREDENTIALS:  # deleted since the sites were read
                return []
            raise
        passkeys: list[Passkey] = []
        for _ in range(first.get(_RESULT.TOTAL_CREDENTIALS, 1)):
            reply = self._manager.enumerate_creds_next() if passkeys else first
            passkeys.append(_passkey(site, reply))
            progress(before + len(passkeys))
        return passkeys

    def _attempt(self, step: Callable[[], T]) -> T:
        """Do a step, and start it over with a new token if it is interrupted."""
        for _ in range(_ATTEMPTS):
            try:
                return step()
            except CtapError as error:
                if error.code not in _INTERRUPTED:
                    raise
            self._manager = self._authorized(self._permission)
        raise QeyError(
            "The listing keeps being interrupted; close other programs that use the key."
        )

    def _authorized(self, permission: ClientPin.PERMISSION) -> CredentialManagement:
        ctap = announcing(self._session.ctap, self._session.person, "Touch the key's button.")
        return CredentialManagement(ctap, *self._session.token(permission))


class _CountingPasskeys(Person):
    """Turns the progress of a transfer, which is in bytes, into a number of passkeys."""

    def __init__(self, total: int, progress: Callable[[int], None]) -> None:
        super().__init__()
        self._total = total
        self._progress = progress

    @contextlib.contextmanager
    def transfer(self, verb: str, size: int) -> Iterator[Callable[[int], None]]:
        yield lambda done: self._progress(self._total * done // size)


def checked_name(typed: str) -> str:
    name = normalized(typed)
    try:
        size = len(name.encode())
    except UnicodeEncodeError:
        raise QeyError("The new name is not UTF-8 text.") from None
    if size > MAX_NAME_SIZE:
        raise QeyError(f"A name can have at most {MAX_NAME_SIZE} bytes, and that has {size}.")
    return name


def _passkey(site: Mapping[int, Any], reply: Mapping[int, Any]) -> Passkey:
    user = reply[_RESULT.USER]
    return Passkey(
        id=reply[_RESULT.CREDENTIAL_ID]["id"],
        rp_id=site[_RESULT.RP].get("id", ""),
        user_id=user["id"],
        name=user.get("name", ""),
        display_name=user.get("displayName", ""),
        algorithm=reply[_RESULT.PUBLIC_KEY][3],
    )


def _descriptor(passkey: Passkey) -> PublicKeyCredentialDescriptor:
    return PublicKeyCredentialDescriptor(type=PublicKeyCredentialType.PUBLIC_KEY, id=passkey.id)
