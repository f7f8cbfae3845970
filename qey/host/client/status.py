"""Says what a key's state means to its owner."""

from fido2.ctap import CtapError
from fido2.ctap2 import ClientPin, Ctap2

from qey.host.client.failures import Failure, Remark, Remedy
from qey.host.client.features import has_pin, is_qey
from qey.host.client.pin import ERR
from qey.host.folders.standing import Standing
from qey.shared.modes import Mode
from qey.shared.vendor.status import Modes, Status
from qey.shared.words import listed, visible

NEEDS_NEW_PIN = Remark("The key needs a new PIN to be sealed.", Remedy.CHANGE_PIN)


def without_recovery_code(state: Status) -> Remark:
    """Say why a key has no recovery code, and how it gets one."""
    ended = ", since a reset has revoked its card's file" if state.code_has_ended else ""
    if state.empty:
        return Remark(f"The key has no recovery code{ended}.", Remedy.BEGIN)
    if state.has_screen:
        menu = "choose 'New recovery code' in its menu"
        return Remark(f"The key has no recovery code{ended}; {menu}.")
    return Remark(f"The key has no recovery code that it can read{ended}.", Remedy.SET_UP)


def in_use(state: Status) -> Remark:
    """Say that a key is not empty, and what a reset would lose."""
    if (standing := Standing(state)).backed_up:
        held = standing.what_it_holds
        return Remark(f"The key is in use, and a backup here holds {held}.", Remedy.RESET)
    parts = state.unsaved.parts() if state.unsaved else None
    lacking = f", and no backup has {listed(parts)}" if parts else ""
    lacking += ", and its last backup is not on this computer" * (parts == [])
    remedy = Remedy.BACK_UP_BEFORE_RESET if state.has_recovery else Remedy.SET_UP_BEFORE_RESET
    return Remark(f"The key is in use{lacking}.", remedy)


def min_pin_length(modes: Modes, mode: Mode) -> int:
    """Give the shortest new PIN of a protection, or refuse one that the key cannot have."""
    if mode not in modes.min_pin_lengths:
        none = "No TPM answers on this key; fit one, or choose another protection."
        raise Failure(visible(modes.tpm_obstacle or none))
    return modes.min_pin_lengths[mode]


def pin_tries(ctap: Ctap2) -> tuple[int, bool] | None:
    """Give the tries left, and whether the next needs a replug, or None if the Qey cannot count."""
    try:
        tries, needs_replug = ClientPin(ctap).get_pin_retries()
    except CtapError as error:
        if error.code == ERR.OTHER and is_qey(ctap):
            return None
        raise
    return tries, bool(needs_replug)


def pin_state(ctap: Ctap2) -> tuple[str, int | None]:
    """Name the PIN's state as the manual's JSON does, and give the tries that are left."""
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
