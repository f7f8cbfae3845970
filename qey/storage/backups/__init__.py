"""Taking and restoring backups, and merging a twin's."""
