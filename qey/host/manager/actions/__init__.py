"""Lists the actions that the page can ask for.

Each is as thin as its command, and uses the same session.
"""

from qey.host.manager.actions import backups, holdings, settings

ACTIONS = {each.__name__: each for part in (backups, holdings, settings) for each in part.ACTIONS}
