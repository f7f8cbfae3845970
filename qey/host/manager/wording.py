"""Puts each remedy in the page's words, which name its buttons."""

from qey.errors import QeyError
from qey.host.client.failures import Remark, Remedy, remark_of

_WORDS = {
    Remedy.ALLOW_NO_DEVICE_KEY: "to go on all the same, tick “Allow no device key”.",
    Remedy.ALLOW_WEAKER: "to go on all the same, tick “Allow weaker protection”.",
    Remedy.ALLOW_WEAKER_RESTORE: "to go on all the same, choose the protection “{1}” under “More "
    "choices”, and tick “Allow weaker protection”.",
    Remedy.ALLOW_WEAKER_SPARE: "first choose “Change the protection”, or tick “Allow weaker "
    "protection”.",
    Remedy.BACK_UP: "choose “Make a backup”.",
    Remedy.BACK_UP_BEFORE_RESET: "to keep that, choose “Make a backup” before “Reset the key”.",
    Remedy.BACK_UP_IF_PIN_KNOWN: "If you have forgotten the PIN, try “Replace a forgotten PIN”, "
    "which erases nothing. If you know the PIN, first choose “Make a backup”.",
    Remedy.BEGIN: "To replace another key or to be its spare, it needs “Restore a backup” or "
    "“Update the spare”; for a new key, choose “Set up the key”.",
    Remedy.CHANGE_PIN: "choose “Change the PIN”.",
    Remedy.CHECK_KEY: "to find it, choose “Check the key”.",
    Remedy.CHOOSE_BACKUP: "name the folder that has your copies, or choose “Make a backup”.",
    Remedy.FETCH_BACKUP: "If you have one elsewhere, choose its file. {0}",
    Remedy.CHOOSE_BETTER_PIN: "Choose another, such as four random words.",
    Remedy.CHOOSE_KEY: "To use the other, see Backup.",
    Remedy.CHOOSE_SECOND_PLACE: "Plug in its drive, or choose another place.",
    Remedy.GIVE_EXISTING_CODE: "For the card, choose “Enter a recovery code”.",
    Remedy.GIVE_NEW_CODE: "choose “Get a recovery code”.",
    Remedy.INSTALL_DRIVER: "in a terminal, run: sudo qey smartcard driver",
    Remedy.LIST_KEYS: "that key is in the list.",
    Remedy.LIST_PASSKEYS: "see “Passkeys”.",
    Remedy.MEND_FILE: "Put a good copy in its place, or dismiss this if you have none.",
    Remedy.NAME_SECOND_PLACE: "Choose it again, or dismiss this if you had none.",
    Remedy.PROTECT: "for this one, choose “Change the protection”.",
    Remedy.PROTECT_TWIN: "give both the same protection.",
    Remedy.RESET: "“Reset the key” empties it.",
    Remedy.RESET_PIN: "For that, choose “Replace a forgotten PIN”.",
    Remedy.RESTORE_TO_CARD: "the manual says how to restore it to a card in a reader.",
    Remedy.SEE_ALWAYS_UV: "see “Ask for the PIN at every use”.",
    Remedy.SEE_UNSEALED: "Its list marks each.",
    Remedy.SET_PIN: "choose “Set a PIN”.",
    Remedy.SET_UP: "to give it one, choose “Get a recovery code”.",
    Remedy.SET_UP_BEFORE_RESET: "to keep that, choose “Get a recovery code” and “Make a backup” "
    "before “Reset the key”.",
    Remedy.SET_UP_FIRST: "first choose “Set up the key”.",
    Remedy.SHARE_CODE: "“Enter a recovery code” gives it the code by its card.",
    Remedy.START_EMULATOR: "start one in a terminal, with: qey run --transport udp --port {0}",
    Remedy.UNLOCK: "choose “Unlock” first.",
    Remedy.UPDATE: "To take that in, update this key under Backup.",
    Remedy.UPDATE_FROM_EARLIER: "If you have an earlier backup, update this key from it.",
    Remedy.UPDATE_TWIN: "Plug that in, in place of this key, and update it under Backup.",
    Remedy.UPGRADE: "upgrade the older of the two; the manual says how.",
}


def for_the_page(said: str | Remark | QeyError | OSError) -> str:
    """Give the whole text of a remark or an error, with its remedy."""
    return remark_of(said).worded(_WORDS)
