"""Defines the errors that tell why the site says no."""


class Refused(Exception):
    """Ends a request that the site will not serve.

    Its message is one sentence for the person at the browser, and is never logged.
    """


class NoAccount(Refused):
    """Says that no account has the name, which the page may then register."""
