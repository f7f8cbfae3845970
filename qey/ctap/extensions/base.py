"""Defines an extension, and the two drafts of a reply that it may change."""

from typing import Any, ClassVar, NamedTuple

from qey.ctap.context import Context
from qey.ctap.params import Params
from qey.device.owner import Approval
from qey.shared.kinds import Purpose
from qey.storage.contents.credential import Credential, Found


class Registration:
    """Holds a credential in the making, which has its touch and its id but is not stored yet."""

    def __init__(self, context: Context, rp_id_hash: bytes, made: Found, *, verified: bool) -> None:
        self.context = context
        self.rp_id_hash = rp_id_hash
        self.verified = verified
        self.made = made
        self.credential = made.credential
        # For the extensions to change:
        self.outputs: dict[str, Any] = {}
        self.cred_blob = b""
        self.large_blob_key: bytes | None = None


class Intent(NamedTuple):
    """Says what a getAssertion is about to do with its first credential, before the touch."""

    credential: Credential
    client_data_hash: bytes
    named: bool  # in an allowList, so that no other credential will answer
    present: bool
    verified: bool


class Assertion:
    """Holds one credential's answer, before it is signed."""

    def __init__(self, context: Context, found: Found, *, present: bool, verified: bool) -> None:
        self.context = context
        self.found = found
        self.credential = found.credential
        self.passkey = found.passkey
        self.present = present
        self.verified = verified
        # For the extensions to change:
        self.outputs: dict[str, Any] = {}
        self.large_blob_key: bytes | None = None
        self.signature = b""  # for a purpose other than signing in, which never gets WebAuthn's

    @property
    def attended(self) -> bool:
        """Tell whether the request has a touch or the PIN.

        Any program can make a request that has neither, so that gets no secret.
        """
        return self.present or self.verified


class Extension:
    """Defines an extension, with one half for a registration and one for a sign-in.

    Each half reads its input with the request, and acts on it after the touch.

    A half whose input is None does not act, so no output is sent that was not asked for.
    Browsers refuse any such output.
    """

    identifier: ClassVar[str]
    # A request with this extension makes, and finds, only credentials of this purpose.
    purpose: ClassVar[Purpose | None] = Purpose.SIGN_IN  # None goes with any

    def registration_input(self, inputs: Params) -> Any:
        return None

    def shape(self, value: Any, credential: Credential) -> Credential:
        """Set what the id will hold. It comes before the touch, which may depend on it."""
        return credential

    def register(self, value: Any, registration: Registration) -> None:
        """Act on the input, once a registration has its touch (§ 6.1.2, step 15)."""

    def sign_in_input(self, inputs: Params) -> Any:
        return None

    def open_only(self, value: Any) -> bool:
        """Tell whether a locked key answers with what is not sealed, and asks for no PIN."""
        return False

    def explain(self, value: Any, approval: Approval) -> Approval:
        """Add what the key itself can read in the input, for the owner to see."""
        return approval

    def admit(self, value: Any, intent: Intent) -> None:
        """Refuse a request that cannot succeed, before anybody touches the key for it."""

    def sign_in(self, value: Any, assertion: Assertion) -> None:
        """Act on the input, for each credential that answers (§ 6.2.2, step 10)."""
