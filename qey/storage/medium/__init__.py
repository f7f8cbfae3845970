"""The files on the card, and how a write survives a power cut."""
