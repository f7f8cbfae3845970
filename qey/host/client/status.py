"""What a Qey says of itself, as one typed value."""

from collections.abc import Mapping
from typing import NamedTuple

from fido2.ctap import CtapError
from fido2.ctap2 import ClientPin, Ctap2

from qey.errors import QeyError
from qey.host.client import vendor
from qey.host.client.access import has_pin
from qey.host.client.session import ERR, is_qey
from qey.shared.health import Health
from qey.shared.kinds import Tally, Unsaved
from qey.shared.modes import MODES, Mode
from qey.shared.wire import Response, Subcommand
from qey.shared.words import listed, visible

NEEDS_NEW_PIN = "The key needs a new PIN to be sealed; run: qey pin change"
TO_BEGIN = (
    "To replace another key or to be its spare, it needs 'qey restore' or 'qey spare'; for a new "
    "key, run: qey setup"
)
_TOO_OLD = "This Qey's software is older than these tools; upgrade it, as with 'qey card upgrade'."


class OutOfOrder(QeyError):
    """The key cannot say what it holds."""


class Status(NamedTuple):
    """Another maker's key has the defaults, and so has a Qey that cannot read its store."""

    version: str | None = None
    kernel: str | None = None
    ready_after: float | None = None  # seconds
    fault: str | None = None
    mode: Mode | None = None
    has_device_key: bool = False
    has_recovery: bool = False
    code_has_ended: bool = False  # its card has a file, whose hold a reset has ended
    was_reset: bool = False  # since it was plugged in
    has_screen: bool = False
    empty: bool = False
    locked: bool = False
    seals: bool | None = None
    needs_new_pin: bool = False  # its PIN is from before keys sealed their passkeys
    min_new_pin_length: int = 0  # getInfo states less while a shorter PIN is still valid
    tpm: str | None = None
    unsaved: Unsaved | None = None
    smart_card: bool | None = None  # as it will be at the next plug-in
    has_smart_card: bool = False
    otp_accounts: int | None = None
    challenge_slots: list[int] | None = None
    openpgp_keys: int | None = None
    can_hold_openpgp_keys: bool = False
    # Only from ``diagnose``:
    engine: str | None = None
    troubles: Mapping[str, str] = {}
    health: Health | None = None
    problems: tuple[str, ...] = ()  # of a store that could not be examined

    def require_in_order(self) -> "Status":
        """A key that is out of order can look like an empty one."""
        if self.fault:
            raise OutOfOrder(f"The key is out of order: {visible(self.fault)}")
        return self

    @property
    def backed_up(self) -> bool | None:
        """Whether the last backup holds all that the key does. None if the key cannot say."""
        return None if self.unsaved is None else not self.unsaved.parts()

    @property
    def last_backup(self) -> str:
        if self.unsaved is None:
            return "not stated"
        if self.unsaved.superseded:
            return "none that is known to open with the present code or PIN"
        if self.unsaved.secrets:
            return "none that the key knows of"
        if self.unsaved.parts():
            return f"lacks {listed(self.unsaved.parts())}"
        return "nothing to save yet" if self.empty else "up to date"

    @property
    def without_code(self) -> str:
        """Why a key that has no recovery code has none, and how it gets one."""
        ended = ", since a reset has ended the hold of its card's file" * self.code_has_ended
        if self.empty:
            return f"The key has no recovery code{ended}. {TO_BEGIN}"
        if self.has_screen:
            return f"The key has no recovery code{ended}; choose 'New recovery code' in its menu."
        return (
            f"The key has no recovery code that it can read{ended}; to give it one, run: qey setup"
        )

    def refusal_of_a_key_in_use(self) -> str:
        """With what a reset would lose."""
        if self.unsaved and not self.unsaved.parts():
            return "The key is in use, and its last backup holds all of it; 'qey reset' empties it."
        lacking = f", and no backup has {listed(self.unsaved.parts())}" if self.unsaved else ""
        save = "make a backup with 'qey backup'" if self.has_recovery else "run 'qey setup'"
        return f"The key is in use{lacking}; to keep that, {save} before 'qey reset' empties it."

    @property
    def has_unsaved_secret(self) -> bool:
        return self.unsaved is not None and self.unsaved.newest_secret


class Modes(NamedTuple):
    """Those that a key can have, each with its shortest new PIN."""

    min_pin_lengths: Mapping[Mode, int]
    chosen: Mode | None  # for an empty key, by its settings or on its screen
    tpm_obstacle: str | None  # of a chip that answers
    tpm_is_taken: bool

    @classmethod
    def of(cls, ctap: Ctap2) -> "Modes":
        reply = vendor.call(ctap, Subcommand.getModes)
        return cls(
            {MODES[name]: length for name, length in reply[Response.modes].items()},
            MODES.get(reply.get(Response.chosenMode, "")),
            reply.get(Response.tpmObstacle),
            reply.get(Response.tpmIsTaken, False),
        )

    def min_pin_length(self, mode: Mode) -> int:
        """Raises QeyError if the key cannot have this mode."""
        if mode not in self.min_pin_lengths:
            none = "No TPM answers on this key; fit one, or choose another protection."
            raise QeyError(visible(self.tpm_obstacle or none))
        return self.min_pin_lengths[mode]


def read(ctap: Ctap2) -> Status:
    """Of any security key."""
    return of_qey(ctap) if is_qey(ctap) else Status(min_new_pin_length=ctap.info.min_pin_length)


def of_qey(ctap: Ctap2, subcommand: Subcommand = Subcommand.getStatus) -> Status:
    if not is_qey(ctap):
        raise QeyError("The security key that is plugged in is not a Qey; nothing was done to it.")
    with vendor.refusals({ERR.INVALID_COMMAND: _TOO_OLD, ERR.INVALID_SUBCOMMAND: _TOO_OLD}):
        reply = vendor.call(ctap, subcommand)
    try:
        return parse(reply, has_pin=has_pin(ctap))
    except KeyError:
        raise QeyError(_TOO_OLD) from None


def require_in_order(ctap: Ctap2) -> None:
    read(ctap).require_in_order()


def pin_tries(ctap: Ctap2) -> tuple[int, bool] | None:
    """Those left, and whether the next needs a replug. None if the Qey cannot count them."""
    try:
        tries, needs_replug = ClientPin(ctap).get_pin_retries()
    except CtapError as error:
        if error.code == ERR.OTHER and is_qey(ctap):
            return None
        raise
    return tries, bool(needs_replug)


def pin_state(ctap: Ctap2) -> tuple[str, int | None]:
    """One of the words of ``qey info --json``, and the tries that are left."""
    if not has_pin(ctap):
        return "not_set", None
    if (left := pin_tries(ctap)) is None:
        return "unknown", None
    tries, needs_replug = left
    if tries == 0:
        return "blocked", tries
    if needs_replug:
        return "needs_replug", tries
    return "must_change" if ctap.info.force_pin_change else "set", tries


def parse(reply: vendor.Reply, *, has_pin: bool) -> Status:
    milliseconds = reply.get(Response.millisecondsToReady)
    status = Status(
        version=reply[Response.version],
        kernel=reply.get(Response.kernel),
        ready_after=None if milliseconds is None else milliseconds / 1000,
        fault=reply.get(Response.fault),
    )
    if Response.protect not in reply:
        return status
    protect, has_device_key = reply[Response.protect], reply[Response.hasDeviceKey]
    status = status._replace(
        mode=MODES[protect],
        has_device_key=has_device_key,
        has_recovery=reply[Response.hasRecoveryFile],
        code_has_ended=reply[Response.codeHasEnded],
        was_reset=reply[Response.wasReset],
        has_screen=reply[Response.hasScreen],
        empty=reply[Response.empty],
        locked=reply[Response.locked],
        seals=reply[Response.seals],
        needs_new_pin=has_pin and not reply[Response.seals],
        min_new_pin_length=reply[Response.minNewPinLength],
        tpm=reply.get(Response.tpm),
        unsaved=_unsaved(reply) if Response.unsavedSecrets in reply else None,
        smart_card=reply[Response.smartCard],
        has_smart_card=reply[Response.hasSmartCard],
        otp_accounts=reply.get(Response.otpAccounts),
        challenge_slots=reply.get(Response.challengeSlots),
        openpgp_keys=reply.get(Response.openPgpKeys),
        can_hold_openpgp_keys=reply[Response.canHoldOpenPgpKeys],
        engine=reply.get(Response.engine),
        troubles=reply.get(Response.troubles, {}),
    )
    problems = reply.get(Response.problems, [])
    if Response.passkeys in reply:
        return status._replace(health=Health(protect, has_device_key, vendor.held(reply), problems))
    return status._replace(problems=tuple(problems))


def _unsaved(reply: vendor.Reply) -> Unsaved:
    return Unsaved(
        reply[Response.unsavedSecrets],
        Tally(reply[Response.unsavedPasskeys], reply.get(Response.unsavedKeys)),
        reply[Response.unsavedLargeBlob],
        reply[Response.backupSuperseded],
        reply[Response.unsavedNewestSecret],
        reply[Response.unsavedChanges],
    )
