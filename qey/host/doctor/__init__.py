"""Checks each part between the card and the cable, and says how to mend it."""
