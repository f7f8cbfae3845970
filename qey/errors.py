"""The error that ends a command."""


class QeyError(Exception):
    """A failure that the owner can act on. Its message is one sentence that gives the cause."""


class Slip(QeyError):
    """What the owner has typed will not do, and they may type it again."""


def cause(error: QeyError | OSError) -> str:
    """The sentence for the owner."""
    if isinstance(error, QeyError):
        return str(error)
    where = f"{error.filename}: " if error.filename else ""
    return f"{where}{error.strerror or error}."


def too_new(what: object, version: int, newest: int) -> str:
    return (
        f"{what} has format version {version}, and this Qey reads only up to {newest}; "
        "upgrade Qey (nothing was changed)."
    )
