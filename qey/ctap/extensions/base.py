"""What an extension is, and the two drafts that it may change."""

from typing import Any, ClassVar, NamedTuple

from qey.ctap.context import Context
from qey.ctap.params import Params
from qey.device.owner import Approval
from qey.shared.kinds import Purpose
from qey.storage.contents.credential import Credential, Found


class Registration:
    """A credential in the making: it has its touch and its id, and is not stored yet."""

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
    """What a getAssertion is about to do with its first credential, before the touch."""

    credential: Credential
    client_data_hash: bytes
    named: bool  # in an allowList, so that no other credential will answer
    present: bool
    verified: bool


class Assertion:
    """One credential's answer, before it is signed."""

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
        """Any program can make a request that is neither, so that gets no secret."""
        return self.present or self.verified


class Extension:
    """Each half reads its input with the request, and acts on it after the touch.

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
        """§ 6.1.2, step 15"""

    def sign_in_input(self, inputs: Params) -> Any:
        return None

    def open_only(self, value: Any) -> bool:
        """Whether a locked key is to answer with what is not sealed, and not ask for its PIN."""
        return False

    def explain(self, value: Any, approval: Approval) -> Approval:
        """Add what the key itself can read in the input, for the owner to see."""
        return approval

    def admit(self, value: Any, intent: Intent) -> None:
        """May refuse, so that nobody touches the key for a request that cannot succeed."""

    def sign_in(self, value: Any, assertion: Assertion) -> None:
        """§ 6.2.2, step 10, for each credential that answers."""
