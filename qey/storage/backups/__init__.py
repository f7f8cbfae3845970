"""Takes and restores backups, and merges a twin's."""
