"""Makes, checks and restores backups, and updates a spare. Nothing here has a terminal."""
