"""Words the advice that both the key and the computer give."""

from qey.shared.modes import Mode

NO_MORE_SECRETS = (
    "This key has moved to a stronger protection as often as it can; it goes on working with the "
    "one that it has (nothing was changed)."
)


def still_works(mode: Mode, *, always_uv: bool) -> str:
    """Say what a key whose PIN is blocked still does."""
    if mode.seals_all or always_uv:
        return "The key signs nothing without it."
    return "Second factors still work."


def saved_from_the_card(mode: Mode) -> str:
    if mode.uses_tpm:
        return "What no backup has cannot be saved from the card."
    return (
        "What no backup has can be saved from the card, in a Linux computer's reader, with "
        "'qey backup --state DIR'; what is sealed there opens if you remember the PIN."
    )


def after_blocked_pin(mode: Mode, *, always_uv: bool) -> str:
    """Say what still works, and that nothing need be lost."""
    return (
        f"The PIN is blocked. {still_works(mode, always_uv=always_uv)} With its recovery code and "
        "a backup, the key takes a new PIN and keeps all that it holds."
    )
