"""The checks of each part between the card and the cable, and how to mend it."""
