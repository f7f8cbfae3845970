"""Holds what is the key's own and no protocol's: its owner, PIN, lock and backups."""
