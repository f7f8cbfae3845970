"""Works on a flashed card's boot drive, from any computer with a card reader."""
