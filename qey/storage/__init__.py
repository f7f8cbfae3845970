"""Keeps the key's state on the card. docs/storage.md describes the folders and the formats."""
