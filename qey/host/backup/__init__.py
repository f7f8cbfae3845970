"""Making, checking and restoring backups, and updating a spare. Nothing here has a terminal."""
