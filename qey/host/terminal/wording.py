"""Puts each remedy in the terminal's words, which name commands."""

from qey.errors import QeyError
from qey.host.client.failures import Remark, Remedy, remark_of

_WORDS = {
    Remedy.ALLOW_NO_DEVICE_KEY: "to go on with less protection, add --without-device-key.",
    Remedy.ALLOW_WEAKER: "if you mean that, add --allow-weaker.",
    Remedy.ALLOW_WEAKER_RESTORE: "add --protect {0}, or else --protect {1} --allow-weaker.",
    Remedy.ALLOW_WEAKER_SPARE: "first run 'qey protect' on it, or add --allow-weaker.",
    Remedy.BACK_UP: "run: {backup}",
    Remedy.BACK_UP_BEFORE_RESET: "to keep that, make a backup with 'qey backup' before "
    "'qey reset' empties it.",
    Remedy.BACK_UP_IF_PIN_KNOWN: "If you have forgotten the PIN, try 'qey pin reset', which "
    "erases nothing. If you know the PIN, first run: {backup}",
    Remedy.BEGIN: "To replace another key or to be its spare, it needs 'qey restore' or "
    "'qey spare'; for a new key, run: qey setup",
    Remedy.CHANGE_PIN: "run: qey pin change",
    Remedy.CHECK_KEY: "to find it, run: qey doctor",
    Remedy.CHOOSE_BACKUP: "name its file, or make one: qey backup",
    Remedy.FETCH_BACKUP: "If you have one elsewhere, name its file after 'qey pin reset'. {0}",
    Remedy.CHOOSE_BETTER_PIN: "Choose another, such as four random words, or add --allow-weaker.",
    Remedy.CHOOSE_KEY: "to see or to use them, run: qey choose",
    Remedy.CHOOSE_SECOND_PLACE: "Plug in its drive, or name another: qey backup --copy-to DIR",
    Remedy.GIVE_EXISTING_CODE: "For the card, put it in a reader, run 'qey card setup', and "
    "answer 'existing'.",
    Remedy.GIVE_NEW_CODE: "put that in a reader and run: qey card setup",
    Remedy.INSTALL_DRIVER: "run: sudo qey smartcard driver",
    Remedy.LIST_KEYS: "to print that key, run: qey {0} list",
    Remedy.LIST_PASSKEYS: "see: qey passkeys list",
    Remedy.MEND_FILE: "Put a good copy in its place, or move it out of the folder. If you have "
    "none, run: {backup}",
    Remedy.NAME_SECOND_PLACE: "Delete that file, or name the place again: qey backup --copy-to DIR",
    Remedy.PROTECT: "for this one, run: qey protect {0}",
    Remedy.PROTECT_TWIN: "To give the twin this key's protection, plug it in and run: "
    "qey protect {0}",
    Remedy.RESET: "'qey reset' empties it.",
    Remedy.RESET_PIN: "For that, run: qey pin reset",
    Remedy.RESTORE_TO_CARD: "restore it to the card's directory with --state.",
    Remedy.SEE_ALWAYS_UV: "see 'qey config always-uv'.",
    Remedy.SEE_UNSEALED: "To see which, run: qey {0} list",
    Remedy.SET_PIN: "set one with: qey pin set",
    Remedy.SET_UP: "to give it one, run: qey setup",
    Remedy.SET_UP_BEFORE_RESET: "to keep that, run 'qey setup' before 'qey reset' empties it.",
    Remedy.SET_UP_FIRST: "first run 'qey setup', or else add --allow-weaker.",
    Remedy.SHARE_CODE: "For that, put its card in a reader, run 'qey card setup', and answer "
    "'existing'.",
    Remedy.START_EMULATOR: "start one with: qey run --transport udp --port {0}",
    Remedy.UNLOCK: "unlock it with: qey unlock",
    Remedy.UPDATE: "to take that in, run: qey spare",
    Remedy.UPDATE_FROM_EARLIER: "If you have an earlier backup, name it to 'qey spare'. If not: "
    "qey spare --forget '{0}'",
    Remedy.UPDATE_TWIN: "Plug that in and run 'qey spare', or if you no longer have it: "
    "qey spare --forget '{0}'",
    Remedy.UPGRADE: "upgrade the older of the two, the key as with 'qey card upgrade'.",
}


def backup_command(udp_port: int | None) -> str:
    return "qey backup" + ("" if udp_port is None else f" --udp {udp_port}")


def in_words(said: str | Remark | QeyError | OSError, udp_port: int | None = None) -> str:
    """Give the whole text of a remark or an error, with its remedy."""
    return remark_of(said).worded(_WORDS, backup=backup_command(udp_port))
