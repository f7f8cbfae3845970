"""The error that ends a command."""


class QeyError(Exception):
    """A failure that the owner can act on. Its message is one sentence that gives the cause."""
