"""Why the site says no."""


class Refused(Exception):
    """Its message is one sentence for the person at the browser, and is never logged."""


class NoAccount(Refused):
    """No account has the name, which the page may then register."""
