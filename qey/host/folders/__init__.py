"""Knows where this computer keeps backups, which are there, and what that means for a key."""
