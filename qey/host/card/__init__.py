"""A flashed card's boot drive, as any computer with a card reader sees it."""
