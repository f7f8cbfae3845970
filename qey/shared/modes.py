"""Defines the protection modes. Callers ask a mode what it is like, and never compare its name."""

from typing import NamedTuple

from qey.shared.limits import MIN_PIN_LENGTH


class Mode(NamedTuple):
    name: str  # the value of the setting "protect"
    strength: int  # a restore to a lower one needs the owner's word
    seals_all: bool  # second factors too, so the key signs nothing until it has had its PIN
    min_pin_length: int
    shortest_pin: int  # however low the setting "min_pin_length" is
    starts_with_always_uv: bool
    headline: str  # for a menu on the screen
    summary: str
    uses_tpm: bool = False

    def pin_floor(self, setting: int | None) -> int:
        """Return the least length of a new PIN, given the setting "min_pin_length"."""
        return max(setting or self.min_pin_length, self.shortest_pin)

    def outranks(self, other: "Mode") -> bool:
        return self.strength > other.strength


FILE = Mode(
    "file",
    strength=0,
    seals_all=False,
    min_pin_length=8,
    shortest_pin=MIN_PIN_LENGTH,
    starts_with_always_uv=False,
    headline="file: seal passkeys",
    summary="A PIN seals passkeys. Second factors stay open, and need only a touch.",
)
PIN = Mode(
    "pin",
    strength=1,
    seals_all=True,
    min_pin_length=12,
    shortest_pin=12,
    starts_with_always_uv=True,
    headline="pin: seal all",
    summary="Everything is sealed under a PIN of 12 characters or more.",
)
TPM = Mode(
    "tpm",
    strength=2,
    seals_all=True,
    min_pin_length=6,
    shortest_pin=6,
    starts_with_always_uv=False,
    headline="tpm: chip seals all",
    summary="A TPM allows 8 guesses at the PIN. With no backup, a dead chip is the end.",
    uses_tpm=True,
)

MODES = {mode.name: mode for mode in (FILE, PIN, TPM)}
BY_STRENGTH = {mode.strength: mode for mode in MODES.values()}
DEFAULT = FILE


def consequences(old: Mode, new: Mode) -> list[str]:
    """List what the owner of a key in use must know before its protection changes."""
    if new.outranks(old):
        said = ["Second factors will need the PIN once after each plug-in."] * (not old.seals_all)
        said += ["With no backup, a dead TPM is the end of the key."] * new.uses_tpm
        readable = "Old blocks of the card may still give away "
        if old.seals_all:
            return [*said, f"{readable}all that was made before, to one who guesses the old PIN."]
        return [
            *said,
            f"{readable}the second factors that were made before, and the rest to one who guesses "
            "the old PIN.",
        ]
    said = ["A thief with the card will have any number of guesses at the PIN."] * old.uses_tpm
    if not new.seals_all:
        said += [
            "Second factors will be readable from the card, and so will all that was made with "
            "Qey 1.2 or before."
        ]
    return said
