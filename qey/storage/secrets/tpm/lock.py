"""Uses the counter and the share on the key's own chip. Passwords and shares cross encrypted."""

import functools

from tpm2_pytss import (
    ESYS_TR,
    TPM2_ALG,
    TPM2_CC,
    TPM2_HC,
    TPM2_RC,
    TPM2_SE,
    TPM2B_NV_PUBLIC,
    TSS2_Exception,
)

from qey.storage.errors import START_ANEW, TpmError
from qey.storage.secrets.tpm import layout
from qey.storage.secrets.tpm.bus import FROM_THE_CHIP, IN_THE_CLEAR, TO_THE_CHIP, Bus

_WRONG_OR_BLOCKED = (TPM2_RC.BAD_AUTH, TPM2_RC.AUTH_UNAVAILABLE)


class Lock:
    """Releases the share for the right password, and lets the owner change that password.

    ``public_key`` is that of the identity key. It comes from the card, and never from the chip.
    """

    def __init__(self, bus: Bus, public_key: bytes) -> None:
        self.bus = bus
        self._tpm = bus.tpm
        self._identity = bus.tpm.tr_deserialize(public_key)

    def tries_left(self) -> int:
        """Read how many guesses are left. Raises TpmError unless both indices are whole."""
        counter, _ = self.counter, self.share
        session = self.bus.using(self.bus.session(TPM2_SE.POLICY, ESYS_TR.NONE))
        self._tpm.policy_cp_hash(session, layout.reading_the_count())
        data = self._tpm.nv_read(counter, layout.COUNT.size, 0, ESYS_TR.OWNER, session)
        self.bus.flush(session)
        wrong, limit = layout.COUNT.unpack(bytes(data))
        return max(int(limit - wrong), 0)

    def guess(self, password: bytes) -> bytes | None:
        """Spend a try, and return the share if the password is right and a try was left."""
        share = self.share
        try:
            session = self._prove(self.counter, password)
        except TSS2_Exception as refusal:
            if refusal.error in _WRONG_OR_BLOCKED:
                return None
            raise
        encrypting = self.bus.using(session, FROM_THE_CHIP)
        return bytes(self._tpm.nv_read(share, layout.SHARE_SIZE, session1=encrypting))

    # With the owner's password

    def install(self, owner: bytes, password: bytes, share: bytes) -> None:
        """Set up the owner, the counter and the share on a blank chip.

        The policy also replaces any that an earlier owner has left.
        """
        tpm = self._tpm
        tpm.set_primary_policy(ESYS_TR.OWNER, layout.owner_policy(), TPM2_ALG.SHA256, self._hmac())
        tpm.hierarchy_change_auth(ESYS_TR.OWNER, owner, self._hmac(TO_THE_CHIP))
        tpm.tr_set_auth(ESYS_TR.OWNER, owner)
        tpm.nv_define_space(password, layout.counter(), session1=self._hmac(TO_THE_CHIP))
        tpm.nv_define_space(b"", layout.share(), session1=self._hmac())
        self._write(layout.COUNTER, layout.COUNT.pack(0, layout.TRIES))
        self._write(layout.SHARE, share)

    def restore_tries(self, owner: bytes) -> None:
        self._tpm.tr_set_auth(ESYS_TR.OWNER, owner)
        self._write(layout.COUNTER, layout.COUNT.pack(0, layout.TRIES))

    def read_share(self, owner: bytes) -> bytes:
        self._tpm.tr_set_auth(ESYS_TR.OWNER, owner)
        share, session = self.share, self._hmac(FROM_THE_CHIP)
        return bytes(self._tpm.nv_read(share, layout.SHARE_SIZE, 0, ESYS_TR.OWNER, session))

    def change_password(self, owner: bytes, password: bytes) -> None:
        """Change the counter's password in one write, so that at no time do two PINs have tries.

        A second session encrypts: the first would mix in the old password, which is not known.
        """
        counter = self.counter
        self._tpm.tr_set_auth(counter, b"")  # so that set-up's proof goes the same way
        session = self.bus.using(self._prove(ESYS_TR.OWNER, owner))
        self._tpm.policy_command_code(session, TPM2_CC.NV_ChangeAuth)
        self._tpm.nv_change_auth(counter, password, session, self._hmac(TO_THE_CHIP))

    def _write(self, index: int, data: bytes) -> None:
        found = self._tpm.tr_from_tpmpublic(index)
        self._tpm.nv_write(found, data, 0, ESYS_TR.OWNER, self._hmac(TO_THE_CHIP))

    # The indices

    @functools.cached_property
    def counter(self) -> ESYS_TR:
        return self._find(layout.counter())

    @functools.cached_property
    def share(self) -> ESYS_TR:
        return self._find(layout.share())

    def _find(self, index: TPM2B_NV_PUBLIC) -> ESYS_TR:
        handle = index.nvPublic.nvIndex
        if handle in self.bus.handles(TPM2_HC.NV_INDEX_FIRST):
            found = self._tpm.tr_from_tpmpublic(handle)
            if bytes(self._tpm.tr_get_name(found)) == layout.written_name(index):
                return found
        raise TpmError(f"The key's part of the TPM has been deleted or replaced; {START_ANEW}")

    # Sessions. Each is started at first need, since a salt costs the chip an ECDH.

    def _prove(self, entity: ESYS_TR, password: bytes) -> ESYS_TR:
        """Show the entity's password to the policy session, and return that session.

        The nonce ties the proof to our session, and not to one that took its handle on the bus.
        """
        session = self._policy
        self._tpm.policy_restart(session)
        self._tpm.tr_set_auth(entity, password)
        nonce = self._tpm.trsess_get_nonce_tpm(session)
        self._tpm.policy_secret(entity, session, nonce, b"", b"", 0, self._hmac())
        return session

    def _hmac(self, encrypted: int = IN_THE_CLEAR) -> ESYS_TR:
        return self.bus.using(self._salted_hmac, encrypted)

    @functools.cached_property
    def _salted_hmac(self) -> ESYS_TR:
        return self.bus.session(TPM2_SE.HMAC, self._identity)

    @functools.cached_property
    def _policy(self) -> ESYS_TR:
        return self.bus.session(TPM2_SE.POLICY, self._identity)
