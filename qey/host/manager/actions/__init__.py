"""Lists the actions that the page can ask for.

Each is as thin as its command, and uses the same session.
"""

from qey.host.manager.actions import backups, codes, keys, passkeys, settings

_PARTS = (backups, codes, keys, passkeys, settings)
ACTIONS = {each.__name__: each for part in _PARTS for each in part.ACTIONS}
