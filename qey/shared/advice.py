"""Words the advice before a reset, which always says what still works and can be saved."""

from qey.shared.modes import Mode

NO_MORE_SECRETS = (
    "This key has moved to a stronger protection as often as it can; it goes on working with the "
    "one that it has (nothing was changed)."
)


def still_works(mode: Mode, *, always_uv: bool) -> str:
    """Say what a key whose PIN is blocked still does."""
    if mode.seals_all or always_uv:
        return "The key signs nothing without it."
    return "Second factors still work, and need no reset."


def saved_from_the_card(mode: Mode) -> str:
    if mode.uses_tpm:
        return "Nothing more can be saved from the card."
    return (
        "What no backup has can be saved from the card, in a Linux computer's reader, with "
        "'qey backup --state DIR'; what is sealed there opens if you remember the PIN."
    )


def after_blocked_pin(mode: Mode, *, always_uv: bool) -> str:
    """Say what still works and what can be saved, and only then that a reset is the way on."""
    return (
        f"The PIN is blocked. {still_works(mode, always_uv=always_uv)} {saved_from_the_card(mode)} "
        "A reset and a restore bring back all that a backup holds, under a new PIN."
    )
