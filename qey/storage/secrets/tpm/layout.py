"""Defines what Qey keeps on the chip, and who may do what with it. All of it is a stored format.

Nothing here uses the TPM's own dictionary-attack logic, which takes an unplug for a wrong guess.
"""

import hashlib
import struct

from tpm2_pytss import (
    TPM2_ALG,
    TPM2_CC,
    TPM2_NT,
    TPM2_RH,
    TPM2B_NV_PUBLIC,
    TPM2B_PUBLIC,
    TPMA_NV,
    TPMA_OBJECT,
    TPMS_NV_PUBLIC,
)

from qey.shared.limits import PIN_RETRIES

IDENTITY, COUNTER, SHARE = 0x81005159, 0x01805159, 0x0180515A

COUNT = struct.Struct(">II")  # TPMS_NV_PIN_COUNTER_PARAMETERS: wrong guesses, and their limit
SHARE_SIZE = 32
TRIES = PIN_RETRIES

_EMPTY_POLICY = bytes(32)
_OWNER = int(TPM2_RH.OWNER).to_bytes(4)


def _extend(policy: bytes, command: int, argument: bytes) -> bytes:
    return hashlib.sha256(policy + int(command).to_bytes(4) + argument).digest()


def _only(policy: bytes, command: int) -> bytes:
    return _extend(policy, TPM2_CC.PolicyCommandCode, int(command).to_bytes(4))


def _secret_of(name: bytes) -> bytes:
    """Compute the policy that PolicySecret gives for the entity of this name.

    That command hashes twice: the second time with its policyRef, which is empty.
    """
    return hashlib.sha256(_extend(_EMPTY_POLICY, TPM2_CC.PolicySecret, name)).digest()


def counter() -> TPM2B_NV_PUBLIC:
    """Define the index that counts wrong passwords until a right one comes.

    Its password is derived from the PIN.

    Its policy is for the owner alone, to change the PIN. Whoever passes any policy of an index can
    test its password uncounted: by PolicyAuthValue, or by having a reply encrypted under it.
    """
    kind = TPM2_NT.PIN_FAIL << TPMA_NV.TPM2_NT_SHIFT
    policy = _only(_secret_of(_OWNER), TPM2_CC.NV_ChangeAuth)
    return _index(COUNTER, COUNT.size, kind | TPMA_NV.AUTHREAD, policy)


def share() -> TPM2B_NV_PUBLIC:
    """Define the index that holds the share, which is read with the counter's password.

    Only the owner can make a counter of that name.
    """
    return _index(SHARE, SHARE_SIZE, TPMA_NV.POLICYREAD, _secret_of(written_name(counter())))


def reading_the_count() -> bytes:
    """Compute the cpHash of the command that reads the count, with its handles, size and offset."""
    handles = _OWNER + written_name(counter())
    return _extend(b"", TPM2_CC.NV_Read, handles + struct.pack(">HH", COUNT.size, 0))


def owner_policy() -> bytes:
    """Compute the policy that lets anyone read the count in the owner's name, and do no more."""
    return _extend(_EMPTY_POLICY, TPM2_CC.PolicyCpHash, reading_the_count())


def _index(handle: int, size: int, attributes: int, policy: bytes) -> TPM2B_NV_PUBLIC:
    return TPM2B_NV_PUBLIC(
        nvPublic=TPMS_NV_PUBLIC(
            nvIndex=handle,
            nameAlg=TPM2_ALG.SHA256,
            attributes=attributes | TPMA_NV.OWNERWRITE | TPMA_NV.OWNERREAD | TPMA_NV.NO_DA,
            authPolicy=policy,
            dataSize=size,
        )
    )


def written_name(index: TPM2B_NV_PUBLIC) -> bytes:
    """Compute the name that an index has after its first write, which changes its definition."""
    written, _ = TPM2B_NV_PUBLIC.unmarshal(index.marshal())
    written.nvPublic.attributes |= TPMA_NV.WRITTEN
    return bytes(written.get_name())


def identity(unique: bytes) -> TPM2B_PUBLIC:
    """Define the key that sessions are salted to. ``unique`` makes it another at each set-up."""
    key = TPM2B_PUBLIC.parse(
        "ecc256:aes128cfb",
        objectAttributes=TPMA_OBJECT.DEFAULT_TPM2_TOOLS_CREATEPRIMARY_ATTRS | TPMA_OBJECT.NODA,
    )
    key.publicArea.unique.ecc.x = unique
    return key
