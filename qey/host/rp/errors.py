"""Why the site says no."""


class Refused(Exception):
    """Its message is one sentence for the person at the browser, and is never logged."""
