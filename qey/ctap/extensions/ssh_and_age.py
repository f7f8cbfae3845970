"""Implements qey-ssh and qey-age, which are Qey's own extensions: see docs/protocol.md."""

import hashlib
from typing import NamedTuple

from qey.crypto import age_key, ssh_key
from qey.crypto.age_key import AgeKey
from qey.crypto.ssh_key import SshKey
from qey.ctap import purposes
from qey.ctap.extensions.base import Assertion, Extension, Intent
from qey.ctap.params import Params
from qey.ctap.purposes import step
from qey.ctap.status import CtapError, Status
from qey.device.owner import Approval
from qey.shared import kinds
from qey.shared.kinds import Creation, Input, Output, Purpose
from qey.shared.limits import MAX_TOUCH_LASTS
from qey.storage.contents.credential import Credential, CredProtect


class Use(NamedTuple):
    """Holds what a request wants an SSH or age key to do.

    With no data, the request is for a description of each key.
    """

    data: bytes | None
    reply_key: bytes | None
    open_only: bool
    message: bytes | None  # of which an SSH key's data is the digest


class _KeyExtension(Extension):
    """Makes, describes and uses the keys of one purpose.

    A description needs neither touch nor PIN. A result needs what the key was made to need.
    """

    data_size: int

    def registration_input(self, inputs: Params) -> int | None:
        """Read the seconds for which a touch is to last."""
        if type(inputs.map[self.identifier]) is not dict:
            return 0 if inputs.required(self.identifier, bool) else None
        seconds = inputs.nested(self.identifier).unsigned(Creation.touchLasts) or 0
        if seconds > MAX_TOUCH_LASTS:
            raise CtapError(Status.INVALID_PARAMETER, "a touch lasts for 300 s at most", step)
        return seconds

    def shape(self, seconds: int, credential: Credential) -> Credential:
        return credential._replace(touch_lasts=seconds)

    def sign_in_input(self, inputs: Params) -> Use | None:
        if self.identifier not in inputs:
            return None
        members = inputs.nested(self.identifier)
        use = Use(
            members.optional(Input.data, bytes),
            members.optional(Input.replyKey, bytes),
            bool(members.optional(Input.openOnly, bool)),
            members.optional(Input.message, bytes),
        )
        if use.data is not None and len(use.data) != self.data_size:
            raise CtapError(Status.INVALID_LENGTH, "the data has the wrong length", step)
        return use

    def open_only(self, use: Use) -> bool:
        return use.open_only

    def admit(self, use: Use, intent: Intent) -> None:
        if intent.client_data_hash != kinds.client_data_hash(use.data or b"", use.reply_key or b""):
            raise CtapError(Status.INVALID_PARAMETER, "clientDataHash is not the input's", step)
        if use.data is None and not intent.present:
            return
        if use.data is None or not intent.named:
            raise CtapError(Status.MISSING_PARAMETER, "a use needs data and an allowList", step)
        self.admit_data(use.data, use.reply_key, intent)
        if intent.present and _needs_pin(intent.credential) and not intent.verified:
            raise CtapError(Status.PUAT_REQUIRED, "this key was made to need the PIN", step)

    def sign_in(self, use: Use, assertion: Assertion) -> None:
        credential = assertion.credential
        if use.data is None:
            assertion.outputs[self.identifier] = _description(assertion)
        elif assertion.present:
            assertion.signature = self.result(credential.seed, use.data, use.reply_key)

    def admit_data(self, data: bytes, reply_key: bytes | None, intent: Intent) -> None:
        raise NotImplementedError

    def result(self, seed: bytes, data: bytes, reply_key: bytes | None) -> bytes:
        raise NotImplementedError


class Ssh(_KeyExtension):
    identifier = kinds.SSH.extension
    purpose = Purpose.SSH
    data_size = ssh_key.DIGEST_SIZE

    def admit(self, use: Use, intent: Intent) -> None:
        if use.message is not None and hashlib.sha512(use.message).digest() != use.data:
            raise CtapError(Status.INVALID_PARAMETER, "data is not the message's digest", step)
        super().admit(use, intent)

    def explain(self, use: Use, approval: Approval) -> Approval:
        from qey.ctap.extensions import ssh_data  # it would slow every start

        return ssh_data.explain(use.message, approval)

    def admit_data(self, data: bytes, reply_key: bytes | None, intent: Intent) -> None:
        if not intent.present:
            raise CtapError(Status.INVALID_OPTION, "a signature needs a touch", step)

    def result(self, seed: bytes, data: bytes, reply_key: bytes | None) -> bytes:
        return SshKey(seed).sign(data)


class Age(_KeyExtension):
    """Decrypts the key of an age file.

    With no touch, it says only whether a file is for the key.
    """

    identifier = kinds.AGE.extension
    purpose = Purpose.AGE
    data_size = age_key.WRAPPED_SIZE

    def admit_data(self, data: bytes, reply_key: bytes | None, intent: Intent) -> None:
        if reply_key is None and intent.present:
            raise CtapError(Status.MISSING_PARAMETER, "replyKey is missing", step)
        if reply_key is not None and not intent.present:
            raise CtapError(Status.INVALID_OPTION, "a decryption needs a touch", step)
        if reply_key is not None and not age_key.is_public_key(reply_key):
            raise CtapError(Status.INVALID_PARAMETER, "replyKey is no public key", step)
        if AgeKey(intent.credential.seed).unwrap(data, age_key.IN_FILE) is None:
            raise CtapError(Status.NO_CREDENTIALS, "the file is not for this key", step)

    def result(self, seed: bytes, data: bytes, reply_key: bytes | None) -> bytes:
        file_key = AgeKey(seed).unwrap(data, age_key.IN_FILE)
        assert file_key is not None and reply_key is not None
        return age_key.wrap(file_key, reply_key, age_key.IN_REPLY)


def _description(assertion: Assertion) -> dict[Output, object]:
    assert assertion.passkey is not None
    credential, context = assertion.credential, assertion.context
    description: dict[Output, object] = {
        Output.publicKey: purposes.public_bytes(credential),
        Output.userName: assertion.passkey.user.name,
        Output.verifyRequired: _needs_pin(credential),
        Output.revision: context.vault().revision(),
    }
    if credential.touch_lasts:
        description[Output.touchLasts] = credential.touch_lasts
    if context.protected:
        description[Output.sealed] = context.vault().is_sealed(assertion.found)
    return description


def _needs_pin(credential: Credential) -> bool:
    return credential.cred_protect == CredProtect.REQUIRED
