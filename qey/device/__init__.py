"""What is the key's own and no protocol's: its owner, its PIN, its lock and its backups."""
