"""The numbers of Qey's vendor command, for the key and for the owner's tools."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from qey.shared.kinds import Tally

COMMAND = 0x51
SEALED = 0x51  # a member of enumerateCredentials, in the request and in each reply

# Less than 32 reports, which is all that Windows queues for a client by default.
FRAGMENT_SIZE = 1700


class Member(IntEnum):
    subCommand = 0x01
    pinUvAuthProtocol = 0x02
    pinUvAuthParam = 0x03
    offset = 0x04
    fragment = 0x05
    time = 0x06
    order = 0x07
    size = 0x08
    codeName = 0x09
    protect = 0x0A
    asSpare = 0x0B
    allowWeaker = 0x0C
    head = 0x0D
    existingCode = 0x0E
    account = 0x0F
    newAccount = 0x10
    slot = 0x11
    on = 0x12
    seconds = 0x13
    withoutDeviceKey = 0x14
    # Only within an order
    code = 0x20
    newPin = 0x21
    pinHash = 0x22
    digest = 0x23
    accounts = 0x24
    numbering = 0x25
    secret = 0x26
    fixedLength = 0x27


class Subcommand(IntEnum):
    getStatus = 0x01
    diagnose = 0x02
    backupBegin = 0x03
    backupRead = 0x04
    backupSaved = 0x05
    orderBegin = 0x06
    restoreOrder = 0x07
    restoreWrite = 0x08
    restoreOnKey = 0x09
    enterNewPin = 0x0A
    lock = 0x0B
    eraseTpm = 0x0C
    getModes = 0x0D
    setUp = 0x0E
    protect = 0x0F
    spareBegin = 0x10
    checkOnKey = 0x11
    otpList = 0x12
    otpAdd = 0x13
    otpCode = 0x14
    otpRename = 0x15
    otpDelete = 0x16
    challengePut = 0x17
    challengeDelete = 0x18
    smartCard = 0x19
    openPgpList = 0x1A
    openPgpTouch = 0x1B


class Refused(IntEnum):
    """Status codes from the vendor's range."""

    NEEDS_REPLUG = 0xF0
    WEAKER = 0xF1
    NOT_PAIRED = 0xF2
    NO_TWIN = 0xF3
    OWN_BACKUP = 0xF4
    OLDER = 0xF5
    NO_MORE_SECRETS = 0xF6
    NO_DEVICE_KEY = 0xF7
    OTHER_RECOVERY_CODE = 0xF8
    UNPROVEN = 0xF9


class Response(IntEnum):
    # getStatus
    fault = 0x01
    hasRecoveryFile = 0x02
    protect = 0x03
    hasDeviceKey = 0x04
    empty = 0x05
    unsavedSecrets = 0x06
    unsavedPasskeys = 0x07
    unsavedLargeBlob = 0x08
    # diagnose
    version = 0x09
    kernel = 0x0A
    millisecondsToReady = 0x0B
    engine = 0x0C
    problems = 0x0D
    # diagnose and backupBegin
    passkeys = 0x0E
    # backupBegin: the file's size, and what could not be read
    size = 0x0F
    damage = 0x10
    # backupRead
    fragment = 0x11
    # orderBegin
    publicKey = 0x12
    # diagnose: what is wrong besides the store, by part
    troubles = 0x13
    # Of passkeys and of unsavedPasskeys, how many are SSH and age keys, by the purpose's number
    keys = 0x14
    unsavedKeys = 0x15
    # getStatus
    backupSuperseded = 0x16
    locked = 0x17
    hasScreen = 0x18
    # The last restoreWrite, beside passkeys and keys
    clockLooksWrong = 0x19
    # getStatus: the maker, model and firmware of a TPM that has answered
    tpm = 0x1A
    # getStatus
    seals = 0x1B
    minNewPinLength = 0x1C
    unsavedNewestSecret = 0x1D
    unsavedChanges = 0x1E
    codeHasEnded = 0x1F
    wasReset = 0x20
    # getModes: the shortest PIN of each that the key can have; the one that its settings or its
    # screen have chosen; and why a TPM that answers cannot be used
    modes = 0x21
    chosenMode = 0x22
    tpmObstacle = 0x23
    tpmIsTaken = 0x24
    # checkOnKey
    created = 0x25
    # protect
    unsealed = 0x26
    # getStatus: whether the smart card is on, whether it is there, and what it holds
    smartCard = 0x27
    hasSmartCard = 0x28
    otpAccounts = 0x29
    challengeSlots = 0x2A
    openPgpKeys = 0x2B
    # otpAdd, otpCode and openPgpList
    outcomes = 0x2C
    truncatedMac = 0x2D  # RFC 4226's 31-bit number, and the account's count of digits
    millisecondsLeft = 0x2E
    slots = 0x2F
    # getStatus
    canHoldOpenPgpKeys = 0x30
    # backupBegin: it tells a key's backups from its twin's
    writer = 0x31


def token_message(subcommand: Subcommand) -> bytes:
    """What a token authenticates, in the form of CTAP 2.1 § 6.5.8."""
    return b"\xff" * 32 + bytes([COMMAND, subcommand])


class SpareReport(NamedTuple):
    """What an update has done to a spare. A passkey is named by its site and its user."""

    added: int = 0
    removed: int = 0
    changed: int = 0
    own: int = 0  # which the spare has, and the backup has not
    lacking: int = 0  # which were deleted on the spare
    conflicts: Sequence[tuple[str, str]] = ()  # accounts for which it keeps a passkey of its own
    keeps_large_blob: bool = False
    counting: Sequence[tuple[str, str]] = ()  # passkeys that send a signature counter
    others_may_count: bool = False
    spare: bytes = b""  # its name, as the writer of its own backups


def tally_members(
    held: Tally, total: Response = Response.passkeys, keys: Response = Response.keys
) -> dict[IntEnum, Any]:
    members: dict[IntEnum, Any] = {total: held.total}
    return members | ({} if held.keys is None else {keys: dict(held.keys)})
