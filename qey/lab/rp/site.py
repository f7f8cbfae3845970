"""Keeps the relying party's accounts, and runs WebAuthn's two ceremonies. It knows no HTTP."""

import contextlib
import hashlib
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fido2.server import Fido2Server, reject_cross_origin
from fido2.webauthn import (
    AttestedCredentialData,
    AuthenticationResponse,
    AuthenticatorData,
    PublicKeyCredentialRpEntity,
    PublicKeyCredentialUserEntity,
    RegistrationResponse,
    ResidentKeyRequirement,
    UserVerificationRequirement,
)

from qey.crypto.algorithms import ALGORITHMS
from qey.host.web import Json
from qey.lab.rp.challenges import LIFETIME, Challenges
from qey.lab.rp.errors import NoAccount, Refused

RP_ID = "localhost"
MAX_ACCOUNTS = 1000
MAX_NAME_SIZE = 64  # all that a key must keep

# Most preferred first.
OFFERED = (-50, -49, -48, -36, -35, -47, -8, -7)


@dataclass
class _Account:
    name: str
    credential: AttestedCredentialData
    counter: int


class _Registration(NamedTuple):
    state: object
    name: str


class _SignIn(NamedTuple):
    state: object
    name: str | None


class Site:
    """Registers accounts, each with one credential, and signs them in.

    One thread at a time may use it.
    """

    def __init__(self, origin: str) -> None:
        self._origin = origin
        self._accounts: dict[str, _Account] = {}
        self._registrations = Challenges[_Registration]()
        self._sign_ins = Challenges[_SignIn]()

    def begin_registration(
        self, name: str, algorithms: Sequence[object], *, discoverable: bool, pin: bool
    ) -> Json:
        name = _clean(name)
        self._require_room(name)
        chosen = [number for number in OFFERED if number in algorithms]
        if not chosen:
            raise Refused("Choose at least one of the algorithms.")
        options, state = self._server(chosen).register_begin(
            PublicKeyCredentialUserEntity(id=_handle(name), name=name, display_name=name),
            resident_key_requirement=ResidentKeyRequirement(_requirement(discoverable)),
            user_verification=UserVerificationRequirement(_requirement(pin)),
        )
        self._registrations.add(options.public_key.challenge, _Registration(state, name))
        return dict(options.public_key)

    def complete_registration(self, answer: Json) -> Json:
        """Verify a registration, and make its account (WebAuthn § 7.1)."""
        with _verifying():
            response = RegistrationResponse.from_dict(answer)
            state, name = self._registrations.take(response.response.client_data.challenge)
            auth_data = self._server().register_complete(state, response)
        credential = auth_data.credential_data
        assert credential is not None
        if self._owner(credential.credential_id):
            raise Refused("That credential is registered already.")
        self._require_room(name)
        replaced = name in self._accounts
        self._accounts[name] = _Account(name, credential, auth_data.counter)
        return _report(self._accounts[name], auth_data, signature=None) | {"replaced": replaced}

    def begin_sign_in(self, name: str | None, *, pin: bool) -> Json:
        """Make the options for a sign-in.

        Without a name, the key is asked for any passkey that it has for this site.
        """
        if name is not None:
            name = _clean(name)
            if name not in self._accounts:
                raise NoAccount(
                    "That name is new, or the site forgot it when it stopped; register it first."
                )
        options, state = self._server().authenticate_begin(
            None if name is None else [self._accounts[name].credential],
            user_verification=UserVerificationRequirement(_requirement(pin)),
        )
        self._sign_ins.add(options.public_key.challenge, _SignIn(state, name))
        return dict(options.public_key)

    def complete_sign_in(self, answer: Json) -> Json:
        """Verify a sign-in (WebAuthn § 7.2).

        fido2.server leaves the user handle and the counter to its caller.
        """
        with _verifying():
            response = AuthenticationResponse.from_dict(answer)
            state, name = self._sign_ins.take(response.response.client_data.challenge)
            account = self._identify(name, response.raw_id, response.response.user_handle)
            self._server().authenticate_complete(state, [account.credential], response)
        auth_data = response.response.authenticator_data
        if account.counter and auth_data.counter <= account.counter:  # zero: it keeps no count
            raise Refused("The signature counter did not rise, so this key may be a copy.")
        account.counter = auth_data.counter
        return _report(account, auth_data, response.response.signature)

    def _identify(self, name: str | None, credential_id: bytes, handle: bytes | None) -> _Account:
        account = self._owner(credential_id)
        again = "register the name again, with “Store a passkey” ticked"
        if account is None and (name or handle in [_handle(each) for each in self._accounts]):
            raise Refused(
                "That passkey's name has a newer credential, which may not be stored on the key; "
                f"sign in with the name, or {again}."
            )
        if account is None:
            raise Refused(f"The site forgot that passkey when it stopped; {again}.")
        if name not in (None, account.name):
            raise Refused("That credential belongs to another account.")
        if (handle or name is None) and handle != _handle(account.name):
            raise Refused("The user handle is not that of the credential's account.")
        return account

    def _owner(self, credential_id: bytes) -> _Account | None:
        accounts = self._accounts.values()
        return next((a for a in accounts if a.credential.credential_id == credential_id), None)

    def _require_room(self, name: str) -> None:
        if name not in self._accounts and len(self._accounts) >= MAX_ACCOUNTS:
            raise Refused(f"The site has {MAX_ACCOUNTS:,} accounts; restart it to clear them.")

    def _server(self, algorithms: Sequence[int] = OFFERED) -> Fido2Server:
        return Fido2Server(
            PublicKeyCredentialRpEntity(id=RP_ID, name="Qey test site"),
            verify_origin=lambda origin: origin == self._origin,
            verify_top_origin=reject_cross_origin,
            allowed_algorithms=algorithms,
            timeout=LIFETIME * 1000,
        )


def _requirement(wanted: bool) -> str:
    return "required" if wanted else "discouraged"


def _handle(name: str) -> bytes:
    """Derive a user handle from the name.

    It is the same after a restart, so that the key replaces the passkey which the site forgot.

    A real site keeps a random one, which says nothing about the name (WebAuthn § 14.6.1).
    """
    return hashlib.sha256(f"Qey test site: {name}".encode()).digest()[:16]


def _clean(name: str) -> str:
    name = unicodedata.normalize("NFC", name.strip())
    try:
        size = len(name.encode())
    except UnicodeEncodeError:
        raise Refused("The user name is not valid Unicode text.") from None
    if not size:
        raise Refused("Enter a user name, not only spaces.")
    if size > MAX_NAME_SIZE:
        raise Refused(
            f"That user name is too long: a key keeps {MAX_NAME_SIZE} bytes of one, and each "
            "letter beyond A to Z takes two or more."
        )
    return name


@contextlib.contextmanager
def _verifying() -> Iterator[None]:
    """Turn python-fido2's errors into refusals.

    It raises ValueError for a wrong answer, and anything for a malformed one.
    """
    try:
        yield
    except Refused:
        raise
    except ValueError as error:
        raise Refused(f"The answer failed verification: {str(error).rstrip('.')}.") from None
    except Exception:
        raise Refused("The answer is not a WebAuthn response.") from None


def _report(account: _Account, auth_data: AuthenticatorData, signature: bytes | None) -> Json:
    public_key = account.credential.public_key
    algorithm = ALGORITHMS[public_key[3]]
    return {
        "user": account.name,
        "algorithm": algorithm.name,
        "post_quantum": algorithm.post_quantum,
        "flags": [flag.name for flag in AuthenticatorData.FLAG if flag & auth_data.flags],
        "counter": auth_data.counter,
        "public_key_size": sum(len(v) for v in public_key.values() if isinstance(v, bytes)),
        "signature_size": None if signature is None else len(signature),
    }
