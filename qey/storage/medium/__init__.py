"""Reads and writes the files on the card, so that each write survives a power cut."""
